//! Crossplane's CompositeResourceDefinitions, as the CRDs that they become.

use crate::project::{COLOUR, MISNAMED, Project, SIZE};

/// Its properties stand on line 14.
fn definition(version: &str, more: &str, properties: &str) -> String {
    format!(
        "apiVersion: apiextensions.crossplane.io/{version}
kind: CompositeResourceDefinition
metadata: {{name: xwidgets.example.com}}
spec:
  group: example.com
  names: {{plural: xwidgets, kind: XWidget}}
  versions:
  - name: v1
    served: true
    referenceable: true
    schema:
      openAPIV3Schema:
        properties:
          spec: {{properties: {{{properties}}}}}
  {more}
"
    )
}

const CLAIM: &str = "claimNames: {plural: widgets, kind: Widget}";

#[test]
fn finds_a_break_once_and_on_its_line() {
    let project =
        Project::with(&[("old.yaml", &definition("v1", CLAIM, COLOUR)), ("new.yaml", &definition("v1", CLAIM, SIZE))]);
    project.crdgate(&["diff", "old.yaml", "new.yaml"]).exits(1).prints("--> new.yaml:14").prints("denied: 1 error");
    project.crdgate(&["changelog", "old.yaml", "new.yaml"]).exits(0).prints("major");
    project.crdgate(&["diff", "old.yaml", "old.yaml", "--strict"]).exits(0).prints("no findings");
    project.write("new.yaml", definition("v1", "", COLOUR));
    assert_eq!(project.faults(&["diff", "old.yaml", "new.yaml"], 1), ["upgrade/crd-removed old.yaml"]);
    project.write("new.yaml", definition("v2", "", MISNAMED));
    assert_eq!(project.faults(&["check", "new.yaml"], 1), ["definition/unknown-type new.yaml"]);
}

#[test]
fn checks_composites_and_claims_with_the_fields_that_crossplane_adds() {
    let reference = "compositionRef: {name: a}";
    for (version, more, kind, spec, code) in [
        ("v1", CLAIM, "Widget", format!("size: 1, {reference}, compositeDeletePolicy: Foreground"), 0),
        ("v1", CLAIM, "XWidget", "compositeDeletePolicy: Foreground".to_owned(), 1),
        ("v2", "", "XWidget", format!("crossplane: {{{reference}}}"), 0),
        ("v2", "", "XWidget", reference.to_owned(), 1),
    ] {
        let object = format!("{{apiVersion: example.com/v1, kind: {kind}, metadata: {{name: a}}, spec: {{{spec}}}}}");
        let project = Project::with(&[("apis/definition.yaml", &definition(version, more, SIZE)), ("a.yaml", &object)]);
        project.crdgate(&["check", ".", "--strict"]).exits(code);
        project.crdgate(&["check", "a.yaml", "--crds=apis", "--strict"]).exits(code);
    }
}

#[test]
fn runs_a_suite_against_a_definition() {
    let case = "{name: too large, initial: {spec: {size: 2}}, expectedError: size}";
    let suite = format!("crdName: xwidgets.example.com\ntests: {{onCreate: [{case}]}}\n");
    let project =
        Project::with(&[("d.yaml", &definition("v2", "", "size: {type: integer, maximum: 1}")), ("s.yaml", &suite)]);
    project.crdgate(&["test", "."]).exits(0);
    project.write("d.yaml", definition("v2", "", SIZE));
    project.crdgate(&["test", "."]).exits(1);
}
