//! What a requester may do, and what crdgate itself may.

use crdgate_model::catalog::CrdRecord;
use crdgate_model::plan;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Cluster, Error};

const REVIEWS: &str = "/apis/authorization.k8s.io/v1";

/// crdgate's own rules.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Permissions {
    resource_rules: Vec<Permission>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Permission {
    verbs: Vec<String>,
    api_groups: Vec<String>,
    resources: Vec<String>,
    resource_names: Vec<String>,
}

impl Permissions {
    pub fn lists(&self, crd: &CrdRecord) -> bool {
        let has = |listed: &[String], wanted: &str| listed.iter().any(|entry| entry == "*" || entry == wanted);
        self.resource_rules.iter().any(|rule| {
            has(&rule.verbs, "list")
                && has(&rule.api_groups, &crd.group)
                && has(&rule.resources, &crd.names.plural)
                && rule.resource_names.is_empty()
        })
    }
}

impl Cluster {
    /// Whether the `userInfo` of a review may do something to a resource, in one namespace or else in all.
    pub async fn allows(
        &self,
        user: &Value,
        verb: &str,
        group: &str,
        resource: &str,
        namespace: Option<&str>,
    ) -> Result<bool, Error> {
        let [verb, group, resource, namespace] =
            [verb, group, resource, namespace.unwrap_or_default()].map(str::to_owned);
        self.holds(Some(user), &plan::Permission { verb, group, resource, namespace, name: String::new() }).await
    }

    /// Every authenticated user may ask this. A namespace is required; one with no roles leaves the cluster's.
    pub(super) async fn permissions(&self) -> Result<Option<Permissions>, Error> {
        #[derive(Deserialize)]
        struct Answer {
            status: Option<Permissions>,
        }
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectRulesReview",
            "spec": {"namespace": "kube-node-lease"},
        });
        Ok(self.post::<Answer>(&format!("{REVIEWS}/selfsubjectrulesreviews"), &review).await?.status)
    }
}
