//! The `names/` rules.

use super::Context;
use crate::finding::{Finding, Rule};

pub static RULES: &[&Rule] = &[];

/// Returns findings that `Document::place` has placed.
pub fn check(_context: &Context<'_>) -> Vec<Finding> {
    Vec::new()
}
