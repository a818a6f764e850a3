//! Updates that get a cluster out of trouble, and so are denied only for harm that is known.

use super::{Question, Service};
use crate::catalog::Catalog;
use crate::crd::Crd;
use crate::finding::{Finding, Rule};

pub static RULES: &[&Rule] = &[&ROLLBACK, &REPAIR];

static ROLLBACK: Rule = Rule::warning(
    "upgrade/rollback",
    "A CRD returns to the spec that it had just before",
    "Undoing a release nearly always removes a field, and must not fail for that. Its breaks only warn, unless stored \
     objects are known to be harmed. The webhook knows a rollback only if it was running when the CRD last changed.",
);
static REPAIR: Rule = Rule::warning(
    "versions/conversion-repair",
    "An update changes a conversion that is failing",
    "While conversion fails, the stored objects cannot be read, so no update could be shown to be harmless. The \
     breaks of this one only warn, unless stored objects are known to be harmed.",
);

pub fn rollback(old: &Crd<'_>, new: &Crd<'_>, catalog: &Catalog) -> Option<Finding> {
    let observed = catalog.crd(old.name)?.observed.as_ref()?;
    observed.is_rollback(&old.document.value, &new.document.value).then(|| {
        let finding = Finding::new(&ROLLBACK, "spec", "this returns to the spec before, so its breaks only warn");
        new.document.place(finding.help("check that no client still uses what it takes away"))
    })
}

/// The finding for an update that changes a conversion webhook, should that turn out to be failing.
pub fn repair(old: &Crd<'_>, new: &Crd<'_>) -> Option<Finding> {
    let client = |crd: &Crd<'_>| crd.conversion_client().map(|client| client.value.clone());
    (old.converts_by_webhook() && client(old) != client(new)).then(|| {
        let finding =
            Finding::new(&REPAIR, "spec.conversion", "conversion is failing, so this update's breaks only warn");
        new.document.place(finding.help("run `crdgate audit` once the objects can be read again"))
    })
}

/// A Service that is absent shows a failing conversion even where no object may be listed.
pub fn repair_question(old: &Crd<'_>, new: &Crd<'_>) -> Option<Question> {
    let (service, finding) = (Service::converting(old)?, repair(old, new)?);
    let is_left = Service::converting(new).as_ref() != Some(&service);
    is_left.then(|| {
        Question::new(Some(service), None, |facts| matches!(facts.service_exists, Some(Ok(false))).then_some(finding))
    })
}

/// Whether a finding says that its CRD's update is a rollback or a repair.
pub fn is_excuse(finding: &Finding) -> bool {
    [&ROLLBACK, &REPAIR].contains(&&*finding.rule)
}

/// Whether such an update is let off this finding.
pub fn is_excusable(finding: &Finding) -> bool {
    matches!(finding.rule.family(), "upgrade" | "versions" | "stored")
        && finding.affected.as_ref().is_none_or(|affected| affected.count == 0)
}
