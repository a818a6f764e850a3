//! What an object becomes when a manifest is applied over the live one, by what its `managedFields` say of each field.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Map, Value};

use crate::budget;
use crate::json::{entries, items, text};

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    ServerSide,
    ClientSide,
}

/// Who applies the manifests, and how, as far as that is known.
#[derive(Clone, Copy, Default)]
pub struct Applier {
    pub is_helm: bool,
    pub method: Option<Method>,
}

pub fn managed_fields(object: &Value) -> &[Value] {
    items(&object["metadata"]["managedFields"])
}

/// The manifest that client-side apply left in an annotation.
pub fn last_applied(object: &Value) -> Option<Value> {
    serde_json::from_str(object["metadata"]["annotations"][LAST_APPLIED].as_str()?).ok()
}

/// Whether a field manager is Helm, or a program built on it such as Flux's helm-controller.
pub fn is_helm(manager: &str) -> bool {
    manager.contains("helm")
}

/// Whether Helm or Argo CD creates the object anew each time, so that it never updates one.
pub fn is_hook(object: &Value) -> bool {
    ["helm.sh/hook", "argocd.argoproj.io/hook"].iter().any(|key| object["metadata"]["annotations"][key].is_string())
}

impl Applier {
    /// `None` where the live object has no record of its managers, so that the manifest replaces it. The items of a
    /// list keep the places that they have in the manifest.
    pub fn merge(self, manifest: &Value, live: &Value) -> Option<Value> {
        let managers = managed_fields(live);
        let is_main = |entry: &&Value| text(&entry["subresource"]).is_empty();
        // With no name to go by, it is the manager that wrote most of this manifest before.
        let likeliest =
            managers.iter().filter(is_main).max_by_key(|entry| count_shared(&entry["fieldsV1"], manifest))?;
        let is_own = |entry: &&Value| match self.is_helm {
            true => is_helm(text(&entry["manager"])),
            false => entry["manager"] == likeliest["manager"],
        };
        let (own, others): (Vec<&Value>, Vec<&Value>) = managers.iter().partition(is_own);
        let by_record = if likeliest["operation"] == "Apply" { Method::ServerSide } else { Method::ClientSide };
        let fields =
            |entries: Vec<&'_ Value>| entries.into_iter().map(|entry| entry["fieldsV1"].clone()).collect::<Vec<_>>();
        let (own, others) = (fields(own), fields(others));
        let owners = Owners {
            own: own.iter().collect(),
            others: others.iter().collect(),
            method: self.method.unwrap_or(by_record),
        };
        let mut merged = owners.merge(manifest, live);
        if let Some(metadata) = merged.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.remove("managedFields");
        }
        Some(merged)
    }
}

fn count_shared(fields: &Value, manifest: &Value) -> usize {
    let below =
        |(key, fields): (&String, &Value)| Some(1 + count_shared(fields, manifest.get(key.strip_prefix("f:")?)?));
    entries(fields).filter_map(below).sum()
}

/// What the applier's entries, and everyone else's, record at one place in the object.
struct Owners<'a> {
    own: Vec<&'a Value>,
    others: Vec<&'a Value>,
    method: Method,
}

impl<'a> Owners<'a> {
    fn below(&self, key: &str) -> Self {
        let below = |sets: &[&'a Value]| sets.iter().filter_map(|set| set.get(key)).collect();
        Self { own: below(&self.own), others: below(&self.others), method: self.method }
    }

    fn keys(&self) -> BTreeSet<&'a str> {
        self.own.iter().chain(&self.others).flat_map(|set| entries(set)).map(|(key, _)| key.as_str()).collect()
    }

    /// A value that is owned with no record of its parts is replaced as a whole.
    fn is_atomic(&self) -> bool {
        !(self.own.is_empty() && self.others.is_empty()) && self.keys().is_empty()
    }

    fn merge(&self, manifest: &Value, live: &Value) -> Value {
        match (manifest, live) {
            (Value::Object(written), Value::Object(fields)) if !self.is_atomic() => {
                let mut merged = written.clone();
                for (name, field) in fields {
                    let owners = self.below(&format!("f:{name}"));
                    let value =
                        written.get(name).map(|written| owners.merge(written, field)).or_else(|| owners.left_of(field));
                    merged.extend(value.map(|value| (name.clone(), value)));
                }
                merged.into()
            }
            (Value::Array(written), Value::Array(live_items)) => {
                let mut merged = written.clone();
                let items = self.items_of(live_items).into_iter();
                for (identity, owners, item) in items.take_while(|_| budget::spend(written.len()).is_ok()) {
                    // A key that the manifest leaves out, such as a port's protocol, has a default.
                    let is_same = |written: &Value| match &identity {
                        Value::Object(keys) => {
                            keys.keys().any(|key| written.get(key).is_some())
                                && keys
                                    .iter()
                                    .all(|(key, value)| written.get(key).is_none_or(|written| written == value))
                        }
                        value => written == value,
                    };
                    match written.iter().zip(&mut merged).find(|(written, _)| is_same(written)) {
                        Some((written, merged)) => *merged = owners.merge(written, item),
                        None => merged.extend(owners.left_of_item(item, &identity)),
                    }
                }
                merged.into()
            }
            _ => manifest.clone(),
        }
    }

