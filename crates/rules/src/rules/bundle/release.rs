//! What is said of a Helm release as such.

use crdgate_common::words::counted;
use crdgate_model::crd::Crd;
use crdgate_model::finding::{Finding, Rule};
use crdgate_model::plan::helm::{RESOURCE_POLICY, is_hook, is_kept};

pub static RULES: &[&Rule] = &[&NOT_KEPT, &NOT_JUDGED];

static NOT_KEPT: Rule = Rule::warning(
    "bundle/crd-not-kept",
    "A chart templates a CRD that Helm would delete",
    "`helm uninstall`, or an upgrade that no longer renders the CRD, deletes it and every object of its kind. With \
     the annotation `helm.sh/resource-policy: keep`, Helm leaves it behind. The Helm gate says this when a release \
     first brings a CRD.",
);
static NOT_JUDGED: Rule = Rule::warning(
    "bundle/release-not-judged",
    "A Helm release could not be checked as a whole",
    "The install or upgrade goes ahead, and the webhook checks each CRD as Helm applies it. If it denies a CRD then, \
     Helm still applies the other templates.",
);

pub const CHECK_BY_HAND: &str = "run `helm template RELEASE CHART | crdgate check --cluster -`";

pub fn not_judged(reason: &str) -> Finding {
    let finding = Finding::new(&NOT_JUDGED, "", format!("the Helm release was not checked as a whole: {reason}"));
    finding.help(CHECK_BY_HAND).unchecked().advisory_if(true)
}

/// One finding for all, since a chart tends to treat its CRDs alike.
pub fn not_kept<'a>(crds: impl Iterator<Item = &'a Crd<'a>>) -> Option<Finding> {
    let mut unkept = crds.filter(|crd| !is_kept(&crd.document.value) && !is_hook(&crd.document.value));
    let first = unkept.next()?;
    let others = match unkept.count() {
        0 => String::new(),
        count => format!(" and {}", counted(count, "other")),
    };
    let message = format!("`helm uninstall` would delete this CRD{others}, together with every custom object");
    let finding = Finding::new(&NOT_KEPT, "metadata.annotations", message);
    Some(first.document.place(finding.help(format!("annotate it `{RESOURCE_POLICY}: keep` in the chart"))))
}
