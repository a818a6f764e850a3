//! What a Role or a ClusterRole grants.

use crdgate_common::json::{items, texts};
use serde_json::Value;

use crate::plan::Permission;

pub const GROUP: &str = "rbac.authorization.k8s.io";

/// Each permission by itself, with the position of its rule. `namespace` is where the role takes effect.
pub fn granted<'a>(role: &'a Value, namespace: &'a str) -> impl Iterator<Item = (usize, Permission)> + 'a {
    items(&role["rules"]).iter().enumerate().flat_map(move |(position, rule)| {
        let each = |key: &'static str| texts(&rule[key]).into_iter();
        let names = move || each("resourceNames").chain(items(&rule["resourceNames"]).is_empty().then_some(""));
        let resources = each("apiGroups").flat_map(move |group| {
            each("resources").flat_map(move |resource| names().map(move |name| (group, resource, namespace, name)))
        });
        let urls = each("nonResourceURLs").filter(|url| url.starts_with('/')).map(|url| ("", url, "", ""));
        resources.chain(urls).flat_map(move |(group, resource, namespace, name)| {
            each("verbs").map(move |verb| {
                let [verb, group, resource, namespace, name] =
                    [verb, group, resource, namespace, name].map(str::to_owned);
                (position, Permission { verb, group, resource, namespace, name })
            })
        })
    })
}
