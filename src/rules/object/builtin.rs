//! An object of a built-in kind against the target release.

use serde_json::Value;

use crate::finding::{Findings, Rule};
use crate::rules::Context;

pub static RULES: &[&Rule] = &[];

/// `None` for a kind whose fields are not known.
pub fn check(_object: &Value, _old: Option<&Value>, _context: &Context<'_>) -> Option<Findings> {
    None
}
