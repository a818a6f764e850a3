//! Repositories as they are: kustomizations, charts and GitOps trees, with no flags.

use serde_json::json;

use crate::project::{COLOUR, MISNAMED, Project, SIZE, from_windows, widgets};
use crate::support::process::run;
use crate::support::project_file;
use crate::support::test_crd::TestCrd;

const NONE: [&str; 0] = [];
const CRD_HEAD: &str =
    "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: widgets.example.com}\n";
const CONVERSION: &str = "spec:\n  conversion:\n    strategy: Webhook\n    webhook:\n      conversionReviewVersions: [v1]\n      clientConfig: {service: {namespace: system, name: webhook}}\n";
const DEPLOYMENT: &str = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: manager}\nspec:\n  selector: {matchLabels: {a: b}}\n  template:\n    metadata: {labels: {a: b}}\n    spec: {containers: [{name: manager}]}\n";
const IMAGE: &str = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: manager}\nspec: {template: {spec: {containers: [{name: manager, image: a}]}}}\n";
const BASE: &str = "config/crd/bases/widgets.yaml";

fn two_versions() -> TestCrd {
    TestCrd::new("Widget", json!({"size": {"type": "integer"}}))
        .version("v2")
        .properties(json!({"count": {"type": "integer"}}))
}

fn sample(version: &str, spec: &str) -> String {
    format!("apiVersion: example.com/{version}\nkind: Widget\nmetadata: {{name: sample}}\nspec: {{{spec}}}\n")
}

fn scaffold_files() -> Vec<(&'static str, String)> {
    let converter = json!({"service": {"namespace": "operator", "name": "webhook"}});
    vec![
        (BASE, format!("---\n{}", two_versions().build())),
        (
            "config/crd/kustomization.yaml",
            "resources: [bases/widgets.yaml]\npatches:\n- path: patches/webhook.yaml\nconfigurations: [names.yaml]\n"
                .into(),
        ),
        ("config/crd/patches/webhook.yaml", format!("{CRD_HEAD}{CONVERSION}")),
        ("config/crd/patches/cainjection.yaml", CRD_HEAD.into()),
        ("config/crd/names.yaml", "nameReference: []\n".into()),
        (
            "config/default/kustomization.yaml",
            "namespace: operator\nresources: [../crd, ../manager]\npatchesStrategicMerge: [image.yaml]\n".into(),
        ),
        ("config/default/image.yaml", IMAGE.into()),
        ("config/default/debug.yaml", IMAGE.into()),
        ("config/manager/kustomization.yaml", "resources: [manager.yaml]\n".into()),
        ("config/manager/manager.yaml", DEPLOYMENT.into()),
        ("config/samples/kustomization.yaml", "resources: [v1.yaml, v2.yaml]\n".into()),
        ("config/samples/v1.yaml", sample("v1", "size: 1")),
        ("config/samples/v2.yaml", sample("v2", "count: 1")),
        ("config/samples/large.yaml", sample("v1", "size: 9")),
        ("dist/install.yaml", format!("---\n{}", two_versions().converter(converter).build())),
        (".github/workflows/test.yaml", "on: push\n".into()),
    ]
}

fn scaffold() -> Project {
    let project = Project::with(&[]);
    scaffold_files().into_iter().for_each(|(name, text)| project.write(name, text));
    project.commit();
    project
}

#[test]
fn accepts_a_scaffold_and_counts_what_it_skips() {
    let project = scaffold();
    assert_eq!(project.faults(&["check", "."], 0), NONE);
    let summary = project.crdgate(&["check", "."]).stdout;
    for skipped in [
        "2 files (kustomize patch)",
        "2 files (unused kustomize patch)",
        "5 files (kustomize configuration)",
        "1 file (workflow)",
    ] {
        assert!(summary.contains(skipped), "{summary}");
    }
    for path in [".", "config", "config/crd", "config/crd/bases"] {
        assert_eq!(project.faults(&["diff", &format!("HEAD:{path}"), path], 0), NONE);
    }
    scaffold_files().into_iter().for_each(|(name, text)| project.write(name, from_windows(&text)));
    assert_eq!(project.faults(&["diff", "HEAD:.", "."], 0), NONE);
    assert_eq!(project.crdgate(&["check", "."]).stdout.lines().last(), summary.lines().last());
}

#[test]
fn finds_a_fault_in_a_sample_and_in_a_patched_workload() {
    let project = scaffold();
    project.write("config/samples/large.yaml", sample("v1", "size: big"));
    project.write("config/manager/manager.yaml", format!("{DEPLOYMENT}  replica: 1\n"));
    let faults = ["object/unknown-field config/manager/manager.yaml", "object/invalid-value config/samples/large.yaml"];
    assert_eq!(project.faults(&["check", "."], 1), faults);
    assert!(!project.crdgate(&["check", "."]).stdout.contains("quotes"));
    project.write("config/samples/large.yaml", sample("v1", "size: '9'"));
    project.crdgate(&["check", "."]).prints("without quotes");
}

