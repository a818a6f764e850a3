//! The commands in help lines, run as they are printed: each cures its finding and harms nothing.

use serde_json::{Value, json};

use crate::harness::{Cluster, Install, SEES_EXAMPLE};
use crate::support::crds::*;
use crate::support::process::Output;
use crate::support::{assert_mentions, wait_until};

const TRIM: &str = r#"--subresource status --type merge -p {"status":{"storedVersions":["v2"]}}"#;

/// The `kubectl` and `crdgate migrate` commands between backticks in a text.
fn commands(text: &str) -> Vec<&str> {
    let commands: Vec<&str> =
        text.split('`').filter(|part| part.starts_with("kubectl ") || part.starts_with("crdgate migrate ")).collect();
    assert!(!commands.is_empty(), "no command in {text}");
    commands
}

/// Runs each, and gives what the last one printed.
fn follow(cluster: &Cluster, text: &str) -> String {
    commands(text).iter().map(|command| cluster.shell(command).succeeds()).fold(String::new(), |_, last| last)
}

fn help(outcome: &Output, rule: &str) -> Option<String> {
    let verdict: Value = serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{outcome:?}"));
    let finding = verdict["findings"].as_array().unwrap().iter().find(|finding| finding["rule"] == rule);
    finding.map(|finding| finding["help"].as_str().unwrap().to_owned())
}

fn audit(cluster: &Cluster, rule: &str) -> Option<String> {
    help(&cluster.crdgate("audit --kubeconfig kubeconfig -o json"), rule)
}

fn sized(kind: &str) -> TestCrd {
    TestCrd::new(kind, json!({"size": {"type": "integer"}})).version("v2")
}

fn manifest(kind: &str, version: &str, namespace: &str, size: u8) -> Value {
    let mut manifest = object(kind, "a", json!({"size": size}));
    (manifest["apiVersion"], manifest["metadata"]["namespace"]) =
        (json!(format!("example.com/{version}")), json!(namespace));
    manifest
}

/// Objects in two namespaces are stored in v1, and v2 has become the storage version since.
fn move_storage(cluster: &Cluster, kind: &str) {
    cluster.install(&sized(kind).build());
    for namespace in ["default", "kube-public"] {
        wait_until("the kind", || cluster.apply(&manifest(kind, "v1", namespace, 1)).is_success());
    }
    cluster.apply(&sized(kind).storage().build()).succeeds();
    cluster.age(&format!("{}s.example.com", kind.to_lowercase()));
}

fn apply_through_v2(cluster: &Cluster, kind: &str) {
    for namespace in ["default", "kube-public"] {
        cluster.apply(&manifest(kind, "v2", namespace, 1)).succeeds();
    }
}

fn without_v1(kind: &str) -> Value {
    sized(kind).storage().set("/spec/versions", json!([sized(kind).storage().build()["spec"]["versions"][1]])).build()
}

fn assert_unharmed(cluster: &Cluster, kind: &str) {
    assert_eq!(cluster.get(&format!("{kind}s.v2.example.com a -n kube-public"))["spec"]["size"], 1);
    cluster.apply(&manifest(kind, "v2", "default", 2)).succeeds();
    cluster
        .kubectl_with("apply --server-side --force-conflicts -f -", &manifest(kind, "v2", "kube-public", 3).to_string())
        .succeeds();
}

#[test]
#[ignore = "needs a control plane"]
fn retires_a_version_by_the_advice_of_the_webhook() {
    let cluster = Cluster::start();
    // The webhook has not seen this move, so it asks etcd's history.
    move_storage(&cluster, "Unseen");
    let _install = Install::new(&cluster, SEES_EXAMPLE);
    move_storage(&cluster, "Seen");
    for kind in ["Unseen", "Seen"] {
        let trim = || cluster.kubectl(&format!("patch crd {}s.example.com {TRIM}", kind.to_lowercase()));
        follow(&cluster, &trim().fails_with(&["versions/stored-version-trimmed", "etcd still holds"]));
        assert_eq!(trim().warns_with(&[]), "", "a migration passes in silence");

        let denial = cluster.apply(&without_v1(kind)).fails_with(&["stored/managed-by-removed-version", "2 of 2"]);
        apply_through_v2(&cluster, kind);
        follow(&cluster, &denial);
        cluster.apply(&without_v1(kind)).succeeds();
        assert_unharmed(&cluster, kind);
    }
    let denial = cluster.kubectl("delete crd seens.example.com").fails_with(&["stored/deleted", "keep the CRD"]);
    assert_mentions(&follow(&cluster, &denial), &["kube-public"]);
}

