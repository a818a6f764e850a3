//! `lint/`: what is valid, but very likely a mistake.

mod conventions;
mod delivery;
mod optional;
mod paths;
mod pruning;
#[cfg(test)]
mod tests;
mod unsatisfiable;

use std::collections::HashSet;

use super::Context;
use crate::crd::Crd;
use crate::finding::{Finding, MOST_FOR_ONE_OBJECT, MOST_IN_ALL, Rule};
use crate::release::Release;
use crate::schema::walk::{Node, Role};
pub use conventions::CONVENTIONS;

pub static RULES: &[&Rule] = &[
    &delivery::TOO_LARGE_TO_APPLY,
    &delivery::PLACEHOLDER_CA_BUNDLE,
    &delivery::ROOT_ITEMS,
    &pruning::EMPTY_OBJECT,
    &pruning::REQUIRED_BUT_PRUNED,
    &unsatisfiable::PATTERN,
    &unsatisfiable::BOUNDS,
    &unsatisfiable::ENUM_VALUE,
    &optional::UNGUARDED_FIELD,
    &paths::DEAD_COLUMN,
    &paths::DEAD_SCALE_PATH,
];

pub fn check(context: &Context<'_>) -> Vec<Finding> {
    let mut strings = unsatisfiable::Strings::default();
    brought_in(context, |crd, other| {
        let mut found = delivery::check(crd, context.target);
        found.extend(paths::check(crd, context.target));
        found.extend(each_node(crd, other, context.target, |node, found| {
            found.extend(delivery::root_items(node));
            pruning::check(node, found);
            unsatisfiable::check(node, &mut strings, found);
            optional::check(node, found);
        }));
        found
    })
}

/// The findings of `CONVENTIONS`, which are off until a policy asks for them.
pub fn check_conventions(context: &Context<'_>) -> Vec<Finding> {
    brought_in(context, |crd, other| {
        let mut found = conventions::check_versions(crd, context.target);
        found.extend(each_node(crd, other, context.target, conventions::check));
        found
    })
}

/// What `lint` finds in each submitted CRD and not in the one that it replaces, placed.
fn brought_in(context: &Context<'_>, mut lint: impl FnMut(&Crd<'_>, Option<&Crd<'_>>) -> Vec<Finding>) -> Vec<Finding> {
    // The message about size holds a figure that every edit changes.
    let fault = |finding: &Finding| {
        let message = (finding.rule != &delivery::TOO_LARGE_TO_APPLY).then(|| finding.message.clone());
        (finding.rule.id, finding.version.clone(), finding.field.clone(), message)
    };
    let mut findings = Vec::new();
    for crd in &context.crds {
        if findings.len() >= MOST_IN_ALL {
            break;
        }
        let mut found = lint(crd, context.previous(crd));
        if let Some(previous) = context.previous(crd).filter(|_| !found.is_empty()) {
            let old: HashSet<_> = lint(previous, Some(crd)).iter().map(fault).collect();
            found.retain(|finding| !old.contains(&fault(finding)));
        }
        findings.extend(found.into_iter().map(|finding| crd.document.place(finding)));
    }
    findings
}

/// Runs `lint` on each node that describes a field, but for what `other` has too. A schema that versions share is visited once.
fn each_node(
    crd: &Crd<'_>,
    other: Option<&Crd<'_>>,
    target: Release,
    mut lint: impl FnMut(&Node<'_>, &mut Vec<Finding>),
) -> Vec<Finding> {
    let mut visited = HashSet::new();
    let mut findings = Vec::new();
    for version in crd.versions.iter().filter(|version| visited.insert(version.schema.as_ref().map(|part| &part.path)))
    {
        let mut found = Vec::new();
        if let Some(root) = version.root(target) {
            let twin = other.and_then(|other| other.version(version.name));
            root.beside(twin.map(|twin| &**twin.model(target))).walk(&mut |node| {
                if !node.is_in_branch && findings.len() + found.len() < MOST_FOR_ONE_OBJECT {
                    lint(node, &mut found);
                }
            });
        }
        findings.extend(found.into_iter().map(|finding| finding.version(version.name)));
    }
    findings
}

/// A finding about a node as a whole.
fn about(node: &Node<'_>, rule: &'static Rule, message: String) -> Finding {
    Finding::new(rule, node.path(), message).field(node.field())
}

/// At or below the `apiVersion`, `kind` or `metadata` of a resource, which the server looks after itself.
fn is_in_standard_field(node: &Node<'_>) -> bool {
    node.lineage().any(|node| match (node.role, node.parent) {
        (Role::Property(name), Some(parent)) => parent.schema.is_standard_field(name),
        _ => false,
    })
}
