//! The installed form of a submitted object, which makes its write an update.

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::Value;

use crate::manifest::Document;
use crate::write::apply::{Applier, is_hook};

/// By group, kind and name, and then by namespace. An object is the same at every version.
pub struct Installed<'a>(HashMap<(&'a str, &'a str, &'a str), HashMap<&'a str, Vec<&'a Document>>>);

impl<'a> Installed<'a> {
    pub fn of(documents: &'a [Document]) -> Self {
        let mut objects: HashMap<_, HashMap<_, Vec<_>>> = HashMap::new();
        for document in documents.iter().filter(|document| !document.name().is_empty()) {
            objects.entry(key(document)).or_default().entry(document.namespace()).or_default().push(document);
        }
        Self(objects)
    }

    /// A manifest often leaves the namespace to the command that applies it.
    pub fn previous(&self, document: &'a Document) -> Option<&'a Document> {
        if self.0.is_empty() {
            return None;
        }
        let namesakes = self.0.get(&key(document)).filter(|_| !is_hook(&document.value))?;
        let only = || namesakes.values().next().filter(|_| namesakes.len() == 1);
        let unplaced = || only().filter(|_| namesakes.contains_key("") || document.namespace().is_empty());
        let copies = namesakes.get(document.namespace()).or_else(unplaced)?;
        let closest = copies.iter().copied().max_by_key(|old| document.closeness(old))?;
        // Among alternatives in a folder, one in a new file replaces none.
        let is_new = copies.len() > 1 && document.file_in_folder().is_some() && closest.file_in_folder().is_some();
        (!is_new || document.closeness(closest).0).then_some(closest)
    }
}

/// A live object keeps what other managers have set in it.
pub fn as_applied<'a>(document: &'a Document, previous: Option<&Document>, applier: Applier) -> Cow<'a, Value> {
    let live = previous.filter(|previous| previous.is_decoded);
    let merged = live.and_then(|live| applier.merge(&document.value, &live.value));
    merged.map_or(Cow::Borrowed(&document.value), Cow::Owned)
}

fn key(document: &Document) -> (&str, &str, &str) {
    (document.group_version().0, document.kind(), document.name())
}
