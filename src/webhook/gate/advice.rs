//! What a denial says to a person who installs someone else's CRD, and cannot change it.

use std::collections::{BTreeMap, BTreeSet};

use crdgate_common::words::{listed, shell_word};
use crdgate_model::finding::{Family, Finding, StoredObjects};
use crdgate_rules::rules::stored::{Gap, Obstacle, Scan, migration};

/// So that the line fits in a denial.
const MOST_RESOURCES: usize = 12;

/// By CRD, why its objects were not all checked.
pub type Gaps = BTreeMap<String, Gap>;

pub fn gaps(scans: &[Scan]) -> Gaps {
    scans.iter().filter_map(|scan| Some((scan.crd.clone(), scan.seen.gap()?.clone()))).collect()
}

/// In place of help that speaks to the CRD's author, such as "keep the field".
pub fn for_installer(finding: &Finding, gaps: &Gaps, can_override: bool) -> Option<String> {
    let is_about_values =
        matches!(finding.rule.family(), Family::Upgrade | Family::Versions | Family::Stored) && finding.field.is_some();
    if let Some(help) = for_refused_update(finding) {
        return Some(help);
    }
    if !finding.is_error()
        || finding.evidence.has_help_for_anyone
        || !(is_about_values || finding.rule.family() == Family::Upgrade)
    {
        return None;
    }
    let gap = finding.crd_name().and_then(|crd| gaps.get(crd)).filter(|gap| gap.cause != Some(Obstacle::Forbidden));
    let first = match finding.evidence.stored_objects {
        StoredObjects::Harmed => "first edit the affected objects so that they fit the new CRD",
        StoredObjects::Unknown => gap.map_or(
            "allow crdgate to list the objects, so that it can let the change through if none is harmed",
            |gap| &gap.help,
        ),
        _ => "make sure that no client depends on what changes",
    };
    let last = if can_override { ", or override the denial as shown below" } else { "" };
    Some(format!("{first}; otherwise keep the installed CRD{last}"))
}

/// No override gets past the API server's own refusal. A CRD can be created anew, though, if it has no objects.
fn for_refused_update(finding: &Finding) -> Option<String> {
    let crd = finding.crd_name()?;
    let otherwise = match &*finding.rule.id {
        "definition/immutable-field" => "keep the installed CRD".to_owned(),
        "definition/stored-version-removed" => format!(
            "go through a release that has both this version and the next, and run `{}` there",
            migration::command(crd, finding.version.as_deref())
        ),
        _ => return None,
    };
    Some(format!(
        "if the CRD has no objects, run `kubectl delete crd {}` first; otherwise {otherwise}",
        shell_word(crd)
    ))
}

/// The line with which a denial starts, where its only cause may be that crdgate has not seen the objects of the
/// CRDs in `unseen`.
pub fn lead(unseen: &BTreeSet<&str>, gaps: &Gaps) -> Option<String> {
    let gaps = || unseen.iter().filter_map(|crd| Some((*crd, gaps.get(*crd)?)));
    let forbidden = gaps().filter(|(_, gap)| gap.cause == Some(Obstacle::Forbidden)).map(|(crd, _)| crd);
    let forbidden = Vec::from_iter(forbidden.take(MOST_RESOURCES));
    if !forbidden.is_empty() {
        return Some(format!(
            "crdgate is not allowed to list the objects of {}, so it cannot tell whether this change is harmless. Add \
             the group to the chart's cluster.customResources, or allow all groups, and try again:\n  helm upgrade \
             crdgate CHART --namespace crdgate --reuse-values --set cluster.customResources=all",
            listed(&forbidden, "and")
        ));
    }
    let (crd, Gap { reason, help, .. }) = gaps().next()?;
    Some(format!("crdgate cannot yet tell whether this change harms the objects of {crd}: {reason}; {help}."))
}
