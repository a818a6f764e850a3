//! The Argo CD Applications that a denied CRD would leave half synced.

use crdgate_common::json::text;
use crdgate_model::catalog::Catalog;
use crdgate_model::crd;
use crdgate_model::finding::Finding;
use crdgate_model::plan::{Address, Listed};
use crdgate_rules::rules::apply::argo_cd::{APPLICATIONS, PARAMETERS, partial_sync};
use serde_json::Value;

use crate::cluster::Cluster;

/// The audit of the CRD of Applications says so if they cannot be listed.
pub async fn applications(cluster: &Cluster, catalog: &Catalog) -> Vec<Finding> {
    let Some((crd, version)) = catalog.crd(APPLICATIONS).and_then(|crd| Some((crd, crd.served.first()?))) else {
        return Vec::new();
    };
    let address = |group: &str, version: &str, plural: &str| {
        let [group, version, plural] = [group, version, plural].map(str::to_owned);
        Address { group, version, plural, namespace: String::new(), name: String::new() }
    };
    let all = address(&crd.group, &version.name, &crd.names.plural);
    let mut findings = Vec::new();
    for application in
        cluster.listed(&all, &Listed::Mentioning(crd::KIND.to_owned()), usize::MAX).await.unwrap_or_default()
    {
        let namespace = application["status"]["controllerNamespace"]
            .as_str()
            .unwrap_or(text(&application["metadata"]["namespace"]));
        let parameters = Address {
            namespace: namespace.to_owned(),
            name: PARAMETERS.0.to_owned(),
            ..address("", "v1", "configmaps")
        };
        let is_on = |parameters: Value| parameters["data"][PARAMETERS.1] == "true";
        let is_default = cluster.object(&parameters).await.is_ok_and(|found| found.is_some_and(is_on));
        findings.extend(partial_sync(&application, is_default));
    }
    findings
}
