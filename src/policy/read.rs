//! A policy file to a `Policy`. Anything that is not understood is an error, never ignored.

use serde_json::Value;

use super::exception::Exception;
use super::{Policy, requirements};
use crate::finding::{Rule, Severity};
use crate::json::{Part, entries, items, text};
use crate::kube_version::KubeVersion;
use crate::location::{Anchor, Location};
use crate::manifest::{Document, Manifests};
use crate::path::{Path, Trail};
use crate::rules::policy::{Check, Wildcard, expiry};
use crate::shape::{MismatchKind, Shape, field};
use crate::words::{kind_of, listed, quoted};
use crate::{rules, suggest};

const FORMAT_VERSION: u64 = 1;

pub(super) static NAMES: Shape = Shape::List(&Shape::String);
static SHAPE: Shape = Shape::Object(&[&[
    field("version", &Shape::Integer { bits: 64 }),
    field("mode", &Shape::String),
    field("deny", &Shape::String),
    field("conventions", &Shape::Boolean),
    field("rules", &Shape::Map(&Shape::Any)),
    field("exceptions", &Shape::List(&EXCEPTION)),
    field("overrides", &requirements::OVERRIDES),
    field("owners", &Shape::List(&requirements::OWNERS)),
    field("downgrades", &Shape::String),
    field("pinned", &Shape::List(&requirements::PIN)),
    field("checks", &Shape::List(&requirements::CHECK)),
]]);
static EXCEPTION: Shape = Shape::Object(&[&[
    field("reason", &Shape::String),
    field("expires", &Shape::String),
    field("crds", &NAMES),
    field("versions", &NAMES),
    field("fields", &NAMES),
    field("files", &NAMES),
    field("rules", &NAMES),
    field("users", &NAMES),
    field("groups", &NAMES),
]]);
const SELECTORS: [&str; 7] = ["crds", "versions", "fields", "files", "rules", "users", "groups"];

/// The first thing that is wrong with a policy file.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {message}")]
pub struct InvalidPolicy {
    place: String,
    message: String,
}

/// Where, which part of it, and what is wrong.
pub(super) type Mistake = (Path, Anchor, String);

impl Policy {
    pub fn read(file: &str, bytes: &[u8]) -> Result<Self, InvalidPolicy> {
        let invalid = |location: Option<Location>, message: String| InvalidPolicy {
            place: location.map_or(file.to_owned(), |at| at.to_string()),
            message,
        };
        let manifests = Manifests::read(file, bytes);
        if let Some(finding) = rules::input::check(&manifests.errors).into_iter().next() {
            return Err(invalid(finding.location, finding.message));
        }
        match (&manifests.documents[..], &manifests.lists[..]) {
            ([document], []) => {
                policy(document).map_err(|(path, anchor, message)| invalid(document.locate(&path, &anchor), message))
            }
            _ => Err(invalid(None, format!("a policy is one document that starts with `version: {FORMAT_VERSION}`"))),
        }
    }
}

fn policy(document: &Document) -> Result<Policy, Mistake> {
    let root = Part { value: &document.value, path: Path::default() };
    let version = root.value["version"].as_u64();
    // A newer format may have fields that this release has never heard of.
    if version.is_some_and(|version| version > FORMAT_VERSION) {
        return Err((
            "version".into(),
            Anchor::Value,
            format!("this crdgate reads policy version {FORMAT_VERSION}; upgrade it"),
        ));
    }
    check_shape(root.value)?;
    if version != Some(FORMAT_VERSION) {
        return Err(("version".into(), Anchor::Value, format!("a policy needs `version: {FORMAT_VERSION}`")));
    }
    let is = |key: &str, choices: [&'static str; 2]| match root.get(key) {
        Some(part) => choice(&part, text(part.value), choices, Anchor::Value).map(|chosen| chosen == choices[1]),
        None => Ok(false),
    };
    let requirements = requirements::read(&root, is("downgrades", ["allow", "deny"])?)?;
    let checks = &requirements.checks;
    let severities = root.get("rules").into_iter().flat_map(|rules| {
        let entries = entries(rules.value);
        entries.map(move |(name, value)| severity(name, &Part { value, path: rules.path.key(name) }, checks))
    });
    Ok(Policy {
        warns_only: is("mode", ["enforce", "warn"])?,
        denies_every_break: is("deny", ["harmful", "breaking"])?,
        wants_conventions: root.value["conventions"] == true,
        is_strict: false,
        severities: severities.collect::<Result<_, _>>()?,
        exceptions: root
            .get("exceptions")
            .iter()
            .flat_map(Part::items)
            .map(|entry| exception(&entry, checks, document))
            .collect::<Result<_, _>>()?,
        requirements,
    })
}

fn check_shape(value: &Value) -> Result<(), Mistake> {
    let Some(mismatch) = SHAPE.mismatches(value, Trail::Root, KubeVersion::CHECKED).into_iter().next() else {
        return Ok(());
    };
    let (anchor, message) = match &mismatch.kind {
        MismatchKind::Unknown { known, .. } => {
            (Anchor::Key, unknown(mismatch.path.last_key().unwrap_or_default(), known))
        }
        MismatchKind::Mistyped(expected) => {
            (Anchor::Value, format!("{} must be {expected}, not {}", mismatch.path, kind_of(mismatch.value)))
        }
        MismatchKind::TooNew { .. } => return Ok(()),
    };
    Err((mismatch.path, anchor, message))
}

