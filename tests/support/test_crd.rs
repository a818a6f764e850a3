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

    /// As `v1beta1`, with the schema of its last version at the top.
    pub fn legacy(mut self) -> Self {
        let schema = self.last_version().as_object_mut().unwrap().remove("schema").unwrap();
        self.set("/apiVersion", json!("apiextensions.k8s.io/v1beta1")).set("/spec/validation", schema)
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

/// For tests of lines and layout: the text of a CRD in the API version `api`, whose spec ends in `spec`.
pub fn yaml(kind: &str, api: &str, spec: &str) -> String {
    let plural = format!("{}s", kind.to_lowercase());
    format!(
        "apiVersion: apiextensions.k8s.io/{api}\nkind: CustomResourceDefinition\n\
         metadata: {{name: {plural}.example.com}}\n\
         spec:\n  group: example.com\n  names: {{plural: {plural}, kind: {kind}}}\n{spec}"
    )
}

/// The text of a `v1` CRD whose root schema ends in `lines`, from line 15 on.
pub fn yaml_with_schema(kind: &str, lines: &str) -> String {
    let head = "  scope: Namespaced\n  versions:\n  - name: v1\n    served: true\n    storage: true\n    schema:\n      \
                openAPIV3Schema:\n        type: object\n";
    let indented = |line: &str| if line.trim().is_empty() { line.to_owned() } else { format!("        {line}") };
    yaml(kind, "v1", head) + &lines.split_inclusive('\n').map(indented).collect::<String>()
}

pub fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}
