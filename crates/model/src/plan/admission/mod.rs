//! What the API server's default admission plugins do with a request, given the objects that configure them.
//!
//! Upstream: `plugin/pkg/admission` in kubernetes/kubernetes, and `pkg/admission/plugin` in kubernetes/apiserver.

pub mod amount;
pub mod filled;
pub mod limit_range;
pub mod matching;
pub mod pod_security;
pub mod pods;
pub mod policy;
pub mod quota;
pub mod rbac;

use serde_json::{Value, json};

use crate::catalog::Resource;

/// One create or update, as admission sees it.
#[derive(Clone, Copy)]
pub struct Attributes<'a> {
    pub resource: &'a Resource,
    /// Empty for an object that has none, and where it is not known.
    pub namespace: &'a str,
    pub object: &'a Value,
    pub old: Option<&'a Value>,
    /// The `userInfo`, if it is known.
    pub user: Option<&'a Value>,
    /// The Namespace that holds the object, if it is known.
    pub namespace_object: Option<&'a Value>,
}

impl Attributes<'_> {
    /// Whether it is about this kind of the core group.
    pub fn is(&self, kind: &str) -> bool {
        self.resource.group.is_empty() && self.resource.kind == kind
    }

    pub fn operation(&self) -> &'static str {
        if self.old.is_some() { "UPDATE" } else { "CREATE" }
    }

    /// The variable `request` of an expression.
    pub fn request(&self) -> Value {
        let Resource { group, version, kind, plural, .. } = self.resource;
        let kind = json!({"group": group, "version": version, "kind": kind});
        let resource = json!({"group": group, "version": version, "resource": plural});
        let mut request = json!({
            "operation": self.operation(),
            "kind": kind,
            "requestKind": kind,
            "resource": resource,
            "requestResource": resource,
            "dryRun": false,
        });
        let name = &self.object["metadata"]["name"];
        let namespace = if self.is("Namespace") { name.clone() } else { self.namespace.into() };
        let known = [("name", name.clone()), ("namespace", namespace), ("userInfo", self.user.cloned().into())];
        for (key, value) in known.into_iter().filter(|(_, value)| !value.is_null() && value != "") {
            set(&mut request, key, value);
        }
        request
    }
}

/// Sets a field of an object, unless it has one.
fn set(object: &mut Value, key: &str, value: impl Into<Value>) {
    if let Some(fields) = object.as_object_mut() {
        fields.entry(key).or_insert_with(|| value.into());
    }
}

/// The field of an object, which is first set to `empty` if it is absent.
fn field<'a>(object: &'a mut Value, key: &str, empty: Value) -> Option<&'a mut Value> {
    Some(object.as_object_mut()?.entry(key).or_insert(empty))
}

fn items_mut<'a>(object: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    object.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}
