//! crdgate, installed by its chart and running.

use std::os::unix::fs::symlink;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::cluster::{Cluster, text};
use super::pod::Pod;
use super::service::Service;
use crate::support::client::Endpoint;
use crate::support::{crds, project_file, wait_until};

/// Of the release, its namespace and its objects.
pub const NAME: &str = "crdgate";
/// Lets crdgate list the objects of `support::crds`.
pub const SEES_EXAMPLE: &str = "--set cluster.extraListGroups={example.com}";

pub struct Install {
    pub pods: Vec<Pod>,
    service: Service,
}

/// The release, chart and namespace arguments of `helm install` and `helm upgrade`.
pub fn chart(cluster: &Cluster) -> String {
    let link = cluster.folder().join("chart");
    if !link.exists() {
        symlink(project_file("charts/crdgate"), link).unwrap();
    }
    format!("{NAME} ./chart --namespace {NAME}")
}

impl Install {
    /// `helm install` with `flags`. Returns once the API server calls the pods.
    pub fn new(cluster: &Cluster, flags: &str) -> Self {
        let image = "--set image.repository=registry.example.com/crdgate";
        cluster.helm(&format!("install {} --create-namespace {image} {flags}", chart(cluster))).succeeds();
        Self::start(cluster)
    }

    /// Runs what Helm has stored.
    pub fn start(cluster: &Cluster) -> Self {
        wait_until("the registration", || {
            cluster.kubectl(&format!("get validatingwebhookconfiguration {NAME}")).is_success()
        });
        let service = Service::start(&cluster.get(&format!("-n {NAME} service {NAME}")));
        let mut install = Self { pods: Vec::new(), service };
        install.roll_out(cluster);
        install.wait_until_called(cluster);
        install
    }

    /// Replaces the pods with ones from the stored Deployment, as a rolling update would.
    pub fn roll_out(&mut self, cluster: &Cluster) {
        let deployment = cluster.get(&format!("-n {NAME} deployment {NAME}"));
        let replicas = deployment["spec"]["replicas"].as_u64().unwrap();
        let old = self.pods.len();
        self.pods.extend((0..replicas).map(|_| Pod::start(cluster, &deployment)));
        for pod in &self.pods[..old] {
            pod.process.terminate();
            wait_until("readiness to go off", || !pod.passes("readinessProbe"));
        }
        self.service.route(&self.pods);
        for mut pod in self.pods.drain(..old) {
            assert!(pod.process.wait().success());
        }
    }

    /// Sets the Deployment's status as its controller would, which is what `helm --wait` looks at.
    pub fn report_ready(&self, cluster: &Cluster) {
        let count = self.pods.len();
        let conditions = [("Available", "MinimumReplicasAvailable"), ("Progressing", "NewReplicaSetAvailable")]
            .map(|(kind, reason)| json!({"type": kind, "status": "True", "reason": reason}));
        let patch = json!({"status": {
            "observedGeneration": 1, "conditions": conditions,
            "replicas": count, "updatedReplicas": count, "readyReplicas": count, "availableReplicas": count,
        }});
        cluster.kubectl(&format!("-n {NAME} patch deployment {NAME} --subresource status -p {patch}")).succeeds();
    }

    /// Brings a changed policy to the pods, as the kubelet would, and waits until each has reloaded with `outcome`.
    pub fn reload_policy(&self, cluster: &Cluster, outcome: &str) {
        let series = format!(r#"crdgate_reloads_total{{subject="policy",outcome="{outcome}"}}"#);
        for pod in &self.pods {
            let before = pod.metric(&series);
            pod.sync_volumes(cluster);
            wait_until("a reload", || pod.metric(&series) > before);
        }
    }

    /// Kills every pod, as an outage would.
    pub fn crash(&mut self) {
        self.service.route(&[]);
        self.pods.clear();
    }

    /// The API server takes a moment to see a registration.
    pub fn wait_until_called(&self, cluster: &Cluster) {
        let hooks = cluster.kubectl("get mutatingwebhookconfigurations -o name").succeeds();
        let hooks = if hooks.contains(NAME) { ["validate", "precheck"].as_slice() } else { &["validate"] };
        let calls = |hook| self.metric(&format!("crdgate_review_duration_seconds_count{{hook=\"{hook}\"}}"));
        let before: Vec<f64> = hooks.iter().map(calls).collect();
        let path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions?dryRun=All";
        wait_until("the API server to call the webhook", || {
            let reply = cluster.api.client().post(path, &crds::crd("Probe", json!({}))).unwrap();
            reply.status == 201 && hooks.iter().zip(&before).all(|(hook, before)| calls(hook) > *before)
        });
    }

    /// The sum over the pods.
    pub fn metric(&self, series: &str) -> f64 {
        self.pods.iter().map(|pod| pod.metric(series)).sum()
    }

    /// Each replica by itself.
    pub fn pod_endpoints(&self, cluster: &Cluster) -> Vec<Endpoint> {
        let endpoint = self.endpoint(cluster);
        self.pods.iter().map(|pod| Endpoint { address: pod.address(&json!("https")), ..endpoint.clone() }).collect()
    }

    /// The webhook, under the name, the CA bundle and the token that its registration gives the API server.
    pub fn endpoint(&self, cluster: &Cluster) -> Endpoint {
        let config =
            cluster.get(&format!("validatingwebhookconfiguration {NAME}"))["webhooks"][0]["clientConfig"].take();
        let name = format!("{}.{}.svc", text(&config["service"]["name"]), text(&config["service"]["namespace"]));
        let authority = String::from_utf8(BASE64_STANDARD.decode(text(&config["caBundle"])).unwrap()).unwrap();
        let validate_path = Some(text(&config["service"]["path"]).to_owned());
        Endpoint { validate_path, ..Endpoint::new(self.service.address("https"), &name, &authority) }
    }
}
