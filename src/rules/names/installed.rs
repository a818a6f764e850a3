//! The names of the CRDs that are installed.

use crate::crd::Crd;
use crate::finding::{Finding, Rule};
use crate::json::{items, text};
use crate::words::shortened;

pub static RULES: &[&Rule] = &[&NOT_ESTABLISHED, &NOT_CHECKED];

static NOT_ESTABLISHED: Rule = Rule::error(
    "names/not-established",
    "An installed CRD is not served",
    "The API server took it, but another CRD holds one of its names, or its conversion webhook has no valid CA \
     bundle. `crdgate audit` reports this.",
);
static NOT_CHECKED: Rule = Rule::warning(
    "names/not-checked",
    "What the cluster serves could not be read",
    "Names and kinds were judged against what was last seen, or against the built-in kinds alone. The rules about \
     schemas need no cluster, and have run.",
);

pub fn not_checked(reason: &str) -> Finding {
    let message = format!("names and kinds were not checked against the installed CRDs: {reason}");
    Finding::new(&NOT_CHECKED, "", message).help("see crdgate's log; it keeps trying").unchecked()
}

pub fn not_established(crd: &Crd<'_>) -> Option<Finding> {
    let conditions = items(&crd.document.value["status"]["conditions"]);
    let refusal = |kind: &str| conditions.iter().find(|found| found["type"] == kind && found["status"] != "True");
    let established = refusal("Established")?;
    let reason = shortened(text(&refusal("NamesAccepted").unwrap_or(established)["message"]), 200);
    let finding = Finding::new(&NOT_ESTABLISHED, "status.conditions", format!("the CRD is not served: {reason}"));
    Some(finding.help("mend that, or delete the CRD, which has no objects"))
}
