//! What only a cluster knows of a CRD: whose it is, and what it was just before.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::discriminant;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::history::StorageHistory;
use crate::finding::Recovery;
use crate::json::{entries, text};
use crate::path::Path;

/// For this long after a change, few objects have had time to use what it brought.
const RECENT: Duration = Duration::from_secs(3600);
/// Longer annotations hold copies of the CRD.
const LONGEST_ANNOTATION: usize = 256;

#[derive(Clone, Debug, PartialEq)]
pub struct Observed {
    pub uid: String,
    /// The short ones, which say whose it is.
    pub annotations: BTreeMap<String, String>,
    generation: u64,
    resource_version: u64,
    storage: StorageHistory,
    spec: Fingerprint,
    /// With the time when it was seen to be replaced.
    earlier_spec: Option<(Fingerprint, Instant)>,
}

/// It never leaves the process.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Fingerprint(u64);

impl Observed {
    /// `crd` is as the API server holds it.
    pub fn of(crd: &Value) -> Self {
        let short =
            entries(&crd["metadata"]["annotations"]).filter(|(_, value)| text(value).len() <= LONGEST_ANNOTATION);
        Self {
            uid: text(&crd["metadata"]["uid"]).to_owned(),
            annotations: short.map(|(key, value)| (key.clone(), text(value).to_owned())).collect(),
            generation: generation(crd),
            resource_version: text(&crd["metadata"]["resourceVersion"]).parse().unwrap_or_default(),
            storage: StorageHistory::of(crd),
            spec: Fingerprint::of(crd),
            earlier_spec: None,
        }
    }

    /// Takes over what was known when the same CRD was last seen, unless a change was missed in between. A watch
    /// gives each write as it happens, and a list does not.
    pub fn follow(&mut self, last: &Self, is_watched: bool) {
        if self.uid != last.uid {
            return;
        }
        self.storage.follow(&last.storage, last.resource_version, is_watched || self.generation == last.generation);
        self.earlier_spec = match self.spec == last.spec {
            true => last.earlier_spec,
            false => (self.generation.checked_sub(last.generation) == Some(1)).then(|| (last.spec, Instant::now())),
        };
    }

    /// The history up to `crd`, which a review may show before the watch does.
    pub fn storage_history(&self, crd: &Value) -> StorageHistory {
        let mut history = StorageHistory::of(crd);
        if crd["metadata"]["uid"] == *self.uid {
            history.follow(&self.storage, self.resource_version, generation(crd) == self.generation);
        }
        history
    }

    /// `None` unless an update from `old` to `new` returns to the spec that the CRD had just before.
    pub fn rollback(&self, old: &Value, new: &Value) -> Option<Recovery> {
        // A watch may be one change behind the review.
        let is_behind = generation(old).checked_sub(self.generation) == Some(1);
        if old["metadata"]["uid"] != *self.uid || !(is_behind || self.earlier_spec.is_some()) {
            return None;
        }
        let (earlier, replaced) = match Fingerprint::of(old) == self.spec {
            true => self.earlier_spec?,
            false => is_behind.then(|| (self.spec, Instant::now()))?,
        };
        (earlier == Fingerprint::of(new)).then(|| Recovery::Rollback { is_recent: replaced.elapsed() < RECENT })
    }
}

/// Whether two CRDs have the same spec once the API server has filled in its defaults.
pub fn is_same_spec(one: &Value, other: &Value) -> bool {
    let rest = |crd: &Value| {
        let (spec, names) = (&crd["spec"], &crd["spec"]["names"]);
        let webhook = &spec["conversion"]["webhook"];
        let kind = text(&names["kind"]);
        let or = |value: &Value, default: Value| if value.is_null() { default } else { value.clone() };
        let written = [&spec["group"], &spec["scope"], &names["plural"], &names["kind"]];
        let conversion = [&webhook["conversionReviewVersions"], &webhook["clientConfig"]["caBundle"]];
        let defaulted = [
            or(&names["singular"], kind.to_lowercase().into()),
            or(&names["listKind"], format!("{kind}List").into()),
            or(&webhook["clientConfig"]["service"]["port"], 443.into()),
        ];
        (written.map(Value::clone), conversion.map(Value::clone), defaulted, Fingerprint::of(crd))
    };
    one["apiVersion"] == "apiextensions.k8s.io/v1"
        && one["apiVersion"] == other["apiVersion"]
        && rest(one) == rest(other)
}

fn generation(crd: &Value) -> u64 {
    crd["metadata"]["generation"].as_u64().unwrap_or_default()
}

