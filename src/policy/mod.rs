//! Findings to a decision: severities, exceptions, overrides and warn-only mode.

mod exception;
mod expiry;
mod overrides;
mod read;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Serialize;

use crate::finding::{Finding, ObjectRef, Severity};
use crate::rules::lint;
use exception::Exception;
pub use overrides::{Offer, Overridable};
pub use read::InvalidPolicy;

/// The default is what an empty policy file means.
#[derive(Debug, Default)]
pub struct Policy {
    /// Every error becomes a warning.
    pub warns_only: bool,
    /// A proven break is denied even where no stored object is harmed.
    pub denies_every_break: bool,
    pub wants_conventions: bool,
    /// By rule id or family; `None` turns it off.
    severities: HashMap<String, Option<Severity>>,
    exceptions: Vec<Exception>,
    forbids_overrides: bool,
    /// Empty allows anyone.
    override_groups: Vec<String>,
}

/// When a change is made, and by whom.
pub struct Occasion<'a> {
    pub now: Timestamp,
    /// The command line does not know who will apply the change.
    pub user: Option<User<'a>>,
}

#[derive(Clone, Copy)]
pub struct User<'a> {
    pub name: &'a str,
    pub groups: &'a [String],
}

#[derive(Debug, Default)]
pub struct Decision {
    pub findings: Vec<Finding>,
    /// For each CRD whose denial an annotation would lift, the command that adds it.
    pub offers: Vec<Offer>,
    /// Each thing that let an error through, for the audit trail.
    pub waivers: Vec<Waiver>,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "by", rename_all = "camelCase")]
pub enum Waiver {
    Exception { reason: String },
    Override { object: ObjectRef, annotation: String, expires: String },
    WarnOnly,
}

impl Policy {
    /// `crds` are the updates and deletions that the findings may be about.
    pub fn decide(&self, findings: Vec<Finding>, crds: &[Overridable], occasion: &Occasion<'_>) -> Decision {
        let mut decision = Decision {
            findings: findings.into_iter().filter_map(|finding| self.graded(finding)).collect(),
            ..Decision::default()
        };
        self.apply_exceptions(&mut decision, occasion);
        self.apply_overrides(&mut decision, crds, occasion);
        if self.warns_only && decision.findings.iter().any(Finding::is_error) {
            decision.findings.iter_mut().for_each(|finding| finding.severity = finding.severity.max(Severity::Warning));
            decision.offers.clear();
            decision.waivers.push(Waiver::WarnOnly);
        }
        decision
    }

    /// Whether any convention can be reported, which takes a walk of its own.
    pub fn checks_conventions(&self) -> bool {
        self.wants_conventions || lint::conventions().iter().any(|rule| self.severities.contains_key(&*rule.id))
    }

    /// A rule's own setting comes before its family's.
    fn graded(&self, finding: Finding) -> Option<Finding> {
        let own = self.severities.get(&*finding.rule.id);
        if own.is_none() && !self.wants_conventions && lint::conventions().contains(&&*finding.rule) {
            return None;
        }
        match own.or_else(|| self.severities.get(finding.rule.family())) {
            Some(severity) => Some(finding.severity((*severity)?)),
            None => Some(finding),
        }
    }

    fn apply_exceptions(&self, decision: &mut Decision, occasion: &Occasion<'_>) {
        for finding in decision.findings.iter_mut().filter(|finding| finding.severity != Severity::Info) {
            let Some(exception) = self.exceptions.iter().find(|exception| exception.covers(finding, occasion)) else {
                continue;
            };
            let waiver = Waiver::Exception { reason: exception.reason.clone() };
            if finding.is_error() && !decision.waivers.contains(&waiver) {
                decision.waivers.push(waiver);
            }
            finding.severity = Severity::Info;
            finding.message += &format!(" (excepted by policy: {})", exception.reason);
        }
    }
}

/// Whether the API server or kubectl would refuse what the finding is about, whatever crdgate says.
fn is_refused_anyway(finding: &Finding) -> bool {
    matches!(finding.rule.family(), "input" | "definition" | "object" | "bundle")
}
