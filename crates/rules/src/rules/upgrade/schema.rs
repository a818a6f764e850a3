//! Differences between two schemas, as findings.

use std::collections::HashSet;

use crdgate_common::path::Path;
use crdgate_common::words::{listed_up_to, one_line, shown};
use crdgate_model::catalog::fingerprint::Fingerprint;
use crdgate_model::compat::{
    Change, Comparison, Compatibility, Difference, Field, Hop, Keyword, Stop, Unproven, Witness,
};
use crdgate_model::finding::{Finding, Rule};
use crdgate_model::schema::Schema;
use crdgate_model::write::Write;
use serde_json::Value;

use super::place::changed_keyword;
use super::{Upgrade, clients};
use crate::rules::stored::{AtRisk, Risk};

pub static RULES: &[&Rule] = &[
    &FIELD_REMOVED,
    &UNKNOWN_FIELDS_PRUNED,
    &TYPE_CHANGED,
    &FIELD_REQUIRED,
    &NULL_REFUSED,
    &ENUM_NARROWED,
    &BOUNDS_NARROWED,
    &PATTERN_NARROWED,
    &FORMAT_NARROWED,
    &UNION_NARROWED,
    &DUPLICATES_REFUSED,
    &RULE_NARROWED,
    &UNPROVEN,
    &PAST_LIMIT,
    &DEFAULT_CHANGED,
    &DEFAULT_ADDED,
];

static FIELD_REMOVED: Rule = Rule::error(
    "upgrade/field-removed",
    "A version no longer has a field",
    "The API server stops returning the field at once, and removes it from etcd the next time each object is written, \
     even if that write only adds a label. Manifests that set the field are refused. If an object is removed with all \
     its fields, only the object is reported.",
);
static UNKNOWN_FIELDS_PRUNED: Rule = Rule::error(
    "upgrade/unknown-fields-pruned",
    "An object no longer preserves unknown fields",
    "The schema lost `x-kubernetes-preserve-unknown-fields` or `additionalProperties`, or a v1beta1 CRD turned \
     pruning on. Stored fields that the schema does not list are erased the next time each object is written.",
);
static TYPE_CHANGED: Rule = Rule::error(
    "upgrade/type-changed",
    "A field's type changes, so that values that were valid are refused",
    "This includes giving a type to a field that had none, and making an object an embedded resource. A type that \
     accepts more, such as number instead of integer, is safe.",
);
static FIELD_REQUIRED: Rule = Rule::error(
    "upgrade/field-required",
    "A field that could be left out is now required",
    "Objects without it are refused. A required field that has a default is safe, and so is one inside a new \
     optional object.",
);
static NULL_REFUSED: Rule = Rule::error(
    "upgrade/null-refused",
    "A null that was accepted is now dropped or refused",
    "When `nullable` is removed, the API server drops a null field or replaces it with the default, and refuses a \
     null list item. When `nullable` is added, a null that used to be dropped is kept, and then fails the field's \
     enum if it has one.",
);
static ENUM_NARROWED: Rule = Rule::error(
    "upgrade/enum-narrowed",
    "An enum leaves out a value that was allowed",
    "Manifests that use the value are refused. Adding an enum to a field is safe only if it lists every value that \
     the old bounds, pattern and rules allowed.",
);
static BOUNDS_NARROWED: Rule = Rule::error(
    "upgrade/bounds-narrowed",
    "A bound, a multiple or a size limit refuses a value that was allowed",
    "This covers minimum, maximum, multipleOf, and the limits on length, items and properties. A new limit is safe if \
     the old schema already implied it.",
);
static PATTERN_NARROWED: Rule = Rule::error(
    "upgrade/pattern-narrowed",
    "A pattern refuses a string that was allowed",
    "Patterns are compared by the strings that they match, together with lengths, formats and enums, so a pattern \
     that is written differently but matches the same strings is safe.",
);
static FORMAT_NARROWED: Rule = Rule::error(
    "upgrade/format-narrowed",
    "A format refuses a value that was allowed",
    "Only formats that the API server validates are compared, which depends on the Kubernetes version. Number formats \
     are validated from Kubernetes 1.36.",
);
static UNION_NARROWED: Rule = Rule::error(
    "upgrade/union-narrowed",
    "allOf, anyOf, oneOf or not refuses a value that was allowed",
    "Adding a branch to `oneOf` can refuse values too, if a value can match both that branch and another. A new \
     default can have the same effect.",
);
static DUPLICATES_REFUSED: Rule = Rule::error(
    "upgrade/duplicates-refused",
    "A list now refuses items that repeat",
    "The list became a set or a map list, or its keys changed. Two items that used to be allowed in one list now \
     count as duplicates.",
);
static RULE_NARROWED: Rule = Rule::error(
    "upgrade/rule-narrowed",
    "A CEL rule refuses an object or an update that was allowed",
    "A new or changed rule is safe if it is only reformatted, only concerns new optional fields, or follows from the \
     old bounds, enums and rules. For a transition rule, the finding shows two objects: one before the refused \
     update, and one after it.",
);
static UNPROVEN: Rule = Rule::warning(
    "upgrade/unproven",
    "crdgate cannot tell whether a schema change is safe or breaking",
    "crdgate found no object that the change breaks, but could not prove that there is none. This happens with some \
     CEL rules and patterns, and the finding gives the reason. With `--objects` or `--cluster`, crdgate can still \
     check the stored objects against the change.",
);
static PAST_LIMIT: Rule = Rule::error(
    "upgrade/past-limit",
    "The comparison of two schemas reached a limit and was not finished",
    "crdgate never assumes that a change it did not check is safe, so this is an error. The message names the limit: \
     the work to find one example of a refused object, or 1,000 breaking changes in one version. A search that has to \
     run CEL rules may be reported as `upgrade/unproven` instead.",
);
static DEFAULT_ADDED: Rule = Rule::info(
    "upgrade/default-added",
    "A new field has a default",
    "The API server applies defaults whenever it reads an object, so stored objects show the value at once, and their \
     controllers act on it. This is a warning if crdgate can see stored objects that get the value, and says how many.",
);
static DEFAULT_CHANGED: Rule = Rule::warning(
    "upgrade/default-changed",
    "A field's default is added, changed or removed",
    "The same manifest now creates a different object. A new default also shows on stored objects that lack the \
     field, as soon as they are read. If crdgate can see the objects, it says how many will read differently.",
);