impl Fingerprint {
    /// Leaves out the CA bundle, which an injector sets in a change of its own, and what the API server fills in.
    fn of(crd: &Value) -> Self {
        let spec = &crd["spec"];
        let mut client = spec["conversion"]["webhook"]["clientConfig"].clone();
        for filled_in in ["caBundle", "service.port"] {
            Path::from(filled_in).remove_from(&mut client);
        }
        let mut hasher = DefaultHasher::new();
        let parts = ["/versions", "/names/shortNames", "/names/categories", "/preserveUnknownFields"];
        let parts = parts.into_iter().filter_map(|key| Some((key, spec.pointer(key)?)));
        hash_members(parts.chain([("client", &client)]), &mut hasher);
        Self(hasher.finish())
    }
}

/// A chart's CRD has to give the same hash as the API server's copy, which lacks what is false or empty.
fn hash_members<'a>(members: impl Iterator<Item = (&'a str, &'a Value)>, hasher: &mut DefaultHasher) {
    for (key, value) in members {
        let is_omitted = match (key, value) {
            (_, Value::Null) => true,
            ("default" | "example" | "additionalProperties", _) => false,
            ("properties", Value::Object(fields)) => fields.is_empty(),
            ("priority", value) => value == 0,
            (_, value) => value == false || value == "" || value.as_array().is_some_and(Vec::is_empty),
        };
        if !is_omitted {
            key.hash(hasher);
            hash_value(value, hasher);
        }
    }
    "end".hash(hasher);
}

fn hash_value(value: &Value, hasher: &mut DefaultHasher) {
    discriminant(value).hash(hasher);
    match value {
        Value::Object(fields) => hash_members(fields.iter().map(|(key, field)| (key.as_str(), field)), hasher),
        Value::Array(items) => {
            items.len().hash(hasher);
            items.iter().for_each(|item| hash_value(item, hasher));
        }
        Value::Number(number) => number.as_f64().map(f64::to_bits).hash(hasher),
        other => other.hash(hasher),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn crd(generation: u64, version: &str, ca_bundle: &str) -> Value {
        let conversion = json!({"webhook": {"clientConfig": {"caBundle": ca_bundle}}});
        json!({
            "metadata": {"uid": "1", "generation": generation},
            "spec": {"versions": [{"name": version}], "conversion": conversion},
        })
    }

    fn seen(crds: &[&Value]) -> Observed {
        let follow = |last: Observed, mut next: Observed| {
            next.follow(&last, true);
            next
        };
        crds.iter().map(|crd| Observed::of(crd)).reduce(follow).unwrap()
    }

    #[test]
    fn accepts_only_the_spec_just_before() {
        let (a, b, c) = (crd(1, "a", ""), crd(2, "b", ""), crd(3, "c", ""));
        assert!(seen(&[&a, &b, &c]).rollback(&c, &b).is_some());
        assert!(seen(&[&a, &b, &c]).rollback(&c, &a).is_none());
        assert!(seen(&[&c]).rollback(&c, &b).is_none());
    }

    #[test]
    fn accepts_a_rollback_while_the_watch_is_one_change_behind() {
        let (a, b, c) = (crd(1, "a", ""), crd(2, "b", ""), crd(3, "c", ""));
        assert!(seen(&[&a, &b]).rollback(&c, &b).is_some());
        assert!(seen(&[&a, &b]).rollback(&c, &a).is_none());
        assert!(seen(&[&a]).rollback(&c, &a).is_none());
    }

    #[test]
    fn accepts_a_rollback_after_a_ca_bundle_was_injected() {
        let (a, b, injected) = (crd(1, "a", ""), crd(2, "b", ""), crd(3, "b", "Q0E="));
        assert!(seen(&[&a, &b, &injected]).rollback(&injected, &a).is_some());
    }

    #[test]
    fn takes_a_spec_as_written_for_the_servers_copy_of_it() {
        let of = |schema: Value| Fingerprint::of(&json!({"spec": {"versions": [{"schema": schema}]}}));
        let written = json!({"maximum": 5.0, "nullable": false, "description": "", "required": [], "properties": {}});
        assert_eq!(of(written), of(json!({"maximum": 5})));
        for kept in [json!({"maximum": 0}), json!({"default": false}), json!({"enum": [""]}), json!({"not": {}})] {
            assert_ne!(of(kept), of(json!({})));
        }
    }

    #[test]
    fn rejects_a_spec_from_before_a_gap_or_of_a_deleted_crd() {
        let (a, c) = (crd(1, "a", ""), crd(3, "c", ""));
        assert!(seen(&[&a, &c]).rollback(&c, &a).is_none());
        let mut recreated = crd(2, "b", "");
        recreated["metadata"]["uid"] = "2".into();
        assert!(seen(&[&a, &recreated]).rollback(&recreated, &a).is_none());
    }
}
