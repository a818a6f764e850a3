//! `crdgate check` and `crdgate diff`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::slice;

use super::cluster::{self, Connection};
use super::{Error, input, output};
use crate::engine::Change;
use crate::policy::{Occasion, Policy};
use crate::release::Release;
use crate::report::Verdict;
use crate::report::text::Summary;

#[derive(clap::Args)]
pub struct Check {
    /// Files or folders of YAML or JSON, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// What is installed now, also as REVISION:PATH in git; can be repeated
    #[arg(long, value_name = "PATH")]
    against: Vec<PathBuf>,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
pub struct Diff {
    /// The CRDs as they were: a file, a folder, - for standard input, or REVISION:PATH in git
    old: PathBuf,
    /// The CRDs as they will be
    new: PathBuf,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
struct Options {
    /// Every stored object of the CRDs at hand; can be repeated
    #[arg(long, value_name = "PATH")]
    objects: Vec<PathBuf>,
    /// The Kubernetes release to judge for [default: the cluster's, else 1.34]
    #[arg(long, value_name = "RELEASE")]
    kube_version: Option<Release>,
    /// A policy file: severities, exceptions and overrides
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// How to print the findings
    #[arg(long, short, value_enum, default_value_t, value_name = "FORMAT")]
    output: output::Format,
    #[command(flatten)]
    cluster: cluster::Arguments,
}

/// What the submitted manifests are to those that are installed.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Applied,
    /// They take their place, so what they lack is removed.
    Whole,
}

pub fn check(arguments: &Check) -> Result<ExitCode, Error> {
    run(&arguments.paths, &arguments.against, &arguments.options, Scope::Applied)
}

pub fn diff(arguments: &Diff) -> Result<ExitCode, Error> {
    run(slice::from_ref(&arguments.new), slice::from_ref(&arguments.old), &arguments.options, Scope::Whole)
}

fn run(paths: &[PathBuf], against: &[PathBuf], options: &Options, scope: Scope) -> Result<ExitCode, Error> {
    if paths.iter().chain(against).chain(&options.objects).filter(|path| input::is_stdin(path)).count() > 1 {
        return Err("standard input can be read only once, so only one path may be -".into());
    }
    let policy = options.policy.as_deref().map(read_policy).transpose()?.unwrap_or_default();
    let (submitted, installed) = rayon::join(|| input::read_submitted(paths), || input::read_installed(against));
    let (submitted, mut installed) = (submitted?, installed?.documents);
    let connection = options.cluster.connect(options.kube_version)?;
    if let Some(connection) = connection.as_ref().filter(|_| scope == Scope::Applied) {
        connection.add_installed(&submitted.manifests, &mut installed)?;
    }
    let target = options.kube_version.or(connection.as_ref().map(Connection::target)).unwrap_or(Release::CHECKED);
    let change = Change { submitted: &submitted.manifests, installed: &installed, target };
    let mut judgement = change.judge_in(connection.as_ref().map(|connection| &connection.catalog), &policy);
    if scope == Scope::Whole {
        change.judge_removals(&mut judgement);
    }
    if !options.objects.is_empty() {
        let stored = input::read_dump(&options.objects, "kubectl get KIND -A -o yaml")?;
        judgement.scans.iter_mut().for_each(|scan| scan.read_dump(&stored.documents));
    }
    if let Some(connection) = &connection {
        connection.inquire(&mut judgement);
    }
    let summary =
        Summary { objects: submitted.manifests.documents.len(), skipped_files: submitted.skipped_files, target };
    let decision = judgement.decide(&policy, &Occasion { now: jiff::Timestamp::now(), user: None });
    // The process is about to end, which frees these at no cost.
    std::mem::forget((submitted, installed));
    output::report(&Verdict::from(decision), &summary, options.output)
}

pub fn read_policy(path: &Path) -> Result<Policy, Error> {
    let bytes = std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    Ok(Policy::read(&path.display().to_string(), &bytes)?)
}
