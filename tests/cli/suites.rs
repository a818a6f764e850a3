//! `crdgate test`.

use serde_json::json;

use crate::project::{MISNAMED, Project, SIZE, from_windows, widgets};
use crate::support::project_file;
use crate::support::test_crd::TestCrd;

const PROPERTIES: &str = "size: {type: integer, default: 1, maximum: 9, x-kubernetes-validations: [{rule: self >= oldSelf, message: cannot shrink}, {rule: self != 7}]}";

fn project(tests: &str) -> Project {
    Project::with(&[
        ("crd.yaml", &widgets(PROPERTIES)),
        ("suite.yaml", &from_windows(&format!("crdName: widgets.example.com\ntests: {tests}\n"))),
    ])
}

#[test]
fn passes_the_example() {
    Project::with(&[]).crdgate(&["test", project_file("examples/tests").to_str().unwrap(), "--strict"]).exits(0);
}

#[test]
fn passes_cases_that_hold_and_lists_the_rules_that_none_made_fail() {
    let project = project(
        "{onCreate: [
          {initial: {spec: {}}, expected: {spec: {size: 1}}},
          {initial: 'spec: {size: 10}', expectedError: 'spec.size: Invalid value: 10: spec.size in body should be less than or equal to 9'},
          {initial: {spec: {size: 10}}, expectedError: must be at most 9}],
          onUpdate: [
          {initial: {spec: {size: 2}}, updated: {spec: {size: 1}}, expectedError: 'spec.size: Invalid value: \"integer\": cannot shrink'},
          {initial: {spec: {size: 10}}, updated: {spec: {size: 10}}, initialCRDPatches:
            [{op: remove, path: /spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/size/maximum}]}]}",
    );
    project
        .crdgate(&["test", "."])
        .exits(0)
        .prints("crd.yaml:17 .spec.size of v1: self != 7")
        .prints("5 of 5 cases passed, covering 1 of 2 CEL rules");
    let results = project.crdgate(&["test", ".", "--strict", "-o", "json"]).exits(1).json();
    assert_eq!(results["untestedRules"][0]["rule"], "self != 7");
}

#[test]
fn fails_each_case_that_does_not_hold() {
    for (case, complaint) in [
        ("initial: {spec: {size: 7}}", "it is refused: spec.size: Invalid value: \"integer\": failed rule: self != 7"),
        ("initial: {spec: {}}, expectedError: a", "it is accepted"),
        ("initial: {spec: {size: 7}}, expectedError: cannot shrink", "but the expected error is: cannot shrink"),
        ("initial: {spec: {size: 10}}, expectedError: 'spec.count: Invalid value'", "but the expected error is"),
        ("initial: {spec: {}}, expected: {spec: {size: 2}}", "spec.size comes out as 1, and should be 2"),
        ("initial: {spec: {sise: 1}}", "spec.sise would be dropped"),
        ("initial: {spec: {}}, expectedErorr: a", "\"expectedErorr\" is not a valid key"),
        ("initial: [a]", "must be an object"),
    ] {
        let project = project(&format!("{{onCreate: [{{name: <one>, {case}}}]}}"));
        project.crdgate(&["test", "."]).exits(1).prints("failed: <one>\n  --> ./suite.yaml:3").prints(complaint);
        project.crdgate(&["test", ".", "-o", "junit"]).exits(1).prints("name=\"&lt;one&gt;\"").prints("<failure");
    }
}

#[test]
fn cannot_run_without_a_sound_suite_and_a_valid_crd() {
    let project = project("{onCreate: [{initial: {}}]}");
    project.crdgate(&["test", "crd.yaml"]).exits(2).remarks("no test suite");
    project.crdgate(&["test", "suite.yaml"]).exits(2).remarks("\"widgets.example.com\" was not found");
    project.write("crd.yaml", widgets(MISNAMED));
    project.crdgate(&["test", "."]).exits(2).remarks("crd.yaml:17");
    project.write("crd.yaml", widgets(SIZE));
    project.write("torn.yaml", "crdName: [");
    project.crdgate(&["test", "."]).exits(2).remarks("torn.yaml");
}

#[test]
fn picks_crds_by_feature_gate_and_writes_status_as_openshift_does() {
    let annotations = |set| json!({"include.release.openshift.io/a": "true", "release.openshift.io/feature-set": set});
    let crd = |set, phase| {
        let schema =
            json!({"type": "object", "properties": {"status": {"type": "object", "properties": {"phase": phase}}}});
        let crd = TestCrd::new("Widget", json!({})).schema(schema).set("/metadata/annotations", annotations(set));
        crd.set("/spec/versions/0/subresources", json!({"status": {}})).build().to_string()
    };
    let gates = |set, enabled| {
        json!({"apiVersion": "a.io/v1", "kind": "FeatureGate", "metadata": {"annotations": annotations(set)}, "status": {"featureGates": [{"enabled": enabled}]}}).to_string()
    };
    let suite = |gate, outcome| {
        format!(
            "{{crdName: widgets.example.com, featureGates: [{gate}], tests: {{onUpdate: [{{initial: {{}}, updated: {{status: {{phase: b}}}}, {outcome}}}]}}}}"
        )
    };
    let project = Project::with(&[
        ("v1/zz_generated.crd-manifests/default.yaml", &crd("Default", json!({"type": "string"}))),
        ("v1/zz_generated.crd-manifests/preview.yaml", &crd("Preview", json!({"type": "string", "enum": ["a"]}))),
        ("payload-manifests/featuregates/default.yaml", &gates("Default", json!([]))),
        ("payload-manifests/featuregates/preview.yaml", &gates("Preview", json!([{"name": "Phases"}]))),
        (
            "v1/tests/widgets/on.yaml",
            &suite("Phases", "expectedStatusError: 'Unsupported value: \"b\": supported values: \"a\"'"),
        ),
        ("v1/tests/widgets/off.yaml", &suite("-Phases", "expected: {status: {phase: b}}")),
        ("v1/tests/widgets/never.yaml", &suite("Other", "")),
    ]);
    project
        .crdgate(&["test", "v1/tests"])
        .exits(0)
        .prints("2 of 2 cases")
        .prints("skipped 1 case (no CRD has its feature gates)");
}
