//! A custom object against its CRD.

use serde_json::Value;

use super::{FAILED_RULE, INVALID_VALUE, METADATA, MISSING_FIELD, UNKNOWN_FIELD};
use crate::budget::Budget;
use crate::compat::Field;
use crate::finding::{Finding, Findings};
use crate::location::Anchor;
use crate::path::Path;
use crate::schema::{Reason, Schema, Violation};
use crate::suggest;
use crate::words::{listed, quoted, shown};
use crate::write::{CustomResource, Written};

pub fn check(object: &Value, old: Option<&Value>, resource: &CustomResource, budget: &Budget) -> Findings {
    let Written { stored, pruned, violations, .. } = resource.write(object.clone(), old, budget);
    let mut found = Findings::default();
    found.extend(pruned.iter().map(|path| unknown_field(path, &resource.schema, budget)));
    found.extend(violations.iter().map(|violation| invalid(violation, &stored, &resource.schema)));
    found
}

fn unknown_field(path: &Path, root: &Schema, budget: &Budget) -> Finding {
    let name = path.last_key().unwrap_or_default();
    let parent = root.at(&path.parent());
    let known = || parent.into_iter().flat_map(|parent| parent.properties.keys()).map(String::as_str);
    let help = match budget.spend(known().count()).ok().and_then(|()| suggest::nearest(name, known())) {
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
