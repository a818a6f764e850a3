//! Pods and API servers come and go.

use serde_json::json;

use crate::harness::{Cluster, Install, NAME, Pod, SEES_EXAMPLE, chart};
use crate::support::client::Client;
use crate::support::crds::*;
use crate::support::traffic::Traffic;
use crate::support::{assert_mentions, wait_until};

/// Dry runs of a creation that crdgate must allow, and of one that only crdgate refuses.
pub fn assert_gated(api: &mut Client) {
    let path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions?dryRun=All";
    let allowed = api.post(path, &crd("Gadget", json!({}))).unwrap();
    assert_eq!(allowed.status, 201, "{}", allowed.text);
    let denied = api.post(path, &invalid_widgets()).unwrap();
    assert_eq!(denied.status, 403, "{}", denied.text);
    assert_mentions(&denied.text, &["definition/unknown-type"]);
}

/// Reviews that the schemas alone decide, whether or not the API server is there.
fn assert_answered(webhook: &mut Client) {
    let mut is_allowed =
        |review| webhook.post("/validate?timeout=3s", &review).unwrap().json()["response"]["allowed"].take();
    assert_eq!(is_allowed(create(crd("Gadget", json!({})))), true);
    assert_eq!(is_allowed(update(widgets(), widgets_without_size())), false);
}

/// Dry runs that crdgate denies only if it sees the cluster. An API server that is down or starting fails them itself.
fn assert_never_allowed(api: &mut Client) {
    let path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    let mut clashing = crd("Other", json!({}));
    clashing["spec"]["names"]["shortNames"] = json!(["widget"]);
    let creation = api.post(&format!("{path}?dryRun=All"), &clashing);
    let deletion = api.send("DELETE", &format!("{path}/widgets.example.com?dryRun=All"), "");
    for reply in [creation, deletion].into_iter().flatten() {
        assert!(reply.status >= 400 && !reply.text.contains("failed calling webhook"), "{reply:?}");
    }
    std::thread::sleep(std::time::Duration::from_millis(20));
}

#[test]
#[ignore = "needs a control plane"]
fn loses_no_request_to_a_rolling_update_or_an_api_server_restart() {
    let mut cluster = Cluster::start();
    let mut install = Install::new(&cluster, SEES_EXAMPLE);

    let traffic = Traffic::start(&cluster.api, assert_gated);
    install.roll_out(&cluster);
    traffic.finish();

    cluster.install(&widgets());
    cluster.create_all([object("Widget", "a", json!({"size": 1}))]);
    let mut spare = Pod::start(&cluster, &cluster.get(&format!("-n {NAME} deployment {NAME}")));
    let direct = Traffic::start(&install.endpoint(&cluster), assert_answered);
    let through_the_server = Traffic::start(&cluster.api, assert_never_allowed);
    cluster.stop_api_server();
    spare.restart();
    direct.flow();
    cluster.start_api_server();
    direct.finish();
    through_the_server.finish();

    wait_until("a pod that started in the outage to watch", || spare.metric("crdgate_watching") == 1.0);
    cluster.apply(&widgets_without_size()).fails_with(&["upgrade/field-removed", "default/a"]);
    assert_gated(&mut cluster.api.client());
}

#[test]
#[ignore = "needs a control plane"]
fn fails_closed_in_an_outage_but_only_for_changes_of_a_spec() {
    let cluster = Cluster::start();
    let mut install = Install::new(&cluster, "");
    cluster.apply(&widgets()).succeeds();
    install.crash();

    cluster.apply(&widgets_without_size()).fails_with(&["failed calling webhook \"validate.crdgate"]);
    cluster.kubectl_with("apply --server-side -f -", &widgets().to_string()).succeeds();
    cluster.kubectl("label crd widgets.example.com team=a").succeeds();

    // The documented way out. The precheck is still registered, and fails open.
    cluster.kubectl(&format!("delete validatingwebhookconfiguration {NAME}")).succeeds();
    wait_until("the way out", || cluster.apply(&widgets_without_size()).is_success());
    cluster.helm(&format!("upgrade {} --reuse-values", chart(&cluster))).succeeds();
    cluster.kubectl(&format!("get validatingwebhookconfiguration {NAME}")).succeeds();
}
