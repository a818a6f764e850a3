//! Findings to a decision: severities, exceptions, overrides and warn-only mode.

mod baseline;
mod exception;
mod overrides;
mod read;
mod requirements;
mod severity;
#[cfg(test)]
mod tests;
mod unused;

use std::collections::{HashMap, HashSet};

use crdgate_model::finding::{Family, Finding, ObjectRef, Severity};
use serde::Serialize;

use crate::rules::policy::Requirements;
pub use crate::rules::policy::{Requester, User};
use crate::rules::{apply, lint, versions};
pub use baseline::Baseline;
use exception::Exception;
pub use overrides::{Offer, Overridable};

/// The default is what an empty policy file means.
#[derive(Debug, Default)]
pub struct Policy {
    /// Every error becomes a warning.
    pub warns_only: bool,
    /// A proven break is denied even where no stored object is harmed.
    pub denies_every_break: bool,
    pub wants_conventions: bool,
    /// What was not checked is an error. A flag sets this, not the file.
    pub is_strict: bool,
    /// By rule id or family; `None` turns it off.
    severities: HashMap<String, Option<Severity>>,
    exceptions: Vec<Exception>,
    pub requirements: Requirements,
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
    Exception {
        reason: String,
    },
    Baseline {
        reason: String,
    },
    Override {
        object: ObjectRef,
        annotation: String,
        expires: String,
        /// The key that admits this CRD's change by itself. `annotation` may be that of its whole release.
        #[serde(skip)]
        own_key: String,
    },
    WarnOnly,
}

impl Policy {
    /// `crds` are the updates and deletions that the findings may be about.
    pub fn decide(&self, findings: Vec<Finding>, crds: &[Overridable], requester: &Requester<'_>) -> Decision {
        let mut decision = Decision { findings, ..Decision::default() };
        self.add_rollback_notices(&mut decision.findings);
        self.apply_exceptions(&mut decision, requester);
        apply::crds_folder::fold(&mut decision.findings, |finding| self.denies(finding));
        self.apply_overrides(&mut decision, crds, requester);
        if self.warns_only && decision.findings.iter().any(|finding| self.denies(finding)) {
            decision.offers.clear();
            decision.waivers.push(Waiver::WarnOnly);
        }
        decision.findings.retain_mut(|finding| {
            finding.would_deny = self.warns_only && self.denies(finding);
            if finding.would_deny {
                finding.message.insert_str(0, "would be denied: ");
            }
            self.reported_severity(finding).map(|severity| finding.severity = severity).is_some()
        });
        decision
    }

    /// Whether any convention can be reported, which takes a walk of its own.
    pub fn checks_conventions(&self) -> bool {
        self.wants_conventions || lint::conventions().iter().any(|rule| self.severities.contains_key(&*rule.id))
    }

    /// Says once for each CRD why its breaks only warn.
    fn add_rollback_notices(&self, findings: &mut Vec<Finding>) {
        let mut told = HashSet::new();
        let spared =
            findings.iter().filter(|finding| self.is_spared_by_rollback(finding) && told.insert(&finding.object));
        let notices: Vec<Finding> = spared.map(versions::recovery::rollback).collect();
        findings.splice(..0, notices);
    }

    fn apply_exceptions(&self, decision: &mut Decision, requester: &Requester<'_>) {
        for finding in &mut decision.findings {
            let is_shown = || self.severity(finding, finding.evidence).is_some_and(|shown| shown != Severity::Info);
            let exception = self.exceptions.iter().find(|exception| exception.covers(finding, requester));
            let Some(exception) = exception.filter(|_| is_shown()) else { continue };
            let waiver = Waiver::Exception { reason: exception.reason.clone() };
            if self.denies(finding) && !decision.waivers.contains(&waiver) {
                decision.waivers.push(waiver);
            }
            finding.evidence.is_excepted = true;
            finding.message += &format!(" (excepted by policy: {})", exception.reason);
        }
    }
}

/// Whether the API server or kubectl would refuse what the finding is about, whatever crdgate says.
pub(crate) fn is_refused_anyway(finding: &Finding) -> bool {
    matches!(
        finding.rule.family(),
        Family::Input | Family::Definition | Family::Object | Family::Bundle | Family::Apply
    )
}
