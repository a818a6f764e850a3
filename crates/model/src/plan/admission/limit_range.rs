//! What a LimitRange gives a pod, and what it refuses.

use crdgate_common::budget;
use crdgate_common::json::{entries, items, text};
use crdgate_common::path::Path;
use crdgate_common::words::{quoted, shortened};
use serde_json::{Value, json};

use super::amount::{Amounts, amounts};
use super::filled::each_container;
use super::pods::{containers, total};
use super::{field, set};

/// A place in the object, and what is wrong there.
pub type Breach = (Path, String);

fn limits<'a>(range: &'a Value, of: &'a str) -> impl Iterator<Item = &'a Value> {
    let all = items(&range["spec"]["limits"]).iter();
    all.take_while(|_| budget::spend(16).is_ok()).filter(move |limit| limit["type"] == of)
}

/// A range that lacks a default takes it from the next of these fields.
pub fn fill_pod(range: &Value, pod: &mut Value) {
    let sources = [("limits", &["default", "max"][..]), ("requests", &["defaultRequest", "default", "max", "min"])];
    each_container(pod, |container| {
        for (limit, (bound, sources)) in limits(range, "Container").flat_map(|limit| sources.map(|it| (limit, it))) {
            for (name, quantity) in sources.iter().flat_map(|source| entries(&limit[source])) {
                let own = field(container, "resources", json!({})).and_then(|own| field(own, bound, json!({})));
                own.into_iter().for_each(|own| set(own, name, quantity.clone()));
            }
        }
    });
}

/// For a pod that `fill_pod` has completed.
pub fn check_pod(range: &Value, pod: &Value) -> Option<Breach> {
    let of_container = containers(pod).find_map(|(path, container)| {
        let [requests, own_limits] = ["requests", "limits"].map(|bound| amounts(&container["resources"][bound]));
        let has_default = |name: &str| {
            limits(range, "Container")
                .any(|it| ["default", "max", "defaultRequest"].iter().any(|key| !it[key][name].is_null()))
        };
        let inverted = requests.iter().filter(|(name, _)| has_default(name)).find_map(|(name, request)| {
            let limit = own_limits.get(name).filter(|limit| request > limit)?;
            Some(format!("requests {request} of {}, and with the defaults its limit is {limit}", shortened(name, 63)))
        });
        let breach = limits(range, "Container").find_map(|limit| breach(limit, &requests, Some(&own_limits)));
        let breach = breach.or(inverted)?;
        Some((path.key("resources"), format!("the container {} {breach}", quoted(text(&container["name"])))))
    });
    of_container.or_else(|| {
        let breach =
            limits(range, "Pod").find_map(|it| breach(it, &total(pod, "requests"), Some(&total(pod, "limits"))));
        Some(("spec.containers".into(), format!("the pod {}", breach?)))
    })
}

pub fn check_claim(range: &Value, claim: &Value) -> Option<Breach> {
    let requests = amounts(&claim["spec"]["resources"]["requests"]);
    let breach = limits(range, "PersistentVolumeClaim").find_map(|limit| breach(limit, &requests, None))?;
    Some(("spec.resources.requests.storage".into(), format!("the claim {breach}")))
}

/// A claim has no `own_limits`.
fn breach(limit: &Value, requests: &Amounts, own_limits: Option<&Amounts>) -> Option<String> {
    let both = |name: &str| [("request", requests.get(name)), ("limit", own_limits.and_then(|own| own.get(name)))];
    for (key, word, needed) in
        [("min", "least", "request"), ("max", "most", if own_limits.is_some() { "limit" } else { "request" })]
    {
        for (name, bound) in amounts(&limit[key]) {
            for (what, amount) in both(&name) {
                let name = shortened(&name, 63);
                match amount {
                    None if what == needed => {
                        return Some(format!("has no {name} {what}, and needs one of at {word} {bound}"));
                    }
                    Some(amount) if if key == "min" { *amount < bound } else { *amount > bound } => {
                        return Some(format!("has a {name} {what} of {amount}, and the {word} allowed is {bound}"));
                    }
                    _ => {}
                }
            }
        }
    }
    amounts(&limit["maxLimitRequestRatio"]).into_iter().find_map(|(name, ratio)| {
        let [(_, request), (_, own_limit)] = both(&name);
        let is_within = request.zip(own_limit).is_some_and(|(request, limit)| !limit.exceeds_ratio(ratio, *request));
        let name = shortened(&name, 63);
        (!is_within).then(|| format!("needs a {name} request and a limit of at most {ratio} times that request"))
    })
}