const LONGEST_VALUE_SHOWN: usize = 40;
const MOST_VALUES_NAMED: usize = 100;
const LONGEST_RULE_SHOWN: usize = 160;

pub fn check(upgrade: Upgrade<'_>, known: &mut Unproven) -> Vec<Risk> {
    let Upgrade { crd, old, new, target } = upgrade;
    if old.has_same_schema_as(new) {
        return Vec::new();
    }
    let comparison = Comparison::new(old.model(target), new.model(target));
    let api_version = format!("{}/{}", crd.group, new.name);
    let root = new.schema.as_ref().map_or_else(|| new.path.clone(), |schema| schema.path.clone());
    let mut risks = Vec::new();
    // Where a v1beta1 CRD starts to prune, that is one cause for every object in its schema.
    let mut is_pruning_told = false;
    for (difference, verdict) in comparison.verdicts(&api_version, crd.names.kind, known) {
        if difference.change == Change::UnknownPruned
            && old.keeps_all_unknown
            && !new.keeps_all_unknown
            && std::mem::replace(&mut is_pruning_told, true)
        {
            continue;
        }
        let (field, path) = (difference.field(), root.join(&changed_keyword(&difference)));
        let (finding, at_risk) = match verdict {
            Compatibility::Breaking(witness) => {
                let roots = [old, new].map(|version| version.schema.as_ref().map_or(&Value::Null, |it| it.value));
                // Of several rules on a node, a value could fail another than this one.
                let is_only_rule =
                    !matches!(difference.change, Change::Rule(_)) || difference.new.rules.written().len() == 1;
                let described = || comparison.described_witness(&api_version, crd.names.kind, &difference, roots);
                let witness = (witness.update.is_none() && is_only_rule).then(described).flatten().unwrap_or(witness);
                (
                    breaking(new.name, &difference, path, witness).covering(difference.newly_declared()),
                    AtRisk::Field(field.clone()),
                )
            }
            Compatibility::Unproven(reason) => {
                (unproven(new.name, &difference, path, reason), AtRisk::Field(field.clone()))
            }
            Compatibility::PastLimit(limit) => {
                let message = format!(
                    "{} changes {field}, and crdgate could not finish checking that: it reached its limit {limit}",
                    new.name
                );
                let finding = Finding::new(&PAST_LIMIT, path, message)
                    .help("make the change in smaller steps, or in a new version");
                // It stands for all that follows it, too.
                (finding.unchecked().covering([Fingerprint::of(&crd.document.value)]), AtRisk::Field(Field::default()))
            }
            Compatibility::Safe if let Some(risk) = default_risk(new.name, &difference, &root) => {
                risks.push(risk);
                continue;
            }
            Compatibility::Safe if difference.change == Change::MergeStrategy => {
                risks.push(Risk::to_clients(clients::merge_changed(new.name, &difference, path)));
                continue;
            }
            Compatibility::Safe => continue,
        };
        risks.push(Risk::new(finding.field(field.to_string()), at_risk));
    }
    risks
}

