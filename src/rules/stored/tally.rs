//! Counting stored objects in constant memory.

use serde_json::Value;

use crate::finding::Affected;
use crate::json::text;

/// How many objects a finding names.
pub const MOST_NAMES: usize = 5;

/// Some objects: how many, and the names of the first few.
#[derive(Clone, Default)]
pub struct Tally {
    pub count: u64,
    pub names: Vec<String>,
}

impl Tally {
    pub fn of(object: &Value) -> Self {
        let mut tally = Self::default();
        tally.add(object);
        tally
    }

    pub fn add(&mut self, object: &Value) {
        self.count += 1;
        if self.names.len() < MOST_NAMES {
            self.names.push(match (text(&object["metadata"]["namespace"]), text(&object["metadata"]["name"])) {
                ("", name) => name.to_owned(),
                (namespace, name) => format!("{namespace}/{name}"),
            });
        }
    }

    /// "2 of 140 stored objects".
    pub fn among(&self, all: &Self) -> String {
        match all.count {
            1 => "the only stored object".to_owned(),
            all => format!("{} of {all} stored objects", self.count),
        }
    }

    pub fn pronoun(&self) -> &'static str {
        if self.count == 1 { "it" } else { "them" }
    }

    pub fn affected(&self, of: u64) -> Affected {
        Affected { count: self.count, of, names: self.names.clone() }
    }
}
