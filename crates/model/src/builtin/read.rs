//! The value that the API server reads from a manifest, once it has decoded it into a built-in kind's own type.

use crdgate_common::bounded::Bounded;
use crdgate_common::budget;
use crdgate_common::kube_version::KubeVersion;
use crdgate_common::path::{Path, Trail};
use serde_json::{Map, Value};

use super::{gates, zero};
use crate::api_types::{ApiType, KindTypes, ValueType};

/// Memory is given back after each write, so only a write with more objects than this in it pays for them.
const USUAL_OBJECTS: usize = 2_000;
/// With its defaults, in each of the copies that an update makes.
const BYTES_FOR_AN_OBJECT: usize = 4 << 10;

/// A field that the server knows, and drops because its feature gate is off.
pub struct Dropped {
    pub path: Path,
    /// The first version that keeps it by default.
    pub kept_since: KubeVersion,
}

/// Without what the server drops or cannot tell from an absent field. A quantity is a string.
pub fn read(object: &Value, types: KindTypes<'_>) -> (Value, Vec<Dropped>) {
    let mut reader = Reader { types, objects: 0, dropped: Bounded::default() };
    (reader.value(object, types.root(), Trail::Root), reader.dropped.into_vec())
}

struct Reader<'a> {
    types: KindTypes<'a>,
    objects: usize,
    dropped: Bounded<Dropped>,
}

impl<'a> Reader<'a> {
    fn value(&mut self, value: &Value, value_type: &'a ValueType, trail: Trail<'_>) -> Value {
        match (value_type, value) {
            (_, Value::Null) => in_place_of_null(value_type),
            (ValueType::List(item), Value::Array(items)) => {
                items.iter().enumerate().map(|(index, value)| self.value(value, item, trail.index(index))).collect()
            }
            (ValueType::Map(entry), Value::Object(entries)) => {
                entries.iter().map(|(key, value)| (key.clone(), self.value(value, entry, trail.key(key)))).collect()
            }
            (ValueType::Object(_), Value::Object(fields)) => match self.types.object(value_type) {
                Some(parent) => self.object(fields, parent, trail).into(),
                None => value.clone(),
            },
            _ => scalar(value, value_type),
        }
    }

    fn object(&mut self, fields: &Map<String, Value>, parent: &'a ApiType, trail: Trail<'_>) -> Map<String, Value> {
        let mut decoded = Map::new();
        self.objects += 1;
        if self.objects > USUAL_OBJECTS && budget::allocate(BYTES_FOR_AN_OBJECT).is_err() {
            return decoded;
        }
        for (name, value) in fields {
            match self.types.property(parent, name) {
                None => {}
                Some(_) if value.is_null() => {}
                Some(property) => {
                    let read = self.value(value, &property.value_type, trail.key(name));
                    let is_empty_map = matches!(property.value_type, ValueType::Map(_))
                        && read.as_object().is_some_and(Map::is_empty)
                        && !zero::keeps_empty_map(parent.short_name(), name);
                    if is_empty_map || zero::is_no_value(parent.short_name(), name, &read) {
                        continue;
                    }
                    match gates::first_version_that_keeps(parent.short_name(), name) {
                        Some(kept_since) if self.types.kube_version() < kept_since => {
                            self.dropped.push_with(|| Dropped { path: trail.key(name).path(), kept_since });
                        }
                        _ => _ = decoded.insert(name.clone(), read),
                    }
                }
            }
        }
        decoded
    }
}

/// A null in a list or a map stays there, as an empty value.
fn in_place_of_null(value_type: &ValueType) -> Value {
    match value_type {
        ValueType::String | ValueType::Bytes => "".into(),
        ValueType::Quantity => "0".into(),
        ValueType::Int32 | ValueType::Int64 => 0.into(),
        ValueType::Object(_) => Map::new().into(),
        _ => Value::Null,
    }
}

/// A value of the wrong type reads as absent.
fn scalar(value: &Value, value_type: &ValueType) -> Value {
    match (value_type, value) {
        _ if !value_type.takes(value) => Value::Null,
        (ValueType::Quantity, Value::String(text)) => text.trim_matches(' ').into(),
        (ValueType::Quantity, _) => value.to_string().into(),
        _ => value.clone(),
    }
}
