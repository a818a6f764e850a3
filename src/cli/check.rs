//! `crdgate check` and `crdgate diff`: their arguments, and reading what those name.

use std::path::PathBuf;
use std::process::ExitCode;
use std::slice;

use super::evaluate::{self, Inputs, Scope};
use super::evidence::{self, AllowEmpty};
use super::{Error, definitions, files, input};
use crate::coverage::Coverage;
use crate::crd::Crd;

#[derive(clap::Args)]
pub struct Check {
    /// Files or folders of YAML or JSON, - for standard input, or REVISION:PATH in git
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
    /// The CRDs as they will be, likewise
    new: PathBuf,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
struct Options {
    /// Every stored object of each kind that it holds; can be repeated
    #[arg(long, value_name = "PATH")]
    objects: Vec<PathBuf>,
    #[command(flatten)]
    empty: AllowEmpty,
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
    if paths.iter().chain(against).chain(&options.objects).filter(|path| files::is_stdin(path)).count() > 1 {
        return Err("standard input can be read only once, so only one path may be -".into());
    }
    let (new, old) = rayon::join(|| input::read_submitted(paths), || evidence::read_installed(against, &options.empty));
    let (new, old) = (new?, old?);
    if new.manifests.documents.iter().any(|document| Crd::of(document).is_some()) {
        evidence::require_crd(against, &old.manifests, &options.empty)?;
    }
    let objects = (!options.objects.is_empty()).then(|| evidence::read_objects(&options.objects)).transpose()?;
    let (mut submitted, mut installed, bytes) = (new.manifests, old.manifests.documents, new.bytes + old.bytes);
    let mut coverage = Coverage::default();
    coverage.skip_files("no manifest", new.skipped_files);
    coverage
        .skip_objects("unchanged patch of a CRD", definitions::drop_patches(&mut installed, &mut submitted.documents)?);
    evaluate::run(Inputs { submitted, installed, objects, scope, coverage, bytes }, &options.evaluation)
}
