//! What a verdict says it did not check, and what it never shows.

use serde_json::json;

use crate::project::{Project, SIZE, widgets};

const OBJECTS: &str = "
{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
---
{apiVersion: example.org/v1, kind: Gadget, metadata: {name: a}}
---
{apiVersion: example.org/v1, kind: Gadget, metadata: {name: b}}
";

#[test]
fn counts_what_it_skipped_and_denies_that_when_strict() {
    let project = Project::with(&[("crd.yaml", &widgets(SIZE)), ("objects.yaml", &format!("---{OBJECTS}"))]);
    let check =
        |flags: &[&str]| project.crdgate(&[&["check", "objects.yaml", "--against", "crd.yaml"], flags].concat());
    check(&[]).exits(0).prints(
        "allowed: checked 2 of 4 objects, with 1 note, for Kubernetes 1.34; skipped 2 objects (no CRD in sight)",
    );
    let skipped = json!([{"reason": "no CRD in sight", "count": 2}]);
    assert_eq!(check(&["-o", "json"]).json()["coverage"], json!({"objects": 4, "checked": 2, "skipped": skipped}));
    check(&["--strict"]).exits(1).prints("error[bundle/api-no-crd]");
    check(&["--strict", "--against", "objects.yaml"]).exits(1);
    project.crdgate(&["check", "crd.yaml", "--strict"]).exits(0);
}

#[test]
fn a_diff_has_no_line_of_a_secret_around_a_repair() {
    const HEAD: &str = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\n";
    let project = Project::with(&[(
        "all.yaml",
        &format!(
            "{HEAD}data: {{a: hunter2}}\n---\n{}",
            widgets("size: {type: int}").replace("apiextensions.k8s.io/v1", "apiextensions.k8s.io/v1beta1")
        ),
    )]);
    assert!(!project.crdgate(&["fix", "all.yaml"]).prints("+++").stdout.contains("hunter2"));
}
