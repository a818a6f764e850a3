//! The sets of fields in `managedFields`.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use crate::json::{entries, items};
use crate::path::{Path, Trail};
use crate::schema::{ListType, Schema};

/// The way to one field: `f:NAME` into an object, `k:KEYS` into a map list, and `v:VALUE` into a set.
pub type Member = Vec<String>;
pub type FieldSet = BTreeSet<Member>;

/// Reads `fieldsV1`.
pub fn read(fields: &Value) -> FieldSet {
    let mut set = FieldSet::new();
    for (step, below) in entries(fields) {
        if step == "." {
            set.insert(Member::new());
            continue;
        }
        // The server may escape a key's JSON in another way.
        let step = match step.split_once(':').map(|(kind, json)| (kind, serde_json::from_str::<Value>(json))) {
            Some((kind @ ("k" | "v"), Ok(value))) => format!("{kind}:{value}"),
            _ => step.clone(),
        };
        let members = Some(read(below)).filter(|members| !members.is_empty()).unwrap_or_else(|| [Member::new()].into());
        set.extend(members.into_iter().map(|rest| [vec![step.clone()], rest].concat()));
    }
    set
}

pub fn write(set: &FieldSet) -> Value {
    let mut root = json!({});
    // A member comes just before those below it.
    for (member, next) in set.iter().zip(set.iter().skip(1).map(Some).chain([None])) {
        let has_children = next.is_some_and(|next| next.starts_with(member));
        let mut steps = member.iter().map(String::as_str).chain(has_children.then_some("."));
        steps.try_fold(&mut root, |node, step| Some(node.as_object_mut()?.entry(step).or_insert(json!({}))));
    }
    root
}

pub fn find<'a>(member: &[String], object: &'a Value) -> Option<&'a Value> {
    member.iter().try_fold(object, |value, step| match step.split_once(':')? {
        ("f", name) => value.get(name),
        ("i", index) => value.get(index.parse::<usize>().ok()?),
        (kind, json) => {
            let wanted: Value = serde_json::from_str(json).ok()?;
            let has_keys = |item: &Value| entries(&wanted).all(|(key, own)| item.get(key).is_none_or(|its| its == own));
            items(value).iter().find(|item| if kind == "k" { has_keys(item) } else { **item == wanted })
        }
    })
}

/// The least manifest that has `value` at `member`.
pub fn manifest(member: &[String], value: Value) -> Option<Value> {
    member.iter().rev().try_fold(value, |mut value, step| match step.split_once(':')? {
        ("f", name) => Some(json!({name: value})),
        ("k", keys) => {
            value.as_object_mut()?.extend(serde_json::from_str::<Map<String, Value>>(keys).ok()?);
            Some(json!([value]))
        }
        _ => None,
    })
}

/// A value that is owned as a whole.
pub struct Leaf {
    pub member: Member,
    pub path: Path,
}

impl Leaf {
    pub fn is_in_status(&self) -> bool {
        is_in_status(&self.member)
    }
}

pub fn is_in_status(member: &Member) -> bool {
    member.first().is_some_and(|first| first == "f:status")
}

/// Those of an object, without its type and metadata. An item of a map list counts as one, in place of its keys.
pub fn leaves(object: &Value, schema: &Schema) -> Vec<Leaf> {
    let mut found = Vec::new();
    for (name, value) in entries(object).filter(|(name, _)| !schema.is_standard_field(name)) {
        let child = schema.child(name).map(AsRef::as_ref);
        collect(value, child, vec![format!("f:{name}")], Trail::Root.key(name), &mut found);
    }
    found
}

fn collect(value: &Value, schema: Option<&Schema>, member: Member, trail: Trail<'_>, found: &mut Vec<Leaf>) {
    let below = |step: String| [&member[..], &[step]].concat();
    match (value, schema.map(|schema| &schema.list_type)) {
        (Value::Null, _) => {}
        (Value::Object(fields), _) if !fields.is_empty() && !schema.is_some_and(|schema| schema.is_atomic_map) => {
            for (name, field) in fields {
                let child = schema.and_then(|schema| schema.child(name)).map(AsRef::as_ref);
                collect(field, child, below(format!("f:{name}")), trail.key(name), found);
            }
        }
        (Value::Array(items), Some(ListType::Set)) => found.extend(
            items
                .iter()
                .enumerate()
                .map(|(index, item)| Leaf { member: below(format!("v:{item}")), path: trail.index(index).path() }),
        ),
        (Value::Array(items), Some(ListType::Map(keys))) => {
            let schema = schema.and_then(|schema| schema.items.as_deref());
            for (index, item) in items.iter().enumerate() {
                let (own, rest): (Map<_, _>, Map<_, _>) = entries(item)
                    .map(|(name, field)| (name.clone(), field.clone()))
                    .partition(|(name, _)| keys.contains(name));
                let member = below(format!("k:{}", Value::Object(own)));
                found.push(Leaf { member: member.clone(), path: trail.index(index).path() });
                if !rest.is_empty() && !schema.is_some_and(|schema| schema.is_atomic_map) {
                    collect(&rest.into(), schema, member, trail.index(index), found);
                }
            }
        }
        _ => found.push(Leaf { member, path: trail.path() }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_a_parent_that_only_one_of_two_sets_has_children_of() {
        let (parent, child) = (json!({"f:spec": {}}), json!({"f:spec": {r#"k:{"a":1}"#: {".": {}, "f:a": {}}}}));
        assert_eq!(write(&read(&child)), child);
        let both = write(&(&read(&parent) | &read(&child)));
        assert_eq!(both, json!({"f:spec": {".": {}, r#"k:{"a":1}"#: {".": {}, "f:a": {}}}}));
    }

    #[test]
    fn finds_what_it_puts_in_a_manifest() {
        let member = ["f:ports", r#"k:{"name":"a"}"#, "f:port"].map(str::to_owned);
        let object = manifest(&member, 80.into()).unwrap();
        assert_eq!(
            (&object, find(&member, &object)),
            (&json!({"ports": [{"name": "a", "port": 80}]}), Some(&json!(80)))
        );
        assert_eq!(find(&member, &json!({"ports": [{"name": "b", "port": 80}]})), None);
    }
}
