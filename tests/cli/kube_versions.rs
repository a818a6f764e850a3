//! What changes with the target after 1.34. No such server is at hand, so the expectations are from their sources.

use serde_json::{Value, json};

use crate::project::{Project, widgets};
use crate::support::crds::object;
use crate::support::process::Output;
use crate::support::test_crd::yaml_with_schema;

const UINT32: &str = "type: integer, format: int32, maximum: 4294967295";

fn check(target: &str, new: &str, old: Option<&str>) -> Output {
    let project = Project::with(&[("new.yaml", new), ("old.yaml", old.unwrap_or_default())]);
    let against = if old.is_some() { &["--against", "old.yaml"][..] } else { &[] };
    project.crdgate(&[&["check", "new.yaml", "--kube-version", target, "--output", "json"], against].concat())
}

fn sized(schema: &str) -> String {
    widgets(&format!("size: {{{schema}}}"))
}

fn findings(output: &Output, family: &str) -> Vec<Value> {
    let all = output.json()["findings"].as_array().unwrap().clone();
    all.into_iter().filter(|finding| finding["rule"].as_str().unwrap().starts_with(family)).collect()
}

#[test]
fn holds_numbers_and_their_limits_to_the_format_from_1_36() {
    for (schema, size, is_accepted) in [
        ("type: integer, format: int32", json!(i32::MAX), true),
        ("type: integer, format: int32", json!(i32::MIN), true),
        ("type: integer, format: int32", json!(2_147_483_648_i64), false),
        ("type: integer, format: int64", json!(i64::MIN), true),
        ("type: integer, format: uint32", json!(-5_000_000_000_i64), true),
        ("type: number, format: int32", json!(5_000_000_000_i64), true),
        ("type: number, format: float", json!(f64::from(f32::MAX)), true),
        ("type: number, format: float", json!(-3.5e38), false),
        ("type: number, format: double", json!(1e300), true),
        ("x-kubernetes-int-or-string: true, format: int32", json!(5_000_000_000_i64), true),
        (UINT32, json!(2), false),
        ("type: integer, minimum: 0.5", json!(2), false),
        ("type: integer, minimum: -9223372036854775808", json!(2), false),
    ] {
        let widget = object("Widget", "a", json!({"size": size})).to_string();
        check("1.35", &widget, Some(&sized(schema))).exits(0);
        assert_eq!(check("1.36", &widget, Some(&sized(schema))).is_success(), is_accepted, "{size} under {schema}");
    }
}

#[test]
fn lets_an_update_keep_a_number_that_the_format_refuses() {
    let widget = |size: i64| object("Widget", "a", json!({"size": size})).to_string();
    let installed = format!("{}---\n{}", sized(UINT32), widget(2));
    check("1.36", &widget(2), Some(&installed)).exits(0);
    check("1.36", &widget(3), Some(&installed)).exits(1).prints("`maximum` is not a valid int32");
}

#[test]
fn warns_of_a_default_until_the_target_refuses_it() {
    let crd = sized("type: integer, format: int32, default: 3000000000");
    check("1.35", &crd, None).exits(0).prints("1.36 and later refuse the CRD");
    let refused = check("1.36", &crd, None).exits(1).prints("definition/invalid-default");
    assert_eq!(findings(&refused, "lint/"), [] as [Value; 0]);
}

#[test]
fn proves_changes_of_a_number_format() {
    for (old, new, witness) in [
        ("type: integer, format: int64", "type: integer, format: int32", Some(json!(-2_147_483_649_i64))),
        ("type: integer, minimum: 0", "type: integer, format: int32, minimum: 0", Some(json!(2_147_483_648_i64))),
        ("type: number, format: double", "type: number, format: float", Some(json!(-1e39))),
        ("type: integer, format: int32, maximum: 9", UINT32, Some(json!(1))),
        ("type: integer, minimum: 0, maximum: 9", "type: integer, format: int32, minimum: 0, maximum: 9", None),
        ("type: integer, format: int32", "type: integer, format: int32, maximum: 2147483647", None),
        ("type: integer, format: int32", "type: integer, format: int64", None),
        ("type: integer", "type: number, format: float", None),
        (UINT32, "type: integer, format: int64, maximum: 4294967295", None),
        (UINT32, "type: integer, format: int64, maximum: 9", Some(json!(10))),
    ] {
        let mut found = findings(&check("1.36", &sized(new), Some(&sized(old))), "upgrade/");
        found.retain(|finding| finding["severity"] != "info");
        let witnesses: Vec<Value> = found.iter().map(|finding| finding["witness"]["spec"]["size"].clone()).collect();
        assert_eq!(witnesses, Vec::from_iter(witness), "{old} to {new}: {found:?}");
    }
    check("1.35", &sized("type: integer, format: int32"), Some(&sized("type: integer"))).exits(0);
}

