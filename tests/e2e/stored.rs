//! Stored objects, as the chart's ServiceAccount sees them.

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::harness::{Cluster, Install, NAME, SEES_EXAMPLE};
use crate::support::crds::*;
use crate::support::{assert_mentions, wait_until};

const STORED_VALUE: &str = "a-stored-secret";

#[test]
#[ignore = "needs a control plane"]
fn judges_updates_by_what_is_stored() {
    let cluster = Cluster::start();
    let install = Install::new(&cluster, SEES_EXAMPLE);
    holds_the_least_privilege(&cluster);
    lists_nothing_for_a_safe_update(&cluster);
    denies_only_the_break_that_harms_an_object_on_a_later_page(&cluster);
    names_objects_only_to_who_may_list_them(&cluster);
    keeps_the_schemas_verdict_where_it_may_not_list(&cluster, &install);
    denies_a_lossy_version_where_it_may_not_list(&cluster);
    lets_a_crd_go_whose_objects_are_all_being_deleted(&cluster);
    answers_in_time_when_a_list_hangs(&cluster, &install);
    lets_only_a_rollback_through_that_is_known_to_be_harmless(&cluster, &install);
}

fn holds_the_least_privilege(cluster: &Cluster) {
    let may = |what: &str| {
        cluster.kubectl(&format!("auth can-i {what} -A --as system:serviceaccount:{NAME}:{NAME}")).is_success()
    };
    for allowed in ["watch crd", "get services", "create events", "create subjectaccessreviews"] {
        assert!(may(allowed), "{allowed}");
    }
    for forbidden in ["list secrets", "get secrets", "patch configmaps", "create pods", "patch crd", "list events"] {
        assert!(!may(forbidden), "{forbidden}");
    }
    let role = cluster.get(&format!("clusterrole {NAME}"));
    assert!(role["aggregationRule"].is_null());
    let rule = json!({"apiGroups": ["example.com"], "resources": ["*"], "verbs": ["get", "list", "watch"]});
    assert!(role["rules"].as_array().unwrap().contains(&rule));
    for groups in ["[\"\"]", "[\"*\"]"] {
        cluster
            .helm(&format!("template ./chart --set-json cluster.customResources={groups}"))
            .fails_with(&["customResources"]);
    }
}

fn widgets_with(fields: &[&str]) -> Value {
    crd("Widget", fields.iter().map(|field| (*field, json!({"type": "string"}))).collect())
}

fn lists_nothing_for_a_safe_update(cluster: &Cluster) {
    cluster.install(&widgets_with(&["color", "unused"]));
    cluster.create_all((0..510).map(|index| object("Widget", &format!("w{index}"), json!({}))));
    cluster.create_all([object("Widget", "zeta", json!({"color": STORED_VALUE}))]);
    cluster.apply(&widgets_with(&["color", "unused", "added"])).succeeds();
    assert!(!cluster.audit_log().contains("/widgets?limit"));
}

fn denies_only_the_break_that_harms_an_object_on_a_later_page(cluster: &Cluster) {
    cluster.apply(&widgets_with(&["color", "added"])).warns_with(&["[upgrade/field-removed]", "none of the 511"]);
    wait_until("both pages in the audit log", || cluster.audit_log().matches("/widgets?limit=500").count() == 2);

    let denial = cluster.apply(&widgets_with(&["added"])).fails_with(&[".spec.color", "1 of 511", "default/zeta"]);
    assert!(!denial.contains(STORED_VALUE), "{denial}");
    let narrowed = crd("Widget", json!({"color": {"type": "string", "enum": ["red"]}, "added": {"type": "string"}}));
    let denial = cluster.apply(&narrowed).fails_with(&["1 of 511", "default/zeta"]);
    assert!(!denial.contains(STORED_VALUE), "{denial}");

    let event = cluster.wait_for_events("widgets.example.com", 2).concat();
    assert_mentions(&event, &["UPDATE by admin was denied", ".spec.color"]);
    assert!(!event.contains("zeta") && !event.contains(STORED_VALUE), "{event}");
}

fn names_objects_only_to_who_may_list_them(cluster: &Cluster) {
    cluster.grant("dev", "get,patch", "crd");
    let as_dev = || cluster.kubectl_with("apply --as dev -f -", &widgets_with(&["added"]).to_string());
    let denial = as_dev().fails_with(&["1 of 511"]);
    assert!(!denial.contains("zeta"), "{denial}");
    cluster.grant("dev", "list", "widgets.example.com");
    wait_until("the name", || as_dev().stderr.contains("default/zeta"));
}

fn blind(properties: Value) -> Value {
    in_group(crd("Gizmo", properties), "unlisted.org")
}

