//! The content of CEL rules.

use crate::finding::{Finding, Rule};
use crate::release::Release;
use crate::schema::walk::Node;

pub static RULES: &[&Rule] = &[];

/// Checks every rule at and below `root`, a version's schema that has no other fault. `previous` is the
/// same version's schema in the installed CRD. The caller adds the version and places the findings.
pub fn check(_root: &Node<'_>, _previous: Option<&Node<'_>>, _target: Release) -> Vec<Finding> {
    Vec::new()
}
