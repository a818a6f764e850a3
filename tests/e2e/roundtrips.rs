//! `roundtrip` and `migrate` with a conversion webhook.

use serde_json::{Value, json};

use crate::harness::{Cluster, Converter, Flaw, Operator};
use crate::support::assert_mentions;
use crate::support::crds::object;
use crate::support::process::Output;

fn in_v2(name: &str, spec: Value) -> Value {
    let mut object = object("Gear", name, spec);
    object["apiVersion"] = json!("example.com/v2");
    object
}

fn apply_as(cluster: &Cluster, manager: &str, manifest: &Value) -> Output {
    cluster.kubectl_with(&format!("apply --server-side --field-manager {manager} -f -"), &manifest.to_string())
}

/// The only error.
#[track_caller]
fn error(outcome: Output) -> Value {
    let verdict = outcome.exits(1).json();
    let errors =
        Vec::from_iter(verdict["findings"].as_array().unwrap().iter().filter(|found| found["severity"] == "error"));
    assert_eq!(errors.len(), 1, "{verdict:#}");
    errors[0].clone()
}

#[test]
#[ignore = "needs a control plane"]
fn finds_each_flaw_of_a_conversion_webhook_and_then_retires_a_version() {
    let cluster = Cluster::start();
    let converter = Converter::start(&cluster);
    cluster.install(&converter.crd("Gear").build());
    let chart = Operator { cluster: &cluster, name: "gears" };
    chart.deploy("1", "", &[object("Gear", "of-helm", json!({"size": 1}))]).succeeds();
    cluster.apply(&object("Gear", "of-kubectl", json!({"size": 2}))).succeeds();
    let spec = json!({"size": 9, "note": "hunter2", "ports": [{"name": "web", "port": 80}]});
    let created = object("Gear", "created", spec).to_string();
    cluster.kubectl_with("create --field-manager creator -f -", &created).succeeds();
    cluster.apply(&converter.crd("Gear").storage().build()).succeeds();
    cluster.age("gears.example.com");
    // This also waits for the storage version.
    cluster
        .crdgate("migrate gears.example.com --kubeconfig kubeconfig")
        .exits(0)
        .prints("3 objects to rewrite from v1 to v2");
    apply_as(&cluster, "zoner", &in_v2("zoned", json!({"zone": "west"}))).succeeds();

    let before = cluster.in_etcd("gears");
    finds_each_flaw(&cluster, &converter);
    assert_eq!(cluster.in_etcd("gears"), before, "nothing is written");
    converter.set(Flaw::None);

    let retire = || cluster.crdgate("migrate gears.example.com --retire v1 --write --kubeconfig kubeconfig");
    retire().denies_with(&["stored/applied-through-retired-version", "helm and kubectl-client-side-apply"]);
    assert_eq!(cluster.in_etcd("gears"), before);
    chart.deploy("2", "", &[in_v2("of-helm", json!({"replicas": 1}))]).succeeds();
    cluster.apply(&in_v2("of-kubectl", json!({"replicas": 2}))).succeeds();
    let told = retire().succeeds();
    assert_eq!((&*cluster.stored_in("gears"), cluster.stored_versions("gears")), ("v2: 4", json!(["v2"])));
    cluster.shell(told.lines().last().unwrap()).succeeds();

    let kept = json!({"replicas": 9, "note": "hunter2", "listeners": [{"name": "web", "port": 80}]});
    assert_eq!(cluster.get("gears.v2.example.com created")["spec"], kept);
    let others = in_v2("created", json!({"replicas": 1, "note": "a", "listeners": [{"name": "web", "port": 1}]}));
    let fields =
        ["3 conflicts", "\"creator\" using example.com/v2", ".spec.replicas", ".spec.listeners[name=\"web\"].port"];
    apply_as(&cluster, "other", &others).fails_with(&fields);
    apply_as(&cluster, "zoner", &in_v2("zoned", json!({"zone": "east"}))).succeeds();
    cluster.apply(&in_v2("of-kubectl", json!({"replicas": 3}))).succeeds();
    chart.deploy("3", "", &[in_v2("of-helm", json!({"note": "b"}))]).succeeds();
    assert_eq!(cluster.get("gears.v2.example.com of-helm")["spec"], json!({"note": "b"}));
}

fn finds_each_flaw(cluster: &Cluster, converter: &Converter) {
    let run = |command: &str| cluster.crdgate(&format!("{command} gears.example.com --kubeconfig kubeconfig -o json"));
    let sound = run("roundtrip").exits(0).json();
    assert_eq!((&sound["findings"], &sound["coverage"]["skipped"]), (&json!([]), &json!([])), "{sound:#}");
    assert_eq!((&sound["roundtrips"][0]["stored"], &sound["roundtrips"][0]["generated"]), (&json!(4), &json!(7)));

    let cases = [
        (Flaw::DropsNote, "lost", "v1", ".spec.note", json!({"note": "example"}), json!(["default/created"])),
        (Flaw::CapsSize, "changed", "v1", ".spec.size", json!({"size": 7}), json!(["default/created"])),
        (Flaw::DropsZone, "lost", "v2", ".spec.zone", json!({"zone": "…"}), json!(["default/zoned"])),
        (Flaw::DropsPhase, "lost", "v1", ".status.phase", Value::Null, Value::Null),
    ];
    for (flaw, rule, version, field, spec, names) in cases {
        converter.set(flaw);
        let found = error(run("roundtrip"));
        assert_eq!(found["rule"], format!("versions/roundtrip-{rule}"), "{found:#}");
        assert_eq!((&found["version"], &found["field"]), (&json!(version), &json!(field)));
        assert_eq!((&found["witness"]["spec"], &found["affected"]["names"]), (&spec, &names));
    }
    converter.set(Flaw::DropsNote);
    let found = error(run("migrate --write"));
    assert_eq!((&found["rule"], &found["witness"]["spec"]), (&json!("versions/roundtrip-lost"), &json!({"note": "…"})));
    converter.set(Flaw::NegatesSize);
    for command in ["roundtrip", "migrate --write"] {
        assert_mentions(
            &run(command).exits(1).stdout,
            &["versions/roundtrip-invalid", ".spec.replicas must be at least 0"],
        );
    }
    converter.set(Flaw::Fails);
    assert_mentions(&run("roundtrip").exits(1).stdout, &["versions/roundtrip-failed"]);
    run("migrate --write").exits(1);
}