#[test]
#[ignore = "needs a control plane"]
fn mends_a_cluster_by_the_advice_of_the_command_line() {
    let cluster = Cluster::start();
    move_storage(&cluster, "Stale");
    follow(&cluster, &audit(&cluster, "versions/stale-stored-version").unwrap());
    assert_eq!(audit(&cluster, "versions/stale-stored-version"), None);
    let advice = audit(&cluster, "stored/managed-by-old-version").unwrap();
    assert_mentions(&advice, &["have kubectl-client-side-apply apply through another version"]);
    cluster.apply(&without_v1("Stale")).succeeds();
    cluster.age("stales.example.com");
    follow(&cluster, &audit(&cluster, "stored/managed-by-removed-version").unwrap());
    assert_mentions(&cluster.crdgate("audit --kubeconfig kubeconfig").succeeds(), &["no findings", "in the cluster"]);
    assert_unharmed(&cluster, "Stale");

    move_storage(&cluster, "Lost");
    cluster.kubectl(&format!("patch crd losts.example.com {TRIM}")).succeeds();
    let removal = cluster.write("removal.json", &without_v1("Lost").to_string());
    cluster.crdgate(&format!("check {removal} --kubeconfig kubeconfig")).denies_with(&["stored/in-removed-version"]);
    cluster.apply(&without_v1("Lost")).succeeds();
    wait_until("lists to fail", || audit(&cluster, "stored/in-removed-version").is_some());
    let advice = audit(&cluster, "stored/in-removed-version").unwrap();
    cluster.apply(&sized("Lost").storage().build()).succeeds();
    cluster.age("losts.example.com");
    wait_until("lists to work", || cluster.kubectl("get losts.v2.example.com -A").is_success());
    follow(&cluster, &advice);
    cluster.apply(&without_v1("Lost")).succeeds();
    assert_eq!(audit(&cluster, "stored/in-removed-version"), None);

    completes_a_dump(&cluster);
    applies_a_crd_before_its_object(&cluster);

    cluster.grant("auditor", "get,list", "crd");
    let config =
        std::fs::read_to_string(cluster.kubeconfig()).unwrap().replace(r#""token":"#, r#""as":"auditor","token":"#);
    let outcome = cluster.crdgate(&format!("audit --kubeconfig {}", cluster.write("auditor", &config)));
    outcome.denies_with(&["error[stored/not-checked]", "skipped"]);
}

fn completes_a_dump(cluster: &Cluster) {
    cluster.install(&widgets());
    let (old, new) = (
        cluster.write("old.json", &widgets().to_string()),
        cluster.write("new.json", &widgets_without_size().to_string()),
    );
    let diff = |dump: &str| {
        cluster.crdgate(&format!("diff {old} {new} -o json --objects {}", cluster.write("dump.json", dump)))
    };
    let unproven = diff(&cluster.kubectl("get widgets.example.com -A -o json").succeeds());
    assert_eq!(unproven.code, Some(1));
    diff(&follow(cluster, &help(&unproven, "stored/not-checked").unwrap())).succeeds();
}

fn applies_a_crd_before_its_object(cluster: &Cluster) {
    let (crd, gadget) = (crd("Gadget", json!({})), object("Gadget", "a", json!({})));
    let both = cluster.write("both.json", &list(vec![crd.clone(), gadget.clone()]).to_string());
    let check = || {
        help(&cluster.crdgate(&format!("check {both} --kubeconfig kubeconfig -o json")), "bundle/object-with-its-crd")
    };
    let advice = check().unwrap();
    cluster.apply(&crd).succeeds();
    follow(cluster, &advice);
    assert_eq!(check(), None);
    cluster.apply(&gadget).succeeds();
}
