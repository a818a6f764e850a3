//! A field of a custom object, in every item and entry that can hold it.

use std::fmt;

use super::standard::{field_schema, item_schema, other_field_schema};
use crate::path::{Path, Step};
use crate::schema::Schema;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Hop {
    Property(String),
    Items,
    /// Any field that is not a property.
    Values,
}

/// Prints as `.spec.targets[*].labels.*`, or `.` for the root.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Field(pub Vec<Hop>);

impl Field {
    /// The field of `schema` that a path in an object belongs to. Keys of maps are data, and are left out.
    pub fn of(path: &Path, schema: &Schema) -> Self {
        let mut node = Some(schema);
        let hop = |step: &Step| {
            let (hop, child) = match step {
                Step::Index(_) => (Hop::Items, node.and_then(|node| node.items.as_ref())),
                Step::Key(_) if let Some(values) = node.and_then(Schema::values) => (Hop::Values, Some(values)),
                Step::Key(key) => (Hop::Property(key.clone()), node.and_then(|node| node.properties.get(key))),
            };
            node = child.map(AsRef::as_ref);
            hop
        };
        Self(path.steps().iter().map(hop).collect())
    }

    pub fn child(&self, hop: Hop) -> Self {
        Self(self.0.iter().cloned().chain([hop]).collect())
    }

    /// Harm at a field may come from a change there, above it, or below it where a rule or a union sees that.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|pair| match pair {
            (Hop::Values, Hop::Property(_)) | (Hop::Property(_), Hop::Values) => true,
            (own, other) => own == other,
        })
    }

    /// Whether a value in this field is kept when it is read through `schema`.
    pub fn is_kept_by(&self, schema: &Schema) -> bool {
        let below = |node, hop: &Hop| match hop {
            Hop::Property(name) => field_schema(node, name),
            Hop::Values => other_field_schema(node),
            Hop::Items => Some(item_schema(node)),
        };
        self.0.iter().try_fold(schema, below).is_some()
    }

    /// Whether `path` leads to this field or into it.
    pub fn contains(&self, path: &Path) -> bool {
        path.steps().len() >= self.0.len()
            && self.0.iter().zip(path.steps()).all(|pair| match pair {
                (Hop::Property(name), Step::Key(key)) => name == key,
                (Hop::Values, Step::Key(_)) | (Hop::Items, Step::Index(_)) => true,
                _ => false,
            })
    }
}

impl fmt::Display for Field {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return formatter.write_str(".");
        }
        self.0.iter().try_for_each(|hop| match hop {
            Hop::Property(name) => write!(formatter, ".{name}"),
            Hop::Items => formatter.write_str("[*]"),
            Hop::Values => formatter.write_str(".*"),
        })
    }
}
