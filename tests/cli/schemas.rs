//! `--crds`: schemas for custom objects from CRDs, dumps and catalogues.

use serde_json::json;

use crate::project::{MISNAMED, Project, SIZE, from_windows, widgets};

fn widget(version: &str, spec: &str) -> String {
    format!("apiVersion: example.com/{version}\nkind: Widget\nmetadata: {{name: a}}\nspec: {{{spec}}}\n")
}

/// As the converter of such catalogues writes it, with its slip in a field named `properties`.
fn json_schema() -> String {
    let inner = json!({"properties": {"type": "object", "additionalProperties": {"type": "string"}}, "additionalProperties": false});
    let spec = json!({"type": "object", "additionalProperties": false, "properties": {
        "size": {"type": ["integer", "null"]},
        "port": {"oneOf": [{"type": "string"}, {"type": "integer"}]},
        "next": {"$ref": "#/properties/spec"},
        "inner": {"type": "object", "properties": inner, "additionalProperties": false},
    }});
    format!("{:#}", json!({"type": "object", "properties": {"metadata": {"type": "object"}, "spec": spec}}))
}

#[test]
fn checks_objects_against_each_form_of_schema() {
    let item = widgets(SIZE).replace('\n', "\n  ");
    let dump = format!("apiVersion: v1\nitems:\n- {}\n- {item}\nkind: List\n", item.replace("idget", "adget"));
    for (path, file, text) in [
        (
            "vendor",
            "vendor/all.yaml",
            format!("{}--- # next\n{}", widgets(MISNAMED).replace("idget", "adget"), widgets(SIZE)),
        ),
        ("vendor", "vendor/w.yaml", from_windows(&widgets(SIZE))),
        ("dump.yaml", "dump.yaml", dump),
        ("catalogue", "catalogue/example.com/widget_v1.json", json_schema()),
        ("flat", "flat/widget-example-v1.json", json_schema()),
    ] {
        let project = Project::with(&[(file, &text), ("app/w.yaml", &widget("v1", "size: 1"))]);
        project.commit();
        project.crdgate(&["check", ".", "--crds", path, "--strict"]).exits(0).prints("no findings in 1 object");
        project.write("app/w.yaml", widget("v1", "size: big, sise: 1"));
        project.write(".crdgate.yaml", format!("crds: [{path}]"));
        let faults = ["object/unknown-field app/w.yaml", "object/invalid-value app/w.yaml"];
        assert_eq!(project.faults(&["diff", "HEAD:.", "."], 1), faults, "{file}");
    }
}

#[test]
fn takes_from_a_catalogue_only_what_it_says_and_what_is_needed() {
    let project = Project::with(&[
        ("catalogue/example.com/widget_v1.json", &json_schema()),
        ("catalogue/example.com/gadget_v1.json", "{ never read"),
        ("a.yaml", &widget("v1", "size: null, port: 80, next: {port: a}, inner: {properties: {a: b}}")),
        ("b.yaml", &widget("v2", "count: 1").replace("name: a", "name: b")),
    ]);
    let check = project.crdgate(&["check", "a.yaml", "b.yaml", "--crds=catalogue"]);
    check.exits(0).prints("checked 1 of 2 objects").prints("the CRD for example.com/v2 Widget is not among");
    project.write("a.yaml", widget("v1", "next: {sise: 1}"));
    project.crdgate(&["check", "a.yaml", "--crds=catalogue"]).exits(1).prints("write `size`; if your release has");
    project.crdgate(&["check", "a.yaml", "--crds=catalog"]).exits(2);
    project.crdgate(&["check", "a.yaml", "--crds=b.yaml"]).exits(2);
}

#[test]
fn names_all_kinds_with_no_schema_in_one_note() {
    let object = |kind| format!("{{apiVersion: example.org/v1, kind: {kind}, metadata: {{name: a}}}}\n---\n");
    let project = Project::with(&[("a.yaml", &["Kettle", "Teapot", "Urn"].map(object).concat())]);
    let output = project.crdgate(&["check", "."]).exits(0).prints("allowed: checked 0 of 3 objects, with 1 note");
    output.prints("example.org/v1 Kettle, example.org/v1 Teapot and example.org/v1 Urn").prints("`--crds`");
}

#[test]
fn checks_the_rest_of_an_object_that_sops_has_encrypted() {
    let secret = |more: &str| {
        format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: a}}\ndata: {{a: 'ENC[x]'}}\nsops: {{mac: x}}\n{more}")
    };
    let project = Project::with(&[("s.yaml", &secret(""))]);
    project.crdgate(&["check", "."]).exits(0).prints("no findings in 1 object");
    project.write("s.yaml", secret("type: kubernetes.io/tls"));
    project.crdgate(&["check", "."]).exits(1).prints("tls.crt");
}

#[test]
fn reads_only_the_installed_crds_that_an_object_needs() {
    let other = widgets(SIZE).replace("example.com", "example.org") + "  [ never parsed";
    let project = Project::with(&[
        ("crds/w.yaml", &widgets(SIZE)),
        ("crds/other.yaml", &other),
        ("a.yaml", &widget("v1", "size: a")),
    ]);
    assert_eq!(project.faults(&["check", "a.yaml", "--against=crds"], 1), ["object/invalid-value a.yaml"]);
    project.crdgate(&["check", "crds/w.yaml", "--against=crds"]).exits(2).remarks("other.yaml");
}

#[test]
fn only_warns_of_a_field_that_a_catalogue_lacks_and_applied_objects_have() {
    let project = Project::with(&[
        ("catalogue/example.com/widget_v1.json", &json_schema()),
        ("crds/widget.yaml", &widgets(SIZE)),
        ("app/a.yaml", &widget("v1", "forked: 1")),
    ]);
    project.commit();
    for (spec, schemas, code) in [("forked: 2", "catalogue", 0), ("forkt: 2", "catalogue", 1), ("forked: 2", "crds", 1)]
    {
        project.write("app/b.yaml", widget("v1", spec).replace("name: a", "name: b"));
        let faults = project.faults(&["diff", "HEAD:app", "app", "--crds", schemas], code);
        assert_eq!(faults, ["object/unknown-field app/b.yaml"], "{spec} with {schemas}");
    }
}
