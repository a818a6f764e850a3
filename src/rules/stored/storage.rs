//! Which objects etcd still holds in a version. The API does not show that, but an object that has not been written
//! since some version was the storage version is stored in it.

use serde_json::Value;

use super::scan::resource_version;
use super::{Seen, Tally};
use crate::catalog::history::StorageHistory;
use crate::finding::Rule;

pub static RULES: &[&Rule] = &[&IN_REMOVED_VERSION];

pub static IN_REMOVED_VERSION: Rule = Rule::error(
    "stored/in-removed-version",
    "Objects are stored in a version that their CRD no longer has",
    "The version was taken out of status.storedVersions before every object was rewritten. Once it is removed from \
     the CRD, every list of the kind fails until it is put back. `crdgate audit` reports this. An update that would \
     remove the version is denied too, if the objects' resource versions prove that some are still stored in it.",
);

pub struct StoredIn {
    versions: Vec<String>,
    history: StorageHistory,
    proven: Tally,
    /// Some object was written at a time of which nothing is known.
    has_unknown: bool,
}

impl StoredIn {
    pub fn new(versions: Vec<String>, history: StorageHistory) -> Self {
        Self { versions, history, proven: Tally::default(), has_unknown: false }
    }

    pub fn feed(&mut self, object: &Value) {
        match resource_version(object).and_then(|written| self.history.storage_at(written)) {
            Some(storage) if self.versions.iter().any(|version| version == storage) => self.proven.add(object),
            Some(_) => {}
            None => self.has_unknown = true,
        }
    }

    /// The objects that are sure to be stored in one of the versions. There may be more.
    pub fn proven<'a>(&'a self, seen: &'a Seen) -> Option<&'a Tally> {
        let is_oldest_one = seen.storage_of_oldest.as_ref().is_some_and(|storage| self.versions.contains(storage));
        let oldest = seen.oldest.as_ref().filter(|_| is_oldest_one).map(|(_, oldest)| oldest);
        Some(&self.proven).filter(|proven| proven.count > 0).or(oldest)
    }

    pub fn is_none_proven(&self, seen: &Seen) -> bool {
        seen.is_complete() && !self.has_unknown && self.proven(seen).is_none()
    }
}