#[test]
fn sees_a_break_beside_a_required_field_that_takes_no_value() {
    let peer = |others: &str| {
        let spec = format!("{{type: object, required: [asn], properties: {{asn: {{{UINT32}}}, {others}}}}}");
        yaml_with_schema("Widget", &format!("properties: {{spec: {spec}}}\n"))
    };
    let found = findings(&check("1.36", &peer(""), Some(&peer("port: {type: integer}"))).exits(1), "");
    let causes: Vec<_> = found.iter().map(|finding| (&finding["rule"], &finding["field"])).collect();
    assert_eq!(causes, [(&json!("upgrade/field-removed"), &json!(".spec.port"))]);
}

#[test]
fn knows_the_functions_of_each_release_and_guesses_at_none_after() {
    let ruled = |rule: &str| {
        sized(&format!(
            "type: array, maxItems: 9, items: {{type: integer}}, x-kubernetes-validations: [{{rule: '{rule}'}}]"
        ))
    };
    check("1.37", &ruled("self.includes(1)"), None).exits(1).prints("definition/cel-too-new");
    check("1.38", &ruled("self.includes(1)"), None).exits(0).prints("knows Kubernetes up to 1.37");
    check("1.37", &ruled("self.shuffled()"), None).exits(1).prints("definition/cel-unknown-function");
    check("1.38", &ruled("self.shuffled()"), None).exits(0).prints("whether 1.38 has it is not known");
    for (size, code) in [(json!([2, 1]), 0), (json!([2]), 1)] {
        let widget = object("Widget", "a", json!({"size": size})).to_string();
        check("1.38", &widget, Some(&ruled("self.includes(1) && self[0].includes(2)"))).exits(code);
    }
}

#[test]
fn prices_a_name_as_short_from_1_37() {
    let rule = "x-kubernetes-validations:\n- rule: self.metadata.name.contains(self.metadata.name)\n";
    check("1.36", &yaml_with_schema("Widget", rule), None).exits(1).prints("definition/cel-cost");
    check("1.37", &yaml_with_schema("Widget", rule), None).exits(0);
}

#[test]
fn gives_each_release_its_own_built_in_fields() {
    let pod = |field: &str| {
        format!(
            "apiVersion: v1\nkind: Pod\nmetadata: {{name: a}}\nspec: {{containers: [{{name: a, image: a}}], {field}}}\n"
        )
    };
    let grouped = pod("schedulingGroup: {podGroupName: a}");
    check("1.35", &grouped, None).exits(1).prints("1.35 does not have it yet");
    check("1.36", &grouped, None).exits(0).prints("1.36 drops spec.schedulingGroup");
    check("1.36", &pod("workloadRef: {name: a, podGroup: a}"), None).exits(1).prints("1.36 no longer has it");
    check("1.37", &pod("hostnetwork: true"), None).exits(1).prints("write `hostNetwork`");
}

#[test]
fn follows_the_feature_gates_that_each_release_turns_on() {
    let object = |api_version: &str, kind: &str, name: &str, spec: &str| {
        format!("apiVersion: {api_version}\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: {{{spec}}}\n")
    };
    let pod = |fields: &str| object("v1", "Pod", "a", &format!("containers: [{{name: a, image: a}}], {fields}"));
    let range = |cidr: &str| {
        let spec = format!("podSelector: {{}}, egress: [{{to: [{{ipBlock: {{cidr: '{cidr}'}}}}]}}]");
        object("networking.k8s.io/v1", "NetworkPolicy", "a", &spec)
    };
    let to_zero = "scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, minReplicas: 0, maxReplicas: 1, \
                   metrics: [{type: External, external: {metric: {name: a}, target: {type: Value, value: 1}}}]";
    // The version that turns the gate on, the object, and its finding before and from then on.
    for (minor, object, before, after) in [
        (35, pod("volumes: [{name: v, image: {reference: a}}]"), "dropped-field", ""),
        (35, pod("hostnameOverride: A_"), "dropped-field", "invalid-value"),
        (36, pod("hostAliases: [{ip: 010.0.0.1}]"), "", "invalid-value"),
        (36, range("192.168.1.5/24"), "", "invalid-value"),
        (36, range("::ffff:1.2.3.0/120"), "", "invalid-value"),
        (36, range("2001:DB8::/64"), "", ""),
        (36, object("v1", "Service", "1a", "ports: [{port: 1}]"), "metadata", ""),
        (37, pod("securityContext: {seLinuxChangePolicy: MountOption}"), "invalid-value", ""),
        (37, object("autoscaling/v2", "HorizontalPodAutoscaler", "a", to_zero), "invalid-value", ""),
    ] {
        for (minor, want) in [(minor - 1, before), (minor, after)] {
            let found = findings(&check(&format!("1.{minor}"), &object, None), "");
            let rules: String = found.iter().map(|it| it["rule"].as_str().unwrap().replace("object/", "")).collect();
            assert_eq!(rules, want, "1.{minor}: {object}");
        }
    }
}
