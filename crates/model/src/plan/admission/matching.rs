//! Whether a webhook, a policy or a binding applies to a request.

use crdgate_common::budget;
use crdgate_common::json::{entries, items, text, texts};
use serde_json::Value;

use super::Attributes;
use super::filled::NAMESPACE_NAME;

pub const GROUP: &str = "admissionregistration.k8s.io";

/// Ordered so that "and" is the least of two, and "or" the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    No,
    /// It depends on something that is not known.
    Maybe,
    Yes,
}

impl From<bool> for Match {
    fn from(holds: bool) -> Self {
        if holds { Self::Yes } else { Self::No }
    }
}

impl Match {
    fn not(self) -> Self {
        if self == Self::Maybe { self } else { (self == Self::No).into() }
    }
}

/// All but its match conditions. No webhook is called for the objects that configure admission.
pub fn webhook(webhook: &Value, request: &Attributes<'_>) -> Match {
    match any_rule(&webhook["rules"], webhook, request) {
        rules if rules == Match::No || request.resource.group == GROUP => Match::No,
        rules => rules.min(selectors(webhook, request)),
    }
}

/// For a policy's `matchConstraints` or a binding's `matchResources`. No policy applies to policies or their bindings.
pub fn resources(resources: &Value, request: &Attributes<'_>) -> Match {
    let is_exempt = request.resource.group == GROUP && request.resource.kind.contains("AdmissionPolicy");
    let included = match &resources["resourceRules"] {
        _ if is_exempt => Match::No,
        rules if items(rules).is_empty() => Match::Yes,
        rules => any_rule(rules, resources, request),
    };
    if included == Match::No {
        return included;
    }
    included
        .min(any_rule(&resources["excludeResourceRules"], resources, request).not())
        .min(selectors(resources, request))
}

fn any_rule(rules: &Value, holder: &Value, request: &Attributes<'_>) -> Match {
    let resource = request.resource;
    let matches = |rule: &Value| {
        let has = |key: &str, wanted: &str| items(&rule[key]).iter().any(|entry| entry == "*" || entry == wanted);
        let names = items(&rule["resourceNames"]);
        let is_covered = has("apiGroups", &resource.group)
            && has("operations", request.operation())
            && (has("resources", &resource.plural)
                || texts(&rule["resources"]).iter().any(|entry| {
                    entry.strip_suffix("/*").is_some_and(|plural| plural == "*" || plural == resource.plural)
                }))
            && text(&rule["scope"]) != if resource.namespaced { "Cluster" } else { "Namespaced" }
            && (names.is_empty() || names.contains(&request.object["metadata"]["name"]));
        match is_covered {
            // The object would be converted to a version that the rule names, if that is served.
            true if !has("apiVersions", &resource.version) => {
                Match::Maybe.min((holder["matchPolicy"] != "Exact").into())
            }
            is_covered => is_covered.into(),
        }
    };
    match budget::spend(1 + 4 * items(rules).len()) {
        Ok(()) => items(rules).iter().map(matches).max().unwrap_or(Match::No),
        Err(_) => Match::No,
    }
}

fn selectors(holder: &Value, request: &Attributes<'_>) -> Match {
    let objects = [request.object].into_iter().chain(request.old);
    let of_object = objects.map(|object| selects(&holder["objectSelector"], object)).max().unwrap_or(false);
    let namespace = if request.is("Namespace") { Some(request.object) } else { request.namespace_object };
    let of_namespace = match namespace {
        None if !request.resource.namespaced => Match::Yes,
        _ => select(&holder["namespaceSelector"], |key| match namespace {
            _ if key == NAMESPACE_NAME && !request.namespace.is_empty() => Some(Some(request.namespace)),
            namespace => Some(namespace?["metadata"]["labels"][key].as_str()),
        }),
    };
    of_namespace.min(of_object.into())
}

/// Whether a label selector selects an object.
pub fn selects(selector: &Value, object: &Value) -> bool {
    select(selector, |key| Some(object["metadata"]["labels"][key].as_str())) == Match::Yes
}

/// `label` gives `None` for a key of which it is not known whether it is set.
fn select<'a>(selector: &Value, label: impl Fn(&str) -> Option<Option<&'a str>>) -> Match {
    let test = |key: &str, holds: &dyn Fn(Option<&str>) -> bool| match budget::spend(1) {
        Ok(()) => label(key).map_or(Match::Maybe, |value| holds(value).into()),
        Err(_) => Match::No,
    };
    let labels = entries(&selector["matchLabels"]).map(|(key, wanted)| test(key, &|value| value == wanted.as_str()));
    let expressions = items(&selector["matchExpressions"]).iter();
    let expressions = expressions.map(|it| test(text(&it["key"]), &|value| holds(it, value)));
    labels.chain(expressions).min().unwrap_or(Match::Yes)
}

/// For an expression with an `operator` and `values`.
pub(super) fn holds(expression: &Value, value: Option<&str>) -> bool {
    let _ = budget::spend(items(&expression["values"]).len());
    let is_listed = value.is_some_and(|value| items(&expression["values"]).iter().any(|listed| listed == value));
    match text(&expression["operator"]) {
        "In" => is_listed,
        "NotIn" => !is_listed,
        "Exists" => value.is_some(),
        _ => value.is_none(),
    }
}