#[test]
fn rejects_copies_only_where_something_applies_them_together() {
    let project = scaffold();
    let named = ["check", "config/samples/v1.yaml", "config/samples/large.yaml"];
    assert_eq!(project.faults(&named, 1), ["bundle/conflicting-copies config/samples/large.yaml"]);
    project.write("config/samples/kustomization.yaml", "resources: [v1.yaml, large.yaml]");
    assert_eq!(project.faults(&["check", "."], 1), ["bundle/conflicting-copies config/samples/v1.yaml"]);
}

#[test]
fn judges_what_a_patch_does_to_a_crd() {
    let (project, diff) = (scaffold(), ["diff", "HEAD:.", "."]);
    project.write("config/crd/patches/webhook.yaml", format!("{CRD_HEAD}{}", CONVERSION.replace("Webhook", "Hook")));
    assert!(
        project
            .faults(&diff, 1)
            .iter()
            .any(|fault| fault.starts_with("definition/") && fault.ends_with("patches/webhook.yaml"))
    );
    project.git(&["checkout", "."], "");
    project.write("config/crd/kustomization.yaml", "resources: [bases/widgets.yaml]");
    assert!(project.faults(&diff, 0).contains(&format!("versions/lossy-conversion {BASE}")));

    let removal = "- target: {kind: CustomResourceDefinition}\n  patch: '[{op: remove, path: /spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/size}]'\n";
    project.write(
        "config/crd/kustomization.yaml",
        format!("resources: [bases/widgets.yaml]\npatches:\n- path: patches/webhook.yaml\n{removal}"),
    );
    assert_eq!(
        project.faults(&["diff", "HEAD:config/crd", "config/crd"], 1),
        [format!("upgrade/field-removed {BASE}")]
    );
    project.git(&["checkout", "."], "");
    project.write("overlay/kustomization.yaml", format!("resources: [../config/crd]\npatches:\n{removal}"));
    assert!(project.faults(&diff, 1).contains(&format!("upgrade/field-removed {BASE}")));
}

#[test]
fn finds_a_removed_crd_behind_its_stale_copies() {
    let project = scaffold();
    project.write("config/crd/kustomization.yaml", "resources: []");
    assert_eq!(project.faults(&["diff", "HEAD:.", "."], 1), [format!("upgrade/crd-removed HEAD:./{BASE}")]);
}

#[test]
fn skips_a_charts_templates_but_denies_a_change_to_one_that_holds_a_crd() {
    let template = |properties| format!("{{{{- if .Values.crds }}}}\n{}{{{{- end }}}}\n", widgets(properties));
    let project = Project::with(&[
        ("chart/Chart.yaml", "{apiVersion: v2, name: a, version: 1.0.0}"),
        ("chart/values.yaml", "{apiVersion: v1, kind: Deployment}"),
        ("chart/templates/crd.yaml", &template(SIZE)),
    ]);
    project.crdgate(&["check", "."]).exits(2).remarks("--render");
    project.write("chart/crds/gadgets.yaml", widgets(SIZE).replace("idget", "adget"));
    project.commit();
    let (diff, fault) = (["diff", "HEAD:chart", "chart"], "input/not-rendered chart/templates/crd.yaml");
    assert_eq!(project.faults(&diff, 0), NONE);
    assert_eq!(project.faults(&["check", "."], 0), [fault]);
    project.crdgate(&["check", "."]).exits(0).prints("2 files (chart configuration) and 1 file (chart template)");
    project.crdgate(&["check", ".", "--strict"]).exits(1);
    project.write("chart/templates/crd.yaml", template(COLOUR));
    assert_eq!(project.faults(&diff, 1), [fault]);
    std::fs::remove_file(project.path("chart/templates/crd.yaml")).unwrap();
    assert_eq!(project.faults(&diff, 1), ["input/not-rendered HEAD:chart/templates/crd.yaml"]);
}

#[test]
fn accepts_a_flux_repository() {
    let namespace =
        |label| format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: _, labels: {{a: {label}}}}}}}");
    let map = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${APP}\n";
    let project = Project::with(&[
        ("apps/kustomization.yaml", "resources: [a, b]"),
        ("apps/a/kustomization.yaml", "{namespace: a, resources: [ns.yaml, secret.yaml], components: [../../common]}"),
        ("apps/a/ns.yaml", &namespace("a")),
        (
            "apps/a/secret.yaml",
            "{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {a: 'ENC[x]'}, sops: {mac: x}}",
        ),
        ("apps/b/kustomization.yaml", "{namespace: b, resources: [ns.yaml], components: [../../common]}"),
        ("apps/b/ns.yaml", &namespace("b")),
        (
            "common/kustomization.yaml",
            "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, resources: [map.yaml]}",
        ),
        ("common/map.yaml", map),
        ("talos/node.yaml", "{apiVersion: v1alpha1, kind: HostnameConfig, hostname: a}"),
    ]);
    assert_eq!(project.faults(&["check", "."], 0), NONE);
    project.crdgate(&["check", "."]).prints("checked 3 of 6 objects").prints("2 objects (some values are set later)");
    project.crdgate(&["check", ".", "--strict"]).exits(1);
    run(&mut project.binary(&["check", "-"]), map).exits(1);
    project.write("common/map.yaml", format!("{map}dta: {{a: '${{B}}'}}\n"));
    assert_eq!(project.faults(&["check", "."], 1), ["object/unknown-field common/map.yaml"]);
}

