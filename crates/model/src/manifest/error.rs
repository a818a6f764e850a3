//! What can be wrong with input before any object in it is judged.

use crdgate_common::location::Location;
use crdgate_common::path::Path;

use super::Limit;

#[derive(Clone, Debug)]
pub struct ReadError {
    pub cause: Cause,
    pub location: Option<Location>,
    pub path: Path,
}

impl ReadError {
    pub(super) fn at(location: Location, cause: Cause) -> Self {
        Self { cause, location: Some(location), path: Path::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    /// Not YAML or JSON, or YAML that has no JSON form; holds the reason, which never quotes a value.
    Syntax(String),
    PastLimit(Limit),
    /// A document or an item is something else; holds what it is.
    NotAnObject(&'static str),
    /// A List's `items` is something else; holds what it is.
    ItemsNotAList(&'static str),
    /// The last value wins.
    DuplicateKey(String),
    /// YAML reads an unquoted key as a boolean or a number, which reaches the server spelled otherwise.
    RespelledKey {
        written: String,
        sent: String,
    },
    /// More follows the end of a document, with no `---` line that kubectl would cut at.
    IgnoredContent,
}

impl Cause {
    /// Whether kubectl would stop here.
    pub fn is_fatal(&self) -> bool {
        !matches!(self, Self::DuplicateKey(_) | Self::RespelledKey { .. } | Self::IgnoredContent)
    }
}
