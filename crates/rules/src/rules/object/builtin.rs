//! An object of a built-in kind against the target.

use std::collections::HashSet;

use crdgate_common::kube_version::KubeVersion;
use crdgate_common::location::Anchor;
use crdgate_common::path::Path;
use crdgate_common::suggest;
use crdgate_common::words::{Values, kind_of, listed, quoted};
use crdgate_model::api_types::{ApiType, KUBE_VERSIONS, KindTypes, Mismatch, MismatchKind, ValueType};
use crdgate_model::builtin::{BuiltinResource, Dropped, Reason, Violation};
use crdgate_model::catalog::Catalog;
use crdgate_model::finding::{Finding, Findings, Rule, Severity};
use crdgate_model::manifest::Document;
use crdgate_model::merge::Structure;
use crdgate_model::plan::Steps;
use serde_json::Value;

use super::applied::{self, Candidate};
use super::{INVALID_VALUE, METADATA, MISSING_FIELD, UNKNOWN_FIELD};
use crate::rules::Context;

pub static RULES: &[&Rule] = &[&IMMUTABLE_FIELD, &DROPPED_FIELD];

static DROPPED_FIELD: Rule = Rule::warning(
    "object/dropped-field",
    "A field is dropped, because its feature gate is off",
    "The API server knows the field and accepts the object, but does not store the field unless it was started with \
     the field's feature gate on. The object then runs without that setting.",
);

pub static IMMUTABLE_FIELD: Rule = Rule::error(
    "object/immutable-field",
    "An update changes a field that cannot change",
    "The API server refuses to change a workload's selector, a binding's role, a StatefulSet's claim templates, a \
     Job's template, a Service's address, the data of an immutable ConfigMap or Secret, and the like, and it refuses \
     to shrink a claim. crdgate compares with the object from `--against` or from the cluster. The safe way is nearly \
     always to create an object under a new name, and to remove the old one once nothing uses it.",
);

/// All that it takes to judge built-in objects, which several threads may do at once.
pub struct BuiltinKinds<'a> {
    catalog: &'a Catalog,
    target: KubeVersion,
    steps: &'a Steps<'a>,
}

impl<'a> BuiltinKinds<'a> {
    pub fn of(context: &'a Context<'a>) -> Self {
        Self { catalog: &context.catalog, target: context.target, steps: context.steps }
    }

    /// `None` for a kind whose fields are not known.
    pub fn check(&self, document: &Document) -> Option<Findings> {
        let types = self.types(document)?;
        let (installed, structure) = (self.steps.installed(document), Structure::of_builtin(types));
        Some(applied::check(self.steps, document, installed, structure, &|candidate| {
            validate(self, document, candidate, types)
        }))
    }

    pub fn types(&self, document: &Document) -> Option<KindTypes<'a>> {
        self.published(document)
            .or_else(|| KindTypes::of_kube_version(document.api_version(), document.kind(), self.target))
    }

    fn published(&self, document: &Document) -> Option<KindTypes<'a>> {
        KindTypes::of_cluster(&self.catalog.api_types, document.api_version(), document.kind(), self.target)
    }
}

fn validate(kinds: &BuiltinKinds<'_>, document: &Document, candidate: Candidate<'_>, types: KindTypes<'_>) -> Findings {
    let (Candidate { object, old, name_of }, target, values) = (candidate, kinds.target, kinds.steps.applier.values());
    let ((group, version), kind) = (document.group_version(), document.kind());
    let is_namespaced = kinds.catalog.builtins.find(group, version, kind).is_some_and(|resource| resource.namespaced);
    let written = BuiltinResource { types, target, is_namespaced, values }.write(object, old);
    let subject = KindAtTarget { kind, types, target, values, name_of };

    // A later version may have more fields and more values in an enum, and a field that is not known may be just
    // what its parent seems to lack.
    let may_have_more_fields = target > *KUBE_VERSIONS.end() && kinds.published(document).is_none();
    let mut unsure = HashSet::new();
    let mut found = Findings::default();
    for mismatch in &written.mismatches {
        found.push_with(|| match mismatch.kind {
            MismatchKind::Mistyped(expected) => subject.mistyped(mismatch, expected),
            MismatchKind::Unknown(parent) if may_have_more_fields => {
                unsure.insert(mismatch.path.parent());
                unconfirmed(subject.unknown(&mismatch.path, parent), *KUBE_VERSIONS.end(), target)
            }
            MismatchKind::Unknown(parent) => subject.unknown(&mismatch.path, parent),
        });
    }
    found.extend(written.dropped.iter().map(|field| subject.dropped(field)));
    found.extend(written.violations.iter().map(|violation| {
        let may_be_lifted =
            (violation.depends_on_flags && target > KubeVersion::NEWEST) || violation.reason == Reason::Unsupported;
        let is_unsure = violation.reason == Reason::Required
            && (unsure.contains(&violation.path) || subject.holds_unvalidated_field(object, &violation.path));
        let finding = subject.invalid(violation);
        if is_unsure || (may_be_lifted && target > KubeVersion::CHECKED) {
            unconfirmed(finding, KubeVersion::CHECKED, target)
        } else {
            finding
        }
    }));
    found
}

fn unconfirmed(mut finding: Finding, known: KubeVersion, target: KubeVersion) -> Finding {
    finding.message += &format!(", as of Kubernetes {known}; {target} may differ");
    finding.evidence.may_become_valid = true;
    finding.severity(Severity::Warning)
}

struct KindAtTarget<'a> {
    kind: &'a str,
    types: KindTypes<'a>,
    target: KubeVersion,
    values: Values,
    name_of: &'a dyn Fn(&Path) -> String,
}