#[test]
fn skips_what_git_ignores_unless_it_is_tracked_or_named() {
    let project =
        Project::with(&[("a.yaml", &widgets(SIZE)), ("bin/b.yaml", &widgets(MISNAMED)), (".gitignore", "bin/\n")]);
    project.crdgate(&["check", "."]).exits(0).prints("1 file (ignored by git)");
    project.commit();
    project.crdgate(&["check", "."]).exits(0).prints("1 file (ignored by git)");
    project.crdgate(&["check", "bin"]).exits(1);
    project.git(&["add", "--force", "bin"], "");
    project.crdgate(&["check", "."]).exits(1);
}

#[test]
fn excludes_on_both_sides_by_flag_or_by_file() {
    let project = Project::with(&[("crds/a.yaml", &widgets(SIZE)), ("crds/bad/b.yaml", "apiVersion: [\nkind")]);
    project.commit();
    let diff = ["diff", "HEAD:crds", "crds"];
    project.crdgate(&diff).exits(0).prints("1 file (could not be read before either)");
    for glob in ["bad", "crds/bad/**", "./crds/bad/b.yaml", "b.*"] {
        project.crdgate(&[&diff[..], &["--exclude", glob]].concat()).exits(0).prints("1 file (excluded)");
    }
    project.write(".crdgate.yaml", from_windows("kube-version: 1.30\nexclude: [crds/bad]\n"));
    project.crdgate(&diff).exits(0).prints("Kubernetes 1.30");
    run(project.binary(&["check", ".", "--kube-version=1.31"]).current_dir(project.path("crds")), "")
        .exits(0)
        .prints("1.31");
    for (text, complaint) in [
        ("render: true", ".crdgate.yaml:1:9: render: this cannot be set in a file"),
        ("kubeconfig: a", "kubeconfig: this cannot be set in a file"),
        ("exlude: []", "1:1: exlude: this key is not known here; did you mean exclude?"),
        ("exclude: [a]\nstrict:", "2:1: strict: this is empty"),
        ("exclude:\n- a\n- 1", "3:3: exclude[1]: this must be a string, not an integer"),
        ("kube-version: soon", "1:15: kube-version: "),
    ] {
        project.write(".crdgate.yaml", text);
        project.crdgate(&diff).exits(2).remarks(complaint);
    }
}

#[test]
fn the_commit_hooks_take_any_files_of_a_scaffold() {
    let (project, hooks) = (scaffold(), std::fs::read_to_string(project_file(".pre-commit-hooks.yaml")).unwrap());
    let all: Vec<&str> = scaffold_files().into_iter().map(|(name, _)| name).collect();
    let entries: Vec<Vec<&str>> =
        hooks.lines().filter_map(|line| Some(line.strip_prefix("  entry: crdgate ")?.split(' ').collect())).collect();
    assert_eq!(entries.len(), 2);
    for entry in &entries {
        for files in [&all[..], &["config/crd/patches/webhook.yaml"]] {
            project.crdgate(&[entry, files].concat()).exits(0);
        }
    }
    project.git(&["diff", "--exit-code"], "");
    project.write(BASE, widgets(MISNAMED));
    project.crdgate(&[&entries[0][..], &[BASE]].concat()).exits(1);
}

#[test]
fn blocks_no_diff_on_an_old_fault_whatever_else_changes() {
    let project = Project::with(&[("crd.yaml", &widgets(SIZE)), ("sample.yaml", &sample("v1", "count: 1"))]);
    project.commit();
    let diff = ["diff", "HEAD:.", "."];
    project.crdgate(&diff).exits(0).prints("1 object (already invalid, and unchanged)");
    project.write("crd.yaml", widgets(&format!("{SIZE}, {COLOUR}")));
    assert_eq!(project.faults(&diff, 0), NONE);
    project.write("sample.yaml", sample("v1", "count: 1, size: big"));
    assert_eq!(project.faults(&diff, 1), ["object/invalid-value sample.yaml"]);
}

#[test]
fn reads_a_whole_crd_and_a_torn_patch_whatever_they_are_used_as() {
    let project = Project::with(&[
        ("kustomization.yaml", "{crds: [crd.yaml], patches: [{path: torn.yaml}]}"),
        ("crd.yaml", &widgets(MISNAMED)),
        ("torn.yaml", &format!("{CRD_HEAD}spec: [")),
    ]);
    assert_eq!(project.faults(&["check", "."], 1), ["input/syntax torn.yaml", "definition/unknown-type crd.yaml"]);
}