fn unknown(word: &str, known: &[&str]) -> String {
    match suggest::nearest(word, known.iter().copied()) {
        Some(nearest) => format!("{} is not known here; did you mean {nearest}?", quoted(word)),
        None if known.iter().any(|name| name.contains('/')) => {
            format!("{} is not a rule or a family; `crdgate explain` lists them", quoted(word))
        }
        None => format!("{} is not known here; write {}", quoted(word), listed(known, "or")),
    }
}

pub(super) fn choice<'a>(
    part: &Part<'_>,
    word: &str,
    choices: impl IntoIterator<Item = &'a str>,
    anchor: Anchor,
) -> Result<&'a str, Mistake> {
    let choices: Vec<&str> = choices.into_iter().collect();
    choices
        .iter()
        .copied()
        .find(|choice| *choice == word)
        .ok_or_else(|| (part.path.clone(), anchor, unknown(word, &choices)))
}

/// With the policy's own checks.
pub(super) fn rule_names(checks: &[Check]) -> impl Iterator<Item = &str> {
    let own: Vec<&Rule> = rules::all().collect();
    own.into_iter().chain(checks.iter().map(|check| &check.rule)).flat_map(|rule| [&*rule.id, rule.family()])
}

pub(super) fn mistake(part: &Part<'_>, message: &str) -> Mistake {
    (part.path.clone(), Anchor::Value, message.to_owned())
}

pub(super) fn each<'a>(entry: &Part<'a>, key: &str) -> Vec<Part<'a>> {
    entry.get(key).iter().flat_map(Part::items).collect()
}

pub(super) fn wildcards(entry: &Part<'_>, key: &str) -> Result<Vec<Wildcard>, Mistake> {
    let wildcard =
        |name: &Part<'_>| Wildcard::new(text(name.value)).ok_or_else(|| mistake(name, "this name is too long"));
    each(entry, key).iter().map(wildcard).collect()
}

pub(super) fn fields(entry: &Part<'_>) -> Result<Vec<String>, Mistake> {
    let field = |field: &Part<'_>| match text(field.value) {
        name if name.starts_with('.') => Ok(name.to_owned()),
        _ => Err(mistake(field, "a field starts with a dot, as in `.spec.ports[*].name`")),
    };
    each(entry, "fields").iter().map(field).collect()
}

pub(super) fn rule_list(entry: &Part<'_>, key: &str, checks: &[Check]) -> Result<Vec<String>, Mistake> {
    let rule = |rule: &Part<'_>| choice(rule, text(rule.value), rule_names(checks), Anchor::Value).map(str::to_owned);
    each(entry, key).iter().map(rule).collect()
}

/// Leaving a list out matches everything, which an emptied list must not come to mean.
pub(super) fn refuse_empty(entry: &Part<'_>, keys: &[&str]) -> Result<(), Mistake> {
    match keys.iter().find(|key| entry.value.get(key).is_some_and(|list| items(list).is_empty())) {
        Some(key) => {
            Err((entry.path.key(key), Anchor::Key, format!("`{key}` is empty; add an entry, or leave it out")))
        }
        None => Ok(()),
    }
}

fn severity(name: &str, setting: &Part<'_>, checks: &[Check]) -> Result<(String, Option<Severity>), Mistake> {
    choice(setting, name, rule_names(checks), Anchor::Key)?;
    // YAML reads a bare `off` as false.
    let word = if *setting.value == false {
        "off".to_owned()
    } else {
        setting.value.as_str().map_or_else(|| setting.value.to_string(), str::to_owned)
    };
    let chosen = choice(setting, &word, ["error", "warning", "info", "off"], Anchor::Value)?;
    Ok((name.to_owned(), serde_json::from_value(chosen.into()).ok()))
}

fn exception(entry: &Part<'_>, checks: &[Check], document: &Document) -> Result<Exception, Mistake> {
    let reason = text(&entry.value["reason"]).trim().to_owned();
    if reason.is_empty() {
        return Err(mistake(entry, "an exception needs a `reason`"));
    }
    if SELECTORS.iter().all(|key| entry.get(key).is_none()) {
        return Err(mistake(entry, &format!("an exception needs at least one of {}", listed(SELECTORS, "or"))));
    }
    refuse_empty(entry, &SELECTORS)?;
    let expires = |when: Part<'_>| {
        expiry::parse(text(when.value))
            .ok_or_else(|| mistake(&when, "write a date such as 2030-01-31, or a time such as 2030-01-31T12:00:00Z"))
    };
    Ok(Exception {
        reason,
        expires: entry.get("expires").map(expires).transpose()?,
        crds: wildcards(entry, "crds")?,
        versions: wildcards(entry, "versions")?,
        fields: fields(entry)?,
        files: wildcards(entry, "files")?,
        location: document.locate(&entry.path.key("reason"), &Anchor::Value),
        rules: rule_list(entry, "rules", checks)?,
        users: wildcards(entry, "users")?,
        groups: wildcards(entry, "groups")?,
    })
}
