//! The one way in: judge a change. The engine is pure; callers do the reading.

use crate::finding::Finding;
use crate::manifest::{Document, Manifests};
use crate::release::Release;
use crate::rules::{self, Context};

/// Something about to be applied, and what it would be applied to.
pub struct Change<'a> {
    pub submitted: &'a Manifests,
    /// What is installed now. A submitted CRD that has the name of one here updates it.
    pub installed: &'a [Document],
    pub target: Release,
}

/// Runs only the `definition/` rules: what the API server itself would refuse.
pub fn precheck(change: &Change<'_>) -> Vec<Finding> {
    let context = Context::new(change.submitted, change.installed, change.target);
    context.crds.iter().flat_map(|crd| rules::definition::check(&context, crd)).collect()
}

/// Runs every rule.
pub fn judge(change: &Change<'_>) -> Judgement {
    let context = Context::new(change.submitted, change.installed, change.target);
    let mut findings = rules::input::check(&change.submitted.faults);
    findings.extend(context.crds.iter().flat_map(|crd| rules::definition::check(&context, crd)));
    findings.extend(rules::bundle::check(&context));
    findings.extend(rules::names::check(&context));
    findings.extend(rules::lint::check(&context));
    Judgement { findings }
}

pub struct Judgement {
    findings: Vec<Finding>,
}

impl Judgement {
    pub fn finish(self) -> Vec<Finding> {
        self.findings
    }
}
