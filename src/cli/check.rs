//! `crdgate check`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::{Error, input, output};
use crate::engine::{self, Change};
use crate::release::Release;
use crate::report::Verdict;
use crate::report::text::Summary;

#[derive(clap::Args)]
pub struct Arguments {
    /// Files or folders of YAML or JSON, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// What is installed now; can be repeated
    #[arg(long, value_name = "PATH")]
    against: Vec<PathBuf>,
    /// The Kubernetes release to judge for [default: 1.34]
    #[arg(long, value_name = "RELEASE")]
    kube_version: Option<Release>,
    /// How to print the findings
    #[arg(long, short, value_enum, default_value_t, value_name = "FORMAT")]
    output: output::Format,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode, Error> {
    let submitted = input::read_submitted(&arguments.paths)?;
    let installed = input::read_reference(&arguments.against)?;
    let target = arguments.kube_version.unwrap_or(Release::CHECKED);
    let judgement = engine::judge(&Change { submitted: &submitted.manifests, installed: &installed.documents, target });
    let summary =
        Summary { objects: submitted.manifests.documents.len(), skipped_files: submitted.skipped_files, target };
    output::report(&Verdict::new(judgement.finish()), &summary, arguments.output)
}
