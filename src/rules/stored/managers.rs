//! The field managers of stored objects, whose entries name the version that each wrote through.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Seen, Tally};
use crate::finding::{Finding, Rule};
use crate::json::{items, text};
use crate::path::Path;
use crate::words::{listed, shortened};
use crate::write::apply::{LAST_APPLIED, is_helm};

pub static RULES: &[&Rule] = &[&MANAGED_BY_REMOVED_VERSION, &APPLIED_THROUGH_UNSERVED_VERSION, &NO_MANAGED_FIELDS];

static MANAGED_BY_REMOVED_VERSION: Rule = Rule::error(
    "stored/managed-by-removed-version",
    "Stored objects have managedFields that name a removed version",
    "Every server-side apply to such an object fails, by any manager and even when forced. Any write through a \
     version leaves such an entry, and later writes through another version do not always replace it. Keeping the \
     version with `served: false` is harmless.",
);
static APPLIED_THROUGH_UNSERVED_VERSION: Rule = Rule::error(
    "stored/applied-through-unserved-version",
    "A manager still applies objects through a version that is no longer served",
    "Its next apply fails with \"no matches for kind\", and a Helm release that holds such an object can no longer \
     be upgraded. Server-side apply, Helm and `kubectl apply` count, as each keeps a manifest. A controller that \
     only updates objects does not, as it is upgraded with the CRD.",
);
static NO_MANAGED_FIELDS: Rule = Rule::warning(
    "stored/no-managed-fields",
    "A dump without managedFields cannot show that no manager uses a version",
    "`kubectl get` leaves managedFields out unless it is given `--show-managed-fields`.",
);

/// Versions and managers come from the objects, so their numbers need a bound.
const MOST_NAMED: usize = 50;

/// Who has written the objects of one group through which version.
pub(super) struct Managers {
    prefix: String,
    has_entries: bool,
    /// By version, as are the next two.
    written: BTreeMap<String, Tally>,
    applied: BTreeMap<String, Tally>,
    appliers: BTreeMap<String, BTreeSet<String>>,
}

impl Managers {
    pub fn new(group: &str) -> Self {
        let (written, applied, appliers) = Default::default();
        Self { prefix: format!("{group}/"), has_entries: false, written, applied, appliers }
    }

    /// Takes the entries out of the object, since no schema describes them.
    pub fn feed(&mut self, object: &mut Value, is_watched: impl Fn(&str) -> bool) {
        let entries = Path::from("metadata.managedFields").remove_from(object).unwrap_or_default();
        self.has_entries |= !items(&entries).is_empty();
        let (mut written, mut applied) = (BTreeSet::new(), BTreeSet::new());
        for entry in items(&entries) {
            // The scale subresource records its own group.
            let Some(version) = text(&entry["apiVersion"]).strip_prefix(&self.prefix) else { continue };
            if !is_watched(version) || (self.written.len() >= MOST_NAMED && !self.written.contains_key(version)) {
                continue;
            }
            written.insert(version);
            if applies(entry, object, items(&entries)) {
                applied.insert(version);
                let appliers = self.appliers.entry(version.to_owned()).or_default();
                if appliers.len() < MOST_NAMED {
                    appliers.insert(shortened(text(&entry["manager"]), 128).into_owned());
                }
            }
        }
        for (versions, tallies) in [(written, &mut self.written), (applied, &mut self.applied)] {
            versions.into_iter().for_each(|version| tallies.entry(version.to_owned()).or_default().add(object));
        }
    }

    /// False for a dump that leaves the entries out.
    pub fn are_shown(&self) -> bool {
        self.has_entries
    }

    pub fn versions(&self) -> impl Iterator<Item = &str> {
        self.written.keys().map(String::as_str)
    }

    pub fn of_removed(&self, version: &str, crd: &str, place: &Finding, seen: &Seen) -> Option<Finding> {
        let named = self.written.get(version)?;
        let (objects, them) = (named.among(&seen.objects), named.pronoun());
        let message = format!(
            "{version} is named in the managedFields of {objects}, so without it server-side apply to {them} fails"
        );
        let help = format!(
            "keep the version in the CRD with `served: false`; or clear the entries of every object, which forgets who \
             owns each field: `kubectl get {crd} -A -o json | kubectl patch -f - --type merge -p '{{\"metadata\":{{\"managedFields\":[{{}}]}}}}'`"
        );
        Some(
            seen.harming(place.clone().raised_as(&MANAGED_BY_REMOVED_VERSION, message), named)
                .version(version)
                .help(help),
        )
    }

    pub fn of_unserved(&self, version: &str, place: &Finding, seen: &Seen) -> Option<Finding> {
        let applied = self.applied.get(version)?;
        let objects = applied.among(&seen.objects);
        let message = format!("{version} is still used to apply {objects}, so the next apply would fail");
        let appliers = match self.appliers.get(version).filter(|_| !seen.hides_names) {
            Some(appliers) => listed(appliers, "and"),
            None => "each manager".to_owned(),
        };
        let help = format!("keep it served until {appliers} has applied {} through another version", applied.pronoun());
        let finding = place.clone().raised_as(&APPLIED_THROUGH_UNSERVED_VERSION, message);
        Some(seen.harming(finding, applied).version(version).help(help))
    }

    pub fn not_shown(place: &Finding) -> Finding {
        let message = "the dump has no managedFields, so it cannot show that no manager uses a version that goes";
        let finding = place.clone().raised_as(&NO_MANAGED_FIELDS, message).unchecked();
        finding.help("dump the objects again with `--show-managed-fields`")
    }
}

/// Whether the entry's manager keeps a manifest in the entry's version. A client-side apply through another version
/// leaves the old entry behind, so there the newest write counts.
fn applies(entry: &Value, object: &Value, entries: &[Value]) -> bool {
    let manager = text(&entry["manager"]);
    let is_newer = |other: &Value| other["manager"] == manager && text(&other["time"]) > text(&entry["time"]);
    let last_applied = || serde_json::from_str::<Value>(text(&object["metadata"]["annotations"][LAST_APPLIED]));
    match manager {
        _ if !text(&entry["subresource"]).is_empty() => false,
        _ if entry["operation"] == "Apply" => true,
        "kubectl-client-side-apply" => last_applied().is_ok_and(|applied| applied["apiVersion"] == entry["apiVersion"]),
        _ => is_helm(manager) && !entries.iter().any(is_newer),
    }
}
