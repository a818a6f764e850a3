//! The steps of one review that take CPU and no I/O.

use std::collections::BTreeSet;
use std::sync::Arc;

use crdgate_common::budget::Budget;
use crdgate_common::kube_version::KubeVersion;
use crdgate_model::catalog::Catalog;
use crdgate_model::crd::{self, Crd};
use crdgate_model::finding::{Finding, ObjectRef, Severity, StoredObjects};
use crdgate_model::plan::Lookup;
use crdgate_model::plan::helm::REVISION_LABEL;
use crdgate_rules::engine::{Change, Evaluation};
use crdgate_rules::policy::{Policy, Requester};
use crdgate_rules::report::Verdict;
use crdgate_rules::report::admission::{self, Advice, Response};
use crdgate_rules::rules::apply::argo_cd;
use crdgate_rules::rules::names;
use crdgate_rules::rules::stored::{CANNOT_BE_MENDED, Obstacle};

use super::admitted::{self, Admissions};
use super::advice::Gaps;
use super::operation::{Objects, Operation};
use super::{Caller, advice};
use crate::cluster::{self, Event, Involved, View};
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

/// What a review is judged with, as it was when the review arrived.
pub struct ReviewContext {
    pub hook: Hook,
    pub caller: Caller,
    pub policy: Arc<Policy>,
    pub target: KubeVersion,
    /// `None` without a cluster, and for an anonymous caller.
    pub view: Option<View>,
    pub budget: Budget,
}

pub struct Answer {
    pub request: Arc<Request>,
    pub response: Response,
    /// The ids of the rules that found something, and whether only `mode: warn` kept that from denying.
    pub rules: BTreeSet<(String, Severity, bool)>,
    /// The first CRDs that are denied, or would be.
    pub crds: Vec<String>,
    /// The Events to leave.
    pub denials: Vec<Event>,
    /// What the reviews of a release's CRDs have to know.
    pub admissions: Admissions,
    /// Something was left unread for that reason.
    pub ran_out_of_time: bool,
}

impl Answer {
    pub fn to_try_again(request: Arc<Request>) -> Self {
        let (rules, crds, denials, admissions) = Default::default();
        let response = Response::to_try_again(request.uid.clone());
        Self { request, response, rules, crds, denials, admissions, ran_out_of_time: true }
    }
}

impl ReviewContext {
    pub fn catalog(&self) -> Option<&Catalog> {
        self.view.as_ref().map(|view| &view.catalog)
    }

    pub fn lookups(&self, objects: &Objects, request: &Request) -> Vec<Lookup> {
        self.change(objects, &request.requester(), &self.budget).lookups(false)
    }

    pub fn evaluate(&self, operation: &Operation, request: &Request, budget: &Budget) -> Evaluation {
        let requester = &request.requester();
        let evaluation = match (self.hook, operation) {
            (Hook::Validate, Operation::Write(objects)) => {
                Some(self.noting_staleness(self.change(objects, requester, budget).judge(&self.policy)))
            }
            (Hook::Precheck, Operation::Write(objects)) => Some(self.change(objects, requester, budget).precheck()),
            (Hook::Validate, Operation::SameSpec(objects)) => {
                Some(self.change(objects, requester, budget).evaluate_metadata_and_status(&self.policy))
            }
            (Hook::Validate, Operation::Deletion(old)) => {
                Crd::of(old).map(|old| Evaluation::of_deletion(&old, "", &self.policy, requester.user))
            }
            _ => None,
        };
        evaluation.unwrap_or_default()
    }

    fn noting_staleness(&self, mut evaluation: Evaluation) -> Evaluation {
        let staleness = self.view.as_ref().and_then(|view| view.staleness.as_ref());
        evaluation.findings.extend(staleness.map(|error| names::installed::not_checked(&error.to_string())));
        evaluation
    }

