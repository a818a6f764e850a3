//! Breaks that were accepted. An entry holds what the new CRD says, so it admits that change and no other.
//!
//! Baselines outlive releases of crdgate, so an entry holds no wording and no witness.

use std::collections::{BTreeSet, HashMap, HashSet};

use crdgate_common::json::entries;
use crdgate_common::kube_version::KubeVersion;
use crdgate_common::location::{Anchor, Location};
use crdgate_common::path::Path;
use crdgate_common::words::hex_digest;
use crdgate_model::crd::{Crd, Version};
use crdgate_model::finding::{Family, Finding, StoredObjects};
use crdgate_model::schema::extension::{INT_OR_STRING, KEEP_UNKNOWN, LIST_KEYS, LIST_TYPE};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::overrides::LIMITS;
use super::{Decision, Policy, Waiver};
use crate::config_file::{ConfigFile, InvalidFile};
use crate::rules::definition::update::STORED_VERSION_REMOVED;
use crate::rules::input::unused;

const SCHEMA: &str = include_str!("baseline.schema.json");
const HEAD: &str = "# Breaking changes that `crdgate diff` allows. Each entry allows exactly one change.\n\
                    version: 1\naccepted:\n";
const DIGEST_BYTES: usize = 8;

#[derive(Default, Deserialize)]
pub struct Baseline {
    accepted: Option<Vec<Entry>>,
}

#[derive(Deserialize)]
pub struct Entry {
    crd: String,
    version: Option<String>,
    field: Option<String>,
    rule: String,
    /// What the new CRD says there.
    #[serde(default)]
    to: Value,
    reason: String,
    #[serde(skip)]
    location: Option<Location>,
}

impl Entry {
    fn of(finding: &Finding, old: &[Crd<'_>], new: &[Crd<'_>], reason: &str) -> Option<Self> {
        let name = finding.crd_name().filter(|_| Baseline::can_accept(finding))?;
        let is_its_file = |crd: &&Crd<'_>| {
            let own = crd.document.locate(&within(finding, crd), &finding.anchor);
            own.zip(finding.location.as_ref()).is_some_and(|(own, found)| own.source.name == found.source.name)
        };
        let copies: Vec<_> = new.iter().filter(|crd| crd.name == name).collect();
        let crd = copies.iter().copied().find(|crd| copies.len() == 1 || is_its_file(crd)).or(copies.first().copied());
        let to = crd.map_or(Value::Null, |crd| match (finding.rule.family(), &finding.field) {
            (Family::Versions, Some(_)) => {
                let previous =
                    old.iter().filter(|old| old.name == name).max_by_key(|old| crd.document.closeness(old.document));
                json!({"differingFields": differing_fields(previous, crd)})
            }
            (_, Some(_)) if !finding.extent.is_empty() => json!({"keeps": finding.extent}),
            _ => setting(&within(finding, crd), &crd.document.value, finding.field.is_some()),
        });
        let (version, field, rule) = (finding.version.clone(), finding.field.clone(), finding.rule.id.to_string());
        Some(Self { crd: name.to_owned(), version, field, rule, to, reason: reason.to_owned(), location: None })
    }

    fn key(&self) -> String {
        json!([self.crd, self.version, self.field, self.rule, self.to]).to_string()
    }

    /// JSON's strings are YAML's too, so no text can become anything else.
    fn text(&self) -> String {
        let values = [
            json!(self.crd),
            json!(self.version),
            json!(self.field),
            json!(self.rule),
            self.to.clone(),
            json!(self.reason),
        ];
        let pairs = ["- crd", "  version", "  field", "  rule", "  to", "  reason"].into_iter().zip(values);
        pairs.filter(|(_, value)| !value.is_null()).map(|(key, value)| format!("{key}: {value}\n")).collect()
    }
}

impl Baseline {
    pub fn read(name: &str, bytes: &[u8]) -> Result<Self, InvalidFile> {
        let Some(file) = ConfigFile::read(name, bytes, SCHEMA)? else { return Ok(Self::default()) };
        let mut baseline: Self = file.deserialize()?;
        for (index, entry) in baseline.accepted.iter_mut().flatten().enumerate() {
            entry.location = file.document.locate(&Path::from("accepted").index(index).key("crd"), &Anchor::Value);
        }
        Ok(baseline)
    }

    /// Only what the two CRDs show. Harm to stored objects, and what was not looked at, are never accepted.
    pub fn can_accept(finding: &Finding) -> bool {
        // Only a cluster's own record shows that it has stored a version. Of a manifest, that is assumed.
        let is_assumed =
            finding.is(&STORED_VERSION_REMOVED) && finding.evidence.stored_objects == StoredObjects::Unknown;
        is_assumed
            || (matches!(finding.rule.family(), Family::Upgrade | Family::Versions) && !finding.evidence.is_unchecked)
    }

    fn entries(&self) -> &[Entry] {
        self.accepted.as_deref().unwrap_or_default()
    }

    pub fn count(&self) -> usize {
        self.entries().len()
    }

    /// An entry for each break that denies and has none yet.
    pub fn new_entries(&self, findings: &[Finding], old: &[Crd<'_>], new: &[Crd<'_>], reason: &str) -> Vec<Entry> {
        let mut known: HashSet<String> = self.entries().iter().map(Entry::key).collect();
        let errors = findings.iter().filter(|finding| finding.is_error());
        let mut entries: Vec<_> = errors.filter_map(|error| Entry::of(error, old, new, reason)).collect();
        entries.retain(|entry| known.insert(entry.key()));
        entries.sort_by_cached_key(Entry::key);
        entries
    }