    /// The live items of a list that is merged item by item, each with its keys or, in a set, its value. No one owns
    /// an item that admission has added.
    fn items_of<'v>(&self, live: &'v [Value]) -> Vec<(Value, Self, &'v Value)> {
        let identity = |key: &'a str| {
            Some((serde_json::from_str::<Value>(key.strip_prefix("k:").or(key.strip_prefix("v:"))?).ok()?, key))
        };
        let owned: HashMap<Value, &str> = self.keys().into_iter().filter_map(identity).collect();
        let names: BTreeSet<&String> = owned.keys().flat_map(entries).map(|(name, _)| name).collect();
        let describe = |item: &'v Value| {
            let keys = names.iter().filter_map(|name| Some((name.as_str(), item.get(name)?.clone())));
            let identity = if names.is_empty() { item.clone() } else { keys.collect() };
            let owners = self.below(owned.get(&identity).copied().unwrap_or_default());
            (identity, owners, item)
        };
        live.iter().filter(|_| !owned.is_empty()).map(describe).collect()
    }

    /// What stays of a live value that the manifest no longer has. A client-side patch removes all of it.
    fn left_of(&self, live: &Value) -> Option<Value> {
        match live {
            _ if self.own.is_empty() => Some(live.clone()),
            _ if self.method == Method::ClientSide || self.others.is_empty() => None,
            Value::Object(_) if !self.is_atomic() => Some(self.merge(&Map::new().into(), live)),
            Value::Array(_) if !self.is_atomic() => Some(self.merge(&Value::Array(Vec::new()), live)),
            _ => Some(live.clone()),
        }
    }

    fn left_of_item(&self, live: &Value, identity: &Value) -> Option<Value> {
        let mut left = self.left_of(live)?;
        if let (Value::Object(fields), Value::Object(keys)) = (&mut left, identity) {
            fields.extend(keys.clone());
        }
        Some(left)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn merged(method: Method, manifest: Value, live: Value, helms: Value, others: Value) -> Value {
        let entry = |manager: &str, fields: Value| json!({"manager": manager, "fieldsV1": {"f:spec": fields}});
        let live =
            json!({"metadata": {"managedFields": [entry("helm", helms), entry("operator", others)]}, "spec": live});
        Applier { is_helm: true, method: Some(method) }.merge(&json!({"spec": manifest}), &live).unwrap()["spec"].take()
    }

    #[test]
    fn removes_its_own_fields_and_keeps_the_others() {
        let live = json!({"mine": 1, "theirs": 2, "defaulted": 3, "shared": 4});
        let (helms, others) = (json!({"f:mine": {}, "f:shared": {}}), json!({"f:theirs": {}, "f:shared": {}}));
        let want = json!({"new": 0, "theirs": 2, "defaulted": 3, "shared": 4});
        assert_eq!(merged(Method::ServerSide, json!({"new": 0}), live, helms, others), want);
    }

    #[test]
    fn leaves_another_managers_part_of_a_removed_object_only_server_side() {
        let merged = |method| {
            let (helms, others) =
                (json!({"f:conversion": {"f:strategy": {}}}), json!({"f:conversion": {"f:caBundle": {}}}));
            merged(method, json!({}), json!({"conversion": {"strategy": "Webhook", "caBundle": "x"}}), helms, others)
        };
        assert_eq!(merged(Method::ServerSide), json!({"conversion": {"caBundle": "x"}}));
        assert_eq!(merged(Method::ClientSide), json!({}));
    }

    #[test]
    fn merges_the_items_of_a_list_by_their_keys() {
        let item = |port: u16| json!({"port": port, "protocol": "TCP", "nodePort": 30000 + port});
        let key = |port: u16| format!(r#"k:{{"port":{port},"protocol":"TCP"}}"#);
        let (helms, others) =
            (json!({"f:ports": {key(1): {"f:port": {}}, key(2): {}}}), json!({"f:ports": {key(3): {}}}));
        let (manifest, live) =
            (json!({"ports": [{"port": 4}, {"port": 1}]}), json!({"ports": [item(1), item(2), item(3)]}));
        let want = json!({"ports": [{"port": 4}, item(1), item(3)]});
        assert_eq!(merged(Method::ServerSide, manifest, live, helms, others), want);
    }

    #[test]
    fn keeps_an_item_that_no_one_owns() {
        let (own, injected) = (json!({"name": "own"}), json!({"name": "injected"}));
        let (helms, live) = (json!({"f:volumes": {r#"k:{"name":"own"}"#: {}}}), json!({"volumes": [own, injected]}));
        assert_eq!(merged(Method::ServerSide, json!({"volumes": [own]}), live.clone(), helms, json!({})), live);
    }

    #[test]
    fn replaces_what_is_owned_as_a_whole() {
        let (manifest, live) =
            (json!({"selector": {"a": "1"}, "args": [1]}), json!({"selector": {"b": "2"}, "args": [2]}));
        let helms = json!({"f:selector": {}, "f:args": {}});
        assert_eq!(merged(Method::ServerSide, manifest.clone(), live, helms, json!({})), manifest);
    }
}
