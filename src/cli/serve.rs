//! `crdgate serve`.

use std::process::ExitCode;

use super::Error;

#[derive(clap::Args)]
pub struct Arguments {}

pub fn run(_arguments: Arguments) -> Result<ExitCode, Error> {
    Err("the webhook is not built yet".into())
}
