//! What a user of kubectl sees once the chart is installed.

use serde_json::json;

use crate::harness::{Cluster, Install, SEES_EXAMPLE, Tools};
use crate::support::crds::*;
use crate::support::{assert_mentions, wait_until};

#[test]
#[ignore = "needs a control plane"]
fn judges_crds_and_lists_through_the_chart() {
    let cluster = Cluster::start();
    let install = Install::new(&cluster, SEES_EXAMPLE);

    let fix = "additionalProperties: {type: string}";
    cluster.apply(&invalid_widgets()).fails_with(&["precheck.crdgate", "\nerror[definition/unknown-type]", fix]);

    for crd in [widgets(), crd("Gadget", json!({}))] {
        cluster.apply(&crd).succeeds();
        cluster.wait_established(crd["metadata"]["name"].as_str().unwrap());
    }

    let widget =
        json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}, "spec": {"size": 1}});
    cluster.apply(&widget).succeeds();
    for verb in ["apply", "apply --dry-run=server", "apply --server-side --force-conflicts", "replace"] {
        let outcome = cluster.kubectl_with(&format!("{verb} -f -"), &widgets_without_size().to_string());
        outcome.fails_with(&["validate.crdgate", "error[upgrade/field-removed]", ".spec.size", "\n  help: "]);
    }
    assert_eq!(cluster.get("widget a")["spec"]["size"], 1);
    wait_until("an audit event", || cluster.audit_log().contains(r#""validate.crdgate.internal/decision":"denied""#));

    cluster.apply(&crd("Gadget", json!({"added": {"type": "string"}}))).succeeds();
    cluster.kubectl("delete crd gadgets.example.com").succeeds();

    let answer = install.endpoint(&cluster).client().post("/validate", &create(outdated_list())).unwrap();
    assert_mentions(&answer.text, &[r#""allowed":false"#, "Deployment/web", "items[1]"]);
}

#[test]
#[ignore = "needs a control plane"]
fn judges_a_v1beta1_crd_as_it_was_written_on_an_old_server() {
    let cluster = Cluster::start_with(Tools::KUBERNETES_1_21);
    let _install = Install::new(&cluster, "");
    let legacy = |schema| TestCrd::new("Widget", json!({})).schema(schema).legacy().build();

    let invalid = legacy(json!({"type": "object", "properties": {"tags": {"uniqueItems": true}}}));
    cluster.apply(&invalid).fails_with(&["at spec.validation.openAPIV3Schema.properties.tags.uniqueItems"]);

    // In v1 this schema, with no type at its root, would be invalid.
    let outcome = cluster.apply(&legacy(json!({"properties": {"size": {"type": "integer"}}})));
    assert_mentions(&outcome.stderr, &["Warning: [bundle/api-"]);
    outcome.succeeds();
    cluster.wait_established("widgets.example.com");
    cluster.kubectl("label crd widgets.example.com team=a").succeeds();
}
