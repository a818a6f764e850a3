//! Walking a value beside its schema, to find what the API server would refuse. CEL rules are in `cel`.

use std::collections::HashSet;

use serde_json::Value;

use super::{Additional, ListType, Reason, Schema, Violation, metadata};
use crate::bounded::Bounded;
use crate::path::Trail;
use crate::words::listed;

/// The server validates a CRD's defaults a little differently from objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Object,
    /// Int-or-string and list types go unchecked, and even an unknown format counts as one.
    Default,
}

impl Schema {
    pub fn validate(&self, value: &Value, purpose: Purpose) -> Vec<Violation> {
        let mut found = Bounded::default();
        self.check(value, purpose, Trail::Root, &mut found);
        found.into_vec()
    }

    fn check(&self, value: &Value, purpose: Purpose, trail: Trail<'_>, found: &mut Bounded<Violation>) {
        if found.is_full() {
            return;
        }
        if let Some((reason, detail)) = self.scalar_violation(value, purpose) {
            found.push(Violation::new(trail, reason, detail));
            if matches!(reason, Reason::Type | Reason::Enum) {
                return;
            }
        }
        self.check_combined(value, purpose, trail, found);
        match value {
            Value::Object(fields) => {
                for (key, field) in fields {
                    if let Some(child) = self.child(key) {
                        child.check(field, purpose, trail.key(key), found);
                    } else if matches!(self.additional, Additional::Forbidden) {
                        found.push_with(|| Violation::new(trail.key(key), Reason::ForbiddenKey, "must not be set"));
                    }
                }
                if self.is_embedded && !self.is_root {
                    found.extend(metadata::validate_embedded(value, trail));
                }
            }
            Value::Array(items) => {
                if let Some(schema) = &self.items {
                    for (index, item) in items.iter().enumerate() {
                        schema.check(item, purpose, trail.index(index), found);
                    }
                }
                if purpose == Purpose::Object {
                    self.check_uniqueness(items, trail, found);
                }
            }
            _ => {}
        }
    }

    fn check_uniqueness(&self, items: &[Value], trail: Trail<'_>, found: &mut Bounded<Violation>) {
        if self.list_type == ListType::Atomic || items.len() < 2 {
            return;
        }
        let mut seen = HashSet::new();
        let repeats = items.iter().enumerate().filter(|(_, item)| !seen.insert(self.list_type.identity(item)));
        found.extend(repeats.map(|(index, _)| {
            let detail = match &self.list_type {
                ListType::Map(keys) => format!("must not have the same {} as an earlier item", listed(keys, "and")),
                _ => "must not repeat an earlier item, as the list is a set".to_owned(),
            };
            Violation::new(trail.index(index), Reason::Duplicate, detail)
        }));
    }
}

impl ListType {
    /// What tells an item from the others: its keys in a map list, else the whole of it.
    pub fn identity<'v>(&self, item: &'v Value) -> Vec<Option<&'v Value>> {
        match self {
            Self::Map(keys) => keys.iter().map(|key| item.get(key)).collect(),
            Self::Set | Self::Atomic => vec![Some(item)],
        }
    }
}
