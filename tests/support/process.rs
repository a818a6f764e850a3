//! Programs that a test starts.

use std::fs;
use std::io::{Seek, Write};
use std::process::{Child, Command, ExitStatus, Stdio};

use serde_json::Value;
use tempfile::NamedTempFile;

use super::wait_for;

/// A program in the background. It is killed when dropped, and a failing test shows the end of its output.
pub struct Process {
    child: Child,
    output: NamedTempFile,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let output = NamedTempFile::new().unwrap();
        let file = || output.as_file().try_clone().unwrap();
        let child = command.stdin(Stdio::null()).stdout(file()).stderr(file()).spawn();
        Self { child: child.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}")), output }
    }

    /// Standard output and standard error so far.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.output.path()).unwrap()).into_owned()
    }

    /// The JSON log lines that have this message.
    pub fn logged(&self, message: &str) -> Vec<Value> {
        let output = self.output();
        output.lines().flat_map(serde_json::from_str::<Value>).filter(|line| line["message"] == message).collect()
    }

    #[track_caller]
    pub fn assert_running(&mut self) {
        assert_eq!(self.child.try_wait().unwrap(), None, "it ended early");
    }

    /// Sends SIGTERM.
    pub fn terminate(&self) {
        run(Command::new("sh").args(["-c", &format!("kill -TERM {}", self.child.id())]), "").succeeds();
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    pub fn wait(&mut self) -> ExitStatus {
        wait_for("a process to end", || self.child.try_wait().unwrap())
    }

    /// In MiB, from a field of Linux's process status: `VmRSS` is now and `VmHWM` the peak.
    pub fn memory(&self, field: &str) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let line = status.lines().find(|line| line.starts_with(field)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let output = self.output();
            let lines: Vec<&str> = output.lines().collect();
            eprintln!("--- process {}\n{}", self.child.id(), lines[lines.len().saturating_sub(8)..].join("\n"));
        }
    }
}

/// What a program that has ended left behind.
#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

#[must_use]
pub fn run(command: &mut Command, input: &str) -> Output {
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind()).unwrap();
    let output = command.stdin(stdin).output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Output { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

impl Output {
    pub fn is_success(&self) -> bool {
        self.code == Some(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self
    }

    /// On standard output.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        super::assert_mentions(&self.stdout, &[text]);
        self
    }

    /// On standard error.
    #[track_caller]
    pub fn remarks(self, text: &str) -> Self {
        super::assert_mentions(&self.stderr, &[text]);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {}{}", self.stdout, self.stderr))
    }

    /// Gives its standard output.
    #[track_caller]
    pub fn succeeds(self) -> String {
        self.exits(0).stdout
    }

    /// Succeeds, and gives its standard error.
    #[track_caller]
    pub fn warns_with(self, parts: &[&str]) -> String {
        parts.iter().fold(self.exits(0), |output, part| output.remarks(part)).stderr
    }

    /// As crdgate does: exit code 1, and the findings on standard output.
    #[track_caller]
    pub fn denies_with(self, parts: &[&str]) {
        super::assert_mentions(&self.exits(1).stdout, parts);
    }

    /// Gives its standard error.
    #[track_caller]
    pub fn fails_with(self, parts: &[&str]) -> String {
        assert!(!self.is_success(), "expected failure, but got:\n{}{}", self.stdout, self.stderr);
        super::assert_mentions(&self.stderr, parts);
        self.stderr
    }
}
