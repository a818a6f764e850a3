//! Printing a verdict, and the exit code that goes with it.

use std::io::{self, Write};
use std::process::ExitCode;

use anstream::ColorChoice;
use anstream::adapter::strip_bytes;
use crdgate_rules::report::{self, Summary, Verdict};

use super::Error;

#[derive(clap::Args)]
#[group(skip)]
pub struct Argument {
    /// How to print the findings
    #[arg(long, short, value_enum, default_value_t, value_name = "FORMAT")]
    output: VerdictFormat,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum VerdictFormat {
    /// For a terminal
    #[default]
    Text,
    /// One object, for programs
    Json,
    /// Annotations for GitHub Actions
    Github,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// A comment for a pull request
    Markdown,
    /// JUnit XML, for a test report
    Junit,
    /// A code quality report for GitLab
    Gitlab,
}

impl Argument {
    /// Whether the format puts findings on the files of a repository.
    pub fn annotates_files(&self) -> bool {
        matches!(
            self.output,
            VerdictFormat::Github | VerdictFormat::Sarif | VerdictFormat::Gitlab | VerdictFormat::Junit
        )
    }

    pub fn is_for_pull_request(&self) -> bool {
        matches!(self.output, VerdictFormat::Github | VerdictFormat::Markdown)
    }

    pub fn report(&self, verdict: &Verdict, summary: &Summary) -> Result<ExitCode, Error> {
        print(&match self.output {
            VerdictFormat::Text => report::text::render(verdict, summary),
            VerdictFormat::Json => serde_json::to_string_pretty(verdict)? + "\n",
            VerdictFormat::Github => report::github::render(verdict, summary),
            VerdictFormat::Sarif => format!("{:#}\n", report::sarif::log(verdict)),
            VerdictFormat::Markdown => report::markdown::render(verdict, summary),
            VerdictFormat::Junit => report::junit::render(verdict, summary)?,
            VerdictFormat::Gitlab => format!("{:#}\n", report::gitlab::issues(verdict)),
        })?;
        Ok(exit_code(verdict.allowed))
    }
}

pub fn exit_code(has_passed: bool) -> ExitCode {
    if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Keeps colour only for a terminal that wants it.
pub fn print(text: &str) -> Result<(), Error> {
    // Standard output would otherwise make a system call for each line.
    match anstream::stdout().current_choice() {
        ColorChoice::Never => write(io::stdout(), &strip_bytes(text.as_bytes()).into_vec()),
        _ => write(anstream::stdout(), text.as_bytes()),
    }
}

/// Says something beside the output, on standard error.
pub fn remark(text: &str) -> Result<(), Error> {
    write(anstream::stderr(), text.as_bytes())
}

/// A reader that has seen enough is no error.
pub fn write(mut stream: impl Write, bytes: &[u8]) -> Result<(), Error> {
    match stream.write_all(bytes).and_then(|()| stream.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(format!("cannot write output: {error}").into()),
        _ => Ok(()),
    }
}
