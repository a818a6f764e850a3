//! Deleting a CRD, and with it every object.

use super::Question;
use crate::catalog::CrdRecord;
use crate::crd::Crd;
use crate::finding::{Finding, Rule};
use crate::rules::stored::{Collection, Gap};
use crate::words::counted;

pub static RULES: &[&Rule] = &[&DELETED, &NOT_COUNTED];

static DELETED: Rule = Rule::error(
    "stored/deleted",
    "A CRD that still has objects is deleted",
    "The API server deletes every object of the kind, in every namespace, and their controllers tear down what they \
     manage. Creating the CRD again brings nothing back. Helm does this to a templated CRD on uninstall, and on an \
     upgrade that drops it.",
);
static NOT_COUNTED: Rule = Rule::warning(
    "stored/not-counted",
    "A CRD is deleted, and its objects could not be counted",
    "Any objects that it has are deleted with it. The finding says why they could not be counted. Raise this rule to \
     an error to refuse such deletions.",
);

/// `None` where the deletion has begun already, or the CRD was never served.
pub fn question(crd: &Crd<'_>) -> Option<Question> {
    if !crd.document.value["metadata"]["deletionTimestamp"].is_null() || !CrdRecord::of(crd).established {
        return None;
    }
    let objects = Collection::of(crd);
    let unasked = if objects.is_some() { Gap::no_cluster() } else { Gap::no_served_version() };
    let place = crd.document.place(Finding::new(&DELETED, "", ""));
    let name = crd.name.to_owned();
    Some(Question::new(None, objects, move |facts| match facts.count.unwrap_or(Err(unasked)) {
        Ok(stored) if stored.count == 0 => None,
        Ok(stored) => {
            let message = format!("deleting {name} would delete its {}", counted(stored.count, "stored object"));
            Some(Finding { message, affected: Some(stored), ..place }.help(format!(
                "if they are to go, delete them first: `kubectl delete {name} --all -A`; to have Helm leave the CRD \
                 behind, annotate it `helm.sh/resource-policy: keep` in the chart"
            )))
        }
        Err(gap) => {
            let message = format!("its objects are deleted too, and were not counted: {}", gap.reason);
            Some(place.raised_as(&NOT_COUNTED, message).help(gap.help))
        }
    }))
}
