//! Errors that only warn in some circumstance, whatever severity the policy gives their rule.

use std::collections::HashSet;

use crate::finding::{Finding, Severity};
use crate::rules::definition::decoding::UNKNOWN_FIELD;
use crate::rules::live::{converter, undo};

pub enum Leniency {
    /// The update of this CRD, named as findings name it, is denied only for harm to objects that were seen.
    UnlessHarmed(Option<crate::finding::ObjectRef>),
    /// Helm applies Services after CRDs, and the release was judged as a whole before.
    ServicesFollow,
    /// A release is denied only for what is sure to be denied of these CRDs once it is applied.
    AllBut(HashSet<crate::finding::ObjectRef>),
    All,
}

impl Leniency {
    pub(super) fn spares(&self, finding: &Finding) -> bool {
        match self {
            Self::UnlessHarmed(object) => finding.object == *object && undo::is_excusable(finding),
            Self::ServicesFollow => finding.is(&converter::SERVICE_ABSENT),
            Self::AllBut(crds) => {
                // No review of a CRD shows these, and an unknown field is dropped before any webhook is called.
                matches!(finding.rule.family(), "input" | "bundle")
                    || finding.is(&UNKNOWN_FIELD)
                    || !finding.object.as_ref().is_some_and(|object| crds.contains(object))
            }
            Self::All => true,
        }
    }
}

pub(super) fn soften(findings: &mut [Finding], leniencies: &[Leniency]) {
    for finding in findings.iter_mut().filter(|finding| finding.is_error()) {
        if leniencies.iter().any(|leniency| leniency.spares(finding)) {
            finding.severity = Severity::Warning;
        }
    }
}

/// Turns the findings that call an update a rollback or a repair into leniencies, and keeps one for each CRD
/// where that makes a difference.
pub(super) fn take_excuses(findings: &mut Vec<Finding>) -> Vec<Leniency> {
    let mut excused = HashSet::new();
    let mut excuses: Vec<Finding> = findings.extract_if(.., |finding| undo::is_excuse(finding)).collect();
    excuses.retain(|excuse| excused.insert(excuse.object.clone()));
    let leniencies: Vec<Leniency> =
        excuses.iter().map(|excuse| Leniency::UnlessHarmed(excuse.object.clone())).collect();
    for (excuse, leniency) in excuses.into_iter().zip(&leniencies) {
        if findings.iter().any(|finding| finding.is_error() && leniency.spares(finding)) {
            findings.insert(0, excuse);
        }
    }
    leniencies
}
