//! What a kind's schema says about merging one value: its list type, its map type and its patch strategy.

use crdgate_common::budget;
use crdgate_common::json::{entries, items};
use crdgate_common::path::{Path, Step};
use serde_json::{Map, Value};

use crate::api_types::{KindTypes, Merging, Patching, Property, ValueType};
use crate::builtin::{self};
use crate::schema::{ListType, Schema};

#[derive(Clone, Copy)]
pub enum Structure<'a> {
    /// A value in a built-in kind. `property` is missing for the object itself, and for an item or a map's entry.
    Builtin {
        types: KindTypes<'a>,
        value_type: &'a ValueType,
        property: Option<&'a Property>,
    },
    Custom(&'a Schema),
    /// A value that the schema does not describe.
    Untyped,
    /// A value that is replaced as a whole.
    Atomic,
    /// A CRD, or another object whose schema is not at hand. Its objects merge by field, and its lists are replaced.
    Object {
        is_root: bool,
    },
}

/// A field of an object, or an entry of a map.
#[derive(Clone, Copy)]
pub(super) struct Child<'a> {
    pub structure: Structure<'a>,
    /// The schema lists it by name. Whoever owns anything below such a field holds on to the field itself.
    pub is_declared: bool,
}

impl<'a> Structure<'a> {
    pub fn of_builtin(types: KindTypes<'a>) -> Self {
        Self::Builtin { types, value_type: types.root(), property: None }
    }

    fn metadata() -> Self {
        KindTypes::of_metadata().map_or(Self::Untyped, Self::of_builtin)
    }

