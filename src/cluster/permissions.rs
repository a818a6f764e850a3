//! What a requester may do, and what crdgate itself may.

use std::collections::HashSet;
use std::future::ready;

use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::MOST_LISTS;
use super::{Cluster, Deadline, Error};
use crate::catalog::CrdRecord;
use crate::rules::stored::Collection;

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
    /// Whether the `userInfo` of a review may do something to a resource, in every namespace.
    pub async fn allows(&self, user: &Value, verb: &str, group: &str, resource: &str) -> Result<bool, Error> {
        let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": {
            "user": user["username"],
            "uid": user["uid"],
            "groups": user["groups"],
            "extra": user["extra"],
            "resourceAttributes": {"verb": verb, "group": group, "resource": resource},
        }});
        let answer: Value = self.post(&format!("{REVIEWS}/subjectaccessreviews"), &review).await?;
        Ok(answer["status"]["allowed"] == true)
    }

    /// The names of the CRDs whose objects `user` is known to be allowed to list.
    pub async fn listable(&self, user: &Value, collections: Vec<Collection>, deadline: Deadline) -> HashSet<String> {
        let ask = |objects: Collection| async move {
            let allowed = deadline.bound(self.allows(user, "list", &objects.group, &objects.plural)).await;
            (allowed == Ok(true)).then(|| objects.crd_name())
        };
        stream::iter(collections).map(ask).buffered(MOST_LISTS).filter_map(ready).collect().await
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
