//! A revision of a Helm release, whole or as the outline that the Helm gate keeps of it.
//!
//! An outline names each object. Helm's client-side merge also needs the fields that a manifest had, and whether a value
//! has changed since. So the outline of such a revision has the fields, with a short hash in place of each value that
//! the merge compares. Of a Secret it has only the type.

use std::collections::HashMap;

use crdgate_common::json::{entries, items};
use crdgate_common::words::hex_digest;
use serde_json::{Map, Value, json};

use crate::catalog::table;
use crate::crd::is_crd;
use crate::manifest::Document;

/// The key under which an object's outline has its fields.
const FIELDS: &str = "fields";
const HASH_BYTES: usize = 4;

pub struct Revision {
    /// Its templates, or their outlines.
    pub manifests: Vec<Document>,
    pub is_server_side: bool,
    pub is_outline: bool,
}

impl Revision {
    /// The outline of one template.
    pub fn outline(template: &Document, with_fields: bool) -> Value {
        let mut outline = Map::from_iter([
            ("apiVersion".to_owned(), template.api_version().into()),
            ("kind".to_owned(), template.kind().into()),
            ("metadata".to_owned(), json!({"name": template.name(), "namespace": template.namespace()})),
        ]);
        let group = template.group_version().0;
        if template.may_be_secret() {
            outline.extend(template.value["type"].as_str().map(|name| ("type".to_owned(), name.into())));
        } else if with_fields && !is_crd(template) {
            let compares_all = !table::has_group(group) || group == "apiregistration.k8s.io";
            outline.insert(FIELDS.to_owned(), hashed(&template.value, compares_all, compares_all));
        }
        outline.into()
    }

    /// The manifest of one of its objects, as far as a merge needs it. A hash turns back into the value that has it in
    /// one of the `known` objects.
    pub(super) fn manifest(&self, held: &Document, known: [&Value; 2]) -> Option<Value> {
        if !self.is_outline {
            return Some(held.value.clone());
        }
        let mut values = HashMap::new();
        known.into_iter().for_each(|object| collect(object, &mut values));
        Some(restored(held.value.get(FIELDS)?, &values))
    }
}

fn hash(scalar: &Value) -> String {
    hex_digest(scalar.to_string().as_bytes(), HASH_BYTES)
}

/// Of a built-in kind, a merge compares only what may be the key of an item in a list, and finalizers.
fn hashed(value: &Value, is_compared: bool, compares_all: bool) -> Value {
    match value {
        Value::Null => Value::Null,
        Value::Array(items) => {
            items.iter().map(|item| hashed(item, is_compared || item.is_object(), compares_all)).collect()
        }
        Value::Object(fields) => {
            let field = |(name, field): (&String, &Value)| {
                let may_be_key = is_compared && name != "value" && (field.is_string() || field.is_number());
                (name.clone(), hashed(field, compares_all || may_be_key || name == "finalizers", compares_all))
            };
            fields.iter().map(field).collect()
        }
        scalar if is_compared => hash(scalar).into(),
        _ => "".into(),
    }
}

fn collect<'a>(value: &'a Value, values: &mut HashMap<String, &'a Value>) {
    if value.is_array() || value.is_object() {
        let fields = entries(value).filter(|(name, _)| *name != "managedFields").map(|(_, field)| field);
        items(value).iter().chain(fields).for_each(|part| collect(part, values));
    } else if crdgate_common::budget::spend(16).is_ok() {
        values.insert(hash(value), value);
    }
}

fn restored(value: &Value, values: &HashMap<String, &Value>) -> Value {
    match value {
        Value::Array(items) => items.iter().map(|item| restored(item, values)).collect(),
        Value::Object(fields) => fields.iter().map(|(name, field)| (name.clone(), restored(field, values))).collect(),
        Value::String(hash) => values.get(hash).copied().unwrap_or(value).clone(),
        _ => value.clone(),
    }
}
