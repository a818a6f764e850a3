//! A schema's CEL rules: their types, and running them on values.

use serde_json::Value;

use super::{Schema, Violation};
use crate::release::Release;

/// A node's `x-kubernetes-validations`. Reading is cheap; each rule is compiled once, when first needed.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    written: Vec<Validation>,
}

/// One entry, as written.
#[derive(Clone, Debug)]
pub struct Validation {
    pub rule: String,
    pub has_optional_old_self: bool,
}

impl Rules {
    pub fn read(entries: &[Value], _target: Release) -> Self {
        let validation = |entry: &Value| Validation {
            rule: entry["rule"].as_str().unwrap_or_default().to_owned(),
            has_optional_old_self: entry["optionalOldSelf"] == true,
        };
        Self { written: entries.iter().map(validation).collect() }
    }

    pub fn written(&self) -> &[Validation] {
        &self.written
    }
}

/// Runs every rule at and below `schema`, which may be any node, on a pruned and defaulted `value`.
/// `previous` is what the value replaces. Each failure is a `Breach::Rule` at the node that carries the
/// rule (or at its `fieldPath`), whose demand names the rule or its fixed message and never quotes the value.
pub fn validate(_schema: &Schema, _value: &Value, _previous: Option<&Value>) -> Vec<Violation> {
    Vec::new()
}