/// What a break of an object does to the fields in it.
pub enum Reach {
    /// Only its absence or null is refused.
    Presence,
    /// A rule or a union, which names the fields that it is about.
    NamedFields,
    Everything,
}

pub fn reach(finding: &Finding) -> Reach {
    match &*finding.rule {
        rule if [&FIELD_REQUIRED, &NULL_REFUSED].contains(&rule) => Reach::Presence,
        rule if [&RULE_NARROWED, &UNION_NARROWED, &UNPROVEN].contains(&rule) => Reach::NamedFields,
        _ => Reach::Everything,
    }
}

fn breaking(version: &str, difference: &Difference<'_>, path: Path, witness: Witness) -> Finding {
    const ERASED: &str = "so stored values are erased at the next write";
    const LATER: &str = "or make this change in a new version";
    let (field, Difference { old, new, .. }) = (difference.field(), difference);
    let detail = witness.detail.as_deref().unwrap_or("is refused");
    let refused = witness.refused.as_ref().map(Value::to_string).filter(|value| value.len() <= LONGEST_VALUE_SHOWN);
    let refused = refused.as_deref().unwrap_or("some values");
    let narrowed = |rule: &'static Rule, keep: &str| {
        (rule, format!("no longer accepts {refused} in {field}, which {detail}"), format!("{keep}, {LATER}"))
    };
    let (rule, message, help) = match &difference.change {
        Change::Removed => (
            &FIELD_REMOVED,
            format!("no longer has {field}, {ERASED}"),
            "keep the field and mark it deprecated, or drop it in a new version".to_owned(),
        ),
        Change::UnknownPruned => (
            &UNKNOWN_FIELDS_PRUNED,
            format!("no longer preserves unknown fields in {field}, {ERASED}"),
            format!("keep them with `x-kubernetes-preserve-unknown-fields: true`, {LATER}"),
        ),
        Change::Required if new.default.is_some() => (
            &FIELD_REQUIRED,
            format!("gives {field} a default that fails its own schema, so objects without it are refused"),
            "change the default, or those of its fields".to_owned(),
        ),
        Change::Required => (
            &FIELD_REQUIRED,
            format!("makes {field} required, so objects without it are refused"),
            format!("give it a default, leave it optional, {LATER}"),
        ),
        Change::NullRefused => {
            (&NULL_REFUSED, format!("no longer allows null in {field}"), format!("keep `nullable: true`, {LATER}"))
        }
        Change::NullKept => (
            &NULL_REFUSED,
            format!("makes {field} nullable, so a null that used to be dropped is now kept and fails validation"),
            "remove `nullable: true`; the field can be left out already".to_owned(),
        ),
        Change::Rule(index) => {
            let what = if witness.update.is_some() { "updates" } else { "objects" };
            let message =
                format!("has a rule on {field} that refuses {what} that were valid: `{}`", rule_text(new, *index));
            (
                &RULE_NARROWED,
                message,
                format!("loosen the rule, apply it only to new objects with `optionalOldSelf`, {LATER}"),
            )
        }
        Change::Keyword(Keyword::Enum) if let lost @ [_, _, ..] = &lost_values(old, new)[..] => (
            &ENUM_NARROWED,
            format!("no longer accepts {} in {field}, which {detail}", listed_up_to(MOST_VALUES_NAMED, lost, "or")),
            format!("keep the old values in the enum, {LATER}"),
        ),
        Change::Keyword(Keyword::Enum) => narrowed(&ENUM_NARROWED, "keep the old values in the enum"),
        Change::Keyword(Keyword::Bounds) => narrowed(&BOUNDS_NARROWED, "keep the old limit"),
        Change::Keyword(Keyword::Pattern) => narrowed(&PATTERN_NARROWED, "make the pattern accept the old values"),
        Change::Keyword(Keyword::Format) if difference.new.limit_outside_format().is_some() => {
            narrowed(&FORMAT_NARROWED, "keep the limits within the format")
        }
        Change::Keyword(Keyword::Format) => narrowed(&FORMAT_NARROWED, "keep the old format"),
        Change::Keyword(Keyword::Branches) => narrowed(&UNION_NARROWED, "make the branches accept the old values"),
        Change::Keyword(Keyword::Uniqueness) => (
            &DUPLICATES_REFUSED,
            format!("refuses lists in {field} that were valid: an item {detail}"),
            format!("keep the old list type and keys, {LATER}"),
        ),
        Change::Keyword(Keyword::Embedding) => (
            &TYPE_CHANGED,
            format!("makes {field} an embedded resource, so it needs a valid apiVersion, kind and metadata"),
            format!("keep it a plain object, {LATER}"),
        ),
        Change::Keyword(_) | Change::Default | Change::MergeStrategy => {
            let [was, is] = [old, new].map(|schema| schema.described_type().unwrap_or("any value"));
            (
                &TYPE_CHANGED,
                format!("changes {field} from {was} to {is}, so values that were valid are refused"),
                format!("add a field with the new type beside it, {LATER}"),
            )
        }
    };
    let also =
        witness.also_refused_at.map(|other| format!("; every example that crdgate found is also refused at {other}"));
    Finding {
        witness: Some(witness.object),
        witness_update: witness.update,
        ..Finding::new(rule, path, format!("{version} {message}{}", also.unwrap_or_default())).help(help)
    }
}

