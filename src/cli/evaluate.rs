//! From what `check` or `diff` has read to the verdict.

use std::process::ExitCode;

use super::connection::Connection;
use super::{Error, cluster, output, policy, target};
use crate::budget::Budget;
use crate::coverage::Coverage;
use crate::engine::Change;
use crate::kube_version::KubeVersion;
use crate::manifest::{Document, Manifests};
use crate::report::{Summary, Verdict};

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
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
    let policy = arguments.policy.read()?;
    let connection = arguments.cluster.connect(arguments.target.kube_version)?;
    if let Some(connection) = connection.as_ref().filter(|_| scope == Scope::Applied) {
        connection.add_installed(&submitted, &mut installed)?;
    }
    let target =
        arguments.target.kube_version.or(connection.as_ref().map(Connection::target)).unwrap_or(KubeVersion::CHECKED);
    let change = Change { submitted: &submitted, installed: &installed, target, budget: &Budget::for_input(bytes) };
    let mut judgement = change.judge(connection.as_ref().map(|connection| &connection.catalog), &policy);
    if scope == Scope::Whole {
        change.judge_removals(&mut judgement);
    }
    if let Some(stored) = objects {
        judgement.scans.iter_mut().for_each(|scan| scan.read_dump(&stored.documents));
    }
    if let Some(connection) = &connection {
        connection.inquire(&mut judgement);
    }
    let skipped_files = coverage.skipped_files.iter().map(|skipped| skipped.count).sum();
    let summary = Summary { objects: submitted.documents.len(), skipped_files, target };
    // The process is about to end, which frees these at no cost.
    std::mem::forget((submitted, installed, std::mem::take(&mut judgement.spent)));
    let decision = policy::decide(judgement, &policy);
    arguments.output.report(&Verdict::from(decision), &summary)
}

/// The errors in some manifests, with nothing installed.
pub fn errors(submitted: &Manifests, policy: &crate::policy::Policy, target: KubeVersion) -> Verdict {
    let judgement =
        Change { submitted, installed: &[], target, budget: &Budget::for_input(1 << 30) }.judge(None, policy);
    let mut decision = policy::decide(judgement, policy);
    decision.findings.retain(crate::finding::Finding::is_error);
    decision.into()
}
