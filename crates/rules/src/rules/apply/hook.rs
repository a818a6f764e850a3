//! What a hook's pod mounts or reads, and Helm creates only after the hook has ended.

use crdgate_common::json::{items, text};
use crdgate_common::path::Path;
use crdgate_model::finding::{Finding, Rule};
use crdgate_model::plan::admission::pods::{containers, template_path};
use serde_json::Value;

use super::dependency::Dependency;
use super::planned::Planned;
use super::state::{ClusterState, Found, Moment};

pub static RULES: &[&Rule] = &[&NEEDS_LATER_OBJECT];

static NEEDS_LATER_OBJECT: Rule = Rule::error(
    "apply/hook-needs-later-object",
    "A hook's pod needs a ConfigMap, a Secret or a claim that is created after the hook",
    "The pod is accepted and never starts, so the tool waits for the hook until its time is up. Helm runs `pre-` hooks \
     before it applies any template, in the order of their weights and then of their names.",
);

pub fn check(state: &ClusterState<'_>, planned: &Planned<'_>) -> Option<Finding> {
    let (group, kind) = planned.kind();
    let template = template_path(group, kind).filter(|_| planned.is_hook && matches!(kind, "Job" | "Pod"))?;
    let (namespace, at) = (planned.namespace, Moment::before(planned));
    let mut finding =
        references(template.find(&planned.document.value)?).into_iter().find_map(|(path, kind, name)| {
            // An earlier hook's pod may create what the manifests do not have.
            let is_later = matches!(state.get(("", kind), namespace, name, at), Found::Later { .. });
            let dependency = Dependency { kind: ("", kind), namespace, name, path: template.join(&path) };
            is_later.then(|| dependency.missing(&NEEDS_LATER_OBJECT, state, planned, at))?
        })?;
    finding.message = format!("this hook's pod cannot start: {}", finding.message);
    Some(finding)
}

/// The kind and the name of each object without which a pod does not start.
fn references(pod: &Value) -> Vec<(Path, &'static str, &str)> {
    let mut all = Vec::new();
    for (index, volume) in items(&pod["spec"]["volumes"]).iter().enumerate() {
        let at = Path::from("spec.volumes").index(index);
        all.push((at.clone(), "ConfigMap", &volume["configMap"], "name"));
        all.push((at.clone(), "Secret", &volume["secret"], "secretName"));
        all.push((at, "PersistentVolumeClaim", &volume["persistentVolumeClaim"], "claimName"));
    }
    for (at, container) in containers(pod) {
        for (kind, whole, one_key) in
            [("ConfigMap", "configMapRef", "configMapKeyRef"), ("Secret", "secretRef", "secretKeyRef")]
        {
            all.extend(items(&container["envFrom"]).iter().map(|from| (at.key("envFrom"), kind, &from[whole], "name")));
            all.extend(
                items(&container["env"]).iter().map(|env| (at.key("env"), kind, &env["valueFrom"][one_key], "name")),
            );
        }
    }
    let needed =
        all.into_iter().filter(|(_, _, source, key)| source["optional"] != true && !text(&source[key]).is_empty());
    needed.map(|(path, kind, source, key)| (path, kind, text(&source[key]))).collect()
}
