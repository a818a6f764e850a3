//! From what `check` or `diff` has read to the verdict.

use std::process::ExitCode;

use super::connection::Connection;
use super::{Error, cluster, output, policy, target};
use crate::budget::Budget;
use crate::coverage::Coverage;
use crate::engine::Change;
use crate::finding::Finding;
use crate::kube_version::KubeVersion;
use crate::manifest::{Document, Manifests};
use crate::policy::Policy;
use crate::report::{Summary, Verdict};
use crate::rules::stored::Dump;
use crate::write::apply::Applier;

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// Make an error of anything that was not checked
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    target: target::Argument,
    #[command(flatten)]
    policy: policy::Argument,
    #[command(flatten)]
    output: output::Argument,
    #[command(flatten)]
    cluster: cluster::Arguments,
}

pub struct Inputs {
    pub submitted: Manifests,
    pub installed: Vec<Document>,
    /// What `--objects` holds, read whole.
    pub objects: Option<Manifests>,
    pub scope: Scope,
    /// What was skipped in reading them.
    pub coverage: Coverage,
    /// The size of what is submitted and installed, with which the budget grows.
    pub bytes: usize,
}

/// What the submitted manifests are to those that are installed.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Applied,
    /// They take their place, so what they lack is removed.
    Whole,
}

pub fn run(inputs: Inputs, arguments: &Arguments) -> Result<ExitCode, Error> {
    let Inputs { submitted, mut installed, objects, scope, coverage, bytes } = inputs;
    let mut policy = arguments.policy.read()?;
    policy.is_strict = arguments.strict;
    let mut connection = arguments.cluster.connect(arguments.target.kube_version)?;
    if let Some(connection) = &mut connection {
        connection.read_api_types(&submitted, arguments.target.kube_version.is_some());
    }
    let mut unread = Vec::new();
    if let Some(connection) = connection.as_ref().filter(|_| scope == Scope::Applied) {
        unread = connection.add_installed(&submitted, &mut installed)?;
    }
    let target =
        arguments.target.kube_version.or(connection.as_ref().map(Connection::target)).unwrap_or(KubeVersion::CHECKED);
    let budget = &Budget::for_input(bytes);
    let change = Change {
        submitted: &submitted,
        installed: &installed,
        target,
        applier: Applier::default(),
        requester: &policy::requester(),
        budget,
    };
    let mut evaluation = change.evaluate(connection.as_ref().map(|connection| &connection.catalog), &policy);
    evaluation.findings.extend(unread);
    evaluation.coverage.extend(coverage);
    if scope == Scope::Whole {
        evaluation.extend(change.removals(&policy));
    }
    if let Some(dump) = objects.as_ref().map(Dump::of) {
        evaluation.scans.iter_mut().for_each(|scan| dump.feed(scan));
    }
    match &connection {
        Some(connection) => connection.feed(&mut evaluation),
        None if objects.is_some() => evaluation.scans.iter_mut().for_each(Dump::end_unfed),
        None => {}
    }
    let summary = Summary { target, cluster: connection.map(|connection| connection.cluster.name) };
    // The process is about to end, which frees these at no cost.
    std::mem::forget((submitted, installed, objects, std::mem::take(&mut evaluation.schemas)));
    arguments.output.report(&policy::decide(evaluation, &policy), &summary)
}

/// The errors in some manifests of about `bytes`, with nothing installed.
pub fn errors(submitted: &Manifests, bytes: usize, policy: &Policy, target: KubeVersion) -> Verdict {
    let change = Change {
        submitted,
        installed: &[],
        target,
        applier: Applier::default(),
        requester: &policy::requester(),
        budget: &Budget::for_input(bytes),
    };
    let mut verdict = policy::decide(change.evaluate(None, policy), policy);
    verdict.findings.retain(Finding::is_error);
    verdict
}
