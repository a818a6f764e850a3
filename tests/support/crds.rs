//! CRDs and reviews of them.

use serde_json::{Value, json};

pub use super::test_crd::{TestCrd, object};

pub fn crd(kind: &str, properties: Value) -> Value {
    TestCrd::new(kind, properties).build()
}

pub fn in_group(crd: Value, group: &str) -> Value {
    TestCrd::from(crd).group(group).build()
}

pub fn with_version(crd: Value, name: &str) -> Value {
    TestCrd::from(crd).version(name).build()
}

pub fn with_converter(crd: Value, client: Value) -> Value {
    TestCrd::from(crd).converter(client).build()
}

pub fn list(items: Vec<Value>) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

pub fn widgets() -> Value {
    crd("Widget", json!({"color": {"type": "string"}, "size": {"type": "integer"}}))
}

/// A breaking update of `widgets`.
pub fn widgets_without_size() -> Value {
    crd("Widget", json!({"color": {"type": "string"}}))
}

pub fn invalid_widgets() -> Value {
    crd("Widget", json!({"tags": {"type": "map[string]string"}}))
}

/// Its second item, `Deployment/web`, is in a version that went in 1.16.
pub fn outdated_list() -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": [
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}},
        {"apiVersion": "extensions/v1beta1", "kind": "Deployment", "metadata": {"name": "web"}},
    ]})
}

pub fn review(operation: &str, object: Value, old_object: Value) -> Value {
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "1234",
        "operation": operation,
        "userInfo": {"username": "tester"},
        "object": object,
        "oldObject": old_object,
    }})
}

pub fn create(object: Value) -> Value {
    review("CREATE", object, Value::Null)
}

pub fn update(old: Value, new: Value) -> Value {
    review("UPDATE", new, old)
}
