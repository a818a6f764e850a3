//! Each version's schema.

pub mod branches;
pub mod defaults;
pub mod keywords;
pub mod language;
pub mod lists;
pub mod structure;
pub mod types;

use std::collections::HashSet;

use serde_json::Value;

use super::{Subject, cel};
use crate::crd::{Crd, Version};
use crate::finding::{Finding, MOST_FOR_ONE_OBJECT, Rule};
use crate::json::{entries, items};
use crate::schema::cel::has_rules;
use crate::schema::walk::Node;

pub(super) fn check(subject: Subject<'_>) -> Vec<Finding> {
    for version in &subject.crd.versions {
        subject
            .previous
            .and_then(|previous| previous.version(version.name))
            .inspect(|old| old.read_beside(version, subject.target));
    }
    let is_structural = must_be_structural(subject);
    let mut found = Vec::new();
    // In v1beta1, versions may share one schema.
    let mut seen = HashSet::new();
    for version in &subject.crd.versions {
        if let Some(root) =
            version.root(subject.target).filter(|root| found.len() < MOST_FOR_ONE_OBJECT && seen.insert(root.path()))
        {
            found.extend(
                check_version(subject, version, &root, is_structural)
                    .into_iter()
                    .map(|fault| fault.version(version.name)),
            );
        }
    }
    found
}

fn check_version(subject: Subject<'_>, version: &Version<'_>, root: &Node<'_>, is_structural: bool) -> Vec<Finding> {
    let mut found = Vec::new();
    let is_shared = version.schema.as_ref().is_some_and(|schema| !schema.path.starts_with(&version.path));
    let users = if is_shared { &subject.crd.versions[..] } else { std::slice::from_ref(version) };
    if users.iter().any(|version| version.subresource("status").is_some()) {
        found.extend(keywords::beside_status(root));
    }
    let passed = subject.previous.filter(|previous| has_passed_same_checks(previous, subject.crd));
    let passed = passed.and_then(|previous| previous.version(version.name)).map(|old| &**old.model(subject.target));
    root.beside(passed).walk(&mut |node| {
        if found.len() >= MOST_FOR_ONE_OBJECT {
            return;
        }
        let misnamed = types::check(node, subject.is_strict);
        let has_sound_type = misnamed.is_none();
        found.extend(misnamed);
        found.extend(types::null_choice(node, subject.target));
        keywords::check(node, &mut found);
        if is_structural {
            branches::check(node, subject.target, &mut found);
        }
        // A wrong type name is one fault, not one for each keyword that depends on the type.
        if has_sound_type && is_structural {
            structure::check(node, &mut found);
        }
        if has_sound_type && !(is_structural && node.is_in_branch) {
            lists::check(node, &mut found);
        }
        found.extend(defaults::misplaced(node, subject.is_strict));
    });
    // The server looks at defaults and rules only in a schema that is otherwise sound.
    if is_structural
        && !found.iter().any(|fault| structural_rules().chain([&types::UNKNOWN_TYPE]).any(|rule| rule == fault.rule))
    {
        let previous = subject.previous.and_then(|previous| previous.version(version.name)?.root(subject.target));
        let installed =
            subject.previous.iter().filter(|_| has_rules(root.schema)).flat_map(|previous| &previous.versions);
        let all_previous: Vec<_> = installed.filter_map(|version| version.root(subject.target)).collect();
        let rule_faults = cel::check(root, previous.as_ref(), &all_previous, subject.target);
        let runs_rules = !rule_faults.iter().any(Finding::is_error);
        root.beside(passed).walk(&mut |node| {
            if found.len() < MOST_FOR_ONE_OBJECT {
                found.extend(defaults::check(node, runs_rules));
            }
        });
        found.extend(rule_faults);
    }
    found
}

/// Whether an API server holds the old CRD, and so has made these checks of all that the new one leaves as it is.
fn has_passed_same_checks(old: &Crd<'_>, new: &Crd<'_>) -> bool {
    old.document.value["metadata"]["uid"].is_string()
        && !old.preserves_unknown_fields()
        && !old.is_legacy
        && !new.is_legacy
}

/// The rules that together make a schema structural.
pub(super) fn structural_rules() -> impl Iterator<Item = &'static Rule> {
    structure::RULES.iter().chain(branches::RULES).copied()
}

/// `v1beta1` asks for a structural schema only of a CRD that prunes or uses Kubernetes' own keywords.
pub(super) fn must_be_structural(subject: Subject<'_>) -> bool {
    let needs_structure = |node: &Node<'_>| {
        let is_true = |keyword: &str| node.keyword(keyword) == Some(&Value::Bool(true));
        ["x-kubernetes-embedded-resource", "x-kubernetes-int-or-string"].into_iter().any(is_true)
            || ["x-kubernetes-preserve-unknown-fields", "x-kubernetes-list-type"]
                .iter()
                .any(|key| node.keyword(key).is_some())
            || ["x-kubernetes-list-map-keys", "x-kubernetes-validations"]
                .iter()
                .any(|key| !items(&node.written[key]).is_empty())
    };
    let mut is_needed = subject.is_strict || !subject.crd.preserves_unknown_fields();
    if !is_needed {
        for root in subject.crd.versions.iter().filter_map(|version| version.root(subject.target)) {
            root.walk(&mut |node| is_needed |= needs_structure(node));
        }
    }
    is_needed
}

/// Whether a keyword's value says anything: the server reads `""`, `false`, `[]` and `{}` as unset for most.
pub(super) fn is_set(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        _ => true,
    }
}

/// A node's keywords and their values, nulls aside.
fn keywords_of<'a>(node: &Node<'a>) -> impl Iterator<Item = (&'a str, &'a Value)> {
    entries(node.written).filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.as_str(), value))
}
