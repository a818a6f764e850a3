//! An annotation that admits one change to one CRD, for a while.
//!
//! Annotations outlive releases of crdgate, so the fingerprint holds no wording and no witness:
//! only what each finding is about, and what the new CRD says there.

use std::collections::{BTreeSet, HashMap};

use crdgate_cel::format::names::dns_subdomain;
use crdgate_common::json::{entries, text};
use crdgate_common::path::Path;
use crdgate_common::words::{hex_digest, shell_word};
use crdgate_model::crd::Crd;
use crdgate_model::finding::{Family, Finding, ObjectRef};
use crdgate_model::schema::extension::{LIST_KEYS, LIST_TYPE};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Decision, Policy, Requester, Waiver, is_refused_anyway};
use crate::rules::policy::OverrideLimits;
use crate::rules::policy::overrides::KEY_PREFIX;

const FINGERPRINT_BYTES: usize = 10;
pub(super) const LIMITS: [&str; 11] = [
    "minimum",
    "exclusiveMinimum",
    "maximum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "minProperties",
    "maxProperties",
];

/// An update or deletion of a CRD.
#[derive(Debug)]
pub struct Overridable {
    name: String,
    /// As findings name it.
    object: Option<ObjectRef>,
    /// One line for each thing that the two CRDs alone show, and so the same in every cluster.
    changes: BTreeSet<String>,
    /// The override annotations, with their values.
    installed_grants: Vec<(String, String)>,
    new_grants: Vec<(String, String)>,
    /// One override covers all the CRDs of a Helm release.
    pub is_in_release: bool,
}

#[derive(Debug, Serialize)]
pub struct Offer {
    pub object: ObjectRef,
    pub annotation: String,
    pub expires: String,
    pub command: String,
    /// The groups of which a member has to run it, unless the requester may.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub approvers: Vec<String>,
}

impl Overridable {
    /// `new` is `None` for a deletion. `findings` are those of `upgrade/` and `versions/`, not yet placed.
    pub fn new<'f>(old: &Crd<'_>, new: Option<&Crd<'_>>, findings: impl IntoIterator<Item = &'f Finding>) -> Self {
        let grants = |crd: &Crd<'_>| {
            let grants =
                entries(&crd.document.value["metadata"]["annotations"]).filter(|(key, _)| key.starts_with(KEY_PREFIX));
            grants.map(|(key, value)| (key.clone(), text(value).to_owned())).collect()
        };
        Self {
            name: old.name.to_owned(),
            object: old.document.reference(),
            changes: match new {
                Some(new) => {
                    findings.into_iter().map(|finding| describe(finding, &setting(&finding.path, new))).collect()
                }
                None => ["deleted".to_owned()].into(),
            },
            installed_grants: grants(old),
            new_grants: new.map(grants).unwrap_or_default(),
            is_in_release: false,
        }
    }

    /// Adds an override that its release has.
    pub fn grant(&mut self, key: String, expires: String) {
        self.installed_grants.push((key, expires));
    }

    /// The expiry of the override with this key, if one is in force.
    fn granted(&self, key: &str, limits: &OverrideLimits, requester: &Requester<'_>) -> Option<&String> {
        // Only someone who may add one can have put an override on the installed CRD.
        let grants =
            self.installed_grants.iter().chain(self.new_grants.iter().filter(|_| limits.may_add(requester.user)));
        let mut in_force = grants.filter(|(granted, value)| granted == key && limits.is_in_force(value, requester.now));
        in_force.next().map(|(_, expires)| expires)
    }

    fn key(&self, errors: &[&mut Finding]) -> String {
        // What is stored differs between clusters, so it counts only where nothing else tells this change apart.
        let counts = |error: &Finding| match error.rule.family() {
            Family::Upgrade | Family::Versions => error.evidence.is_unforeseen,
            Family::Stored => error.evidence.is_unforeseen || self.changes.is_empty(),
            _ => true,
        };
        let others: BTreeSet<String> =
            errors.iter().filter(|error| counts(error)).map(|error| describe(error, &Value::Null)).collect();
        key_of(&json!([self.name, self.changes, others]))
    }

    fn offer(&self, annotation: String, expires: String, approvers: &[String]) -> Offer {
        // Under another field manager, Flux would take the annotation away again.
        let command = format!(
            "kubectl annotate crd {} --overwrite --field-manager=crdgate {annotation}={expires}",
            shell_word(&self.name)
        );
        Offer { object: ObjectRef::crd(&self.name), annotation, expires, command, approvers: approvers.to_vec() }
    }
}

