//! One thing that differs between two schemas, and where.

use super::field::{Field, Hop};
use super::keywords::Keyword;
use crate::path::Path;
use crate::schema::Schema;
use crate::schema::walk::Role;

/// What differs at a field.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Removed,
    /// Fields that the schema does not list are no longer kept.
    UnknownPruned,
    /// An object without the field may now be refused.
    Required,
    NullRefused,
    /// A null used to be dropped, and now stays to be validated.
    NullKept,
    Keyword(Keyword),
    /// The new node's CEL rule at this index.
    Rule(usize),
    Default,
    MergeStrategy,
}

impl Change {
    /// Whether an object that shows it follows from the two schemas at a glance, so that it is settled first.
    pub fn is_plain(&self) -> bool {
        matches!(
            self,
            Self::Removed | Self::UnknownPruned | Self::Required | Self::Keyword(Keyword::Type | Keyword::Enum)
        )
    }
}

/// One step from the root, and both schemas' nodes there.
#[derive(Clone)]
pub struct Stop<'a> {
    pub hop: Option<Hop>,
    pub old: &'a Schema,
    pub new: &'a Schema,
}

#[derive(Clone)]
pub struct Difference<'a> {
    pub change: Change,
    /// From the root to the field.
    pub route: Vec<Stop<'a>>,
    pub old: &'a Schema,
    pub new: &'a Schema,
    /// Fields at or below this one that a rule would see otherwise than before; empty stands for this one.
    pub altered: Vec<String>,
}

impl Difference<'_> {
    pub fn field(&self) -> Field {
        Field(self.route.iter().filter_map(|stop| stop.hop.clone()).collect())
    }

    /// What the new schema prunes, if that is the difference.
    pub fn lost_field(&self) -> Option<Field> {
        match self.change {
            Change::Removed => Some(self.field()),
            Change::UnknownPruned => Some(self.field().child(Hop::Values)),
            _ => None,
        }
    }

    /// The field's node in the new schema, from its root, and true; or the nearest node that it has, and false.
    pub fn node_path(&self) -> (Path, bool) {
        let mut path = Path::default();
        for (parent, stop) in self.route.iter().zip(self.route.iter().skip(1)) {
            let role = match &stop.hop {
                Some(Hop::Property(name)) if parent.new.properties.contains_key(name) => Role::Property(name),
                Some(Hop::Property(_) | Hop::Values) if parent.new.values().is_some() => Role::Values,
                Some(Hop::Items) if parent.new.items.is_some() => Role::Items,
                _ => return (path, false),
            };
            path = role.path_from(&path);
        }
        (path, true)
    }
}