fn lost_values(old: &Schema, new: &Schema) -> Vec<String> {
    let kept: HashSet<&Value> = new.r#enum.iter().collect();
    let is_valid = |value: &&Value| Write::new(old).validate(value).violations.is_empty();
    old.r#enum.iter().filter(|value| !kept.contains(value)).filter(is_valid).map(shown).collect()
}

/// The risk where the difference is a new or changed default. `root` is the path of the version's new schema.
pub fn default_risk(version: &str, difference: &Difference<'_>, root: &Path) -> Option<Risk> {
    let path = root.join(&changed_keyword(difference));
    let risk = |finding: Finding| {
        let field = difference.field();
        Risk::new(finding.version(version).field(field.to_string()), AtRisk::Default(field))
    };
    match default_added(version, difference, &path) {
        Some(finding) => Some(risk(finding).outside_override_key()),
        None => (difference.change == Change::Default).then(|| risk(default_changed(version, difference, path))),
    }
}

fn default_added(version: &str, difference: &Difference<'_>, path: &Path) -> Option<Finding> {
    let [.., parent, Stop { hop: Some(Hop::Property(name)), .. }] = &difference.route[..] else { return None };
    let is_new = difference.change == Change::Required && !parent.old.properties.contains_key(name);
    let default = shown(difference.new.default.as_ref().filter(|_| is_new)?);
    let message = format!(
        "{version} adds {} with the default {default}, which stored objects also get when they are read",
        difference.field()
    );
    Some(
        Finding::new(&DEFAULT_ADDED, path.key("default"), message)
            .help("make sure that the default keeps the behaviour that existing objects have now"),
    )
}

fn unproven(version: &str, difference: &Difference<'_>, path: Path, reason: &str) -> Finding {
    let field = difference.field();
    let change = match difference.change {
        Change::Rule(index) => format!("has the rule `{}` on {field}", rule_text(difference.new, index)),
        Change::Removed => format!("no longer has {field}"),
        Change::Required => format!("requires {field}"),
        _ => format!("changes `{}` of {field}", path.last_key().unwrap_or_default()),
    };
    Finding::new(
        &UNPROVEN,
        path,
        format!("{version} {change}; crdgate cannot tell whether that is safe, because {reason}"),
    )
    .help("review the change yourself, or check the stored objects against it with `--objects` or `--cluster`")
}

fn default_changed(version: &str, difference: &Difference<'_>, path: Path) -> Finding {
    let field = difference.field();
    let change = match (&difference.old.default, &difference.new.default) {
        (Some(old), Some(new)) => format!("changes the default of {field} from {} to {}", shown(old), shown(new)),
        (None, Some(new)) => {
            format!(
                "gives {field} the default {}, which stored objects without the field also get when they are read",
                shown(new)
            )
        }
        (_, None) => format!("removes the default of {field}"),
    };
    Finding::new(&DEFAULT_CHANGED, path, format!("{version} {change}"))
        .help("make sure that manifests which leave the field out still mean the same")
}

fn rule_text(node: &Schema, index: usize) -> String {
    let rule = node.rules.written().get(index).map_or("", |validation| &validation.rule);
    one_line(rule, LONGEST_RULE_SHOWN)
}
