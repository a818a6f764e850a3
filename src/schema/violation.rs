//! One reason for which the API server refuses a value.

use crate::path::Path;

#[derive(Clone, Debug, PartialEq)]
pub struct Violation {
    /// From the value that was validated.
    pub path: Path,
    pub reason: Reason,
    /// What the schema asks, to follow the field's name: "must be at most 3". It never quotes the value.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reason {
    Type,
    Required,
    Enum,
    Format,
    Pattern,
    Range,
    TooSmall,
    TooLarge,
    /// `allOf`, `anyOf`, `oneOf` or `not`.
    Combination,
    ForbiddenKey,
    Duplicate,
    Metadata,
    /// A CEL rule is false, or fails to run.
    Rule,
}

impl Violation {
    pub fn new(path: impl Into<Path>, reason: Reason, detail: impl Into<String>) -> Self {
        Self { path: path.into(), reason, detail: detail.into() }
    }

    /// CEL's types and costs rest on these, so the server runs no rule until they are mended.
    pub fn keeps_rules_from_running(&self) -> bool {
        matches!(self.reason, Reason::Type | Reason::Required | Reason::Enum | Reason::Format | Reason::TooLarge)
    }
}
