//! A scratch folder, and commands run in it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::support::BINARY;
use crate::support::process::{Output, run};
use crate::support::test_crd::yaml_with_schema;

pub const SIZE: &str = "size: {type: integer}";
pub const COLOUR: &str = "colour: {type: string}";
pub const MISNAMED: &str = "size: {type: int}";

/// A CRD whose spec has these properties, which stand on line 17.
pub fn widgets(properties: &str) -> String {
    yaml_with_schema("Widget", &format!("properties:\n  spec:\n    properties: {{{properties}}}\n    type: object\n"))
}

pub struct Project(TempDir);

impl Project {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let project = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Neither the user's settings nor a repository above the folder reach the program.
    pub fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).args(arguments).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("GIT_CONFIG_NOSYSTEM", "1");
        command.env("HOME", self.0.path());
        command.env("GIT_CEILING_DIRECTORIES", self.0.path().parent().unwrap());
        command
    }

    pub fn binary(&self, arguments: &[&str]) -> Command {
        self.command(BINARY, arguments)
    }

    pub fn crdgate(&self, arguments: &[&str]) -> Output {
        run(&mut self.binary(arguments), "")
    }

    pub fn git(&self, arguments: &[&str], input: &str) {
        let identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
        run(self.command("git", &identity).args(arguments), input).exits(0);
    }
}

impl Project {
    pub fn commit(&self) {
        for arguments in [&["init", "-b", "main"][..], &["add", "."], &["commit", "-m", "Add the files"]] {
            self.git(arguments, "");
        }
    }

    /// Each error and warning of a command, as its rule and its file, once the command has ended with `code`.
    #[track_caller]
    pub fn faults(&self, arguments: &[&str], code: i32) -> Vec<String> {
        let verdict = self.crdgate(&[arguments, &["-o", "json"]].concat()).exits(code).json();
        let faults = verdict["findings"].as_array().unwrap().iter().filter(|finding| finding["severity"] != "info");
        let file = |finding: &serde_json::Value| finding["file"].as_str().unwrap().trim_start_matches("./").to_owned();
        faults.map(|finding| format!("{} {}", finding["rule"].as_str().unwrap(), file(finding))).collect()
    }
}

/// A text as Windows saves it.
pub fn from_windows(text: &str) -> String {
    format!("\u{feff}# A comment.\n{text}").replace('\n', "\r\n")
}
