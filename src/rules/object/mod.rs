//! `object/`: a custom object against its CRD, as the API server would judge it.

mod envelope;

use std::collections::HashMap;

use serde_json::Value;

use super::{Context, input};
use crate::bounded::MOST_IN_ALL;
use crate::compat::Field;
use crate::crd::{Crd, Version};
use crate::finding::{Finding, Findings, Rule};
use crate::kube_version::KubeVersion;
use crate::location::Anchor;
use crate::manifest::Document;
use crate::path::Path;
use crate::schema::{Reason, Schema, Violation, cel};
use crate::suggest;
use crate::words::{listed, quoted, shown};

pub static RULES: &[&Rule] = &[&UNKNOWN_FIELD, &MISSING_FIELD, &INVALID_VALUE, &FAILED_RULE, &METADATA];

static UNKNOWN_FIELD: Rule = Rule::error(
    "object/unknown-field",
    "An object has a field that its CRD does not",
    "kubectl's strict field validation refuses the object. Other clients succeed, and the field is dropped.",
);
static MISSING_FIELD: Rule = Rule::error(
    "object/missing-field",
    "An object lacks a field that its CRD requires",
    "Defaults are filled in first. A null counts as absent unless the field is nullable.",
);
static INVALID_VALUE: Rule = Rule::error(
    "object/invalid-value",
    "A value fails its schema",
    "It has the wrong type, or breaks an enum, a bound, a pattern, a format, a union, or the uniqueness of a set or \
     map list. With the status subresource, `status` is dropped unvalidated, as it is by the API server.",
);
static FAILED_RULE: Rule = Rule::error(
    "object/failed-rule",
    "An object fails a CEL rule of its CRD",
    "Rules run only once types, enums, required fields and maximum sizes are right. A rule that names `oldSelf` runs \
     when `--against` holds the object as it is now.",
);
static METADATA: Rule = Rule::error(
    "object/metadata",
    "A custom object's metadata is not valid",
    "Its name is a lower-case DNS name of at most 253 characters. Labels, annotations, finalizers and owners follow \
     the same rules as on any object, in embedded resources too.",
);

/// Judges the objects of the CRDs that are `wanted`. A schema that the API server would refuse judges nothing.
pub fn check(context: &Context<'_>, wanted: impl Fn(&Crd<'_>) -> bool) -> Vec<Finding> {
    let crds: HashMap<(&str, &str), &Crd<'_>> =
        context.installed.iter().chain(&context.crds).map(|crd| ((crd.group, crd.names.kind), crd)).collect();
    let identity = |document| (Document::api_version(document), document.kind(), document.namespace(), document.name());
    let installed: HashMap<_, &Document> =
        context.installed_documents.iter().map(|document| (identity(document), document)).collect();
    let mut found = Vec::new();
    for document in &context.submitted.documents {
        if found.len() >= MOST_IN_ALL {
            found.push(document.place(input::too_many_findings()));
            break;
        }
        let (group, version) = document.group_version();
        if let Some(crd) = crds.get(&(group, document.kind())).filter(|crd| wanted(crd))
            && let Some(version) = crd.version(version).filter(|version| version.served)
        {
            let previous = installed.get(&identity(document)).map(|previous| &previous.value);
            let findings = judge(&document.value, previous, crd, version, context.target);
            found.extend(input::closed(findings, false).map(|finding| document.place(finding.version(version.name))));
        }
    }
    found
}

fn judge(
    written: &Value,
    previous: Option<&Value>,
    crd: &Crd<'_>,
    version: &Version<'_>,
    target: KubeVersion,
) -> Findings {
    let schema = version.model(target);
    let prepared = |object: &Value| {
        let mut object = object.clone();
        let pruned = schema.normalize(&mut object);
        envelope::prepare(&mut object, version);
        (object, pruned)
    };
    let (object, pruned) = prepared(written);
    let previous = previous.map(|previous| prepared(previous).0);
    // These are the user's own files, so a rule's message may quote their values.
    let judged = |object: &Value, previous: Option<&Value>| schema.violations_by(cel::explain, object, previous);
    let mut violations = judged(&object, previous.as_ref());
    if let Some(previous) = previous.filter(|_| target >= KubeVersion::RATCHETING && !violations.is_empty()) {
        let old_violations = judged(&previous, Some(&previous));
        let is_unchanged = |path: &Path| path.find(&object) == path.find(&previous);
        violations.retain(|violation| !(old_violations.contains(violation) && is_unchanged(&violation.scope())));
    }
    violations.extend(envelope::violations(&object, crd, version));
    let mut found = Findings::default();
    found.extend(pruned.iter().map(|path| unknown_field(path, schema)));
    found.extend(violations.iter().map(|violation| invalid(violation, &object, schema)));
    found
}

fn unknown_field(path: &Path, root: &Schema) -> Finding {
    let name = path.last_key().unwrap_or_default();
    let parent = root.at(&path.parent());
    let known = || parent.into_iter().flat_map(|parent| parent.properties.keys()).map(String::as_str);
    let help = match suggest::nearest(name, known()) {
        Some(nearest) => format!("write `{nearest}`"),
        None if known().next().is_none() => "remove it, or declare it in the CRD".to_owned(),
        None => format!("remove it, or check its indentation; the fields here are {}", listed(known(), "and")),
    };
    let finding = Finding::new(&UNKNOWN_FIELD, path.clone(), format!("the CRD has no field {} here", quoted(name)));
    finding.field(Field::of(path, root).to_string()).help(help).anchor(Anchor::Key)
}

fn invalid(violation: &Violation, object: &Value, root: &Schema) -> Finding {
    let Violation { path, reason, detail } = violation;
    let addition =
        root.at(path).and_then(Schema::described_type).map_or("add it".to_owned(), |kind| format!("add it, as {kind}"));
    let (rule, help) = match reason {
        Reason::Required => (&MISSING_FIELD, addition.as_str()),
        Reason::Rule => (&FAILED_RULE, "change the value so that the rule holds"),
        Reason::Metadata => (&METADATA, "`crdgate explain object/metadata` gives the forms that are allowed"),
        Reason::Type if path.find(object).is_some_and(Value::is_string) => {
            (&INVALID_VALUE, "write a value of that type, without quotes")
        }
        Reason::Type if detail.ends_with("a string") => {
            (&INVALID_VALUE, "write a string; put a number or a boolean in quotes")
        }
        Reason::Duplicate | Reason::ForbiddenKey => (&INVALID_VALUE, "remove it"),
        _ => (&INVALID_VALUE, "change the value, or widen the CRD's schema"),
    };
    let subject = if path.is_empty() { "the object".to_owned() } else { path.to_string() };
    let message = match path
        .find(object)
        .filter(|value| !value.is_object() && !value.is_array() && *reason != Reason::Metadata)
    {
        Some(value) => format!("{subject} is {}, but {detail}", shown(value)),
        None => format!("{subject} {detail}"),
    };
    Finding::new(rule, path.clone(), message).field(Field::of(path, root).to_string()).help(help)
}
