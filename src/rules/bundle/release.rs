//! What is said of a Helm release as such.

use crate::finding::Rule;

pub static RULES: &[&Rule] = &[&NOT_KEPT, &NOT_JUDGED];

pub static NOT_KEPT: Rule = Rule::warning(
    "bundle/crd-not-kept",
    "A chart templates a CRD that Helm would delete",
    "`helm uninstall`, or an upgrade that no longer renders the CRD, deletes it and every object of its kind. With \
     the annotation `helm.sh/resource-policy: keep`, Helm leaves it behind.",
);
pub static NOT_JUDGED: Rule = Rule::warning(
    "bundle/release-not-judged",
    "A Helm release could not be checked as a whole",
    "The install or upgrade goes ahead, and the webhook checks each CRD as Helm applies it. If it denies a CRD then, \
     Helm still applies the other templates.",
);
