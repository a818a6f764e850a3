//! `crdgate check` and `crdgate diff`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::slice;

use super::cluster::{self, Connection};
use super::{Error, input, output, policy, target};
use crate::engine::Change;
use crate::kube_version::KubeVersion;
use crate::report::{Summary, Verdict};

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
    #[command(flatten)]
    target: target::Argument,
    #[command(flatten)]
    policy: policy::Argument,
    #[command(flatten)]
    output: output::Argument,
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
    let policy = options.policy.read()?;
    let (submitted, installed) = rayon::join(|| input::read_submitted(paths), || input::read_installed(against));
    let (submitted, mut installed) = (submitted?, installed?.documents);
    let connection = options.cluster.connect(options.target.kube_version)?;
    if let Some(connection) = connection.as_ref().filter(|_| scope == Scope::Applied) {
        connection.add_installed(&submitted.manifests, &mut installed)?;
    }
    let target =
        options.target.kube_version.or(connection.as_ref().map(Connection::target)).unwrap_or(KubeVersion::CHECKED);
    let change = Change { submitted: &submitted.manifests, installed: &installed, target, is_overdue: &|| false };
    let mut judgement = change.judge(connection.as_ref().map(|connection| &connection.catalog), &policy);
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
    // The process is about to end, which frees these at no cost.
    std::mem::forget((submitted, installed, std::mem::take(&mut judgement.spent)));
    let decision = policy::decide(judgement, &policy);
    options.output.report(&Verdict::from(decision), &summary)
}
