//! What is said of a Helm release as such.

use crate::catalog::observed::{RESOURCE_POLICY, is_kept};
use crate::crd::Crd;
use crate::finding::{Finding, Rule};
use crate::path::Path;
use crate::rules::lint::delivery::TOO_LARGE_TO_APPLY;
use crate::words::counted;

pub static RULES: &[&Rule] = &[&NOT_KEPT, &NOT_JUDGED];

static NOT_KEPT: Rule = Rule::warning(
    "bundle/crd-not-kept",
    "A chart templates a CRD that Helm would delete",
    "`helm uninstall`, or an upgrade that no longer renders the CRD, deletes it and every object of its kind. With \
     the annotation `helm.sh/resource-policy: keep`, Helm leaves it behind.",
);
static NOT_JUDGED: Rule = Rule::warning(
    "bundle/release-not-judged",
    "A Helm release could not be judged as a whole",
    "It goes ahead, and each of its CRDs is judged as Helm applies it. If one is denied then, the other templates \
     are applied all the same.",
);

/// One finding for all, since a chart tends to treat its CRDs alike.
pub fn not_kept(crds: &[Crd<'_>]) -> Option<Finding> {
    let mut unkept = crds.iter().filter(|crd| !is_kept(&crd.document.value));
    let first = unkept.next()?;
    let others = match unkept.count() {
        0 => String::new(),
        count => format!(" and {}", counted(count, "other")),
    };
    let message = format!("`helm uninstall` would delete this CRD{others}, with every object");
    let finding = Finding::new(&NOT_KEPT, "metadata.annotations", message);
    Some(first.document.place(finding.help(format!("annotate it `{RESOURCE_POLICY}: keep` in the chart"))))
}

pub fn not_judged(reason: &str) -> Finding {
    Finding::new(&NOT_JUDGED, "", format!("the Helm release was not judged as a whole: {reason}"))
        .help("run `helm template | crdgate check --cluster -`")
}

/// A finding as it applies to a release, if it does.
pub fn reworded(finding: Finding) -> Option<Finding> {
    match finding.rule.family() {
        // Helm makes no copy in an annotation.
        _ if finding.is(&TOO_LARGE_TO_APPLY) => None,
        // These quote values, and a release may hold secrets.
        "input" | "object" => Some(
            Finding { message: finding.rule.summary.to_owned(), path: Path::default(), location: None, ..finding }
                .help("`helm template | crdgate check --cluster -` shows where"),
        ),
        _ => Some(finding),
    }
}