impl KindAtTarget<'_> {
    /// Whether the value at `path`, or the one that holds it, sets a field that is newer than the validation.
    fn holds_unvalidated_field(&self, object: &Value, path: &Path) -> bool {
        [path.clone(), path.parent()].iter().any(|place| {
            let holder = self.types.at(place).and_then(|value_type| self.types.object(value_type));
            holder.zip(place.find(object)).is_some_and(|(holder, value)| {
                let mut newer =
                    self.types.properties(holder).filter(|it| *it.kube_versions.start() > KubeVersion::CHECKED);
                newer.any(|property| value.get(&*property.name).is_some())
            })
        })
    }

    fn unknown(&self, path: &Path, parent: &ApiType) -> Finding {
        let name = path.last_key().unwrap_or_default();
        let known = || self.types.properties(parent).map(|property| &*property.name);
        let in_another_kube_version = parent.properties().iter().find(|property| property.name == name);
        let help = match in_another_kube_version.map(|property| &property.kube_versions) {
            Some(kube_versions) if *kube_versions.start() > self.target => {
                format!("remove it; Kubernetes {} does not have it yet", self.target)
            }
            Some(_) => format!("remove it; Kubernetes {} no longer has it", self.target),
            None => self.advice(path, name, known()),
        };
        let message = format!("{} has no field {} here", self.kind, quoted(name));
        Finding::new(&UNKNOWN_FIELD, path.clone(), message).help(help).anchor(Anchor::Key)
    }

    fn dropped(&self, Dropped { path, kept_since }: &Dropped) -> Finding {
        let message = format!(
            "Kubernetes {} drops {}, because its feature gate is off by default",
            self.target,
            (self.name_of)(path)
        );
        let upgrade = if *kept_since <= KubeVersion::NEWEST {
            format!(", or use Kubernetes {kept_since} or later")
        } else {
            String::new()
        };
        Finding::new(&DROPPED_FIELD, path.clone(), message)
            .help(format!("remove it, unless the cluster has the gate on{upgrade}"))
            .anchor(Anchor::Key)
    }

    fn advice<'a>(&self, path: &Path, name: &str, known: impl Iterator<Item = &'a str>) -> String {
        let known: Vec<&str> = known.collect();
        let has_it = |place: &Path| {
            let holder = self.types.at(place).and_then(|value_type| self.types.object(value_type));
            holder.is_some_and(|holder| self.types.property(holder, name).is_some())
        };
        let parent = path.parent();
        let holds_it = |sibling: &&&str| has_it(&parent.key(sibling)) || has_it(&parent.key(sibling).index(0));
        let above = if parent.last_key().is_some() { parent.parent() } else { parent.parent().parent() };
        let siblings: Vec<String> = known.iter().filter(holds_it).map(|sibling| format!("`{sibling}`")).collect();
        match suggest::nearest(name, known.iter().copied()) {
            Some(nearest) if siblings.is_empty() || nearest.eq_ignore_ascii_case(name) => format!("write `{nearest}`"),
            _ if !siblings.is_empty() => format!("move it under {}", listed(siblings, "or")),
            _ if !parent.is_empty() && has_it(&above) => "indent it less, as it belongs one level up".to_owned(),
            _ => format!("remove it, or check its indentation; the fields here are {}", listed(known, "and")),
        }
    }

    fn mistyped(&self, Mismatch { path, value, .. }: &Mismatch<'_>, expected: &ValueType) -> Finding {
        let is_shown = !value.is_object() && !value.is_array();
        let found = if is_shown { self.values.show(path.last_key(), value) } else { kind_of(value).to_owned() };
        let help = match (expected, value) {
            (ValueType::String, Value::Number(_) | Value::Bool(_)) => "put it in quotes".to_owned(),
            (ValueType::Boolean | ValueType::Int32 | ValueType::Int64, Value::String(_)) => {
                format!("write {}, without quotes", expected.description())
            }
            (ValueType::Bytes, _) if self.kind == "Secret" => {
                "encode it in base64, or move it to `stringData`".to_owned()
            }
            (ValueType::List(_), _) => "write a list, with `- ` before each item".to_owned(),
            (ValueType::Map(_) | ValueType::Object(_), Value::Array(_)) => "write its fields without `- `".to_owned(),
            _ => format!("write {}", expected.description()),
        };
        Finding::new(
            &INVALID_VALUE,
            path.clone(),
            format!("{} is {found}, but must be {}", (self.name_of)(path), expected.description()),
        )
        .help(help)
    }

    fn invalid(&self, Violation { path, reason, detail, help, depends_on_flags }: &Violation) -> Finding {
        let rule = match reason {
            Reason::Required => &MISSING_FIELD,
            Reason::Invalid | Reason::Unsupported | Reason::Unallocated => &INVALID_VALUE,
            Reason::Metadata => &METADATA,
            Reason::Immutable => &IMMUTABLE_FIELD,
        };
        let help = match self.types.at(path).filter(|_| help.is_empty()) {
            Some(ValueType::List(_)) => "add it, as a list with at least one item".to_owned(),
            Some(ValueType::String) => "add it, as a string that is not empty".to_owned(),
            Some(value_type) => format!("add it, as {}", value_type.description()),
            None if help.is_empty() => "add it".to_owned(),
            None => help.clone(),
        };
        let mut finding = Finding::new(rule, path.clone(), format!("{} {detail}", (self.name_of)(path))).help(help);
        finding.evidence.may_become_valid = *depends_on_flags;
        if *reason == Reason::Unallocated { finding.severity(Severity::Warning) } else { finding }
    }
}
