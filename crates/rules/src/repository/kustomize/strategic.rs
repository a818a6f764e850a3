//! A strategic merge patch as kustomize applies it, which is not quite how the API server does.

use std::collections::HashMap;

use crdgate_common::json::{entries, items, text};
use crdgate_common::kube_version::KubeVersion;
use crdgate_model::api_types::{KindTypes, Merging, Property, ValueType};
use serde_json::{Map, Value};

const DIRECTIVE: &str = "$patch";
/// kustomize has the OpenAPI of this version built in. It replaces the lists of any other kind.
const KNOWN_TYPES: KubeVersion = KubeVersion(21);

/// The type of a value, where kustomize knows it.
#[derive(Clone, Copy)]
struct Typed {
    types: KindTypes<'static>,
    value_type: &'static ValueType,
    property: Option<&'static Property>,
}

pub fn deletes(patch: &Value) -> bool {
    patch[DIRECTIVE] == "delete"
}

/// Returns false where kustomize's result is not known.
pub fn merge(object: &mut Value, patch: &Value) -> bool {
    let types = KindTypes::of_kube_version(text(&object["apiVersion"]), text(&object["kind"]), KNOWN_TYPES);
    let (typed, mut is_exact) = (types.map(|types| Typed { types, value_type: types.root(), property: None }), true);
    drop_repeats(object, typed);
    merge_value(object, patch, typed, &mut is_exact);
    is_exact
}

fn merge_value(value: &mut Value, patch: &Value, typed: Option<Typed>, is_exact: &mut bool) {
    match (patch, typed.and_then(Typed::list_keys)) {
        (Value::Object(changes), _) => {
            if !value.is_object() || patch[DIRECTIVE] == "replace" {
                *value = Map::new().into();
            }
            let Value::Object(fields) = value else { return };
            for (key, change) in changes.iter().filter(|(key, _)| *key != DIRECTIVE) {
                if change.is_null() || deletes(change) {
                    fields.remove(key);
                } else {
                    let field = fields.entry(key).or_insert(Value::Null);
                    merge_value(field, change, typed.and_then(|typed| typed.child(key)), is_exact);
                }
            }
        }
        (Value::Array(changes), Some(keys)) => {
            *value = merge_items(value.take(), changes, &keys, typed.and_then(Typed::item), is_exact).into();
        }
        _ => value.clone_from(patch),
    }
}

/// The items of the patch come first, and then those that it does not name.
fn merge_items(list: Value, changes: &[Value], keys: &[&str], typed: Option<Typed>, is_exact: &mut bool) -> Vec<Value> {
    let is_directive = |change: &&Value| entries(change).count() == 1 && change[DIRECTIVE].is_string();
    let mut before: Vec<Option<Value>> = match list {
        Value::Array(items) if !changes.iter().filter(is_directive).any(|change| change[DIRECTIVE] != "merge") => {
            items.into_iter().map(Some).collect()
        }
        _ => Vec::new(),
    };
    // With two keys, as ports have, the outcome is erratic once one item lacks the second and another has it.
    let all = || before.iter().flatten().chain(changes.iter().filter(|change| !is_directive(change)));
    let is_mixed = |key: &&str| all().any(|item| item.get(key).is_some()) && all().any(|item| item.get(key).is_none());
    *is_exact &= before.is_empty() || !keys.iter().any(is_mixed);
    let positions: HashMap<String, usize> =
        before.iter().flatten().enumerate().map(|(index, item)| (key_of(item, keys), index)).collect();
    let mut merged = Vec::new();
    for change in changes.iter().filter(|change| !is_directive(change)) {
        let known = positions.get(&key_of(change, keys)).and_then(|index| before.get_mut(*index)?.take());
        if !deletes(change) {
            let mut item = known.unwrap_or_default();
            merge_value(&mut item, change, typed, is_exact);
            merged.push(item);
        }
    }
    merged.extend(before.into_iter().flatten());
    merged
}

/// Any patch leaves only the last of the items that share a key, in every list of the object.
fn drop_repeats(value: &mut Value, typed: Option<Typed>) {
    let Some(typed) = typed else { return };
    if let Some(keys) = typed.list_keys().filter(|_| items(value).len() > 1)
        && let Value::Array(items) = value
    {
        let last: HashMap<String, usize> =
            items.iter().enumerate().map(|(index, item)| (key_of(item, &keys), index)).collect();
        let mut indices = 0..;
        items.retain(|item| last.get(&key_of(item, &keys)).copied() == indices.next());
    }
    match value {
        Value::Object(fields) => fields.iter_mut().for_each(|(key, field)| drop_repeats(field, typed.child(key))),
        Value::Array(items) => items.iter_mut().for_each(|item| drop_repeats(item, typed.item())),
        _ => {}
    }
}

fn key_of(item: &Value, keys: &[&str]) -> String {
    match keys {
        [] => item.to_string(),
        keys => keys.iter().map(|key| item[key].to_string() + "\n").collect(),
    }
}

impl Typed {
    fn child(self, name: &str) -> Option<Self> {
        if let ValueType::Map(entry) = self.value_type {
            return Some(Self { value_type: entry, property: None, ..self });
        }
        let property = self.types.property(self.types.object(self.value_type)?, name)?;
        Some(Self { value_type: &property.value_type, property: Some(property), ..self })
    }

    fn item(self) -> Option<Self> {
        let ValueType::List(item) = self.value_type else { return None };
        Some(Self { value_type: item, property: None, ..self })
    }

    /// The fields that pair the items of a list, which are none for scalars. `None` for a list that is replaced.
    fn list_keys(self) -> Option<Vec<&'static str>> {
        let property = self.property.filter(|property| property.patching.merges)?;
        Some(match &property.merging {
            Merging::Keys { names, .. } if names.len() > 1 => names.iter().map(AsRef::as_ref).collect(),
            _ => property.patching.merge_key.as_deref().into_iter().collect(),
        })
    }
}
