//! A custom object against its CRD.

use serde_json::Value;

use super::{FAILED_RULE, INVALID_VALUE, METADATA, MISSING_FIELD, REFUSED_BY_APPLY, UNKNOWN_FIELD};
use crate::budget;
use crate::compat::Field;
use crate::finding::{Finding, Findings};
use crate::json::{entries, items};
use crate::location::Anchor;
use crate::manifest::Document;
use crate::path::{Path, Trail};
use crate::schema::{Purpose, Reason, Schema, Violation};
use crate::suggest;
use crate::words::{listed, quoted, shown};
use crate::write::{CustomResource, Written};

/// `object` is what `manifest` makes of the `old` object, if there is one.
pub fn check(manifest: &Document, object: &Value, old: Option<&Value>, resource: &CustomResource) -> Findings {
    let mut written = resource.write(object.clone(), old);
    // To the server `1.0` is another value than `1`, and so is not ratcheted.
    if !written.ratcheted.is_empty()
        && *object == manifest.value
        && let Some(verbatim) = manifest.verbatim().filter(|verbatim| verbatim != object)
    {
        written = resource.write(verbatim, old);
    }
    let (Written { stored, pruned, violations, ratcheted }, root) = (written, &*resource.schema);
    let mut found = Findings::default();
    found.extend(pruned.iter().map(|path| unknown_field(path, root)));
    found.extend(violations.iter().map(|violation| invalid(violation, &stored, root)));
    if found.is_empty() {
        let repeated = ratcheted.iter().filter(|violation| violation.reason == Reason::Duplicate);
        found.extend(repeated.map(|Violation { path, detail, .. }| {
            refused_by_apply(path.clone(), root, &format!("{path} {detail}")).help("remove it")
        }));
        find_nulls(root, &manifest.value, Trail::Root, &mut |path| {
            found.push_with(|| {
                let fact = format!("{path} is null in a field that is not nullable");
                refused_by_apply(path, root, &fact).help("leave the field out, or give it a value")
            });
        });
    }
    found
}

fn refused_by_apply(path: Path, root: &Schema, fact: &str) -> Finding {
    let field = Field::of(&path, root).to_string();
    Finding::new(&REFUSED_BY_APPLY, path, format!("{fact}, which server-side apply refuses")).field(field)
}

/// Other writes drop such a null. Server-side apply fills in a default first, and validates what is left.
fn find_nulls(schema: &Schema, value: &Value, trail: Trail<'_>, found: &mut impl FnMut(Path)) {
    for (key, field) in entries(value).filter(|(key, _)| !schema.is_standard_field(key)) {
        match schema.child(key) {
            Some(child) if !field.is_null() => find_nulls(child, field, trail.key(key), found),
            Some(child) if !child.is_nullable && child.default.is_none() && child.described_type().is_some() => {
                found(trail.key(key).path());
            }
            _ => {}
        }
    }
    for (schema, (index, item)) in schema.items.iter().cycle().zip(items(value).iter().enumerate()) {
        find_nulls(schema, item, trail.index(index), found);
    }
}

fn unknown_field(path: &Path, root: &Schema) -> Finding {
    let name = path.last_key().unwrap_or_default();
    let parent = root.at(&path.parent());
    let known = || parent.into_iter().flat_map(|parent| parent.properties.keys()).map(String::as_str);
    let help = match budget::spend(known().count()).ok().and_then(|()| suggest::nearest(name, known())) {
        Some(nearest) => format!("write `{nearest}`"),
        None if known().next().is_none() => "remove it, or declare it in the CRD".to_owned(),
        None => format!("remove it, or check its indentation; the fields here are {}", listed(known(), "and")),
    };
    let finding = Finding::new(&UNKNOWN_FIELD, path.clone(), format!("the CRD has no field {} here", quoted(name)));
    finding.field(Field::of(path, root).to_string()).help(help).anchor(Anchor::Key)
}

fn invalid(violation: &Violation, object: &Value, root: &Schema) -> Finding {
    let Violation { path, reason, detail, .. } = violation;
    let addition =
        root.at(path).and_then(Schema::described_type).map_or("add it".to_owned(), |kind| format!("add it, as {kind}"));
    let (rule, help) = match reason {
        Reason::Required => (&MISSING_FIELD, addition.as_str()),
        Reason::Rule => (&FAILED_RULE, "change the value so that it passes the rule"),
        Reason::Metadata => (&METADATA, "run `crdgate explain object/metadata` to see what is allowed"),
        Reason::Type if is_quoted_by_mistake(path, object, root) => (&INVALID_VALUE, "write it without quotes"),
        Reason::Type if detail.ends_with("a string") => {
            (&INVALID_VALUE, "write a string; put a number or a boolean in quotes")
        }
        Reason::Type => (&INVALID_VALUE, "write a value of that type"),
        Reason::Duplicate | Reason::ForbiddenKey => (&INVALID_VALUE, "remove it"),
        _ => (&INVALID_VALUE, "change the value, or change the CRD's schema to allow it"),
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

/// Whether the text at `path` would have the right type with no quotes around it.
fn is_quoted_by_mistake(path: &Path, object: &Value, root: &Schema) -> bool {
    let bare = path.find(object).and_then(Value::as_str).and_then(|text| serde_json::from_str::<Value>(text).ok());
    bare.zip(root.at(path)).is_some_and(|(bare, schema)| !bare.is_null() && schema.has_type_of(&bare, Purpose::Object))
}
