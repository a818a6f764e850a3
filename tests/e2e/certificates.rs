//! A certificate from `certs/issue`, in a Secret of the user's own.

use std::process::Command;

use crate::availability::assert_gated;
use crate::harness::{Cluster, Install, NAME};
use crate::support::process::run;
use crate::support::traffic::Traffic;
use crate::support::{project_file, wait_until};

const EXPIRY: &str = "crdgate_certificate_expiry_timestamp_seconds";

fn issue(cluster: &Cluster, days: &str) {
    run(Command::new(project_file("certs/issue")).arg(cluster.folder().join("own")).env("DAYS", days), "").succeeds();
    let secret = "create secret tls own --cert own/tls.crt --key own/tls.key --dry-run=client -o yaml";
    cluster.kubectl_with(&format!("-n {NAME} apply -f -"), &cluster.kubectl(secret).succeeds()).succeeds();
}

#[test]
#[ignore = "needs a control plane"]
fn rotates_an_existing_secret_under_traffic() {
    let cluster = Cluster::start();
    cluster.kubectl(&format!("create namespace {NAME}")).succeeds();
    issue(&cluster, "1");
    let mut install = Install::new(
        &cluster,
        "--set tls.existingSecret=own,shutdownDelaySeconds=2 --set-file tls.caBundle=own/ca.crt",
    );
    let first_expiry = install.pods[0].metric(EXPIRY);

    let traffic = Traffic::start(&cluster.api, assert_gated);
    issue(&cluster, "30");
    for pod in &install.pods {
        pod.sync_volumes(&cluster);
        wait_until("the new certificate", || pod.metric(EXPIRY) > first_expiry);
    }
    traffic.flow();
    // Only new connections show that the API server trusts the new certificate.
    install.roll_out(&cluster);
    traffic.finish();
}
