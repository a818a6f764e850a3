//! What the API server does with a custom object apart from its schema: metadata and subresources.

use serde_json::Value;

use crate::crd::{Crd, Version};
use crate::format::names::{dns_label, dns_subdomain};
use crate::json::text;
use crate::path::{Path, Step, Trail};
use crate::schema::{Reason, Violation, metadata};

/// The server keeps this much of `generateName`, and adds five characters.
const LONGEST_PREFIX: usize = 58;

/// Drops a status that has a subresource of its own, and generates a name.
pub fn prepare(object: &mut Value, version: &Version<'_>) {
    if version.subresource("status").is_some() {
        Path::from("status").remove_from(object);
    }
    let prefix: String = text(&object["metadata"]["generateName"]).chars().take(LONGEST_PREFIX).collect();
    if !prefix.is_empty()
        && text(&object["metadata"]["name"]).is_empty()
        && let Some(Value::Object(metadata)) = object.get_mut("metadata")
    {
        metadata.insert("name".into(), format!("{prefix}xxxxx").into());
    }
}

pub fn violations(object: &Value, crd: &Crd<'_>, version: &Version<'_>) -> Vec<Violation> {
    let (written, trail) = (&object["metadata"], Trail::Root.key("metadata"));
    let mut found = metadata::mistyped(written, trail);
    if found.is_empty() {
        found.extend(match text(&written["name"]) {
            "" => Some(Violation::new(trail.key("name"), Reason::Required, "is required")),
            name => metadata::misnamed(trail.key("name"), "value", dns_subdomain(name)),
        });
    }
    let namespace = text(&written["namespace"]);
    if crd.is_namespaced() && !namespace.is_empty() {
        found.extend(metadata::misnamed(trail.key("namespace"), "value", dns_label(namespace)));
    }
    found.extend(metadata::validate(written, trail));
    found.extend(version.subresource("scale").map(|scale| scale_violations(object, scale.value)).unwrap_or_default());
    found
}

fn scale_violations(object: &Value, scale: &Value) -> Vec<Violation> {
    let violation = |key: &str, is_valid: fn(&Value) -> bool, detail: &str| {
        let names = text(&scale[key]).strip_prefix('.')?.split('.');
        let path: Path = names.map(|name| Step::Key(name.to_owned())).collect();
        (!is_valid(path.find(object)?))
            .then(|| Violation::new(path, Reason::Range, format!("{detail}, for the scale subresource")))
    };
    let is_count = |value: &Value| value.as_u64().is_some_and(|count| i32::try_from(count).is_ok());
    let counts = ["specReplicasPath", "statusReplicasPath"]
        .map(|key| violation(key, is_count, "must be an integer from 0 to 2147483647"));
    counts.into_iter().chain([violation("labelSelectorPath", Value::is_string, "must be a string")]).flatten().collect()
}
