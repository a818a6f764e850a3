//! Counting stored objects in constant memory.

use serde_json::Value;

use crate::finding::Affected;
use crate::json::text;

/// How many objects a finding names.
pub const MOST_NAMES: usize = 5;

/// Some objects: how many, and the names of the first few.
#[derive(Default)]
pub struct Tally {
    pub count: u64,
    pub names: Vec<String>,
    /// What the first object failed, and whether that was at the root, where no write leaves things unchanged.
    pub refusal: Option<(String, bool)>,
}

impl Tally {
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
    pub fn among(&self, all: u64) -> String {
        if all == 1 { "the only stored object".to_owned() } else { format!("{} of {all} stored objects", self.count) }
    }

    pub fn affected(&self, of: u64) -> Affected {
        Affected { count: self.count, of, names: self.names.clone() }
    }
}
