//! The pods that a workload makes, and what a pod asks for.

use crdgate_common::json::{items, text};
use crdgate_common::path::Path;
use serde_json::{Value, json};

use super::amount::{Amounts, add, amounts};
use super::set;

/// The kinds that make pods, by group.
pub const WORKLOADS: [(&str, &str); 7] = [
    ("apps", "Deployment"),
    ("apps", "StatefulSet"),
    ("apps", "DaemonSet"),
    ("apps", "ReplicaSet"),
    ("batch", "Job"),
    ("batch", "CronJob"),
    ("", "ReplicationController"),
];

/// Where an object of this kind has the `metadata` and `spec` of its pods. For a Pod that is the object itself.
pub fn template_path(group: &str, kind: &str) -> Option<Path> {
    match (group, kind) {
        ("", "Pod") => Some(Path::default()),
        ("batch", "CronJob") => Some("spec.jobTemplate.spec.template".into()),
        kind => WORKLOADS.contains(&kind).then(|| "spec.template".into()),
    }
}

/// The pod that a controller creates from a template.
pub fn from_template(template: &Value, workload: &Value, namespace: &str) -> Value {
    let mut metadata = template.get("metadata").filter(|it| it.is_object()).cloned().unwrap_or_else(|| json!({}));
    set(&mut metadata, "name", format!("{}-0", text(&workload["metadata"]["name"])));
    set(&mut metadata, "namespace", namespace);
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]})
}

/// How many pods it runs at once. Of a DaemonSet or a CronJob, only one is sure.
pub fn replicas(workload: &Value) -> u64 {
    let spec = &workload["spec"];
    if spec["suspend"] == true { 0 } else { spec["replicas"].as_u64().or(spec["parallelism"].as_u64()).unwrap_or(1) }
}

/// Each with its path in the pod.
pub fn containers(pod: &Value) -> impl Iterator<Item = (Path, &Value)> {
    ["initContainers", "containers"].into_iter().flat_map(|list| {
        let at = Path::from("spec").key(list);
        items(&pod["spec"][list]).iter().enumerate().map(move |(index, container)| (at.index(index), container))
    })
}

pub fn mounts_claim(pod: &Value, claim: &str) -> bool {
    items(&pod["spec"]["volumes"]).iter().any(|volume| volume["persistentVolumeClaim"]["claimName"] == claim)
}

/// The `requests` or `limits` of a whole pod. An init container runs alone, beside the sidecars that come before it.
pub fn total(pod: &Value, bound: &str) -> Amounts {
    let (spec, of) = (&pod["spec"], |holder: &Value| amounts(&holder["resources"][bound]));
    let (mut running, mut moments) = (Amounts::new(), Vec::new());
    for init in items(&spec["initContainers"]) {
        let mut moment = running.clone();
        add(&mut moment, &of(init));
        if init["restartPolicy"] == "Always" {
            running.clone_from(&moment);
        }
        moments.push(moment);
    }
    items(&spec["containers"]).iter().for_each(|container| add(&mut running, &of(container)));
    for (name, amount) in moments.into_iter().flatten() {
        running.entry(name).and_modify(|most| *most = amount.max(*most)).or_insert(amount);
    }
    running.extend(of(spec));
    running
}
