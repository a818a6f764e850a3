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
    "A Helm release could not be judged as a whole",
    "It goes ahead, and each of its CRDs is judged as Helm applies it. If one is denied then, the other templates \
     are applied all the same.",
);