    /// The text of a baseline file, with more entries at its end.
    pub fn extended(text: &str, entries: &[Entry]) -> String {
        let has_list = text.lines().any(|line| line.starts_with("accepted:"));
        // A formatter may have indented the list.
        let indent = text.lines().find_map(|line| line.split_once("- ").filter(|(indent, _)| indent.trim().is_empty()));
        let indent = indent.map_or("", |(indent, _)| indent);
        let mut added = if text.is_empty() || text.ends_with('\n') { String::new() } else { "\n".to_owned() };
        added += if has_list { "" } else { HEAD };
        added.extend(
            entries.iter().map(Entry::text).collect::<String>().lines().map(|line| format!("{indent}{line}\n")),
        );
        text.to_owned() + &if text.contains("\r\n") { added.replace('\n', "\r\n") } else { added }
    }
}

impl Policy {
    pub fn apply_baseline(&self, baseline: &Baseline, decision: &mut Decision, old: &[Crd<'_>], new: &[Crd<'_>]) {
        let known: HashMap<String, &Entry> = baseline.entries().iter().map(|entry| (entry.key(), entry)).collect();
        let mut used = HashSet::new();
        for finding in &mut decision.findings {
            let Some(key) = Entry::of(finding, old, new, "").map(|entry| entry.key()) else { continue };
            let Some(entry) = known.get(&key) else { continue };
            used.insert(key);
            let waiver = Waiver::Baseline { reason: entry.reason.clone() };
            if finding.is_error() && !decision.waivers.contains(&waiver) {
                decision.waivers.push(waiver);
            }
            finding.evidence.is_excepted = true;
            finding.message += &format!(" (accepted in the baseline: {})", entry.reason);
            finding.severity = self.reported_severity(finding).unwrap_or(finding.severity);
        }
        let denied: HashSet<_> =
            decision.findings.iter().filter(|finding| finding.is_error()).map(|error| &error.object).collect();
        decision.offers.retain(|offer| denied.contains(&Some(offer.object.clone())));
        for entry in baseline.entries().iter().filter(|entry| !used.contains(&entry.key())) {
            let subject = [Some(&entry.crd), entry.version.as_ref(), entry.field.as_ref()].into_iter().flatten();
            let subject = subject.map(String::as_str).collect::<Vec<_>>().join(" ");
            self.add(decision, unused::baseline_entry(&subject, &entry.rule), entry.location.clone());
        }
    }
}

/// The finding's path in its CRD, which may be an item of a List.
fn within(finding: &Finding, crd: &Crd<'_>) -> Path {
    finding.path.steps().iter().skip(crd.document.path.steps().len()).cloned().collect()
}

/// The keyword at `path`, with those that bear on it.
fn setting(path: &Path, crd: &Value, is_in_schema: bool) -> Value {
    let (key, parent) = (path.last_key().unwrap_or_default(), path.parent());
    let pick = |node: Option<&Value>, is_wanted: &dyn Fn(&str) -> bool| {
        let wanted = node.into_iter().flat_map(entries).filter(|(key, _)| is_wanted(key));
        let picked: Map<_, _> = wanted.map(|(key, value)| (key.clone(), value.clone())).collect();
        if picked.is_empty() { Value::Null } else { picked.into() }
    };
    let beside = |keys: &[&str]| pick(parent.find(crd), &|key| keys.contains(&key));
    let is_keyword = key == "not" || !path.find(crd).is_some_and(Value::is_object);
    match key {
        _ if !is_in_schema => match path.find(crd) {
            Some(value) if !value.is_object() && key != "versions" => beside(&[key]),
            node => pick(node.or(parent.find(crd)), &|key| {
                !["schema", "validation", "versions", "additionalPrinterColumns"].contains(&key)
            }),
        },
        // A field that is required or prunes more is itself the whole change.
        _ if !is_keyword => Value::Null,
        _ if LIMITS.contains(&key) => beside(&LIMITS),
        "allOf" | "anyOf" | "oneOf" | "not" => beside(&["allOf", "anyOf", "oneOf", "not"]),
        LIST_TYPE => beside(&[LIST_TYPE, LIST_KEYS]),
        "rule" => beside(&["rule", "optionalOldSelf"]),
        "type" => beside(&["type", "format", INT_OR_STRING]),
        _ => beside(&[key]),
    }
}

/// A finding on conversion names only its first field, so this stands for all that some new version lacks or retypes.
fn differing_fields(old: Option<&Crd<'_>>, new: &Crd<'_>) -> String {
    let fields = |version: &Version<'_>| {
        let mut fields = BTreeSet::new();
        if let Some(root) = version.root(KubeVersion::CHECKED) {
            root.walk(&mut |node| {
                fields.insert((node.field(), node.schema.r#type.map(|kind| kind.name())));
                fields.extend(node.schema.keeps_unknown.then(|| (node.field(), Some(KEEP_UNKNOWN))));
            });
        }
        fields
    };
    let all: BTreeSet<_> = old.into_iter().chain([new]).flat_map(|crd| &crd.versions).flat_map(fields).collect();
    let lacking: Vec<_> = new.versions.iter().map(|version| (version.name, &all - &fields(version))).collect();
    hex_digest(json!(lacking).to_string().as_bytes(), DIGEST_BYTES)
}
