//! The one place where a review becomes a verdict.

use std::collections::BTreeSet;

use serde_json::Value;

use super::intake::Body;
use super::limits::Limits;
use super::refusal::Refusal;
use super::review::{Request, Review};
use super::workers::Workers;
use crate::crd;
use crate::engine::{self, Change};
use crate::finding::{Finding, Severity};
use crate::manifest::Manifests;
use crate::release::Release;
use crate::report::Verdict;
use crate::report::admission::Response;

/// Which rules a review is judged by.
#[derive(Clone, Copy)]
pub enum Hook {
    Validate,
    /// Only what the API server itself would refuse, before it does.
    Precheck,
}

impl Hook {
    pub fn name(self) -> &'static str {
        match self {
            Self::Validate => "validate",
            Self::Precheck => "precheck",
        }
    }
}

pub struct Decision {
    pub request: Request,
    pub response: Response,
    /// The ids of the rules that found something.
    pub rules: BTreeSet<(&'static str, Severity)>,
}

pub struct Gate {
    target: Release,
    workers: Workers,
}

impl Gate {
    pub fn new(target: Release, limits: &Limits) -> Self {
        Self { target, workers: Workers::new(limits.parsed_bytes()) }
    }

    pub async fn decide(&self, hook: Hook, body: Body) -> Result<Decision, Refusal> {
        let target = self.target;
        let decide = move |body: Body| {
            let Review { request, object, old_object } = Review::parse(body.bytes())?;
            drop(body);
            let verdict = Verdict::new(judge(hook, &request, object, old_object, target));
            let rules = verdict.findings.iter().map(|finding| (finding.rule.id, finding.severity)).collect();
            Ok(Decision { response: Response::new(request.uid.clone(), &verdict), request, rules })
        };
        self.workers.run(body.parsed_bytes(), move || decide(body)).await?
    }
}

fn judge(hook: Hook, request: &Request, object: Value, old_object: Value, target: Release) -> Vec<Finding> {
    let is_crd = request.kind == crd::KIND;
    let is_update = request.operation == "UPDATE";
    let leaves_spec_alone = is_crd && is_update && object["spec"] == old_object["spec"];
    if leaves_spec_alone || !(is_update || request.operation == "CREATE") {
        return Vec::new();
    }
    let submitted = Manifests::from_value(object);
    if !is_crd && submitted.lists.is_empty() {
        return Vec::new();
    }
    let installed = Manifests::from_value(old_object).documents;
    let change = Change { submitted: &submitted, installed: &installed, target };
    match hook {
        Hook::Validate => engine::judge(&change).finish(),
        Hook::Precheck => engine::precheck(&change),
    }
}
