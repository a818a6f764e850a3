//! `crdgate check` and `crdgate diff`: their arguments, and reading what those name.

use std::path::PathBuf;
use std::process::ExitCode;
use std::slice;

use super::Error;
use super::evaluate::{self, Inputs, Scope};
use super::input::{self, Input};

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
    evaluation: evaluate::Arguments,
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
    let (submitted, installed) = rayon::join(|| input::read_submitted(paths), || input::read_installed(against));
    let (submitted, installed) = (submitted?, installed?.documents);
    let objects = match options.objects.is_empty() {
        true => None,
        false => Some(input::read_dump(&options.objects, "kubectl get KIND -A -o yaml")?),
    };
    let Input { manifests: submitted, skipped_files } = submitted;
    let mut coverage = crate::coverage::Coverage::default();
    coverage.skip_files("no manifest", skipped_files);
    let bytes =
        submitted.documents.iter().chain(&installed).map(|document| crate::json::weight(&document.value) * 8).sum();
    evaluate::run(Inputs { submitted, installed, objects, scope, coverage, bytes }, &options.evaluation)
}