fn keeps_the_schemas_verdict_where_it_may_not_list(cluster: &Cluster, install: &Install) {
    cluster.install(&blind(json!({"size": {"type": "integer"}})));
    cluster.apply(&blind(json!({}))).fails_with(&[
        "denied the request: crdgate is not allowed to list the objects of gizmos.unlisted.org",
        "error[upgrade/field-removed]",
        "Warning: [stored/not-checked]",
        "add unlisted.org to the chart's cluster.customResources",
    ]);
    assert_eq!(install.metric(r#"crdgate_scans_total{outcome="forbidden"}"#), 1.0);
    wait_until("each pod to count it", || install.pods.iter().all(|pod| pod.metric("crdgate_unlistable_crds") == 1.0));
}

fn denies_a_lossy_version_where_it_may_not_list(cluster: &Cluster) {
    let whole = || TestCrd::from(blind(json!({"size": {"type": "integer"}}))).version("v2");
    let dry_run = |crd: TestCrd| cluster.kubectl_with("apply --dry-run=server -f -", &crd.build().to_string());
    dry_run(whole()).succeeds();
    dry_run(whole().properties(json!({})))
        .fails_with(&["error[stored/not-checked]", "values in .spec.size are at risk"]);
}

fn lets_a_crd_go_whose_objects_are_all_being_deleted(cluster: &Cluster) {
    cluster.install(&crd("Leaver", json!({})));
    cluster.create_all((0..7).map(|index| {
        let mut leaver = object("Leaver", &format!("l{index}"), json!({}));
        leaver["metadata"]["finalizers"] = json!(["example.com/held"]);
        leaver
    }));
    let delete_crd = || cluster.kubectl("delete crd leavers.example.com --dry-run=server");
    cluster.kubectl("delete leavers l0 l1 l2 l3 l4 l5 --wait=false").succeeds();
    delete_crd().fails_with(&["stored/deleted"]);
    cluster.kubectl("delete leavers l6 --wait=false").succeeds();
    delete_crd().succeeds();
}

fn answers_in_time_when_a_list_hangs(cluster: &Cluster, install: &Install) {
    let silent = TcpListener::bind((cluster.new_host(), 0)).unwrap();
    let plain = with_version(crd("Sloth", json!({"size": {"type": "integer"}})), "v2");
    cluster.install(&plain);
    cluster.create_all([object("Sloth", "a", json!({}))]);
    let url = format!("https://{}/convert", silent.local_addr().unwrap());
    cluster.apply(&with_converter(plain.clone(), json!({"url": url}))).succeeds();

    let mut broken = plain.clone();
    broken["spec"]["versions"][1]["schema"] = crd("Sloth", json!({}))["spec"]["versions"][0]["schema"].take();
    let mut webhook = install.endpoint(cluster).client();
    wait_until("a list that hangs", || {
        let answer = webhook.post("/validate?timeout=2s", &update(plain.clone(), broken.clone())).unwrap();
        assert_eq!(answer.status, 200, "{}", answer.text);
        [r#""allowed":false"#, "upgrade/field-removed", "time ran out"].iter().all(|part| answer.text.contains(part))
    });
    assert!(install.metric(r#"crdgate_scans_total{outcome="deadline"}"#) >= 1.0);
}

fn lets_only_a_rollback_through_that_is_known_to_be_harmless(cluster: &Cluster, install: &Install) {
    let (before, after) =
        (json!({"size": {"type": "integer"}}), json!({"size": {"type": "integer"}, "new": {"type": "string"}}));
    cluster.apply(&blind(after)).succeeds();
    cluster.apply(&blind(before)).fails_with(&["crdgate is not allowed to list", "error[upgrade/field-removed]"]);

    let stored_before = cluster.get("crd widgets.example.com");
    let scale = json!({"scale": {"specReplicasPath": ".spec.count", "statusReplicasPath": ".status.count"}});
    let scaled = TestCrd::from(widgets_with(&["color", "added"])).set("/spec/versions/0/subresources", scale);
    cluster.apply(&scaled.build()).succeeds();
    let review = update(cluster.get("crd widgets.example.com"), stored_before);
    for endpoint in install.pod_endpoints(cluster) {
        let answer = endpoint.client().post("/validate", &review).unwrap();
        assert_mentions(&answer.text, &[r#""allowed":true"#, "upgrade/rollback"]);
    }
    cluster.apply(&widgets_with(&["color", "added"])).warns_with(&["[upgrade/rollback]"]);

    cluster.apply(&widgets_with(&["color", "added", "new"])).succeeds();
    wait_until("the new field to be served", || {
        cluster.apply(&object("Widget", "fresh", json!({"new": "x"}))).is_success()
    });
    cluster.apply(&widgets_with(&["color", "added"])).fails_with(&[".spec.new", "default/fresh"]);
}
