//! Accepting a break, and exceptions that do nothing.

use serde_json::json;

use crate::project::{COLOUR, Project, SIZE, from_windows, widgets};
use crate::support::test_crd::TestCrd;

const DIFF: [&str; 4] = ["diff", "old.yaml", "new.yaml", "--baseline=accepted.yaml"];

fn accept(project: &Project) {
    project.crdgate(&[&DIFF[..], &["--accept", "nobody: \"sets\" it\n# really"]].concat()).exits(0);
}

#[test]
fn passes_an_accepted_break_and_denies_a_worse_one() {
    for (old, accepted, worse) in [
        ("type: string", "type: string, maxLength: 9", "type: string, maxLength: 5"),
        ("type: string", "type: string, maxLength: 9", "type: string, maxLength: 9, minLength: 1"),
        ("type: string, enum: [a, b, c]", "type: string, enum: [a, b]", "type: string, enum: [a]"),
        ("type: string", "type: string, pattern: '^a'", "type: string, pattern: '^ab'"),
        ("type: number", "type: integer", "type: boolean"),
        (
            "type: integer",
            "type: integer, x-kubernetes-validations: [{rule: self > 1}]",
            "type: integer, x-kubernetes-validations: [{rule: self > 2}]",
        ),
    ] {
        let crd = |schema: &str| widgets(&format!("a: {{{schema}}}"));
        let project = Project::with(&[("old.yaml", &crd(old)), ("new.yaml", &crd(accepted))]);
        accept(&project);
        project.write("new.yaml", crd(&format!("{accepted}, description: other")));
        let output = project.crdgate(&DIFF).exits(0).prints("1 excepted finding").stdout;
        assert_eq!(output.lines().count(), 1, "{output}");
        project.write("new.yaml", crd(worse));
        project.crdgate(&DIFF).exits(1).prints("input/unused-baseline-entry");
    }
}

#[test]
fn denies_a_conversion_that_loses_one_more_field() {
    let text = json!({"type": "string"});
    let old = TestCrd::new("Widget", json!({"a": text, "b": text, "c": text}));
    let new = |kept| old.clone().version("v2").properties(kept).storage().build().to_string();
    let project = Project::with(&[
        ("old.yaml", &old.clone().build().to_string()),
        ("new.yaml", &new(json!({"b": text, "c": text}))),
    ]);
    accept(&project);
    project.write("new.yaml", new(json!({"c": text})));
    project.crdgate(&DIFF).exits(1);
}

#[test]
fn names_the_line_and_the_key_of_a_mistake() {
    let project = Project::with(&[("old.yaml", &widgets(SIZE)), ("new.yaml", &widgets(SIZE))]);
    for (text, complaint) in [
        ("version: 1\naccepted:\n- {crd: a, rule: b}", "accepted.yaml:3:4: accepted[0]: the key `reason` is missing"),
        ("version: 1\naccepted:\n- {crd: a, rule: b, reason: 1}", "3:29: accepted[0].reason: this must be a string"),
        ("version: 2\nother: 1", "1:10: version: this crdgate reads only `version: 1`"),
    ] {
        project.write("accepted.yaml", text);
        project.crdgate(&DIFF).exits(2).remarks(complaint);
    }
    project.write("accepted.yaml", "version: 1\naccepted:\n");
    project.crdgate(&DIFF).exits(0);
}

#[test]
fn adds_to_a_file_and_keeps_what_it_holds() {
    let project = Project::with(&[("old.yaml", &widgets(&format!("{SIZE}, {COLOUR}"))), ("new.yaml", &widgets(SIZE))]);
    project.crdgate(&DIFF).exits(2).remarks("cannot read accepted.yaml");
    accept(&project);
    let first = project.read("accepted.yaml");
    assert!(first.contains("- crd: \"widgets.example.com\"\n  version: \"v1\"\n  field: \".spec.colour\"\n  rule: \"upgrade/field-removed\"\n"), "{first}");
    project.write("accepted.yaml", from_windows(&first));
    accept(&project);
    assert_eq!(project.read("accepted.yaml"), from_windows(&first));
    project.write("new.yaml", widgets(SIZE).replace("idget", "adget"));
    accept(&project);
    assert!(project.read("accepted.yaml").starts_with(&from_windows(&first)));
    assert_eq!(project.faults(&DIFF, 0), ["input/unused-baseline-entry accepted.yaml"]);
}

#[test]
fn accepts_no_invalid_crd_and_no_harm_to_stored_objects() {
    let object = "{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}, spec: {colour: red}}";
    let project =
        Project::with(&[("old.yaml", &widgets(COLOUR)), ("new.yaml", &widgets(SIZE)), ("objects.yaml", object)]);
    project.crdgate(&[&DIFF[..], &["--accept=a", "--objects=objects.yaml"]].concat()).exits(1).prints("stored/");
    project.write("new.yaml", widgets("size: {type: int}"));
    project.crdgate(&[&DIFF[..], &["--accept=a"]].concat()).exits(1).prints("definition/");
    project.crdgate(&["diff", "old.yaml", "new.yaml", "--accept=a"]).exits(2).remarks("--baseline");
}

#[test]
fn offers_a_pull_request_the_baseline_and_no_annotation() {
    let project = Project::with(&[("old.yaml", &widgets(COLOUR)), ("new.yaml", &widgets(SIZE))]);
    project.commit();
    for (old, format) in [("HEAD:old.yaml", "text"), ("old.yaml", "markdown"), ("old.yaml", "github")] {
        let output = project.crdgate(&["diff", old, "new.yaml", "-o", format]).exits(1).prints("--accept");
        assert!(!output.stdout.contains("kubectl annotate"));
    }
    project.crdgate(&["diff", "old.yaml", "new.yaml"]).exits(1).prints("kubectl annotate");
}

#[test]
fn accepts_a_replaced_storage_version_unless_a_cluster_has_stored_it() {
    let (old, accept) =
        (widgets(SIZE).replace("name: v1", "name: v1alpha1"), ["--baseline=b.yaml", "--accept=never released"]);
    let stored = format!("{old}status: {{storedVersions: [v1alpha1]}}\n");
    let project = Project::with(&[("old.yaml", &old), ("stored.yaml", &stored), ("new.yaml", &widgets(SIZE))]);
    project.crdgate(&["diff", "old.yaml", "new.yaml"]).exits(1).prints("--accept");
    project.crdgate(&[&["diff", "old.yaml", "new.yaml"], &accept[..]].concat()).exits(0);
    project.crdgate(&[&["diff", "stored.yaml", "new.yaml"], &accept[..]].concat()).exits(1);
}

#[test]
fn matches_exceptions_by_file_and_reports_those_that_do_nothing() {
    let project = Project::with(&[("old.yaml", &widgets(COLOUR)), ("new/a.yaml", &widgets(SIZE))]);
    let diff = |selector: &str| {
        project.write("policy.yaml", format!("version: 1\nexceptions: [{{reason: because, {selector}}}]"));
        project.crdgate(&["diff", "old.yaml", "./new", "--policy=policy.yaml"])
    };
    diff("files: ['new/*']").exits(0).prints("allowed: 1 excepted finding in");
    diff("files: ['other/*']").exits(1).prints("the exception \"because\" matches no finding");
    diff("files: ['new/*'], expires: 2001-01-01").exits(1).prints("has expired");
    diff("fields: [.spec.color]").exits(1).prints("input/unknown-exception-field").prints("write `.spec.colour`");
    diff("crds: [absent.example.com], fields: ['.spec.a[0]']").exits(1).prints("input/unknown-exception-field");
}