    fn change<'a>(&'a self, objects: &'a Objects, requester: &'a Requester<'a>, budget: &'a Budget) -> Change<'a> {
        Change { plan: &objects.plan, snapshot: &objects.snapshot, target: self.target, requester, budget }
    }

    pub fn decide(&self, request: Arc<Request>, mut evaluation: Evaluation) -> Answer {
        let coverage = std::mem::take(&mut evaluation.coverage);
        let gaps = advice::gaps(&evaluation.scans);
        let mut admissions = admitted::of_scans(&evaluation.scans, &request.user);
        let mut verdict = Verdict::new(evaluation.decide(&self.policy, &request.requester()), coverage);
        admitted::add_overrides(&mut admissions, &verdict.waivers, &request.user);
        let lateness = cluster::Error::PastDeadline.to_string();
        let advice = self.advise(&request, &mut verdict, &gaps);
        let rule = |finding: &Finding| (finding.rule.id.to_string(), finding.severity, finding.would_deny);
        let errors = verdict.findings.iter().filter(|finding| finding.is_or_would_be_error());
        let crds: BTreeSet<&str> = errors.filter_map(Finding::crd_name).collect();
        let crds: Vec<String> = crds.into_iter().take(MOST_EVENTS).map(str::to_owned).collect();
        Answer {
            response: Response::new(request.uid.clone(), &verdict, &advice),
            rules: verdict.findings.iter().map(rule).collect(),
            denials: self.denials(&request, &verdict, &crds),
            ran_out_of_time: verdict
                .findings
                .iter()
                .any(|it| it.evidence.is_unchecked && it.message.ends_with(&lateness)),
            admissions,
            crds,
            request,
        }
    }

    fn advise(&self, request: &Request, verdict: &mut Verdict, gaps: &Gaps) -> Advice {
        let errors = verdict.findings.iter().filter(|finding| finding.is_error());
        let blind = errors
            .filter(|error| error.evidence.is_unchecked || error.evidence.stored_objects == StoredObjects::Unknown);
        let blind: BTreeSet<&str> = blind.filter_map(Finding::crd_name).collect();
        let lead = advice::lead(&blind, gaps);
        let is_forbidden = gaps.values().any(|gap| gap.cause == Some(Obstacle::Forbidden));
        // The command line does not know how Helm applies a release, and has other permissions.
        let command = match (request.kind.as_str(), request.operation, &self.view) {
            ("Secret", ..) | (_, "DELETE", _) => None,
            (.., Some(_)) => Some("crdgate check --cluster FILE").filter(|_| !is_forbidden),
            (_, "UPDATE", None) => Some("crdgate check NEW --against OLD"),
            (.., None) => Some("crdgate check FILE"),
        };
        let unmendable = verdict.findings.iter().filter(|finding| finding.help.as_deref() == Some(CANNOT_BE_MENDED));
        let unmendable: BTreeSet<_> = unmendable.map(|finding| finding.object.clone()).collect();
        for finding in verdict.findings.iter_mut().filter(|_| self.view.is_some()) {
            if finding.evidence.stored_objects == StoredObjects::Harmed && unmendable.contains(&finding.object) {
                finding.help = Some(CANNOT_BE_MENDED.to_owned());
                continue;
            }
            let can_override = verdict.offers.iter().any(|offer| finding.object.as_ref() == Some(&offer.object));
            finding.help = advice::for_installer(finding, gaps, can_override).or(finding.help.take());
        }
        let errors = verdict.findings.iter().filter(|finding| finding.is_error());
        let label = errors.filter_map(|error| error.evidence.lifted_in_revision).next().map(|revision| {
            format!(
                "If flags that crdgate cannot see make this work, such as --no-hooks or --force-replace, run Helm again \
                 with:\n  --labels {REVISION_LABEL}={revision}"
            )
        });
        let closing = label.or_else(|| (request.is_from_argo_cd && !request.dry_run).then(argo_cd::advice));
        Advice { lead, command, closing, is_for_installer: request.is_release() || request.is_from_helm }
    }

    /// A List never comes from the API server, so nothing was about to happen to the CRDs in it.
    fn denials(&self, request: &Request, verdict: &Verdict, crds: &[String]) -> Vec<Event> {
        let (Some(catalog), false) = (self.catalog(), request.dry_run) else { return Vec::new() };
        let attempt = match request.kind.as_str() {
            crd::KIND => format!("{} by {}", request.operation, request.user),
            "Secret" => format!("Helm release by {}", request.user),
            _ => return Vec::new(),
        };
        let uid = |name: &str| Some(catalog.crd(name)?.observed.as_ref()?.history.uid.as_str());
        let reason = if verdict.allowed { "WouldDeny" } else { "Denied" };
        let event = |involved, object: Option<&ObjectRef>| Event {
            involved,
            reason,
            message: admission::event(&attempt, object, verdict),
        };
        let of_crds = crds.iter().map(|name| event(Involved::crd(name, uid(name)), Some(&ObjectRef::crd(name))));
        let is_denied_release = request.is_release() && verdict.findings.iter().any(Finding::is_or_would_be_error);
        of_crds
            .chain(is_denied_release.then(|| event(Involved::release(&request.namespace, &request.name), None)))
            .collect()
    }
}
