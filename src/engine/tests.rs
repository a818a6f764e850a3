//! What a Helm release is denied for, with the cluster's answers made up, and giving up on time.

use serde_json::{Value, json};

use super::HelmRelease;
use crate::catalog::observed::ReleaseName;
use crate::finding::Affected;
use crate::kube_version::KubeVersion;
use crate::manifest::{Document, Manifests};
use crate::policy::{Occasion, Policy};
use crate::rules::stored::{Coverage, Gap, Obstacle};

const SIZE: &str = "/spec/versions/0/schema/openAPIV3Schema/properties/size";

fn crd() -> Value {
    let schema = json!({"type": "object", "properties": {"size": {"type": "integer"}}});
    let version = |name, storage| json!({"name": name, "served": true, "storage": storage, "schema": {"openAPIV3Schema": schema}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.example.com", "annotations": {"helm.sh/resource-policy": "keep"}},
        "spec": {
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"plural": "widgets", "kind": "Widget"},
            "versions": [version("v1", true), version("v2", false)],
        },
    })
}

fn with(mut object: Value, pointer: &str, value: Value) -> Value {
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    object.pointer_mut(parent).unwrap()[key] = value;
    object
}

fn retyped() -> Value {
    with(crd(), SIZE, json!({"type": "string"}))
}

fn converted(client: Value) -> Value {
    let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": client});
    with(crd(), "/spec/conversion", json!({"strategy": "Webhook", "webhook": webhook}))
}

fn managed_by(crd: Value, manager: &str) -> Value {
    let entry = json!({"manager": manager, "fieldsV1": {"f:spec": {"f:versions": {}}}});
    with(crd, "/metadata/managedFields", json!([entry]))
}

/// The ids of the errors, where every scan ends in `gap`, no Service exists and one object is stored.
fn errors(installed: Value, rendered: &[Value], gap: Option<Obstacle>, policy: &str) -> Vec<String> {
    let policy = Policy::read("policy", format!("{{version: 1, {policy}}}").as_bytes()).unwrap();
    let release = HelmRelease {
        name: ReleaseName { namespace: "operators".into(), name: "widgets".into() },
        is_upgrade: true,
        manifests: Manifests::from_value(json!({"apiVersion": "v1", "kind": "List", "items": rendered})),
    };
    let mut judgement =
        release.judge(&[Document::new(installed)], None, KubeVersion::CHECKED, &policy, &Default::default());
    for scan in &mut judgement.scans {
        scan.end(Coverage::CutShort(Gap { cause: gap, ..Gap::new("no", "none") }));
    }
    for question in &mut judgement.questions {
        question.facts.service_exists = Some(Ok(false));
        question.facts.count = Some(Ok(Affected { count: 1, of: 1, names: Vec::new() }));
    }
    let decision = judgement.decide(&policy, &Occasion { now: jiff::Timestamp::UNIX_EPOCH, user: None });
    decision.findings.iter().filter(|finding| finding.is_error()).map(|finding| finding.rule.id.to_string()).collect()
}

fn is_denied(installed: Value, rendered: &[Value]) -> bool {
    !errors(installed, rendered, None, "").is_empty()
}

#[test]
fn rejects_a_break_only_where_helm_wrote_the_versions_last() {
    assert!(is_denied(managed_by(crd(), "helm"), &[retyped()]));
    assert!(is_denied(managed_by(crd(), "helm-controller"), &[retyped()]));
    assert!(!is_denied(managed_by(crd(), "kubectl"), &[retyped()]));
}

#[test]
fn accepts_a_break_whose_scan_ran_out_of_the_releases_time() {
    assert_eq!(errors(crd(), &[retyped()], Some(Obstacle::Deadline), ""), [""; 0]);
}

#[test]
fn accepts_what_no_review_of_a_crd_shows_whatever_the_policy() {
    let removed = json!({"apiVersion": "extensions/v1beta1", "kind": "Deployment", "metadata": {"name": "a"}});
    let unknown_field = with(crd(), "/spec/colour", json!("red"));
    assert_eq!(errors(crd(), &[unknown_field, removed], None, "rules: {bundle: error, definition: error}"), [""; 0]);
}

#[test]
fn accepts_a_placeholder_where_a_ca_bundle_was_injected() {
    let certificate = rcgen::generate_simple_self_signed(["a".to_owned()]).unwrap().cert.pem();
    let bundle = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, certificate);
    let with_bundle = |bundle: &str| converted(json!({"url": "https://example.com", "caBundle": bundle}));
    assert!(!is_denied(with_bundle(&bundle), &[with_bundle("Cg==")]));
}

#[test]
fn keeps_a_conversion_webhook_that_an_operator_put_in() {
    let installed = managed_by(converted(json!({"url": "https://example.com"})), "helm");
    let v2_size = SIZE.replace("/0/", "/1/").replace("/size", "");
    let differing = |crd| with(crd, &v2_size, json!({}));
    let policy = "rules: {versions/lossy-conversion: error}";
    assert_eq!(errors(differing(installed), &[differing(crd())], None, policy), [""; 0]);
}

#[test]
fn takes_a_service_with_no_namespace_to_be_in_the_releases() {
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "converter"}});
    let calling = |namespace| converted(json!({"service": {"namespace": namespace, "name": "converter"}}));
    assert!(!is_denied(crd(), &[calling("operators"), service.clone()]));
    assert_eq!(errors(crd(), &[calling("elsewhere"), service], None, ""), ["versions/conversion-service-absent"]);
}
