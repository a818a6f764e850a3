//! `--render` with the real kubectl and helm.

use std::fs;

use tempfile::TempDir;

use crate::harness::Tools;
use crate::support::process::run;
use crate::support::test_crd::yaml_with_schema;
use crate::support::{BINARY, assert_mentions};

#[test]
#[ignore = "needs kubectl and helm"]
fn points_at_the_patch_and_the_template_that_a_fault_came_from() {
    let crd = |kind, r#type| yaml_with_schema(kind, &format!("properties:\n  spec:\n    type: {type}\n"));
    let patch = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: widgets.example.com}\nspec:\n  scope: Global\n";
    let folder = TempDir::new().unwrap();
    for (name, text) in [
        (
            "base/kustomization.yaml",
            "resources: [crd.yaml]\nsecretGenerator: [{name: A_b, literals: [a=hunter2]}]".to_owned(),
        ),
        ("base/crd.yaml", crd("Widget", "object")),
        ("overlay/kustomization.yaml", "resources: [../base]\npatches: [{path: scope.yaml}]".to_owned()),
        ("overlay/scope.yaml", patch.to_owned()),
        ("chart/Chart.yaml", "{apiVersion: v2, name: gadgets, version: 1.0.0}".to_owned()),
        ("chart/values.yaml", "type: int".to_owned()),
        (
            "chart/templates/crd.yaml",
            format!("{{{{- if true }}}}\n{}{{{{- end }}}}\n", crd("Gadget", "{{ .Values.type }}")),
        ),
    ] {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    }
    let mut crdgate = Tools::CURRENT.command(BINARY);
    crdgate.current_dir(folder.path()).env("HOME", folder.path()).args(["check", ".", "--render"]);
    let output = run(&mut crdgate, "").exits(1).stdout;
    assert_mentions(&output, &["overlay/scope.yaml:5:10", "chart/templates/crd.yaml:18:", "base/kustomization.yaml:1"]);
    assert!(!output.contains("hunter2"), "{output}");
}
