//! Release notes.

use serde_json::json;

use crate::project::{Project, SIZE, widgets};
use crate::support::test_crd::TestCrd;

/// The bump, and then each change.
fn notes(old: &str, new: &str) -> Vec<String> {
    let project = Project::with(&[("old.yaml", old), ("new.yaml", new)]);
    let notes = project.crdgate(&["changelog", "old.yaml", "new.yaml", "-o", "json"]).exits(0).json();
    let entry = |entry: &serde_json::Value| {
        ["change", "version", "field", "message"]
            .map(|key| entry[key].as_str())
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" ")
    };
    [notes["bump"].as_str().unwrap().to_owned()]
        .into_iter()
        .chain(notes["changes"].as_array().unwrap().iter().map(entry))
        .collect()
}

#[test]
fn names_each_change_to_a_field_and_its_bump() {
    let old = widgets("a: {type: integer, maximum: 5}");
    for (new, bump, change) in [
        ("a: {type: integer, maximum: 3}", "major", "tightened v1 .spec.a maximum is `3`, and was `5`"),
        ("a: {type: integer}", "minor", "loosened v1 .spec.a maximum `5` is gone"),
        ("a: {type: string}", "major", "tightened v1 .spec.a is a string, and was an integer"),
        ("a: {type: integer, maximum: 5, default: 1}", "minor", "default v1 .spec.a the default is `1`"),
        (
            "a: {type: integer, maximum: 5, description: 'A. Deprecated: use b.'}",
            "minor",
            "deprecated v1 .spec.a Deprecated: use b.",
        ),
        ("a: {type: integer, maximum: 5}, b: {type: array, items: {type: string}}", "minor", "added v1 .spec.b a list"),
        ("", "major", "removed v1 .spec.a the field"),
    ] {
        assert_eq!(notes(&old, &widgets(new)), [bump, change]);
    }
    assert_eq!(notes(&old, &widgets("a: {type: integer, maximum: 5, description: A}"))[0], "patch");
    assert_eq!(notes(&old, &old), ["none"]);
}

#[test]
fn names_crds_and_versions_that_come_and_go() {
    let (one, both) = (widgets(SIZE), format!("{}---\n{}", widgets(SIZE), widgets(SIZE).replace("idget", "adget")));
    assert_eq!(notes(&one, &both), ["minor", "added the CRD of Wadget"]);
    assert_eq!(notes(&both, &one), ["major", "removed the CRD of Wadget"]);
    let first = TestCrd::new("Widget", json!({}));
    let second = first.clone().version("v2").set("/spec/versions/0/deprecated", json!(true)).build().to_string();
    let first = first.build().to_string();
    assert_eq!(notes(&first, &second), ["minor", "deprecated v1 the version", "added v2 the version"]);
    assert_eq!(notes(&second, &first), ["major", "removed v2 the version"]);
    assert_eq!(notes(&one, &one.replace("Namespaced", "Cluster"))[0], "major");
}

#[test]
fn writes_markdown_in_which_users_text_stays_text() {
    let new = widgets(&format!("{SIZE}, '<b>@all': {{type: string}}"));
    let project = Project::with(&[("old.yaml", &widgets(SIZE)), ("new.yaml", &new), ("torn.yaml", "a: [")]);
    project
        .crdgate(&["changelog", "old.yaml", "new.yaml"])
        .exits(0)
        .prints("**minor**")
        .prints("### Added\n\n- `widgets.example.com`\n  - `v1` `.spec.<b>@all`: a string\n");
    project.crdgate(&["changelog", "old.yaml", "torn.yaml"]).exits(2);
}
