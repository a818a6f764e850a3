//! Bytes to documents, read as kubectl reads them, with Lists flattened.

mod document;
mod error;
mod events;
mod json;
mod layout;
mod outline;
mod scalar;
mod tape;
#[cfg(test)]
mod tests;
mod yaml;

use std::sync::Arc;

use serde_json::Value;

use crate::location::Source;
pub use document::Document;
pub use error::{Cause, Limit, ReadError};
use layout::Passage;
pub use layout::{Node, Syntax};
pub use outline::Outline;
pub use scalar::resolve;

/// Everything that some input holds, in the order in which kubectl would apply it.
#[derive(Debug, Default)]
pub struct Manifests {
    /// The objects, items of Lists among them.
    pub documents: Vec<Document>,
    /// The Lists themselves, emptied of their items.
    pub lists: Vec<Document>,
    pub errors: Vec<ReadError>,
}

impl Manifests {
    /// Reads YAML or JSON with any number of documents. `name` is what findings call the file.
    pub fn read(name: &str, bytes: impl AsRef<[u8]>) -> Self {
        let text = encoding_rs::UTF_8.decode(bytes.as_ref()).0.into_owned();
        drop(bytes);
        let parsed = parse(&Source::new(name.to_owned(), text));
        let mut manifests = Self { errors: parsed.errors, ..Self::default() };
        for (value, passage) in parsed.values {
            manifests.add(Document::written(value, passage));
        }
        manifests
    }

    /// Takes an object or a List that came from no file, such as the one in a review.
    pub fn from_value(value: Value) -> Self {
        Self::of(Document::new(value))
    }

    pub fn of(document: Document) -> Self {
        let mut manifests = Self::default();
        manifests.add(document);
        manifests
    }

    pub fn extend(&mut self, other: Self) {
        self.documents.extend(other.documents);
        self.lists.extend(other.lists);
        self.errors.extend(other.errors);
    }

    pub fn is_empty(&self) -> bool {
        self.documents.is_empty() && self.lists.is_empty() && self.errors.is_empty()
    }

    /// The group and kind of the items of each list that names them, as `WidgetList` does. Unlike a plain `List`,
    /// an empty one shows that there is no such object.
    pub fn typed_lists(&self) -> impl Iterator<Item = (&str, &str)> {
        self.lists.iter().filter_map(|list| Some((list.group_version().0, list.item_kind()?)))
    }

    fn add(&mut self, mut document: Document) {
        if !document.value.is_object() {
            self.errors.push(document.error("", Cause::NotAnObject(crate::words::kind_of(&document.value))));
        } else if !document.is_list() {
            self.documents.push(document);
        } else {
            match document.take_items() {
                Ok(items) if self.documents.len() + items.len() > error::MOST_OBJECTS => {
                    self.errors.push(document.error("items", Cause::PastLimit(Limit::Objects)));
                }
                Ok(items) => items.into_iter().for_each(|item| self.add(item)),
                Err(cause) => self.errors.push(document.error("items", cause)),
            }
            self.lists.push(document);
        }
    }
}

fn parse(source: &Arc<Source>) -> Parsed {
    if source.text.trim_start().starts_with('{') { json::parse(source) } else { yaml::parse(source, 0) }
}

/// The top-level values of a file, each with the bytes that it was read from.
#[derive(Default)]
struct Parsed {
    values: Vec<(Value, Passage)>,
    errors: Vec<ReadError>,
}

impl Parsed {
    /// An empty document is left out.
    fn add(&mut self, value: Value, mut passage: Passage, traps: impl Iterator<Item = ReadError>) {
        self.errors.extend(traps.inspect(|trap| passage.traps.push(trap.cause.clone())));
        self.values.extend((!value.is_null()).then_some((value, passage)));
    }

    fn extend(&mut self, other: Self) {
        self.values.extend(other.values);
        self.errors.extend(other.errors);
    }
}
