//! CRDs and reviews of them.

use serde_json::{Value, json};

/// `<kind>s.example.com`, with these properties in its spec.
pub fn crd(kind: &str, properties: Value) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": properties}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.example.com")},
        "spec": {
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"plural": plural, "kind": kind},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    })
}

pub fn in_group(mut crd: Value, group: &str) -> Value {
    crd["metadata"]["name"] = json!(format!("{}.{group}", crd["spec"]["names"]["plural"].as_str().unwrap()));
    crd["spec"]["group"] = json!(group);
    crd
}

/// Also serves a version that is like its first.
pub fn with_version(mut crd: Value, name: &str) -> Value {
    let mut version = crd["spec"]["versions"][0].clone();
    (version["name"], version["storage"]) = (json!(name), json!(false));
    crd["spec"]["versions"].as_array_mut().unwrap().push(version);
    crd
}

pub fn with_converter(mut crd: Value, client: Value) -> Value {
    let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": client});
    crd["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": webhook});
    crd
}

pub fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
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
