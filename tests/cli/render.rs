//! `--render`, with small scripts in place of kustomize and helm. The end-to-end tests run the real ones.

use std::os::unix::fs::symlink;

use crate::project::{COLOUR, MISNAMED, Project, SIZE, widgets};
use crate::support::process::{Output, run};

/// Runs crdgate where `tool build …` or `tool template …` runs the shell script of that name.
fn rendering(project: &Project, tool: &str, arguments: &[&str]) -> Output {
    std::fs::create_dir_all(project.path(".bin")).unwrap();
    let _ = symlink("/bin/sh", project.path(".bin").join(tool));
    let path = format!("{}:{}", project.path(".bin").display(), std::env::var("PATH").unwrap());
    run(project.binary(arguments).arg("--render").env("PATH", path), "")
}

#[test]
fn builds_each_side_of_a_diff_and_points_at_the_base() {
    let project = Project::with(&[
        ("build", "echo '# built'; cat \"$1/../base/crd.yaml\""),
        ("base/kustomization.yaml", "resources: [crd.yaml]"),
        ("base/crd.yaml", &widgets(COLOUR)),
        ("overlay/kustomization.yaml", "resources: [../base]"),
    ]);
    project.commit();
    project.write("base/crd.yaml", widgets(SIZE));
    let output = rendering(&project, "kustomize", &["diff", "HEAD:overlay", "overlay"]);
    output.exits(1).prints("no longer has .spec.colour").prints("--> base/crd.yaml:17");
}

#[test]
fn points_at_the_line_of_a_template() {
    let project = Project::with(&[
        (
            "template",
            "for chart; do :; done; echo '---\n# Source: a/templates/crd.yaml'; grep -v '^{{' \"$chart/templates/crd.yaml\"",
        ),
        ("chart/Chart.yaml", "{apiVersion: v2, name: a, version: 1.0.0}"),
        ("chart/templates/crd.yaml", &format!("{{{{- if true }}}}\n{}{{{{- end }}}}\n", widgets(MISNAMED))),
    ]);
    rendering(&project, "helm", &["check", "chart"]).exits(1).prints("--> chart/templates/crd.yaml:18:39");
}

#[test]
fn runs_nothing_unasked_and_gives_the_cause_of_a_failure_without_secrets() {
    let complaint = "Error: key token is bad: hunter2, correct_h... and xyzzy in map[a:b]";
    let project = Project::with(&[
        ("build", &format!("touch ran; echo '{complaint}\n  data: more' >&2; exit 1")),
        ("app/kustomization.yaml", "resources: [crd.yaml, s.yaml]\nsecretGenerator: [{name: g, envs: [.env]}]"),
        (
            "app/s.yaml",
            "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: hunter2, b: correct_horse}}",
        ),
        ("app/.env", "KEY=xyzzy"),
        ("app/crd.yaml", &widgets(MISNAMED)),
    ]);
    project.crdgate(&["check", "app"]).exits(1);
    assert!(!project.path("ran").exists());
    rendering(&project, "kustomize", &["check", "app"])
        .exits(1)
        .prints("[input/build-failed]: kustomize cannot build this: key token is bad: …, …... and … in …\n")
        .prints("definition/unknown-type");
    project.commit();
    rendering(&project, "kustomize", &["diff", "HEAD:app", "app"]).exits(0).prints("no findings");
    run(project.binary(&["check", "app", "--render"]).env("PATH", "/absent"), "")
        .exits(2)
        .remarks("install kustomize or kubectl");
}

#[test]
fn hides_no_change_to_a_crd_behind_a_chart_that_never_rendered() {
    let template = |properties| format!("{{{{ .Values.a.b }}}}\n{}", widgets(properties));
    let project = Project::with(&[
        ("template", "echo \"Error: no value at line $$\" >&2; exit 1"),
        ("chart/Chart.yaml", "{apiVersion: v2, name: a, version: 1.0.0}"),
        ("chart/templates/crd.yaml", &template(SIZE)),
    ]);
    project.commit();
    rendering(&project, "helm", &["check", "chart"]).exits(1).prints("denied: 1 error in");
    let diff = ["diff", "HEAD:chart", "chart"];
    rendering(&project, "helm", &diff).exits(0).prints("no findings");
    project.write("chart/templates/crd.yaml", template(COLOUR));
    rendering(&project, "helm", &diff).exits(1).prints("input/not-rendered");
}
