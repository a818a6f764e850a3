//! `migrate` where the versions share their fields, and what may get in its way.

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Cluster, Converter};
use crate::support::crds::{TestCrd, object};
use crate::support::process::{Output, Process};
use crate::support::{BINARY, wait_until};

fn fields() -> Value {
    json!({"size": {"type": "integer"}, "note": {"type": "string"}})
}

fn named(kind: &str, names: impl IntoIterator<Item = usize>) -> impl Iterator<Item = Value> {
    names.into_iter().map(move |index| object(kind, &format!("n{index:03}"), json!({"size": index, "note": "a"})))
}

/// The objects are stored in v1, and v2 has become the storage version since.
fn move_storage(cluster: &Cluster, kind: &str, in_v2: Value, objects: impl IntoIterator<Item = Value>) {
    let crd = TestCrd::new(kind, fields()).version("v2").properties(in_v2);
    cluster.install(&crd.clone().build());
    cluster.create_all(objects);
    cluster.apply(&crd.storage().build()).succeeds();
    cluster.age(&format!("{}s.example.com", kind.to_lowercase()));
}

fn migrate(cluster: &Cluster, plural: &str, flags: &str) -> Output {
    cluster.crdgate(&format!("migrate {plural}.example.com --kubeconfig kubeconfig {flags}"))
}

fn start(cluster: &Cluster, plural: &str, flags: &str) -> Process {
    let arguments = format!("migrate {plural}.example.com --kubeconfig kubeconfig {flags}");
    Process::start(Command::new(BINARY).current_dir(cluster.folder()).env_clear().args(arguments.split(' ')))
}

#[test]
#[ignore = "needs a control plane"]
fn migrates_only_where_nothing_is_lost() {
    let cluster = Cluster::start();
    writes_nothing_where_values_are_at_stake(&cluster);
    changes_no_value_and_no_owner(&cluster);
    yields_to_admission(&cluster);
    finishes_after_a_kill_and_among_other_writers(&cluster);
}

fn writes_nothing_where_values_are_at_stake(cluster: &Cluster) {
    move_storage(cluster, "Lossy", json!({"size": {"type": "integer", "maximum": 1}}), named("Lossy", 1..3));
    let before = cluster.in_etcd("lossys");
    let harms =
        ["v2 would erase .spec.note from 2 of 2", "v2 would make 1 of 2 stored objects invalid", "default/n002"];
    for flags in ["", "--write", &format!("--write --policy {}", cluster.write("policy", "{version: 1, mode: warn}"))] {
        migrate(cluster, "lossys", flags).denies_with(&harms);
    }
    migrate(cluster, "lossys", "--retire v2").denies_with(&["v2 is the storage version"]);
    let unserve = r#"[{"op":"replace","path":"/spec/versions/0/served","value":false}]"#;
    cluster.kubectl(&format!("patch crd lossys.example.com --type json -p {unserve}")).succeeds();
    migrate(cluster, "lossys", "--write").denies_with(&["no served version has .spec.note"]);
    assert_eq!((cluster.in_etcd("lossys"), cluster.stored_versions("lossys")), (before, json!(["v1", "v2"])));
    migrate(cluster, "losys", "").exits(2).remarks("did you mean lossys.example.com?");
}

fn changes_no_value_and_no_owner(cluster: &Cluster) {
    let mut in_v2 = fields();
    in_v2["mode"] = json!({"type": "string", "default": "auto"});
    let held = named("Plain", 0..2).map(|mut object| {
        (object["metadata"]["finalizers"], object["spec"]["size"]) = (json!(["example.com/hold"]), json!(i64::MAX));
        object
    });
    move_storage(cluster, "Plain", in_v2, held);
    cluster.kubectl("delete plains.v1.example.com n001 --wait=false").succeeds();
    let before = cluster.in_etcd("plains");
    // The server drops every entry of an object that gets a field which some entry's version lacks.
    let applied = object("Plain", "applied", json!({"size": 1})).to_string();
    cluster.kubectl_with("apply --server-side -f -", &applied).succeeds();
    migrate(cluster, "plains", "--write").denies_with(&["while \"kubectl\" still applies through example.com/v1"]);
    cluster.kubectl("delete plains.example.com applied").succeeds();
    let plan = migrate(cluster, "plains", "-o json").exits(0).json();
    let expected = json!({"crd": "plains.example.com", "objects": 2, "from": ["v1"], "to": "v2", "done": false});
    assert_eq!(
        (&plan["migrations"][0], &plan["findings"][0]["rule"]),
        (&expected, &json!("stored/managed-by-old-version"))
    );
    assert_eq!(cluster.in_etcd("plains"), before);

    migrate(cluster, "plains", "--write").exits(0).prints("rewrote 2 objects from v1 to v2");
    for (mut before, after) in before.into_iter().zip(cluster.in_etcd("plains")) {
        (before["apiVersion"], before["spec"]["mode"]) = (json!("example.com/v2"), json!("auto"));
        before["metadata"]["managedFields"][0]["apiVersion"] = json!("example.com/v2");
        before["metadata"]["generation"] = after["metadata"]["generation"].clone();
        assert_eq!(after, before);
    }
    assert_eq!(cluster.stored_versions("plains"), json!(["v2"]));
}

