//! Small objects of built-in kinds. `more` is merged into each as a JSON merge patch.

use serde_json::{Value, json};

pub const ADMISSION: &str = "admissionregistration.k8s.io/v1";
pub const RBAC: &str = "rbac.authorization.k8s.io/v1";

pub fn merged(mut object: Value, more: Value) -> Value {
    json_patch::merge(&mut object, &more);
    object
}

pub fn builtin(api_version: &str, kind: &str, name: &str, more: Value) -> Value {
    merged(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}), more)
}

pub fn within(namespace: &str, object: Value) -> Value {
    merged(object, json!({"metadata": {"namespace": namespace}}))
}

pub fn annotated(object: Value, key: &str, value: &str) -> Value {
    merged(object, json!({"metadata": {"annotations": {key: value}}}))
}

pub fn namespace(name: &str, labels: Value) -> Value {
    builtin("v1", "Namespace", name, json!({"metadata": {"labels": labels}}))
}

pub fn config_map(name: &str, data: Value) -> Value {
    builtin("v1", "ConfigMap", name, json!({"data": data}))
}

pub fn pod_spec(spec: Value, container: Value) -> Value {
    merged(
        json!({"containers": [merged(json!({"name": "main", "image": "registry.example.com/main:1"}), container)]}),
        spec,
    )
}

pub fn pod(name: &str, spec: Value, container: Value) -> Value {
    builtin("v1", "Pod", name, json!({"spec": pod_spec(spec, container)}))
}

pub fn deployment(name: &str, replicas: u32, pod_spec: Value) -> Value {
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod_spec});
    let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template});
    builtin("apps/v1", "Deployment", name, json!({"spec": spec}))
}

pub fn job(name: &str, pod_spec: Value) -> Value {
    builtin(
        "batch/v1",
        "Job",
        name,
        json!({"spec": {"template": {"spec": merged(pod_spec, json!({"restartPolicy": "Never"}))}}}),
    )
}

pub fn claim(name: &str, size: &str, class: &str) -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": class, "resources": {"requests": {"storage": size}}});
    builtin("v1", "PersistentVolumeClaim", name, json!({"spec": spec}))
}

pub fn mounting(claim: &str) -> Value {
    pod_spec(json!({"volumes": [{"name": "files", "persistentVolumeClaim": {"claimName": claim}}]}), json!({}))
}

pub fn node_port(name: &str, port: u16) -> Value {
    builtin("v1", "Service", name, json!({"spec": {"type": "NodePort", "ports": [{"port": 80, "nodePort": port}]}}))
}

pub fn quota(hard: Value) -> Value {
    builtin("v1", "ResourceQuota", "quota", json!({"spec": {"hard": hard}}))
}

fn rules(resource: &str) -> Value {
    json!([{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": [resource]}])
}

fn only_in(namespace: &str) -> Value {
    json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}})
}

/// A policy and its binding, which have the name of the one namespace that they apply in.
pub fn policy(namespace: &str, resource: &str, expression: &str, spec: Value, binding: Value) -> Vec<Value> {
    let own =
        json!({"matchConstraints": {"resourceRules": rules(resource)}, "validations": [{"expression": expression}]});
    let bound = json!({"policyName": namespace, "validationActions": ["Deny"], "matchResources": {"namespaceSelector": only_in(namespace)}});
    vec![
        builtin(ADMISSION, "ValidatingAdmissionPolicy", namespace, json!({"spec": merged(own, spec)})),
        builtin(ADMISSION, "ValidatingAdmissionPolicyBinding", namespace, json!({"spec": merged(bound, binding)})),
    ]
}

/// Likewise. Its Service is `guard` in that namespace.
pub fn webhook(kind: &str, namespace: &str, resource: &str, more: Value) -> Value {
    let webhook = json!({
        "name": "guard.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 1,
        "clientConfig": {"service": {"namespace": namespace, "name": "guard"}},
        "namespaceSelector": only_in(namespace),
        "rules": rules(resource),
    });
    builtin(ADMISSION, &format!("{kind}WebhookConfiguration"), namespace, json!({"webhooks": [merged(webhook, more)]}))
}
