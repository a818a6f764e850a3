//! Printing a verdict, and the exit code that goes with it.

use std::io::{self, Write};
use std::process::ExitCode;

use super::Error;
use crate::report::text::Summary;
use crate::report::{self, Verdict};

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

pub fn report(verdict: &Verdict, summary: &Summary, format: Format) -> Result<ExitCode, Error> {
    print(&match format {
        Format::Text => report::text::render(verdict, summary),
        Format::Json => serde_json::to_string_pretty(verdict)? + "\n",
    })?;
    Ok(if verdict.allowed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Keeps colour only for a terminal that wants it. A reader that has seen enough is no error.
pub fn print(text: &str) -> Result<(), Error> {
    match anstream::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(format!("cannot write output: {error}").into()),
        _ => Ok(()),
    }
}
