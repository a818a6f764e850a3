//! The requests that Argo CD and Flux send for a sync, replayed with kubectl. Neither program is run.

use serde_json::{Value, json};

use crate::harness::{Cluster, Install, SEES_EXAMPLE};
use crate::support::assert_mentions;
use crate::support::builtins::{builtin, config_map};
use crate::support::crds::{TestCrd, crd, object};
use crate::support::process::Output;

const ARGO_CD: &str = "--field-manager argocd-controller";
const FLUX: &str = "--server-side --force-conflicts --field-manager kustomize-controller";

/// Sends the stages in turn, and stops after one in which an object is refused. Gives the refusal.
fn sync(cluster: &Cluster, stages: &[(&str, &[Value])]) -> Option<Output> {
    stages.iter().find_map(|(flags, objects)| {
        let apply = |object: &Value| cluster.kubectl_with(&format!("apply {flags} -f -"), &object.to_string());
        objects.iter().map(apply).collect::<Vec<_>>().into_iter().find(|outcome| !outcome.is_success())
    })
}

#[test]
#[ignore = "needs a control plane"]
fn a_denial_stops_a_whole_sync_only_after_a_dry_run_on_the_server() {
    let cluster = Cluster::start();
    let install = Install::new(&cluster, SEES_EXAMPLE);
    cluster.install(&crd("Widget", json!({"size": {"type": "integer"}})));
    cluster.create_all([object("Widget", "a", json!({"size": 1}))]);
    let release = |name: &str| [crd("Widget", json!({})), config_map(name, json!({}))];
    let is_applied = |name: &str| cluster.kubectl(&format!("get configmap {name}")).is_success();

    let (all, on_client) = (release("by-default"), format!("{ARGO_CD} --dry-run=client"));
    sync(&cluster, &[(&on_client, &all), (ARGO_CD, &all)])
        .unwrap()
        .fails_with(&["stored/stripped", "ServerSideDiff=true"]);
    assert!(is_applied("by-default"));

    let (all, on_server) = (release("compared"), format!("{ARGO_CD} --server-side --force-conflicts --dry-run=server"));
    let denial = sync(&cluster, &[(&on_server, &all), (ARGO_CD, &all)]).unwrap().fails_with(&["stored/stripped"]);
    assert!(!is_applied("compared") && !denial.contains("ServerSideDiff"), "{denial}");

    let (all, on_server) = (release("by-flux"), format!("{FLUX} --dry-run=server"));
    let (crds, others) = all.split_at(1);
    sync(&cluster, &[(&on_server, crds), (FLUX, crds), (&on_server, others), (FLUX, others)])
        .unwrap()
        .fails_with(&["stored/stripped"]);
    assert!(!is_applied("by-flux"));
    let reviews = install.pods.iter().flat_map(|pod| pod.process.logged("reviewed")).map(|line| line.to_string());
    assert_eq!(
        reviews.filter(|line| line.contains(r#""decision":"denied""#) && line.contains(r#""dry_run":true"#)).count(),
        2
    );

    audits_the_applications_that_hold_crds(&cluster);
}

fn audits_the_applications_that_hold_crds(cluster: &Cluster) {
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    cluster.install(&TestCrd::new("Application", json!({})).group("argoproj.io").schema(anything).build());
    for (name, kind) in
        [("operator", "CustomResourceDefinition"), ("plain", "Service"), ("other", "CustomResourceDefinition")]
    {
        cluster
            .apply(&builtin("argoproj.io/v1", "Application", name, json!({"status": {"resources": [{"kind": kind}]}})))
            .succeeds();
    }
    let audit = || cluster.crdgate("audit --kubeconfig kubeconfig").succeeds();
    let report = audit();
    assert_mentions(&report, &["apply/partial-sync", "Application/operator", "Application/other"]);
    assert!(!report.contains("Application/plain"), "{report}");
    cluster.shell(report.split('`').find(|piece| piece.contains("argoproj.io operator")).unwrap()).succeeds();
    assert_eq!(audit().matches("apply/partial-sync").count(), 1);
    cluster.apply(&config_map("argocd-cmd-params-cm", json!({"controller.diff.server.side": "true"}))).succeeds();
    assert!(!audit().contains("apply/partial-sync"));
}