fn describe(finding: &Finding, setting: &Value) -> String {
    let Finding { rule, version, field, extent, .. } = finding;
    let parts = [json!(rule.id), json!(version), json!(field), setting.clone()].into_iter();
    Value::from_iter(parts.chain((!extent.is_empty()).then(|| json!(extent)))).to_string()
}

/// What the new CRD says at a finding's place, with the limits beside it: `maxLength: 5` and `maxLength: 3` are two changes.
fn setting(path: &Path, new: &Crd<'_>) -> Value {
    // An object here is the schema of a property that happens to be named like a keyword.
    let value = |path: &Path| {
        let found = path.find(&new.document.value).filter(|value| !value.is_object() || path.last_key() == Some("not"));
        found.cloned().unwrap_or_default()
    };
    let beside = |keywords: &[&str]| keywords.iter().map(|keyword| value(&path.parent().key(keyword))).collect();
    match path.last_key().unwrap_or_default() {
        keyword if LIMITS.contains(&keyword) => without_empty(beside(&LIMITS)),
        "allOf" | "anyOf" | "oneOf" | "not" => without_empty(beside(&["allOf", "anyOf", "oneOf", "not"])),
        LIST_TYPE => beside(&[LIST_TYPE, LIST_KEYS]),
        "type" | "enum" | "pattern" | "format" | "rule" | "default" => value(path),
        _ => Value::Null,
    }
}

/// The API server drops what is false or empty before a webhook sees it, and a file has to give the same key.
fn without_empty(value: Value) -> Value {
    match value {
        Value::Bool(false) => Value::Null,
        Value::String(text) if text.is_empty() => Value::Null,
        Value::Array(items) if items.is_empty() => Value::Null,
        Value::Array(items) => items.into_iter().map(without_empty).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .map(|(key, field)| (key, without_empty(field)))
            .filter(|(_, field)| !field.is_null())
            .collect(),
        other => other,
    }
}

impl Policy {
    pub(super) fn apply_overrides(&self, decision: &mut Decision, crds: &[Overridable], requester: &Requester<'_>) {
        let limits = &self.requirements.overrides;
        if limits.are_forbidden {
            return;
        }
        let mut errors: HashMap<Option<ObjectRef>, Vec<&mut Finding>> = HashMap::new();
        for finding in decision.findings.iter_mut().filter(|finding| self.denies(finding)) {
            errors.entry(finding.object.clone()).or_default().push(finding);
        }
        let mut denied = Vec::new();
        // The name goes into a shell command, so it has to be a real one.
        for crd in crds.iter().filter(|crd| dns_subdomain(&crd.name).is_ok()) {
            let can_be_lifted = |error: &&mut Finding| !is_refused_anyway(error) && limits.lifts(&error.rule);
            let errors = errors.remove(&crd.object).filter(|errors| errors.iter().all(can_be_lifted));
            denied.extend(errors.map(|errors| (crd, crd.key(&errors), errors)));
        }
        let is_shared = denied.len() > 1 && denied.iter().all(|(crd, ..)| crd.is_in_release);
        let shared_key = is_shared.then(|| key_of(&json!(BTreeSet::from_iter(denied.iter().map(|(_, key, _)| key)))));
        let shared = shared_key
            .as_ref()
            .and_then(|key| Some((key, denied.iter().find_map(|(crd, ..)| crd.granted(key, limits, requester))?)));
        let approvers =
            if requester.user.is_some() && limits.may_add(requester.user) { &[][..] } else { &limits.groups };
        for (crd, key, errors) in denied {
            let Some((annotation, expires)) =
                crd.granted(&key, limits, requester).map(|expires| (&key, expires)).or(shared)
            else {
                if !is_shared || decision.offers.is_empty() {
                    let offered = shared_key.clone().unwrap_or(key);
                    decision.offers.push(crd.offer(offered, limits.offered_expiry(requester.now), approvers));
                }
                continue;
            };
            for error in errors {
                error.evidence.is_overridden = true;
                error.message = format!("{} (overridden by {annotation})", error.message);
            }
            let (object, annotation) = (ObjectRef::crd(&crd.name), annotation.clone());
            decision.waivers.push(Waiver::Override { object, annotation, expires: expires.clone(), own_key: key });
        }
    }
}

fn key_of(change: &Value) -> String {
    format!("{KEY_PREFIX}{}", hex_digest(change.to_string().as_bytes(), FINGERPRINT_BYTES))
}