    pub(super) fn child(self, name: &str) -> Child<'a> {
        let (structure, is_declared) = match self {
            Self::Builtin { types, value_type: ValueType::Map(entry), .. } => {
                (Self::Builtin { types, value_type: entry, property: None }, false)
            }
            Self::Builtin { types, value_type, .. } => {
                match types.object(value_type).and_then(|parent| types.property(parent, name)) {
                    Some(found) => {
                        (Self::Builtin { types, value_type: &found.value_type, property: Some(found) }, true)
                    }
                    None => (Self::Untyped, false),
                }
            }
            Self::Custom(schema) if name == "metadata" && schema.is_standard_field(name) => (Self::metadata(), true),
            Self::Custom(schema) => (
                schema.child(name).map_or(Self::Untyped, |child| Self::Custom(child)),
                schema.properties.contains_key(name),
            ),
            Self::Object { is_root: true } if name == "metadata" => (Self::metadata(), true),
            Self::Object { .. } => (Self::Object { is_root: false }, true),
            Self::Untyped | Self::Atomic => (Self::Untyped, false),
        };
        Child { structure, is_declared }
    }

    pub(super) fn item(self) -> Self {
        match self {
            Self::Builtin { types, value_type: ValueType::List(item), property } => {
                let has_atomic_items = |list: &Property| matches!(list.merging, Merging::Keys { are_atomic: true, .. });
                match property.is_some_and(has_atomic_items) {
                    true => Self::Atomic,
                    false => Self::Builtin { types, value_type: item, property: None },
                }
            }
            Self::Custom(schema) if schema.list_type == ListType::Set => Self::Atomic,
            Self::Custom(schema) => schema.items.as_deref().map_or(Self::Untyped, Self::Custom),
            _ => Self::Untyped,
        }
    }

    /// Whether server-side apply merges `value` part by part, and records an owner for each part.
    pub(super) fn is_granular(self, value: &Value) -> bool {
        match (self, value) {
            (Self::Atomic, _) => false,
            (Self::Builtin { property: Some(property), .. }, Value::Object(_)) => property.merging != Merging::Atomic,
            (Self::Builtin { property: Some(property), .. }, Value::Array(_)) => {
                matches!(property.merging, Merging::Set | Merging::Keys { .. })
            }
            (Self::Custom(schema), Value::Object(_)) => !schema.is_atomic_map,
            (Self::Custom(schema), Value::Array(_)) => schema.list_type != ListType::Atomic,
            (_, value) => value.is_object(),
        }
    }

    /// The fields that tell the items of a map list apart. A set has none.
    pub(super) fn key_names(self) -> Vec<&'a str> {
        match self {
            Self::Builtin { property: Some(Property { merging: Merging::Keys { names, .. }, .. }), .. } => {
                names.iter().map(AsRef::as_ref).collect()
            }
            Self::Custom(Schema { list_type: ListType::Map(names), .. }) => names.iter().map(String::as_str).collect(),
            _ => Vec::new(),
        }
    }

    /// How `managedFields` names an item of a granular list: `k:KEYS`, or `v:VALUE` in a set.
    pub(super) fn step_to(self, item: &Value) -> String {
        let names = self.key_names();
        let default = |name: &str| match self.item().child(name).structure {
            Self::Custom(key) => key.default.clone(),
            _ => (name == "protocol").then(|| "TCP".into()),
        };
        let key = |name: &&str| Some(((*name).to_owned(), item.get(name).cloned().or_else(|| default(name))?));
        let step = match names.is_empty() {
            true => format!("v:{item}"),
            false => format!("k:{}", Value::Object(names.iter().filter_map(key).collect::<Map<_, _>>())),
        };
        let _ = budget::allocate_briefly(step.len());
        step
    }

    pub(super) fn patching(self) -> Option<&'a Patching> {
        match self {
            Self::Builtin { property, .. } => property.map(|property| &property.patching),
            _ => None,
        }
    }

    /// Whether a value has a field that every strategic patch holds, changed or not, as a disruption budget's selector is.
    pub fn is_always_patched(self, value: &Value) -> bool {
        (value.is_object() && self.patching().is_some_and(|patching| patching.replaces))
            || (matches!(self, Self::Builtin { .. })
                && entries(value).any(|(name, field)| self.child(name).structure.is_always_patched(field)))
    }

    /// What the API server would store for a manifest, as far as crdgate knows its defaults.
    pub fn stored(self, manifest: &Value) -> Value {
        let mut stored = match self {
            Self::Builtin { types, .. } => return builtin::stored(manifest, types),
            _ => manifest.clone(),
        };
        if let Self::Custom(schema) = self {
            schema.normalize(&mut stored);
        }
        stored
    }

    /// Adds the defaults that crdgate knows to a whole object.
    pub(super) fn with_defaults(self, mut object: Value) -> Value {
        match self {
            Self::Builtin { types, .. } => builtin::fill_defaults(&mut object, types),
            Self::Custom(schema) => schema.apply_defaults(&mut object),
            _ => {}
        }
        object
    }

    /// The place in `to` that matches `path` in `from`, as a list's items may be in another order there. Where `to`
    /// lacks an item on the way, the error is the place of that list.
    pub fn translate(self, path: &Path, from: &Value, to: &Value) -> Result<Path, Path> {
        let (mut structure, mut from, mut to, mut steps) = (self, from, to, Vec::new());
        for step in path.steps() {
            match step {
                Step::Key(key) => {
                    (structure, from, to) = (structure.child(key).structure, &from[key], &to[key]);
                    steps.push(step.clone());
                }
                Step::Index(index) => {
                    let Some(position) = structure.position_in(to, from, *index) else {
                        return Err(steps.into_iter().collect());
                    };
                    (structure, from, to) = (structure.item(), &from[index], &to[position]);
                    steps.push(Step::Index(position));
                }
            }
        }
        Ok(steps.into_iter().collect())
    }

    /// Items that share their keys are matched in order.
    fn position_in(self, to: &Value, from: &Value, index: usize) -> Option<usize> {
        let (Some(item), true) = (from.get(index), self.is_granular(from)) else { return Some(index) };
        budget::spend(index + items(to).len()).ok()?;
        let step = self.step_to(item);
        let earlier = items(from).iter().take(index).filter(|other| self.step_to(other) == step).count();
        let matches = items(to).iter().enumerate().filter(|(_, other)| self.step_to(other) == step);
        matches.map(|(position, _)| position).take(earlier + 1).last()
    }
}
