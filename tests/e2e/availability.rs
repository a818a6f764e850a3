//! Pods and API servers come and go.

use serde_json::json;

use crate::harness::{Cluster, Install, NAME, chart};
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

#[test]
#[ignore = "needs a control plane"]
fn loses_no_request_to_a_rolling_update_or_an_api_server_restart() {
    let mut cluster = Cluster::start();
    let mut install = Install::new(&cluster, "");

    let traffic = Traffic::start(&cluster.api, assert_gated);
    install.roll_out(&cluster);
    traffic.finish();

    cluster.apply(&widgets()).succeeds();
    let webhook = install.endpoint(&cluster);
    cluster.stop_api_server();
    let answer = webhook.client().post("/validate", &update(widgets(), widgets_without_size())).unwrap();
    assert_mentions(&answer.text, &[r#""allowed":false"#, "upgrade/field-removed"]);

    cluster.start_api_server();
    cluster.apply(&widgets_without_size()).fails_with(&["upgrade/field-removed"]);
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
