//! The command line.

mod annotation;
mod audit;
mod baseline;
mod changelog;
mod check;
mod cluster;
mod completions;
mod connection;
mod definitions;
mod discovery;
mod evaluate;
mod evidence;
mod explain;
mod files;
mod fix;
mod git;
mod input;
mod migrate;
mod os_bytes;
mod output;
mod patch;
mod policy;
mod preflight;
mod progress;
#[cfg(test)]
mod reference;
mod render;
mod repository;
mod roundtrip;
mod selection;
mod serve;
mod settings;
mod sides;
mod target;
mod test;
mod tree;

use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::words::printable;

/// Why a command could not run.
type Error = Box<dyn std::error::Error + Send + Sync>;

const CANNOT_RUN: u8 = 2;

/// Judges Kubernetes CustomResourceDefinitions and manifest Lists, as a command and as an admission webhook.
#[derive(Parser)]
#[command(name = "crdgate", version, after_help = "Exit codes: 0 allowed, 1 denied, 2 could not run.")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Judge manifests before they are applied
    Check(check::Check),
    /// Judge the change from some CRDs to others, pairing them by name
    Diff(check::Diff),
    /// Write release notes for the change from some CRDs to others
    Changelog(changelog::Arguments),
    /// Run your own cases of what a CRD must accept, default and refuse
    Test(test::Arguments),
    /// Repair what has one right repair, and say what is left
    Fix(fix::Arguments),
    /// Run the admission webhook
    Serve(serve::Arguments),
    /// Show what will be served once some CRDs are applied
    Discovery(discovery::Arguments),
    /// Report what is wrong with the CRDs and the stored objects of a cluster, and with --kube-version what an upgrade to it would break
    Audit(audit::Arguments),
    /// Rewrite stored objects into the storage version, once it is shown that nothing is lost
    Migrate(migrate::Arguments),
    /// Test the conversion between a CRD's versions, with reads and dry runs
    Roundtrip(roundtrip::Arguments),
    /// List the rules, or explain one
    Explain(explain::Arguments),
    /// Print a shell's completion script
    Completions(completions::Arguments),
}

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Check(arguments) => check::check(&arguments),
        Command::Diff(arguments) => check::diff(&arguments),
        Command::Changelog(arguments) => changelog::run(&arguments),
        Command::Test(arguments) => test::run(&arguments),
        Command::Fix(arguments) => fix::run(&arguments),
        Command::Serve(arguments) => serve::run(arguments),
        Command::Discovery(arguments) => discovery::run(&arguments),
        Command::Audit(arguments) => audit::run(&arguments),
        Command::Migrate(arguments) => migrate::run(&arguments),
        Command::Roundtrip(arguments) => roundtrip::run(&arguments),
        Command::Explain(arguments) => explain::run(&arguments),
        Command::Completions(arguments) => completions::run(&arguments),
    };
    outcome.unwrap_or_else(|error| {
        // With standard error closed, the exit code is all that is left.
        let _ = writeln!(std::io::stderr(), "error: {}", printable(&error.to_string()));
        ExitCode::from(CANNOT_RUN)
    })
}
