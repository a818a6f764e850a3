//! The live form of objects that are about to be applied, and the webhooks that may change them.

use std::collections::{BTreeMap, HashMap};

use futures_util::{StreamExt, stream};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::client::step;
use super::error::if_found;
use super::{Cluster, Deadline, Error};
use crate::catalog::{Catalog, Resource};
use crate::crd::is_crd;
use crate::finding::Finding;
use crate::manifest::Document;
use crate::rules::object::judged_as_creates;
use crate::write::apply::is_hook;

const MOST_GETS: usize = 8;
const MUTATING_WEBHOOKS: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";

impl Cluster {
    /// Those of `manifests` that exist, CRDs aside, and a finding for each reason why others could not be read. With
    /// a `user`, only what that user may get is read.
    pub async fn live_forms(
        &self,
        manifests: Vec<&Document>,
        catalog: &Catalog,
        user: Option<&Value>,
    ) -> (Vec<Document>, Vec<Finding>) {
        let mut resources: HashMap<(&str, &str), Option<Resource>> = HashMap::new();
        let mut groups: BTreeMap<(&str, &str, &str), (Resource, Vec<&Document>)> = BTreeMap::new();
        for manifest in manifests.into_iter().filter(|manifest| !is_crd(manifest) && !is_hook(&manifest.value)) {
            let (api_version, kind) = (manifest.api_version(), manifest.kind());
            let Some(resource) = resources.entry((api_version, kind)).or_insert_with(|| catalog.locate(manifest))
            else {
                continue;
            };
            let namespace = match manifest.namespace() {
                _ if !resource.namespaced => "",
                "" => self.default_namespace(),
                namespace => namespace,
            };
            groups
                .entry((api_version, kind, namespace))
                .or_insert_with(|| (resource.clone(), Vec::new()))
                .1
                .push(manifest);
        }
        let reads = groups
            .iter()
            .map(|((_, _, namespace), (resource, manifests))| self.read_group(resource, namespace, manifests, user));
        let outcomes: Vec<_> = stream::iter(reads.collect::<Vec<_>>()).buffered(MOST_GETS).concat().await;
        let (mut live, mut unread) = (Vec::new(), BTreeMap::new());
        for (manifest, outcome) in groups.values().flat_map(|(_, manifests)| manifests).zip(outcomes) {
            match outcome {
                Ok(object) => live.extend(object.map(|object| Document::new(object).decoded(true))),
                Err(error) => unread.entry(error.to_string()).or_insert((manifest, 0)).1 += 1,
            }
        }
        (live, unread.into_iter().map(|(reason, (first, count))| judged_as_creates(count, first, &reason)).collect())
    }

    async fn read_group(
        &self,
        resource: &Resource,
        namespace: &str,
        manifests: &[&Document],
        user: Option<&Value>,
    ) -> Vec<Result<Option<Value>, Error>> {
        if let Some(user) = user {
            let allowed = self.allows(user, "get", &resource.group, &resource.plural, Some(namespace)).await;
            if allowed != Ok(true) {
                return vec![Err(allowed.err().unwrap_or(Error::Forbidden)); manifests.len()];
            }
        }
        let gets = manifests.iter().map(|manifest| self.object(resource, namespace, manifest.name()));
        stream::iter(gets.collect::<Vec<_>>()).buffered(MOST_GETS).collect().await
    }

    async fn object(&self, resource: &Resource, namespace: &str, name: &str) -> Result<Option<Value>, Error> {
        if_found(async { self.get(&path(resource, namespace, name)?).await }.await)
    }

    pub async fn mutating_webhooks(&self) -> Result<Vec<Value>, Error> {
        let add = |found: &mut Vec<Value>, json: &[u8]| {
            serde_json::from_slice(json).map(|one| found.push(one)).map_err(Error::from)
        };
        let (found, outcome) = self.each(MUTATING_WEBHOOKS, Deadline::default(), Vec::new(), add).await;
        outcome.map(|_| found)
    }
}

/// The names of roles may hold nearly any character, but no name can lead to another path.
fn path(resource: &Resource, namespace: &str, name: &str) -> Result<String, Error> {
    if matches!(name, "" | "." | "..") || name.contains(['/', '%']) {
        return Err(Error::NotFound);
    }
    let root = if resource.group.is_empty() { "/api".to_owned() } else { format!("/apis/{}", step(&resource.group)?) };
    let scope = if resource.namespaced { format!("/namespaces/{}", step(namespace)?) } else { String::new() };
    let name = utf8_percent_encode(name, NON_ALPHANUMERIC);
    Ok(format!("{root}/{}{scope}/{}/{name}", step(&resource.version)?, step(&resource.plural)?))
}
