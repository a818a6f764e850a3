//! An override's key, and a baseline's entry, cover the change that was shown and no other.

use serde_json::{Value, json};

use crate::project::Project;
use crate::support::test_crd::TestCrd;

fn strings(names: &[&str]) -> Value {
    names.iter().map(|name| (*name, json!({"type": "string"}))).collect()
}

fn widgets(names: &[&str]) -> TestCrd {
    TestCrd::new("Widget", strings(names))
}

fn project(old: &TestCrd, new: &TestCrd) -> Project {
    let [old, new] = [old, new].map(|crd| crd.clone().build().to_string());
    Project::with(&[("old.json", &old), ("new.json", &new)])
}

fn key(old: &TestCrd, new: &TestCrd) -> String {
    let output = project(old, new).crdgate(&["check", "new.json", "--against=old.json"]).exits(1).stdout;
    output.split(['=', ' ']).find(|word| word.starts_with("crdgate/allow-")).unwrap().to_owned()
}

/// Each has an old CRD, a change that is approved, and another that must not pass for it.
fn changes() -> Vec<[TestCrd; 3]> {
    let abc = || widgets(&["a", "b", "c"]);
    let moved = |kept: &[&str]| abc().version("v2").properties(strings(kept)).storage();
    let replaced = |kept: &[&str]| abc().unserved().version("v2").properties(strings(kept)).storage();
    let retyped = |r#type: &str| {
        abc().version("v2").properties(json!({"a": {"type": r#type}, "b": {"type": "string"}, "c": {"type": "string"}}))
    };
    let spec = |schema: Value| TestCrd::new("Widget", json!({"a": schema}));
    let declaring = |names: &[&str]| spec(json!({"type": "object", "properties": strings(names)}));
    let with = |key: &str, value: Value| abc().set(&format!("/spec/versions/0/{key}"), value);
    let selecting = |names: &[&str]| {
        with("selectableFields", names.iter().map(|name| json!({"jsonPath": format!(".spec.{name}")})).collect())
    };
    let scale = |path: &str| json!({"specReplicasPath": path, "statusReplicasPath": ".status.count"});
    let subresources = |subresources: Value| with("subresources", subresources);
    vec![
        [abc(), moved(&["b", "c"]), moved(&["c"])],
        [abc(), replaced(&["b", "c"]), replaced(&["c"])],
        [abc(), retyped("integer"), retyped("boolean")],
        [
            spec(json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})),
            declaring(&["x", "y"]),
            declaring(&["x"]),
        ],
        [selecting(&["a", "b", "c"]), selecting(&["b", "c"]), selecting(&["c"])],
        [
            subresources(json!({"status": {}, "scale": scale(".spec.a")})),
            subresources(json!({"status": {}})),
            subresources(json!({"scale": scale(".spec.a")})),
        ],
        [".spec.a", ".spec.b", ".spec.c"].map(|path| subresources(json!({"scale": scale(path)}))),
    ]
}

#[test]
fn gives_another_change_another_key() {
    for [old, approved, other] in changes() {
        assert_ne!(key(&old, &approved), key(&old, &other), "{}", other.build());
    }
}

#[test]
fn accepts_no_other_change_in_a_baseline() {
    for [old, approved, other] in changes() {
        let (project, diff) = (project(&old, &approved), ["diff", "old.json", "new.json", "--baseline=accepted.yaml"]);
        project.crdgate(&[&diff[..], &["--accept=agreed"]].concat()).exits(0);
        project.write("new.json", other.build().to_string());
        project.crdgate(&diff).exits(1);
    }
}

/// An earlier release printed these, and clusters hold them.
#[test]
fn keeps_the_keys_that_were_exact() {
    let ab = widgets(&["a", "b"]);
    assert_eq!(key(&ab, &widgets(&["a"])), "crdgate/allow-6588521e230614c6601f");
    assert_eq!(
        key(&ab, &ab.clone().version("v2").properties(strings(&["a"])).storage()),
        "crdgate/allow-c81e1ade744622c6fbbb"
    );
    assert_eq!(
        key(&ab.clone().version("v2"), &ab.clone().version("v2").unserved()),
        "crdgate/allow-6f2f2e5ce08abd2ecbba"
    );
}
