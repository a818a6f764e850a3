//! What stays of a stored object when a manifest is applied over it: all that no earlier manifest wrote, such as
//! defaults and allocated addresses.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::types::{KindTypes, Merging, ValueType};
use crate::json::{entries, items};
pub(super) use crate::write::apply::last_applied;

/// What tells an item from the others in its list.
pub fn key_of(item: &Value, merging: &Merging) -> String {
    let Merging::Keys(keys) = merging else { return item.to_string() };
    let part = |key: &str| match item.get(key) {
        None if key == "protocol" => "TCP".into(),
        value => value.cloned().unwrap_or_default(),
    };
    keys.iter().map(|key| part(key)).collect::<Value>().to_string()
}

/// `applied` is the manifest before. Where it is not known, whatever `new` leaves out is taken to stay.
pub fn keep_unapplied(new: &mut Value, applied: Option<&Value>, stored: &Value, types: KindTypes<'_>) {
    keep(new, Before { applied, stored }, (types.root(), &Merging::Granular), types);
}

#[derive(Clone, Copy)]
struct Before<'a> {
    applied: Option<&'a Value>,
    stored: &'a Value,
}

fn keep(new: &mut Value, before: Before<'_>, (value_type, merging): (&ValueType, &Merging), types: KindTypes<'_>) {
    let Before { applied, stored } = before;
    match (new, value_type, merging) {
        (new, _, Merging::Atomic) if applied == Some(&*new) => new.clone_from(stored),
        (Value::Object(fields), _, Merging::Granular) => {
            for (name, stored) in entries(stored) {
                let before = Before { applied: applied.map(|applied| &applied[name]), stored };
                let property = types.object(value_type).and_then(|parent| types.property(parent, name));
                match (fields.get_mut(name), property) {
                    (Some(field), Some(property)) => {
                        keep(field, before, (&property.value_type, &property.merging), types)
                    }
                    (None, _) if before.applied.is_none_or(Value::is_null) => {
                        fields.insert(name.clone(), stored.clone());
                    }
                    _ => {}
                }
            }
        }
        (Value::Array(list), ValueType::List(item_type), Merging::Keys(_)) => {
            keep_items(list, before, (item_type, merging), types);
        }
        _ => {}
    }
}

fn keep_items(
    list: &mut Vec<Value>,
    before: Before<'_>,
    (item_type, merging): (&ValueType, &Merging),
    types: KindTypes<'_>,
) {
    let by_key = |list| items(list).iter().map(|item| (key_of(item, merging), item)).collect::<HashMap<_, _>>();
    let (applied, stored) = (before.applied.map(by_key), by_key(before.stored));
    // Items that share a key cannot be paired.
    if stored.len() < items(before.stored).len() {
        return;
    }
    let applied = |key: &str| applied.as_ref().map(|applied| applied.get(key).copied().unwrap_or(&Value::Null));
    let mut written = HashSet::new();
    for item in list.iter_mut() {
        let key = key_of(item, merging);
        if let Some(stored) = stored.get(&key) {
            keep(item, Before { applied: applied(&key), stored }, (item_type, &Merging::Granular), types);
        }
        written.insert(key);
    }
    // What admission added keeps its place among the rest.
    let mut own = std::mem::take(list).into_iter();
    for item in items(before.stored) {
        match key_of(item, merging) {
            key if written.contains(&key) => list.extend(own.next()),
            key if applied(&key).is_none_or(Value::is_null) => list.push(item.clone()),
            _ => {}
        }
    }
    list.extend(own);
}
