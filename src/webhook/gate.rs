//! The one place where a review becomes a verdict.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::intake::Body;
use super::limits::Limits;
use super::refusal::Refusal;
use super::review::{Request, Review};
use super::watched::Watched;
use super::workers::Workers;
use crate::crd;
use crate::engine::{Change, Judgement};
use crate::finding::{Path, Severity};
use crate::manifest::{Cause, Fault, Limit, Manifests};
use crate::policy::{Occasion, Policy, User};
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

impl Decision {
    fn new(request: Request, verdict: &Verdict) -> Self {
        let rules = verdict.findings.iter().map(|finding| (finding.rule.id, finding.severity)).collect();
        Self { response: Response::new(request.uid.clone(), verdict), request, rules }
    }
}

pub struct Gate {
    target: Release,
    policy: Watched<Policy>,
    workers: Workers,
}

impl Gate {
    pub fn new(target: Release, policy: Watched<Policy>, limits: &Limits) -> Self {
        Self { target, policy, workers: Workers::new(limits.parsed_bytes()) }
    }

    pub async fn decide(&self, hook: Hook, body: Body) -> Result<Decision, Refusal> {
        let (target, policy, memory) = (self.target, self.policy.get(), body.parsed_bytes());
        let work = move || {
            let review = Review::parse(body.bytes())?;
            drop(body);
            let (request, manifests) = to_judge(review);
            let judgement = manifests.map(|(submitted, installed)| {
                judge(hook, &Change { submitted: &submitted, installed: &installed.documents, target }, &policy)
            });
            let user = Some(User { name: &request.user, groups: &request.groups });
            let verdict = judgement.unwrap_or_default().decide(&policy, &Occasion { now: Timestamp::now(), user });
            Ok(Decision::new(request, &verdict.into()))
        };
        self.workers.run(memory, work).await?
    }
}

/// What is submitted and what it replaces, unless the review passes unjudged.
fn to_judge(review: Review) -> (Request, Option<(Manifests, Manifests)>) {
    let Review { request, object, old_object, is_too_deep } = review;
    let is_crd = request.kind == crd::KIND;
    let is_list = request.kind.ends_with("List") && object.get("items").is_some();
    let is_judged = match request.operation {
        "CREATE" => is_crd || is_list,
        "UPDATE" => is_list || (is_crd && object["spec"] != old_object["spec"]),
        _ => false,
    };
    let manifests = is_judged.then(|| {
        if is_too_deep {
            let fault = Fault { cause: Cause::PastLimit(Limit::Nesting), location: None, path: Path::default() };
            return (Manifests { faults: vec![fault], ..Manifests::default() }, Manifests::default());
        }
        (Manifests::from_value(object), Manifests::from_value(old_object))
    });
    (request, manifests)
}

fn judge(hook: Hook, change: &Change<'_>, policy: &Policy) -> Judgement {
    match hook {
        Hook::Validate => change.judge(policy),
        Hook::Precheck => change.precheck(),
    }
}
