//! What only a cluster knows of a CRD: whose it is, and what it was just before.

use ring::digest::{SHA256, digest};
use serde_json::Value;

use crate::crd::text;
use crate::finding::Path;

pub const RESOURCE_POLICY: &str = "helm.sh/resource-policy";

#[derive(Clone, Debug, PartialEq)]
pub struct Sighting {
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

#[derive(Clone, Copy, Debug, PartialEq)]
struct Fingerprint([u8; 16]);

impl Sighting {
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
        let names = ["shortNames", "categories"].map(|key| &spec["names"][key]);
        let keeps_unknown = spec["preserveUnknownFields"] == true;
        let parts = serde_json::to_vec(&(&spec["versions"], names, client, keeps_unknown)).unwrap_or_default();
        Self(digest(&SHA256, &parts).as_ref().first_chunk().copied().unwrap_or_default())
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

    fn seen(crds: &[&Value]) -> Sighting {
        let follow = |last: Sighting, mut next: Sighting| {
            next.follow(&last);
            next
        };
        crds.iter().map(|crd| Sighting::of(crd)).reduce(follow).unwrap()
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
    fn rejects_a_spec_from_before_a_gap_or_of_a_deleted_crd() {
        let (a, c) = (crd(1, "a", ""), crd(3, "c", ""));
        assert!(!seen(&[&a, &c]).is_rollback(&c, &a));
        let mut recreated = crd(2, "b", "");
        recreated["metadata"]["uid"] = "2".into();
        assert!(!seen(&[&a, &recreated]).is_rollback(&recreated, &a));
    }
}
