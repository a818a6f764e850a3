//! `crdgate audit --kube-version`, on a cluster that still serves APIs that later releases remove.

use serde_json::{Value, json};

use crate::harness::{Cluster, Tools};
use crate::support::assert_mentions;
use crate::support::crds::{TestCrd, crd, object};
use crate::support::helm::release_secret;

const IN_RELEASE: &str = "stored/release-holds-removed-api";
const WRITTEN_THROUGH: &str = "stored/written-through-removed-api";
const PRIVATE: &str = "only-in-the-release";

fn budget(name: &str, version: &str) -> Value {
    json!({"apiVersion": format!("policy/{version}"), "kind": "PodDisruptionBudget", "metadata": {"name": name},
           "spec": {"maxUnavailable": 1, "selector": {"matchLabels": {"app": name}}}})
}

fn install_chart(cluster: &Cluster, release: &str, version: &str) {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": format!("{PRIVATE}-{release}")},
                        "stringData": {"password": PRIVATE}});
    cluster.write("chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
    cluster.write("chart/templates/secret.yaml", &secret.to_string());
    cluster.write("chart/templates/budget.yaml", &budget(release, version).to_string());
    cluster.helm(&format!("upgrade --install {release} ./chart")).succeeds();
}

/// Each error and warning, as one line with the objects that it names.
fn preflight(cluster: &Cluster, target: &str) -> Vec<String> {
    let output = cluster.crdgate(&format!("audit --kubeconfig kubeconfig --kube-version {target} --output json"));
    assert!(!output.stdout.contains(PRIVATE) && !output.stderr.contains(PRIVATE), "{output:#?}");
    let line = |finding: &Value| {
        let [severity, rule, object, message] =
            ["severity", "rule", "object", "message"].map(|key| finding[key].as_str().unwrap_or_default());
        format!("{severity} {rule} {object}: {message} {}", finding["affected"]["names"])
    };
    let lines: Vec<String> = output.json()["findings"].as_array().unwrap().iter().map(line).collect();
    output.exits(lines.iter().any(|line| line.starts_with("error")).into());
    lines
}

#[track_caller]
fn assert_one(lines: &[String], parts: &[&str]) {
    let matching = lines.iter().filter(|line| parts.iter().all(|part| line.contains(part)));
    assert_eq!(matching.count(), 1, "{parts:?} in {lines:#?}");
}

#[test]
#[ignore = "needs a control plane"]
fn names_what_an_upgrade_would_break_and_what_it_could_not_read() {
    let mut cluster = Cluster::start_with(Tools::KUBERNETES_1_21);
    cluster.helm = Tools::HELM_3;
    assert_eq!(preflight(&cluster, "1.36"), [""; 0], "the cluster's own writes do not count");

    cluster.install(&crd("Peer", json!({"asn": {"type": "integer", "format": "int32", "maximum": 4_294_967_295_u32}})));
    cluster.install(&crd("Meter", json!({"bytes": {"type": "integer", "format": "int32"}})));
    cluster.install(&TestCrd::new("Relic", json!({"untyped": {"minLength": 1}})).legacy().build());
    cluster.create_all([
        object("Peer", "router", json!({"asn": 64512})),
        object("Meter", "small", json!({"bytes": 1})),
        object("Meter", "large", json!({"bytes": 5_000_000_000_u64})),
    ]);
    install_chart(&cluster, "moved", "v1beta1");
    install_chart(&cluster, "moved", "v1");
    install_chart(&cluster, "behind", "v1beta1");
    let write = |command: &str, name: &str, version: &str| {
        cluster.kubectl_with(&format!("{command} -f -"), &budget(name, version).to_string()).succeeds()
    };
    write("apply --server-side --field-manager gitops", "applied", "v1beta1");
    write("apply --server-side --field-manager gitops", "current", "v1");
    write("create --field-manager operator", "created", "v1beta1");
    write("apply", "by-hand", "v1beta1");

    let lines = preflight(&cluster, "1.36");
    assert_one(&lines, &["error lint/number-outside-format", "peers.example.com", ".spec.asn"]);
    assert_one(&lines, &["error stored/invalid", "peers.example.com", r#"["default/router"]"#]);
    assert_one(&lines, &["error stored/invalid", "meters.example.com", r#"["default/large"]"#]);
    assert_one(&lines, &["error definition/missing-type", "relics.example.com", "1.36 would refuse"]);
    assert_one(&lines, &[IN_RELEASE]);
    assert_one(&lines, &["error", IN_RELEASE, "default/behind", "policy/v1beta1 PodDisruptionBudget", "1.25"]);
    assert_one(&lines, &["error", WRITTEN_THROUGH, "gitops", r#"["default/applied"]"#]);
    assert_one(&lines, &["error", WRITTEN_THROUGH, "kubectl-client-side-apply", r#"["default/by-hand"]"#]);
    assert_one(&lines, &["warning", WRITTEN_THROUGH, "operator", r#"["default/created"]"#]);
    let sooner = preflight(&cluster, "1.24").join("\n");
    assert!(!sooner.contains("PodDisruptionBudget") && !sooner.contains("stored/invalid"), "{sooner}");
    assert_mentions(&sooner, &["warning lint/number-outside-format"]);

    let broken = release_secret("broken", "deployed", &format!("{PRIVATE}: [unclosed"));
    cluster.kubectl_with("create -f -", &broken.to_string()).succeeds();
    assert_one(&preflight(&cluster, "1.22"), &["error stored/not-checked", "default/broken"]);

    cluster.kubectl("create serviceaccount reader").succeeds();
    cluster.grant("system:serviceaccount:default:reader", "list,get", "customresourcedefinitions");
    let request = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {}});
    let reply = cluster.api.client().post("/api/v1/namespaces/default/serviceaccounts/reader/token", &request).unwrap();
    cluster.write_kubeconfig(&cluster.kubeconfig(), reply.json()["status"]["token"].as_str().unwrap());
    let lines = preflight(&cluster, "1.40");
    assert_one(&lines, &["error stored/not-checked", "the Helm releases", "forbids"]);
    assert_one(&lines, &["error stored/not-checked", "policy/v1beta1 PodDisruptionBudget", "forbids"]);
    assert_one(&lines, &["warning lint/unknown-kube-version"]);
}
