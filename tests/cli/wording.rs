//! Messages whose words depend on a kind, a count or a version.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::project::Project;
use crate::support::process::Output;
use crate::support::test_crd::{TestCrd, object};

fn check(manifest: &Value) -> Output {
    Project::with(&[("in.json", &manifest.to_string())]).crdgate(&["check", "in.json"])
}

fn run(command: &[&str], old: TestCrd, new: TestCrd, objects: &Value) -> Output {
    let [old, new, objects] = [&old.build(), &new.build(), objects].map(Value::to_string);
    Project::with(&[("old.json", &old), ("new.json", &new), ("objects.json", &objects)]).crdgate(command)
}

fn widgets() -> TestCrd {
    TestCrd::new("Widget", json!({"size": {"type": "integer"}}))
}

#[test]
fn names_the_kind_that_replaces_another() {
    check(&json!({"apiVersion": "v1", "kind": "Endpoints", "metadata": {"name": "a"}}))
        .prints("write `kind: EndpointSlice` with `apiVersion: discovery.k8s.io/v1` instead");
}

/// Whether "a" or "an" is right depends on the text that is filled in.
#[test]
fn no_message_puts_an_article_before_a_placeholder() {
    let mut faults = Vec::new();
    let files = WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).into_iter().flatten();
    for file in files.filter(|file| file.path().extension().is_some_and(|extension| extension == "rs")) {
        let text = fs::read_to_string(file.path()).unwrap();
        let words: Vec<&str> = text.split([' ', '\n', '"']).filter(|word| !matches!(*word, "" | "\\")).collect();
        let is_placeholder = |word: &str| word.trim_start_matches('`').starts_with('{') && word.contains('}');
        let is_fault = |pair: &&[&str]| matches!(pair[0], "a" | "an" | "A" | "An") && is_placeholder(pair[1]);
        faults.extend(words.windows(2).filter(is_fault).map(|pair| format!("{}: {pair:?}", file.path().display())));
    }
    assert_eq!(faults, [""; 0]);
}

#[test]
fn a_count_of_one_takes_the_singular() {
    let term = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a", "b"]}]});
    let pod = json!({
        "restartPolicy": "Never",
        "containers": [{"name": "a", "image": "a"}],
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}},
    });
    let spec = json!({"schedule": "daily", "jobTemplate": {"spec": {"template": {"spec": pod}}}});
    check(&json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "a"}, "spec": spec}))
        .prints("has 1 field instead of 5")
        .prints("must have at most 1 item\n");
}

#[test]
fn does_not_take_the_version_that_was_read_for_the_one_that_is_stored() {
    let diff = ["diff", "old.json", "new.json", "--objects=objects.json"];
    let mut stored = object("Widget", "w", json!({"size": 1}));
    // v1 stays the storage version, and only v2 is served.
    let old = widgets().unserved().version("v2");
    stored["apiVersion"] = json!("example.com/v2");
    let new =
        TestCrd::new("Widget", json!({})).unserved().version("v2").properties(json!({"size": {"type": "integer"}}));
    run(&diff, old.clone(), new, &stored)
        .prints("v1 would erase .spec.size from the only stored object, as read through v2");
    let nothing = json!({"apiVersion": "v1", "kind": "List", "items": []});
    run(&diff, old.clone(), old.properties(json!({})), &nothing)
        .prints("the objects read through v2 were not all checked");
}

#[test]
fn release_notes_do_not_say_that_objects_have_moved() {
    let old = widgets().version("v2");
    run(&["changelog", "old.json", "new.json"], old.clone(), old.storage(), &Value::Null)
        .prints("the storage version is now v2, and was v1; existing objects move to it when they are next written");
}