fn yields_to_admission(cluster: &Cluster) {
    let converter = Converter::start(cluster);
    let mut objects = Vec::from_iter(named("Guard", 0..3));
    objects[1]["metadata"]["labels"] = json!({"refused": "always"});
    objects[2]["metadata"]["labels"] = json!({"refused": "in-earnest"});
    move_storage(cluster, "Guard", fields(), objects);
    let register = |phase: &str, sign: &str| {
        cluster.apply(&converter.registration(phase, "guards")).succeeds();
        wait_until("the webhook", || migrate(cluster, "guards", "").stdout.contains(sign));
    };
    register("Mutating", "a rewrite changes .spec.note in 3 of 3");
    migrate(cluster, "guards", "--write").denies_with(&["stored/changed-by-rewrite"]);
    register("Validating", "the admission webhook \"guard.example.com\" refuses it");
    cluster.kubectl("delete mutatingwebhookconfiguration guards").succeeds();
    wait_until("the webhook to go", || !migrate(cluster, "guards", "").stdout.contains("changed-by-rewrite"));
    migrate(cluster, "guards", "--write").denies_with(&["stored/not-migrated", "1 of 3"]);
    assert_eq!(cluster.stored_in("guards"), "v1: 3");

    cluster.kubectl("delete guards.example.com n001").succeeds();
    let outcome = migrate(cluster, "guards", "--write").exits(1).prints("objects: default/n002\n");
    assert!(!outcome.stdout.contains("its own words"));
    assert_eq!(
        (&*cluster.stored_in("guards"), cluster.stored_versions("guards")),
        ("v1: 1, v2: 1", json!(["v1", "v2"]))
    );
}

fn finishes_after_a_kill_and_among_other_writers(cluster: &Cluster) {
    move_storage(cluster, "Busy", fields(), named("Busy", 0..600));
    let mut api = cluster.api.client();
    let path = |index: usize| format!("/apis/example.com/v2/namespaces/default/busys/n{index:03}");
    let mut written = |index| api.get(&path(index)).unwrap().json()["metadata"]["resourceVersion"].take();
    let (first, mut killed) = (written(0), start(cluster, "busys", "--write"));
    wait_until("the first rewrite", || written(0) != first);
    killed.kill();
    let is_trimmed = cluster.stored_versions("busys") == json!(["v2"]);
    assert!(!is_trimmed || cluster.stored_in("busys") == "v2: 600");

    let deprecate = r#"[{"op":"add","path":"/spec/versions/0/deprecated","value":true}]"#;
    cluster.kubectl(&format!("patch crd busys.example.com --type json -p {deprecate}")).succeeds();
    let mut waiting = start(cluster, "busys", "--write --wait 600");
    wait_until("the wait", || waiting.output().contains("its versions have just changed; waiting"));
    waiting.kill();

    cluster.age("busys.example.com");
    let mut running = start(cluster, "busys", "--write --retire v1");
    for index in (0..600).step_by(10) {
        assert_eq!(api.send("DELETE", &path(index), "").unwrap().status, 200);
        let mut object = api.get(&path(index + 1)).unwrap().json();
        object["spec"]["note"] = json!("b");
        let reply = api.send("PUT", &path(index + 1), object.to_string()).unwrap();
        object["metadata"] = json!({"name": format!("new-{index}")});
        assert!([200, 409].contains(&reply.status), "{reply:?}");
        assert_eq!(api.post("/apis/example.com/v2/namespaces/default/busys", &object).unwrap().status, 201);
    }
    assert!(running.wait().success());
    assert_eq!((&*cluster.stored_in("busys"), cluster.stored_versions("busys")), ("v2: 600", json!(["v2"])));
    let stored = cluster.in_etcd("busys");
    assert!(
        stored.iter().all(|object| object["spec"]["size"].is_u64() && !object.to_string().contains("example.com/v1"))
    );
}
