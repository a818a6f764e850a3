//! `object/`: a custom object against its CRD, as the API server would judge it.

mod builtin;
mod custom;

use std::collections::HashMap;

use super::{Context, input};
use crate::bounded::MOST_IN_ALL;
use crate::crd::Crd;
use crate::finding::{Finding, Rule};
use crate::manifest::Document;
use crate::write::CustomResource;

pub static RULES: &[&[&Rule]] =
    &[&[&UNKNOWN_FIELD, &MISSING_FIELD, &INVALID_VALUE, &FAILED_RULE, &METADATA, &REFUSED_BY_APPLY], builtin::RULES];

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
pub static REFUSED_BY_APPLY: Rule = Rule::warning(
    "object/refused-by-apply",
    "Server-side apply refuses an object that other writes accept",
    "Server-side apply refuses a null in a field that is not nullable, and two items of a list that have the same key. \
     `kubectl create` and client-side apply accept both. Helm 4 and Flux apply server-side, so the Helm gate denies a \
     release that will be applied that way.",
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
        let previous = installed.get(&identity(document)).map(|previous| &previous.value);
        if let Some(findings) = builtin::check(&document.value, previous, context) {
            found.extend(input::closed(findings, false).map(|finding| document.place(finding)));
        }
        if let Some(crd) = crds.get(&(group, document.kind())).filter(|crd| wanted(crd))
            && let Some(version) = crd.version(version).filter(|version| version.served)
        {
            let findings = custom::check(
                &document.value,
                previous,
                &CustomResource::new(crd, version, context.target),
                context.budget,
            );
            found.extend(input::closed(findings, false).map(|finding| document.place(finding.version(version.name))));
        }
    }
    found
}
