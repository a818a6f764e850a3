//! What an object counts against a ResourceQuota.

use crdgate_common::json::{entries, items, text, texts};
use crdgate_common::path::Path;
use serde_json::{Value, json};

use super::amount::{Amount, Amounts, add, amounts};
use super::matching::holds;
use super::pods::{containers, total};
use crate::catalog::Resource;

/// These are also counted under their plain names.
const COUNTED_BY_NAME: [&str; 7] =
    ["configmaps", "persistentvolumeclaims", "pods", "replicationcontrollers", "resourcequotas", "secrets", "services"];

/// By the names that a quota's `hard` uses.
pub fn usage(resource: &Resource, object: &Value) -> Amounts {
    let (one, spec, plural) = (Amount::count(1), &object["spec"], resource.plural.as_str());
    if !resource.group.is_empty() {
        return [(format!("count/{plural}.{}", resource.group), one)].into();
    }
    let mut usage = Amounts::from([(format!("count/{plural}"), one)]);
    usage.extend(COUNTED_BY_NAME.contains(&plural).then(|| (plural.to_owned(), one)));
    match plural {
        "pods" => usage.extend(of_pod(object)),
        "services" => {
            let is_balancer = spec["type"] == "LoadBalancer";
            let gets_node_port = |port: &&Value| match is_balancer {
                true => spec["allocateLoadBalancerNodePorts"] != false || port["nodePort"].as_i64() > Some(0),
                false => spec["type"] == "NodePort",
            };
            let node_ports = items(&spec["ports"]).iter().filter(gets_node_port).count();
            usage.insert("services.nodeports".to_owned(), Amount::count(node_ports));
            usage.insert("services.loadbalancers".to_owned(), Amount::count(is_balancer.into()));
        }
        "persistentvolumeclaims" => {
            let size = Amount::of(&spec["resources"]["requests"]["storage"]).unwrap_or_default();
            let class = format!("{}.storageclass.storage.k8s.io", storage_class(object));
            usage.insert("requests.storage".to_owned(), size);
            usage.extend([(format!("{class}/requests.storage"), size), (format!("{class}/{plural}"), one)]);
        }
        _ => {}
    }
    usage
}

pub fn storage_class(claim: &Value) -> &str {
    let annotated = claim["metadata"]["annotations"]["volume.beta.kubernetes.io/storage-class"].as_str();
    annotated.unwrap_or(text(&claim["spec"]["storageClassName"]))
}

fn of_pod(pod: &Value) -> Amounts {
    let (mut requests, mut usage) = (total(pod, "requests"), Amounts::new());
    add(&mut requests, &amounts(&pod["spec"]["overhead"]));
    for (name, amount) in requests {
        usage.insert(format!("requests.{name}"), amount);
        usage.extend((!name.contains('/')).then_some((name, amount)));
    }
    let limits = total(pod, "limits").into_iter();
    let counted = limits.filter(|(name, _)| matches!(name.as_str(), "cpu" | "memory" | "ephemeral-storage"));
    usage.extend(counted.map(|(name, amount)| (format!("limits.{name}"), amount)));
    usage
}

/// A quota that has scopes counts only the pods in them.
pub fn covers(quota: &Value, resource: &Resource, object: &Value) -> bool {
    let plain =
        texts(&quota["spec"]["scopes"]).into_iter().map(|name| json!({"scopeName": name, "operator": "Exists"}));
    let mut scopes = plain.chain(items(&quota["spec"]["scopeSelector"]["matchExpressions"]).iter().cloned());
    scopes.all(|scope| resource.group.is_empty() && resource.kind == "Pod" && is_in_scope(&scope, object))
}

fn is_in_scope(scope: &Value, pod: &Value) -> bool {
    let spec = &pod["spec"];
    let asks_for_compute = || {
        let mut all = ["requests", "limits"].into_iter().flat_map(|bound| total(pod, bound));
        all.any(|(name, amount)| matches!(name.as_str(), "cpu" | "memory") && amount > Amount::ZERO)
    };
    match text(&scope["scopeName"]) {
        "Terminating" => spec["activeDeadlineSeconds"].is_number(),
        "NotTerminating" => !spec["activeDeadlineSeconds"].is_number(),
        "BestEffort" => !asks_for_compute(),
        "NotBestEffort" => asks_for_compute(),
        "PriorityClass" => holds(scope, spec["priorityClassName"].as_str()),
        "CrossNamespacePodAffinity" => names_namespaces(&spec["affinity"]),
        _ => false,
    }
}

fn names_namespaces(affinity: &Value) -> bool {
    let is_named =
        |(key, field): (&String, &Value)| key == "namespaces" || key == "namespaceSelector" || names_namespaces(field);
    entries(affinity).any(is_named) || items(affinity).iter().any(names_namespaces)
}

/// Where a quota bounds CPU or memory, each container has to state its own. Gives the first that does not, with
/// what it lacks.
pub fn unstated(hard: &Amounts, pod: &Value) -> Option<(Path, Vec<String>)> {
    let containers = containers(pod).filter(|_| pod["spec"]["resources"].is_null());
    let lacks = containers.map(|(path, container)| {
        let needed = [("requests", "cpu"), ("requests", "memory"), ("limits", "cpu"), ("limits", "memory")];
        let is_lacking = |(bound, name): &(&str, &str)| {
            let is_bounded =
                hard.contains_key(&format!("{bound}.{name}")) || (*bound == "requests" && hard.contains_key(*name));
            is_bounded && container["resources"][bound][name].is_null()
        };
        let lacking = needed.into_iter().filter(is_lacking).map(|(bound, name)| format!("{bound}.{name}"));
        (path.key("resources"), lacking.collect::<Vec<_>>())
    });
    lacks.into_iter().find(|(_, lacking)| !lacking.is_empty())
}
