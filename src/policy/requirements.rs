//! Reading the keys with which an organisation adds rules of its own.

use super::read::{Mistake, NAMES, choice, each, fields, mistake, refuse_empty, rule_list, rule_names, wildcards};
use crate::cel::{Environment, Type};
use crate::finding::Rule;
use crate::format::names::dns_label;
use crate::json::{Part, strings, text};
use crate::kube_version::KubeVersion;
use crate::location::Anchor;
use crate::rules::policy::{Check, OverrideLimits, Owners, Pin, Requirements, VARIABLES};
use crate::shape::{Shape, field};

const MOST_DAYS: u16 = 3650;

pub static OVERRIDES: Shape = Shape::Object(&[&[
    field("allowed", &Shape::Boolean),
    field("groups", &NAMES),
    field("maxDays", &Shape::Integer { bits: 64 }),
    field("lifts", &NAMES),
]]);
pub static OWNERS: Shape = Shape::Object(&[&[field("crds", &NAMES), field("users", &NAMES), field("groups", &NAMES)]]);
pub static PIN: Shape = Shape::Object(&[&[
    field("reason", &Shape::String),
    field("crds", &NAMES),
    field("versions", &NAMES),
    field("fields", &NAMES),
]]);
pub static CHECK: Shape = Shape::Object(&[&[
    field("name", &Shape::String),
    field("kinds", &NAMES),
    field("rule", &Shape::String),
    field("message", &Shape::String),
    field("severity", &Shape::String),
]]);

pub fn read(root: &Part<'_>, denies_downgrades: bool) -> Result<Requirements, Mistake> {
    let mut checks = Vec::new();
    for entry in each(root, "checks") {
        checks.push(check(&entry, &checks)?);
    }
    Ok(Requirements {
        owners: each(root, "owners").iter().map(owners).collect::<Result<_, _>>()?,
        denies_downgrades,
        pins: each(root, "pinned").iter().map(pin).collect::<Result<_, _>>()?,
        overrides: root.get("overrides").map(|entry| overrides(&entry, &checks)).transpose()?.unwrap_or_default(),
        checks,
    })
}

fn required<'a>(entry: &Part<'a>, key: &str, what: &str) -> Result<Part<'a>, Mistake> {
    let is_given = |part: &Part<'_>| part.value.as_str().is_none_or(|text| !text.trim().is_empty());
    entry.get(key).filter(is_given).ok_or_else(|| mistake(entry, &format!("{what} needs `{key}`")))
}

fn owners(entry: &Part<'_>) -> Result<Owners, Mistake> {
    required(entry, "crds", "an entry of `owners`")?;
    refuse_empty(entry, &["crds"])?;
    let owners = Owners {
        crds: wildcards(entry, "crds")?,
        users: wildcards(entry, "users")?,
        groups: wildcards(entry, "groups")?,
    };
    if owners.users.is_empty() && owners.groups.is_empty() {
        return Err(mistake(entry, "an entry of `owners` needs `users` or `groups`"));
    }
    Ok(owners)
}

fn pin(entry: &Part<'_>) -> Result<Pin, Mistake> {
    let reason = text(required(entry, "reason", "an entry of `pinned`")?.value).trim().to_owned();
    required(entry, "crds", "an entry of `pinned`")?;
    refuse_empty(entry, &["crds", "versions", "fields"])?;
    Ok(Pin { reason, crds: wildcards(entry, "crds")?, versions: wildcards(entry, "versions")?, fields: fields(entry)? })
}

fn overrides(entry: &Part<'_>, checks: &[Check]) -> Result<OverrideLimits, Mistake> {
    let days = |days: Part<'_>| {
        let count = days
            .value
            .as_u64()
            .and_then(|count| u16::try_from(count).ok())
            .filter(|count| (1..=MOST_DAYS).contains(count));
        count.ok_or_else(|| mistake(&days, &format!("write a number of days from 1 to {MOST_DAYS}")))
    };
    Ok(OverrideLimits {
        are_forbidden: entry.value["allowed"] == false,
        groups: strings(&entry.value["groups"]),
        max_days: entry.get("maxDays").map(days).transpose()?,
        lifted_rules: rule_list(entry, "lifts", checks)?,
    })
}

fn check(entry: &Part<'_>, earlier: &[Check]) -> Result<Check, Mistake> {
    let (name, source) =
        (required(entry, "name", "an entry of `checks`")?, required(entry, "rule", "an entry of `checks`")?);
    let id = format!("policy/{}", text(name.value));
    if let Err(error) = dns_label(text(name.value)) {
        return Err(mistake(&name, &format!("the name {error}")));
    } else if rule_names(earlier).any(|known| known == id) {
        return Err(mistake(&name, &format!("there is a rule {id} already; choose another name")));
    }
    refuse_empty(entry, &["kinds"])?;
    let severity =
        entry.get("severity").map(|part| choice(&part, text(part.value), ["error", "warning", "info"], Anchor::Value));
    let mut rule = Rule::error(
        "",
        "An object fails a check in the policy",
        "The CEL rule is defined under `checks` in the policy file.",
    );
    rule.severity =
        severity.transpose()?.and_then(|word| serde_json::from_value(word.into()).ok()).unwrap_or(rule.severity);
    let program =
        Environment::untyped(KubeVersion::CHECKED).compile_over(text(source.value), &VARIABLES).map_err(|error| {
            (
                source.path.clone(),
                Anchor::Within(error.span.clone()),
                format!("the rule of {id} does not compile: {error}"),
            )
        })?;
    if !matches!(program.result_type(), Type::Bool | Type::Dyn) {
        return Err(mistake(
            &source,
            &format!("the rule of {id} must return true or false, but returns {}", program.result_type()),
        ));
    }
    Ok(Check {
        rule: Rule { id: id.into(), ..rule },
        kinds: wildcards(entry, "kinds")?,
        source: text(source.value).to_owned(),
        program,
        message: entry.get("message").map(|message| text(message.value).trim().to_owned()),
    })
}
