//! What only a cluster knows of a CRD: whose it is, and what it was just before.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::discriminant;

use serde_json::Value;

use crate::json::text;
use crate::path::Path;

pub const RESOURCE_POLICY: &str = "helm.sh/resource-policy";

#[derive(Clone, Debug, PartialEq)]
pub struct Observed {
    /// The Helm release that deletes the CRD once its manifest lacks it.
    pub pruned_by: Option<ReleaseName>,
    pub uid: String,
    generation: u64,
    spec: Fingerprint,
    earlier_spec: Option<Fingerprint>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ReleaseName {
    pub namespace: String,
    pub name: String,
}

/// It never leaves the process.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Fingerprint(u64);

impl Observed {
    /// `crd` is as the API server holds it.
    pub fn of(crd: &Value) -> Self {
        Self {
            pruned_by: ReleaseName::of(crd).filter(|_| !is_kept(crd)),
            uid: text(&crd["metadata"]["uid"]).to_owned(),
            generation: generation(crd),
            spec: Fingerprint::of(crd),
            earlier_spec: None,
        }
    }

    /// Takes over what the last sighting of the same CRD knew, unless a change was missed in between.
    pub fn follow(&mut self, last: &Self) {
        self.earlier_spec = if self.uid != last.uid {
            None
        } else if self.spec == last.spec {
            last.earlier_spec
        } else {
            (self.generation.checked_sub(last.generation) == Some(1)).then_some(last.spec)
        };
    }

    /// Whether an update from `old` to `new` returns to the spec that the CRD had just before.
    pub fn is_rollback(&self, old: &Value, new: &Value) -> bool {
        // A watch may be one change behind the review.
        let is_behind = generation(old).checked_sub(self.generation) == Some(1);
        if old["metadata"]["uid"] != *self.uid || !(is_behind || self.earlier_spec.is_some()) {
            return false;
        }
        let earlier =
            if Fingerprint::of(old) == self.spec { self.earlier_spec } else { is_behind.then_some(self.spec) };
        earlier == Some(Fingerprint::of(new))
    }
}

impl ReleaseName {
    /// The release that Helm has marked an object as part of.
    pub fn of(object: &Value) -> Option<Self> {
        let annotation = |key: &str| object["metadata"]["annotations"][key].as_str().map(str::to_owned);
        Some(Self {
            namespace: annotation("meta.helm.sh/release-namespace")?,
            name: annotation("meta.helm.sh/release-name")?,
        })
    }
}

/// Whether Helm leaves the object behind when its release no longer has it.
pub fn is_kept(object: &Value) -> bool {
    object["metadata"]["annotations"][RESOURCE_POLICY] == "keep"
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
            next.follow(&last);
            next
        };
        crds.iter().map(|crd| Observed::of(crd)).reduce(follow).unwrap()
    }

    #[test]
    fn accepts_only_the_spec_just_before() {
        let (a, b, c) = (crd(1, "a", ""), crd(2, "b", ""), crd(3, "c", ""));
        assert!(seen(&[&a, &b, &c]).is_rollback(&c, &b));
        assert!(!seen(&[&a, &b, &c]).is_rollback(&c, &a));
        assert!(!seen(&[&c]).is_rollback(&c, &b));
    }

    #[test]
    fn accepts_a_rollback_while_the_watch_is_one_change_behind() {
        let (a, b, c) = (crd(1, "a", ""), crd(2, "b", ""), crd(3, "c", ""));
        assert!(seen(&[&a, &b]).is_rollback(&c, &b));
        assert!(!seen(&[&a, &b]).is_rollback(&c, &a));
        assert!(!seen(&[&a]).is_rollback(&c, &a));
    }

    #[test]
    fn accepts_a_rollback_after_a_ca_bundle_was_injected() {
        let (a, b, injected) = (crd(1, "a", ""), crd(2, "b", ""), crd(3, "b", "Q0E="));
        assert!(seen(&[&a, &b, &injected]).is_rollback(&injected, &a));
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
        assert!(!seen(&[&a, &c]).is_rollback(&c, &a));
        let mut recreated = crd(2, "b", "");
        recreated["metadata"]["uid"] = "2".into();
        assert!(!seen(&[&a, &recreated]).is_rollback(&recreated, &a));
    }
}
