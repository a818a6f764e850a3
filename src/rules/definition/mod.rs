//! `definition/`: what the API server would refuse in a CRD.

mod cel;
mod columns;
pub mod conversion;
mod decoding;
mod identity;
mod legacy;
pub mod schema;
mod selectable;
mod shapes;
pub mod size;
mod subresources;
#[cfg(test)]
mod tests;
mod update;
mod versions;

use std::collections::HashSet;

use super::Context;
use crate::crd::Crd;
use crate::finding::{Finding, MOST_FOR_ONE_OBJECT, Path, Rule, Step, words};
use crate::format::names::NameFault;
use crate::json::Part;
use crate::release::Release;

pub static RULES: &[&[&Rule]] = &[
    decoding::RULES,
    identity::RULES,
    versions::RULES,
    legacy::RULES,
    schema::types::RULES,
    schema::keywords::RULES,
    schema::structure::RULES,
    schema::branches::RULES,
    schema::lists::RULES,
    schema::defaults::RULES,
    cel::RULES,
    columns::RULES,
    subresources::RULES,
    selectable::RULES,
    conversion::RULES,
    update::RULES,
    size::RULES,
];

/// A CRD under judgement.
#[derive(Clone, Copy)]
struct Subject<'a> {
    crd: &'a Crd<'a>,
    /// The installed CRD, on an update.
    previous: Option<&'a Crd<'a>>,
    target: Release,
    /// Held to the demands of `v1`, which `v1beta1` does not make.
    is_strict: bool,
}

/// The findings for one CRD, placed.
pub fn check(context: &Context<'_>, crd: &Crd<'_>) -> Vec<Finding> {
    let subject = Subject { crd, previous: context.previous(crd), target: context.target, is_strict: !crd.is_legacy };
    let (mut findings, explained) = decoding::check(subject);
    let mut faults = faults(subject);
    let is_cut_short = faults.len() >= MOST_FOR_ONE_OBJECT;
    if let Some(previous) = subject.previous {
        update::forgive_old_faults(subject, previous, &mut faults);
        faults.extend(update::check(subject, previous));
    }
    // A value that cannot be decoded also reads as missing, and one place needs one message.
    let mut seen = HashSet::new();
    faults.retain(|fault| !is_at_or_below(&fault.path, &explained) && seen.insert((fault.path.clone(), fault.rule.id)));
    findings.extend(faults);
    if is_cut_short && findings.len() < MOST_FOR_ONE_OBJECT {
        findings.push(super::input::too_many_findings());
    }
    super::input::bounded(findings).into_iter().map(|finding| crd.document.place(finding)).collect()
}

/// The versions whose schemas these findings show to be invalid.
pub fn unsound_versions(findings: &[Finding]) -> HashSet<String> {
    let is_in_schema = |finding: &&Finding| {
        finding.rule == &versions::MISSING_SCHEMA
            || finding.path.steps().contains(&Step::Key("openAPIV3Schema".to_owned()))
    };
    findings
        .iter()
        .filter(|finding| finding.is_error())
        .filter(is_in_schema)
        .filter_map(|finding| finding.version.clone())
        .collect()
}

fn faults(subject: Subject<'_>) -> Vec<Finding> {
    let mut found = identity::check(subject);
    found.extend(versions::check(subject));
    found.extend(legacy::check(subject));
    found.extend(schema::check(subject));
    for version in &subject.crd.versions {
        if found.len() >= MOST_FOR_ONE_OBJECT {
            break;
        }
        found.extend(
            version
                .printer_columns
                .iter()
                .flat_map(Part::items)
                .flat_map(|column| columns::check(subject, &column))
                .take(MOST_FOR_ONE_OBJECT),
        );
        found.extend(subresources::check(version));
        found.extend(selectable::check(version, subject.target));
    }
    found.extend(conversion::check(subject.crd));
    found.extend(size::check(subject.crd));
    found
}

fn is_at_or_below(path: &Path, places: &HashSet<Path>) -> bool {
    std::iter::successors(Some(path.clone()), |path| (!path.is_empty()).then(|| path.parent()))
        .any(|path| places.contains(&path))
}

/// A finding for a name that must be given and must pass `test`. `what` is "the plural", and so on.
fn named(
    rule: &'static Rule,
    path: Path,
    what: &str,
    name: &str,
    test: impl Fn(&str) -> Result<(), NameFault>,
) -> Option<Finding> {
    match test(name) {
        _ if name.is_empty() => Some(Finding::new(rule, path, format!("{what} is missing"))),
        Err(fault) => Some(Finding::new(rule, path, format!("{what} {} {fault}", words::quoted(name)))),
        Ok(()) => None,
    }
}

/// A finding for a value that is not one of `choices`.
fn chosen(rule: &'static Rule, path: Path, what: &str, value: &str, choices: &[&str]) -> Option<Finding> {
    if choices.contains(&value) {
        return None;
    }
    let message = match value {
        "" => format!("{what} is missing"),
        _ => format!("{} is not valid as {what}", words::quoted(value)),
    };
    let help = match crate::suggest::nearest(value, choices.iter().copied()) {
        Some(nearest) => format!("write `{nearest}`"),
        None => format!("write {}", words::listed(choices.iter().map(|choice| format!("`{choice}`")), "or")),
    };
    Some(Finding::new(rule, path, message).help(help))
}
