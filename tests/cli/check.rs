//! Input, exit codes and the terminal.

use serde_json::json;

use crate::project::{COLOUR, MISNAMED, Project, SIZE, widgets};
use crate::support::process::run;

#[test]
fn exits_0_when_allowed_and_1_when_denied() {
    let project =
        Project::with(&[("good.yaml", &widgets(SIZE)), ("bad.yaml", &widgets(MISNAMED)), ("torn.yaml", "a: [")]);
    project.crdgate(&["check", "good.yaml"]).exits(0).prints("allowed: no findings in 1 object, for Kubernetes 1.34");
    project.crdgate(&["check", "bad.yaml"]).exits(1).prints("bad.yaml:17:39");
    project.crdgate(&["check", "torn.yaml"]).exits(1).prints("input/syntax");
    project.crdgate(&["check", "good.yaml", "--kube-version", "v1.15.3"]).exits(1).prints("for Kubernetes 1.15");
}

#[test]
fn exits_2_when_it_cannot_run() {
    let project = Project::with(&[("a.yaml", &widgets(SIZE)), ("empty.yaml", "# nothing"), ("torn.yaml", "a: [")]);
    for (arguments, complaint) in [
        (&["check", "absent.yaml"][..], "cannot read absent.yaml"),
        (&["check", "empty.yaml"], "no manifest in empty.yaml"),
        (&["check", "-"], "no manifest in <stdin>"),
        (&["check", "a.yaml", "--kube-version", "new"], "such as 1.34"),
        (&["check", "a.yaml", "--objects", "empty.yaml"], "no manifest in empty.yaml"),
        (&["diff", "empty.yaml", "a.yaml"], "no manifest in empty.yaml"),
        (&["diff", "torn.yaml", "a.yaml"], "torn.yaml:1"),
        (&["diff", "-", "-"], "only once"),
        (&["explain", "upgrade/field-remove"], "did you mean upgrade/field-removed?"),
        (&["fix", "empty.yaml"], "no manifest in empty.yaml"),
    ] {
        assert_eq!(project.crdgate(arguments).exits(2).remarks(complaint).stdout, "");
    }
}

#[test]
fn reads_either_side_from_standard_input() {
    let project = Project::with(&[("a.yaml", &widgets(SIZE))]);
    run(&mut project.binary(&["check", "-"]), &widgets(MISNAMED)).exits(1).prints("<stdin>:17:39");
    run(&mut project.binary(&["diff", "-", "a.yaml"]), &widgets(COLOUR)).exits(1).prints("no longer has .spec.colour");
}

#[test]
fn skips_and_counts_what_is_no_manifest_in_a_folder() {
    let project = Project::with(&[
        ("chart/crds/deep/a.YML", &widgets(SIZE)),
        ("chart/values.yaml", "replicas: 1"),
        ("chart/README.md", "# Widgets"),
        ("chart/.hidden/a.yaml", &widgets(MISNAMED)),
    ]);
    project.crdgate(&["check", "chart"]).exits(0).prints("in 1 object").prints("skipped 2 files");
}

#[test]
fn says_to_render_a_helm_template() {
    let template = format!("{{{{- if .Values.crds }}}}\n{}{{{{- end }}}}\n", widgets(SIZE));
    let project = Project::with(&[("chart/templates/crd.yaml", &template)]);
    project.crdgate(&["check", "chart"]).exits(1).prints("input/unrendered-template").prints("helm template");
}

#[test]
fn prints_the_documented_json_keys() {
    let object = "{apiVersion: example.com/v1, kind: Widget, metadata: {name: a, namespace: b}, spec: {colour: red}}";
    let list = format!("apiVersion: v1\nkind: List\nitems:\n- {}", widgets(SIZE).replace('\n', "\n  "));
    let project = Project::with(&[("old.yaml", &widgets(COLOUR)), ("new.yaml", &list), ("objects.yaml", object)]);
    let arguments = ["check", "new.yaml", "--against", "old.yaml", "--objects", "objects.yaml", "--output", "json"];
    let verdict = project.crdgate(&arguments).exits(1).json();
    assert_eq!(verdict["allowed"], false);
    let mut finding = verdict["findings"][0].as_object().unwrap().clone();
    assert!(["message", "help"].iter().all(|key| finding.remove(*key).unwrap().is_string()));
    assert!(finding.remove("witness").unwrap()["spec"]["colour"].is_string());
    let rest = json!({
        "rule": "upgrade/field-removed", "severity": "error", "object": "CustomResourceDefinition/widgets.example.com",
        "file": "new.yaml", "line": 20, "column": 15, "version": "v1", "field": ".spec.colour",
        "path": "items[0].spec.versions[0].schema.openAPIV3Schema.properties.spec.properties",
        "affected": {"count": 1, "of": 1, "names": ["b/a"]},
    });
    assert_eq!(json!(finding), rest);
    let clean = json!({"allowed": true, "findings": [], "coverage": {"objects": 1, "checked": 1, "skipped": []}});
    assert_eq!(project.crdgate(&["check", "old.yaml", "-o", "json"]).json(), clean);
}

#[test]
fn colours_only_where_colour_is_wanted() {
    let project = Project::with(&[("a.yaml", &widgets(MISNAMED))]);
    let is_coloured = |settings: &[&str]| {
        let settings = settings.iter().map(|name| (name, "1"));
        run(project.binary(&["check", "a.yaml"]).envs(settings), "").stdout.contains('\u{1b}')
    };
    assert!(!is_coloured(&[]));
    assert!(is_coloured(&["CLICOLOR_FORCE"]));
    assert!(!is_coloured(&["CLICOLOR_FORCE", "NO_COLOR"]));
}

#[test]
fn is_quiet_about_a_closed_pipe() {
    let project = Project::with(&[("a.yaml", &widgets(MISNAMED))]);
    for (arguments, code) in [(["check", "a.yaml"], 1), (["completions", "zsh"], 0), (["explain", "upgrade"], 0)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = project.binary(&arguments).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(code), &b""[..]), "{arguments:?}");
    }
}

#[test]
fn completes_flags_in_each_shell() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        Project::with(&[]).crdgate(&["completions", shell]).exits(0).prints("kube-version");
    }
}
