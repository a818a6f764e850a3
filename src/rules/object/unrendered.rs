//! Faults that may be gone by the time an object is applied.

use serde_json::Value;

use super::{FAILED_RULE, UNKNOWN_FIELD};
use crate::finding::Finding;
use crate::json::{entries, items};
use crate::manifest::Document;
use crate::rules::input::unrendered::SET_LATER;

/// The note that takes the place of a finding about a value that something else sets.
pub fn set_later(document: &Document, finding: &Finding) -> Option<Finding> {
    let (usage, path) = (document.usage.as_ref()?, &finding.path);
    let has_variable = match path.find(&document.value) {
        _ if path.last_key().is_some_and(is_variable) => true,
        _ if finding.is(&UNKNOWN_FIELD) => return None,
        Some(value) if finding.is(&FAILED_RULE) || path.last_key() == Some("labels") => holds_variable(value),
        value => value.and_then(Value::as_str).is_some_and(is_variable),
    };
    let (message, help) = if usage.has_variables && has_variable {
        ("holds a variable", "to check it, fill the variables in and pipe the result to `crdgate check -`")
    } else if usage.overwritten.iter().any(|field| field.touches(document.kind(), path)) {
        ("may be set by a kustomization", "to check it, pass `--render`")
    } else {
        return None;
    };
    let subject = if path.is_empty() { "the object".to_owned() } else { path.to_string() };
    Some(
        Finding::new(&SET_LATER, path.clone(), format!("{subject} {message}, so it was not checked"))
            .help(help)
            .unchecked(),
    )
}

/// Flux and envsubst write `${NAME}`, and kustomize `$(NAME)`.
fn is_variable(text: &str) -> bool {
    text.contains("${") || text.contains("$(")
}

fn holds_variable(value: &Value) -> bool {
    value.as_str().is_some_and(is_variable)
        || items(value).iter().chain(entries(value).map(|(_, field)| field)).any(holds_variable)
}
