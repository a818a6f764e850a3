//! The one way in which tests build a CRD. The library's unit tests include this file too.
#![allow(dead_code, reason = "no one test binary uses every method")]

use serde_json::{Value, json};

#[derive(Clone)]
pub struct TestCrd(Value);

impl TestCrd {
    /// `<kind>s.example.com`, which serves and stores `v1` with these properties in its spec.
    pub fn new(kind: &str, properties: Value) -> Self {
        let plural = format!("{}s", kind.to_lowercase());
        let crd = Self(json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.example.com")},
            "spec": {
                "group": "example.com",
                "scope": "Namespaced",
                "names": {"plural": plural, "kind": kind},
                "versions": [{"name": "v1", "served": true, "storage": true}],
            },
        }));
        crd.properties(properties)
    }

    /// Sets what a JSON pointer leads to. Its parent must exist.
    pub fn set(mut self, pointer: &str, value: Value) -> Self {
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        self.0.pointer_mut(parent).unwrap()[key] = value;
        self
    }

    pub fn group(self, group: &str) -> Self {
        let name = format!("{}.{group}", self.0["spec"]["names"]["plural"].as_str().unwrap());
        self.set("/metadata/name", json!(name)).set("/spec/group", json!(group))
    }

    /// Also serves a version that is like the last. `schema`, `properties`, `unserved` and `storage` then apply to it.
    pub fn version(mut self, name: &str) -> Self {
        let mut version = self.last_version().clone();
        (version["name"], version["served"], version["storage"]) = (json!(name), json!(true), json!(false));
        self.versions().push(version);
        self
    }

    pub fn schema(mut self, root: Value) -> Self {
        self.last_version()["schema"] = json!({"openAPIV3Schema": root});
        self
    }

    pub fn properties(self, properties: Value) -> Self {
        self.schema(json!({"type": "object", "properties": {"spec": {"type": "object", "properties": properties}}}))
    }

    pub fn unserved(mut self) -> Self {
        self.last_version()["served"] = json!(false);
        self
    }

    pub fn storage(mut self) -> Self {
        self.versions().iter_mut().for_each(|version| version["storage"] = json!(false));
        self.last_version()["storage"] = json!(true);
        self
    }

    pub fn converter(self, client: Value) -> Self {
        let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": client});
        self.set("/spec/conversion", json!({"strategy": "Webhook", "webhook": webhook}))
    }

    pub fn build(self) -> Value {
        self.0
    }

    fn versions(&mut self) -> &mut Vec<Value> {
        self.0["spec"]["versions"].as_array_mut().unwrap()
    }

    fn last_version(&mut self) -> &mut Value {
        self.versions().last_mut().unwrap()
    }
}

impl From<Value> for TestCrd {
    fn from(crd: Value) -> Self {
        Self(crd)
    }
}

pub fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}
