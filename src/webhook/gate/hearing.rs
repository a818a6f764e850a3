//! The steps of one review that take CPU and no I/O.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::subject::{Subject, Write};
use crate::catalog::Catalog;
use crate::cluster::{Denial, View};
use crate::crd::{self, Crd};
use crate::engine::{Change, Judgement, Leniency};
use crate::finding::Severity;
use crate::kube_version::KubeVersion;
use crate::policy::{Occasion, Policy, User};
use crate::report::Verdict;
use crate::report::admission::{self, Response};
use crate::rules::live;
use crate::webhook::review::Request;

/// For one denial of a release.
const MOST_EVENTS: usize = 32;

/// Which rules a review is judged by.
#[derive(Clone, Copy, PartialEq)]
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

/// The circumstances, as they were when the review arrived.
pub struct Hearing {
    pub hook: Hook,
    pub policy: Arc<Policy>,
    pub target: KubeVersion,
    /// `None` without a cluster.
    pub view: Option<View>,
    pub budget: crate::budget::Budget,
}

pub struct Answer {
    pub request: Request,
    pub response: Response,
    /// The ids of the rules that found something.
    pub rules: BTreeSet<(String, Severity)>,
    /// The Events to leave.
    pub denials: Vec<Denial>,
}

impl Hearing {
    pub fn catalog(&self) -> Option<&Catalog> {
        self.view.as_ref().map(|view| &view.catalog)
    }

    /// A release takes steps of its own.
    pub fn judge(&self, subject: &Subject) -> Judgement {
        let judgement = match (self.hook, subject) {
            (Hook::Validate, Subject::Write(write)) => Some(self.judge_write(write)),
            (Hook::Precheck, Subject::Write(write)) => Some(self.change(write).precheck()),
            (Hook::Validate, Subject::Status(old, new)) => {
                Crd::of(old).zip(Crd::of(new)).map(|(old, new)| Judgement::of_status(&old, &new))
            }
            (Hook::Validate, Subject::Deletion(old)) => Crd::of(old).map(|old| Judgement::of_deletion(&old)),
            _ => None,
        };
        judgement.unwrap_or_default()
    }

    fn judge_write(&self, write: &Write) -> Judgement {
        let mut judgement = self.change(write).judge(self.catalog(), &self.policy);
        if write.is_by_helm {
            judgement.relent(Leniency::ServicesFollow);
        }
        self.note_staleness(&mut judgement);
        judgement
    }

    pub fn note_staleness(&self, judgement: &mut Judgement) {
        let staleness = self.view.as_ref().and_then(|view| view.staleness.as_ref());
        judgement.findings.extend(staleness.map(|error| live::catalog_stale(&error.to_string())));
    }

    fn change<'a>(&'a self, write: &'a Write) -> Change<'a> {
        Change { submitted: &write.submitted, installed: &write.installed, target: self.target, budget: &self.budget }
    }

    /// Stored objects are named only for the CRDs in `listable`.
    pub fn decide(&self, request: Request, judgement: Judgement, listable: &HashSet<String>) -> Answer {
        let user = Some(User { name: &request.user, groups: &request.groups });
        let mut verdict = Verdict::from(judgement.decide(&self.policy, &Occasion { now: Timestamp::now(), user }));
        for finding in &mut verdict.findings {
            if !finding.crd_name().is_some_and(|name| listable.contains(name)) {
                finding.affected.iter_mut().for_each(|affected| affected.names.clear());
            }
        }
        Answer {
            response: Response::new(request.uid.clone(), &verdict),
            rules: verdict.findings.iter().map(|finding| (finding.rule.id.to_string(), finding.severity)).collect(),
            denials: self.denials(&request, &verdict),
            request,
        }
    }

    /// A List never comes from the API server, so nothing was about to happen to the CRDs in it.
    fn denials(&self, request: &Request, verdict: &Verdict) -> Vec<Denial> {
        let (Some(catalog), false) = (self.catalog(), request.dry_run) else { return Vec::new() };
        let attempt = match request.kind.as_str() {
            crd::KIND => format!("{} by {}", request.operation, request.user),
            "Secret" => format!("Helm release by {}", request.user),
            _ => return Vec::new(),
        };
        let errors = verdict.findings.iter().filter(|finding| finding.is_error());
        let objects: BTreeSet<&crate::finding::ObjectRef> =
            errors.filter_map(|finding| finding.object.as_ref()).collect();
        let denial = |object: &crate::finding::ObjectRef| {
            let name = object.crd_name()?;
            Some(Denial {
                crd: name.to_owned(),
                uid: catalog.crd(name).and_then(|crd| Some(crd.observed.as_ref()?.uid.clone())),
                message: admission::event(&attempt, object, verdict),
            })
        };
        objects.into_iter().filter_map(denial).take(MOST_EVENTS).collect()
    }
}
