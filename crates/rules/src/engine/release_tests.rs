//! What a Helm release is denied for, with the cluster's answers made up.

use crdgate_common::budget::Budget;
use crdgate_common::kube_version::KubeVersion;
use crdgate_model::catalog::Catalog;
use crdgate_model::finding::Finding;
use crdgate_model::manifest::{Document, Manifests};
use crdgate_model::plan::helm::{Action, Pending};
use crdgate_model::plan::{Applier, Plan, Snapshot, Tool};
use serde_json::{Value, json};

use super::Change;
use crate::policy::{Policy, Requester};
use crate::rules::stored::{Gap, Obstacle};
use crate::test_crd::{TestCrd, object};

const NONE: [&str; 0] = [];

/// An upgrade in a cluster where no Service exists and one object is stored, which cannot be listed.
struct Case {
    installed: Vec<Value>,
    rendered: Vec<Value>,
    action: Action,
    tool: Tool,
    obstacle: Option<Obstacle>,
    mutating_webhooks: Vec<Value>,
    policy: &'static str,
}

fn upgrade(installed: Value, rendered: &[Value]) -> Case {
    let (action, tool) = (Action::Upgrade, Tool::Helm3);
    Case {
        installed: vec![installed],
        rendered: rendered.into(),
        action,
        tool,
        obstacle: None,
        mutating_webhooks: vec![],
        policy: "",
    }
}

impl Case {
    fn findings(self) -> Vec<Finding> {
        let policy = Policy::read("policy", format!("{{version: 1, {}}}", self.policy).as_bytes()).unwrap();
        let manifests = Manifests::from_value(json!({"apiVersion": "v1", "kind": "List", "items": self.rendered}));
        let applier = Applier {
            tool: Some(self.tool),
            release: Some("widgets".into()),
            namespace: Some("operators".into()),
            pending: Some(Pending { revision: 2, action: self.action, has_label: false }),
            ..Applier::default()
        };
        let objects: Vec<_> = self
            .installed
            .into_iter()
            .chain(self.mutating_webhooks)
            .map(|live| Document::new(live).decoded(true))
            .collect();
        let catalog = Catalog::of_version(KubeVersion::CHECKED, &crdgate_model::crd::Crd::all(&objects));
        let plan = &Plan::new(manifests, applier, &catalog);
        let snapshot = &Snapshot { catalog: Some(catalog), ..Snapshot::of(objects) };
        let (requester, budget) = (Requester { now: jiff::Timestamp::UNIX_EPOCH, user: None }, &Budget::default());
        let mut evaluation =
            Change { plan, snapshot, target: KubeVersion::CHECKED, requester: &requester, budget }.judge(&policy);
        for scan in &mut evaluation.scans {
            scan.seen.outcome = Some(Err(Gap { cause: self.obstacle, ..Gap::new("no", "none") }));
            (scan.seen.service_exists, scan.seen.totals.objects.count) = (Some(Ok(false)), 1);
        }
        evaluation.decide(&policy, &requester).findings
    }

    fn errors(self) -> Vec<String> {
        self.findings().iter().filter(|finding| finding.is_error()).map(|finding| finding.rule.id.to_string()).collect()
    }

    fn server_side(self) -> Self {
        Self { tool: Tool::Helm4ServerSide, ..self }
    }
}

fn sized(size: Value) -> TestCrd {
    let crd = TestCrd::new("Widget", json!({"size": size})).version("v2");
    crd.set("/metadata/annotations", json!({"helm.sh/resource-policy": "keep"}))
}

fn crd() -> TestCrd {
    sized(json!({"type": "integer", "maximum": 5}))
}

fn retyped() -> Value {
    sized(json!({"type": "string"})).build()
}

fn managed(crd: TestCrd, managers: &[(&str, Value)]) -> Value {
    let entries = managers.iter().map(|(manager, spec)| json!({"manager": manager, "fieldsV1": {"f:spec": spec}}));
    crd.set("/metadata/managedFields", entries.collect()).build()
}

fn widget(spec: Value) -> Value {
    object("Widget", "a", spec)
}

fn in_operators(mut object: Value) -> Value {
    object["metadata"]["namespace"] = "operators".into();
    object
}

fn ca_bundle() -> String {
    let certificate = rcgen::generate_simple_self_signed(["a".to_owned()]).unwrap().cert.pem();
    base64::Engine::encode(&base64::prelude::BASE64_STANDARD, certificate)
}

#[test]
fn rejects_a_break_whoever_wrote_the_versions_last() {
    for manager in ["helm", "kubectl"] {
        let case = || upgrade(managed(crd(), &[(manager, json!({"f:versions": {}}))]), &[retyped()]);
        assert_eq!(case().errors(), ["upgrade/type-changed"; 2]);
        assert_eq!(case().server_side().errors(), ["upgrade/type-changed"; 2]);
    }
}

#[test]
fn rejects_a_break_whose_scan_has_not_ended() {
    let case = Case { obstacle: Some(Obstacle::Deadline), ..upgrade(crd().build(), &[retyped()]) };
    assert_eq!(case.errors(), ["upgrade/type-changed"; 2]);
}

