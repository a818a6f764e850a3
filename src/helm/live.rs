//! What a release is applied to, as far as its requester may know it.

use serde_json::Value;

use super::Release;
use super::crds::{RELEASE_NAME, RELEASE_NAMESPACE, put};
use crate::catalog::Catalog;
use crate::cluster::{Cluster, Error};
use crate::crd::{self, Crd};
use crate::engine::crds_at_hand;
use crate::finding::Finding;
use crate::manifest::Document;
use crate::write::apply::is_hook;

/// The default is what is known without a cluster.
#[derive(Default)]
pub struct Live {
    /// The CRDs that the release updates, drops or has objects of, and the live form of its other objects.
    pub installed: Vec<Document>,
    /// Whether `installed` holds the CRDs that it updates and drops.
    pub knows_crds: bool,
    pub mutating_webhooks: Vec<Value>,
    /// The registrations could not be listed, so there may be one for any object.
    pub has_unknown_webhooks: bool,
    /// What could not be read.
    pub findings: Vec<Finding>,
}

impl Release {
    /// Once it has stored a release, Helm puts each object with no namespace in the release's, and marks it as its own.
    pub fn add_metadata(&mut self, catalog: &Catalog) {
        for document in &mut self.manifests.documents {
            if document.namespace().is_empty() && catalog.locate(document).is_some_and(|resource| resource.namespaced) {
                put(&mut document.value, "metadata.namespace", self.namespace.as_str().into());
            }
            let marks = [
                ("labels", "app.kubernetes.io/managed-by", "Helm"),
                ("annotations", RELEASE_NAME, &self.name),
                ("annotations", RELEASE_NAMESPACE, &self.namespace),
            ];
            let is_marked = !is_hook(&document.value);
            let Some(metadata) =
                document.value.get_mut("metadata").and_then(Value::as_object_mut).filter(|_| is_marked)
            else {
                continue;
            };
            for (section, key, value) in marks {
                let section = metadata.entry(section).or_insert(Value::Null);
                if section.is_null() || section.is_object() {
                    section[key] = value.into();
                }
            }
        }
    }
}

impl Live {
    /// Anyone who may create a Secret can make a release up. So it is compared only with the objects that `user` may
    /// get, and with no Secret; and its CRDs are compared with what is stored only if `user` may change CRDs.
    pub async fn read(release: &Release, user: &Value, cluster: &Cluster, catalog: &Catalog) -> Result<Self, Error> {
        let knows_crds = cluster.allows(user, "patch", crd::GROUP, crd::RESOURCE, None).await?;
        let mut names = crds_at_hand(&release.manifests, catalog);
        match knows_crds {
            true => names.extend(release.dropped_crds(catalog)),
            false => Crd::all(&release.manifests.documents).iter().for_each(|crd| _ = names.remove(crd.name)),
        }
        let is_compared = !release.may_delete_first();
        let is_wanted =
            |document: &&Document| is_compared && (document.api_version(), document.kind()) != ("v1", "Secret");
        let wanted = release.manifests.documents.iter().filter(is_wanted).collect();
        let (crds, (objects, findings), webhooks) = tokio::join!(
            cluster.crds(names),
            cluster.live_forms(wanted, catalog, Some(user)),
            cluster.mutating_webhooks()
        );
        Ok(Self {
            installed: crds?.into_iter().chain(objects).collect(),
            knows_crds,
            has_unknown_webhooks: webhooks.is_err(),
            mutating_webhooks: webhooks.unwrap_or_default(),
            findings,
        })
    }
}
