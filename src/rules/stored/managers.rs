//! The field managers of stored objects, whose entries name the version that each wrote through.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Seen, Tally, migration};
use crate::finding::{Finding, Rule, Severity};
use crate::json::{items, text};
use crate::path::Path;
use crate::words::{listed, shortened};
use crate::write::apply::{LAST_APPLIED, is_helm};

pub static RULES: &[&Rule] = &[
    &MANAGED_BY_REMOVED_VERSION,
    &APPLIED_THROUGH_UNSERVED_VERSION,
    &MANAGED_BY_OLD_VERSION,
    &APPLIED_THROUGH_RETIRED_VERSION,
    &NO_MANAGED_FIELDS,
];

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
pub static MANAGED_BY_OLD_VERSION: Rule = Rule::warning(
    "stored/managed-by-old-version",
    "Stored objects have managedFields that will block the removal of a version",
    "A version counts as old if it is not the storage version, and is deprecated, not served, or ranked below the \
     storage version. `crdgate migrate --retire` moves the entries to the storage version, and each manager keeps its \
     fields. `crdgate audit` and `crdgate migrate` report this.",
);
pub static APPLIED_THROUGH_RETIRED_VERSION: Rule = Rule::error(
    "stored/applied-through-retired-version",
    "A manager still applies objects through the version that is to be retired",
    "Its manifests name that version, so its next apply would fail once the version is removed. Change their \
     `apiVersion` and apply them. Helm without server-side apply leaves a record of the new version only when it \
     changes something in the object, such as a label. `crdgate migrate --retire` reports this.",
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
    /// By version, as are the next three.
    written: BTreeMap<String, Tally>,
    writers: BTreeMap<String, BTreeSet<String>>,
    applied: BTreeMap<String, Tally>,
    appliers: BTreeMap<String, BTreeSet<String>>,
}

impl Managers {
    pub fn new(group: &str) -> Self {
        let (written, writers, applied, appliers) = Default::default();
        Self { prefix: format!("{group}/"), has_entries: false, written, writers, applied, appliers }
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
            let name = |managers: &mut BTreeMap<String, BTreeSet<String>>| {
                let managers = managers.entry(version.to_owned()).or_default();
                if managers.len() < MOST_NAMED {
                    managers.insert(shortened(text(&entry["manager"]), 128).into_owned());
                }
            };
            written.insert(version);
            name(&mut self.writers);
            if applies(entry, object, items(&entries)) {
                applied.insert(version);
                name(&mut self.appliers);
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
            "keep the version in the CRD with `served: false`; or move the entries to the storage version: `{}`",
            migration::command(crd, Some(version))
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

    pub fn of_old(&self, version: &str, crd: &str, place: &Finding, seen: &Seen) -> Option<Finding> {
        let named = self.written.get(version)?;
        let (objects, writers) = (named.among(&seen.objects), listed(self.writers.get(version)?, "and"));
        let message =
            format!("{version} cannot be removed while the managedFields of {objects} name it, for {writers}");
        let first = self
            .appliers
            .get(version)
            .map(|appliers| format!("have {} apply through another version, and then ", listed(appliers, "and")));
        let help = format!("{}run `{}`", first.unwrap_or_default(), migration::command(crd, Some(version)));
        let finding = place.clone().raised_as(&MANAGED_BY_OLD_VERSION, message);
        Some(seen.harming(finding, named).version(version).help(help))
    }

    /// `can_apply` is false once the version is removed: no apply works until the entries are moved.
    pub fn of_retired(&self, version: &str, can_apply: bool, place: &Finding, seen: &Seen) -> Option<Finding> {
        let Some(applied) = self.applied.get(version).filter(|_| can_apply) else {
            let named = self.written.get(version)?;
            let (objects, writers) = (named.among(&seen.objects), listed(self.writers.get(version)?, "and"));
            let message = format!("{version} is named in the managedFields of {objects}, for {writers}");
            let finding = place.clone().raised_as(&MANAGED_BY_OLD_VERSION, message).severity(Severity::Info);
            let help = "`--write` moves these entries; a controller that still writes through it adds new ones";
            return Some(seen.harming(finding, named).version(version).help(help));
        };
        let (objects, appliers) = (applied.among(&seen.objects), listed(self.appliers.get(version)?, "and"));
        let message = format!("{version} is still used by {appliers} to apply {objects}");
        let finding = place.clone().raised_as(&APPLIED_THROUGH_RETIRED_VERSION, message);
        let help = "change `apiVersion` in those manifests, and apply them with the same manager";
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
pub fn applies(entry: &Value, object: &Value, entries: &[Value]) -> bool {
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