#[test]
fn rejects_what_only_server_side_apply_refuses_only_under_it() {
    for (rendered, rule) in [
        (crd().set("/spec/colour", json!("red")).build(), "definition/unknown-field"),
        (widget(json!({"colour": "red"})), "object/unknown-field"),
        (widget(json!({"size": null})), "object/refused-by-apply"),
    ] {
        let case =
            || Case { policy: "rules: {definition: error}", ..upgrade(crd().build(), std::slice::from_ref(&rendered)) };
        assert_eq!((case().errors(), case().server_side().errors()), (vec![], vec![rule.to_owned()]));
    }
}

#[test]
fn rejects_an_invalid_object_unless_it_is_ratcheted_or_rolled_back_to() {
    let case = || upgrade(crd().build(), &[widget(json!({"size": 9}))]);
    assert_eq!(case().errors(), ["object/invalid-value"]);
    assert_eq!(
        Case { installed: vec![crd().build(), in_operators(widget(json!({"size": 9})))], ..case() }.errors(),
        NONE
    );
    assert_eq!(Case { action: Action::Rollback, ..case() }.errors(), NONE);
    assert_eq!(
        Case { action: Action::Rollback, ..upgrade(crd().build(), &[retyped()]) }.errors(),
        ["upgrade/type-changed"; 2]
    );
}

#[test]
fn quotes_no_value_of_a_release() {
    let found = upgrade(crd().build(), &[widget(json!({"size": "hunter2"}))]).findings();
    assert!(found[0].message.starts_with("spec.size is the value given, but "), "{}", found[0].message);
}

#[test]
fn only_warns_of_an_object_that_a_mutating_webhook_is_called_for() {
    let under = |group: &str, namespace: &str| {
        let rule = json!({"apiGroups": [group], "apiVersions": ["*"], "resources": ["*"], "operations": ["CREATE"]});
        let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": namespace, "unknown": "label"}});
        let mutating_webhooks = vec![
            json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration", "metadata": {"name": "a"}, "webhooks": [{"rules": [rule], "namespaceSelector": selector}]}),
        ];
        Case { mutating_webhooks, ..upgrade(crd().build(), &[widget(json!({"size": 9}))]) }.errors()
    };
    assert_eq!(under("example.com", "operators"), NONE);
    assert_eq!(under("example.com", "elsewhere"), ["object/invalid-value"]);
    assert_eq!(under("example.org", "operators"), ["object/invalid-value"]);
}

#[test]
fn only_warns_of_a_custom_object_where_an_earlier_hook_may_change_its_crd() {
    let after = |event: &str| {
        let role = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRole",
            "metadata": {"name": "crds", "annotations": {"helm.sh/hook": event}},
            "rules": [{"apiGroups": ["apiextensions.k8s.io"], "resources": ["customresourcedefinitions"], "verbs": ["patch"]}],
        });
        upgrade(crd().build(), &[widget(json!({"size": 9})), role]).errors()
    };
    assert_eq!(after("pre-install, pre-upgrade"), NONE);
    assert_eq!(after("post-upgrade"), ["object/invalid-value"]);
}

#[test]
fn rejects_a_placeholder_that_helm_would_write_over_an_injected_ca_bundle() {
    let with_bundle = |bundle: &str| crd().converter(json!({"url": "https://example.com", "caBundle": bundle})).build();
    assert_eq!(upgrade(with_bundle(&ca_bundle()), &[with_bundle("Cg==")]).errors(), ["definition/conversion-address"]);
}

#[test]
fn keeps_a_conversion_webhook_that_an_operator_put_in() {
    let differing = crd().properties(json!({}));
    let managers = [("helm", json!({"f:versions": {}})), ("operator", json!({"f:conversion": {"f:webhook": {}}}))];
    let installed = managed(differing.clone().converter(json!({"url": "https://example.com"})), &managers);
    assert_eq!(Case { policy: "rules: {versions: error}", ..upgrade(installed, &[differing.build()]) }.errors(), NONE);
}

#[test]
fn rejects_dropping_a_conversion_whose_ca_bundle_another_manager_owns() {
    let client = |owned: &str| json!({"f:clientConfig": {owned: {}}});
    let managers = [
        ("helm", json!({"f:versions": {}, "f:conversion": {"f:strategy": {}, "f:webhook": client("f:url")}})),
        ("injector", json!({"f:conversion": {"f:webhook": client("f:caBundle")}})),
    ];
    let installed = managed(crd().converter(json!({"url": "https://example.com", "caBundle": ca_bundle()})), &managers);
    let case = || upgrade(installed.clone(), &[crd().build()]);
    assert!(case().server_side().errors().iter().any(|rule| rule.starts_with("definition/conversion")));
    assert_eq!(case().errors(), NONE);
}

#[test]
fn takes_a_service_with_no_namespace_to_be_in_the_releases() {
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "converter"}, "spec": {"ports": [{"port": 443}]}});
    let calling =
        |namespace| crd().converter(json!({"service": {"namespace": namespace, "name": "converter"}})).build();
    assert_eq!(upgrade(crd().build(), &[calling("operators"), service.clone()]).errors(), NONE);
    assert_eq!(
        upgrade(crd().build(), &[calling("elsewhere"), service]).errors(),
        ["versions/conversion-service-absent"]
    );
}
