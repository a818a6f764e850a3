//! `definition/`: what the API server would refuse in a CRD.

mod cel;
mod columns;
mod conversion;
pub mod decoding;
mod identity;
pub mod legacy;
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

use super::{Context, input, rules_of};
use crate::crd::{Crd, Version};
use crate::finding::{Finding, Findings, Rule};
use crate::format::names::NameError;
use crate::kube_version::KubeVersion;
use crate::path::{Path, Step};
use crate::schema::Schema;
use crate::words;

type Check = super::Check<fn(Submission<'_>, &mut Findings)>;

/// What holds for any CRD outside its schemas. `schema` has a table for what holds inside them.
static CHECKS: &[&Check] = &[
    &identity::CHECK,
    &versions::CHECK,
    &legacy::CHECK,
    &columns::CHECK,
    &subresources::CHECK,
    &selectable::CHECK,
    &conversion::CHECK,
    &size::CHECK,
];

pub fn rules() -> impl Iterator<Item = &'static Rule> {
    let others = [&[decoding::RULES, update::RULES], cel::RULES].concat().concat();
    rules_of(CHECKS).chain(schema::rules()).chain(others)
}

/// A CRD under judgement.
#[derive(Clone, Copy)]
struct Submission<'a> {
    crd: &'a Crd<'a>,
    /// The installed CRD, on an update.
    previous: Option<&'a Crd<'a>>,
    target: KubeVersion,
    /// Held to the demands of `v1`, which `v1beta1` does not make.
    is_strict: bool,
}

impl<'a> Submission<'a> {
    /// The version's old schema, if an API server holds it and so has made these checks of all that stays as it is.
    fn passed(self, version: &Version<'_>) -> Option<&'a Schema> {
        let is_held = |old: &&Crd<'_>| old.document.value["metadata"]["uid"].is_string();
        let old = self.previous.filter(is_held).filter(|old| !old.preserves_unknown_fields() && !old.is_legacy)?;
        Some(old.version(version.name).filter(|_| self.is_strict)?.model(self.target))
    }
}

/// The findings for one CRD, placed.
pub fn check(context: &Context<'_>, crd: &Crd<'_>) -> Vec<Finding> {
    let submission =
        Submission { crd, previous: context.previous(crd), target: context.target, is_strict: !crd.is_legacy };
    let (mut findings, explained) = decoding::check(submission);
    let faults = faults(submission);
    let (is_cut_short, mut faults) = (faults.is_full(), faults.into_vec());
    if let Some(previous) = submission.previous {
        update::forgive_old_faults(submission, previous, &mut faults);
        faults.extend(update::check(submission, previous));
    }
    // A value that cannot be decoded also reads as missing, and one place needs one message.
    let mut seen = HashSet::new();
    faults.retain(|fault| !is_at_or_below(&fault.path, &explained) && seen.insert((fault.path.clone(), fault.rule.id)));
    findings.extend(faults);
    input::closed(findings, is_cut_short).map(|finding| crd.document.place(finding)).collect()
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

fn faults(submission: Submission<'_>) -> Findings {
    let mut found = Findings::default();
    CHECKS.iter().for_each(|check| (check.run)(submission, &mut found));
    schema::check(submission, &mut found);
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
    test: impl Fn(&str) -> Result<(), NameError>,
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
