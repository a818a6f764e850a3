//! The installed CRDs: all of them as slim records, or a few in full.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crdgate_common::kube_version::KubeVersion;
use crdgate_model::catalog::observed::Observed;
use crdgate_model::catalog::{Catalog, CrdRecord, history};
use crdgate_model::crd::{self, Crd};
use crdgate_model::manifest::Document;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::client::{MOST_LISTS, step};
use super::error::if_found;
use super::threads::off_thread;
use super::{Cluster, Deadline, Error};

pub(super) const PATH: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/// By name.
pub(super) type Records = BTreeMap<String, Arc<CrdRecord>>;

impl Cluster {
    /// What is served now. `target` takes the place of the server's own version.
    pub async fn catalog(&self, target: Option<KubeVersion>) -> Result<Catalog, Error> {
        // This is the quick way to learn that the server is not there.
        self.kube_version().await?;
        self.catalog_of(self.records().await?.0.into_values().collect(), target).await
    }

    /// Every kind that `crds` do not account for is taken to be built in.
    pub async fn catalog_of(&self, crds: Vec<Arc<CrdRecord>>, target: Option<KubeVersion>) -> Result<Catalog, Error> {
        let kube_version = self.kube_version().await?;
        let builtins = Arc::new(self.builtins(kube_version, target, &crds).await?);
        Ok(Catalog { builtins, crds, api_types: Arc::default() })
    }

    /// Holds one CRD in full at a time. Comes with the resource version to watch from.
    pub(super) async fn records(&self) -> Result<(Records, String), Error> {
        let add = |records: &mut Records, json: &[u8]| {
            let record = record(json)?;
            records.insert(record.name.clone(), Arc::new(record));
            Ok(())
        };
        let (records, outcome) = self.each(PATH, Deadline::default(), Records::new(), add).await;
        Ok((records, outcome?))
    }

    /// Those of the CRDs that exist.
    pub async fn crds(&self, names: BTreeSet<String>) -> Result<Vec<Document>, Error> {
        let found = stream::iter(names).map(async |name: String| self.crd(&name).await).buffered(MOST_LISTS);
        Ok(found.try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
    }

    pub async fn crd(&self, name: &str) -> Result<Option<Document>, Error> {
        let fetch = async { Ok(self.open(&format!("{PATH}/{}", step(name)?)).await?.collect_bytes().await?) };
        let Some(json) = if_found(fetch.await)? else { return Ok(None) };
        Ok(Some(Document::new(off_thread(move || serde_json::from_slice(&json)).await?).decoded(true)))
    }

    /// A CRD as of a resource version, where the API server tells. etcd forgets the past after about five minutes.
    pub(super) async fn crd_at(&self, name: &str, resource_version: u64) -> Result<Option<Document>, Error> {
        let selector = format!("fieldSelector=metadata.name%3D{}&limit=1", step(name)?);
        let path = format!("{PATH}?{selector}&resourceVersion={resource_version}&resourceVersionMatch=Exact");
        let json = self.open_once(&path).await?.collect_bytes().await?;
        let mut page: Value = off_thread(move || serde_json::from_slice(&json)).await?;
        let is_exact = history::resource_version(&page) == Some(resource_version);
        page.pointer_mut("/items/0").filter(|_| is_exact).map(|item| typed(item.take())).transpose()
    }

    pub(super) async fn storage_version_at(&self, name: &str, resource_version: u64) -> Result<Option<String>, Error> {
        let document = self.crd_at(name, resource_version).await?;
        Ok(document.as_ref().and_then(Crd::of).and_then(|crd| Some(crd.storage_version()?.name.to_owned())))
    }
}

/// The items of a list come without their type.
fn typed(mut crd: Value) -> Result<Document, Error> {
    let fields = crd.as_object_mut().ok_or(Error::Unreadable)?;
    fields.insert("apiVersion".into(), format!("{}/v1", crd::GROUP).into());
    fields.insert("kind".into(), crd::KIND.into());
    Ok(Document::new(crd))
}

pub(super) fn record(json: &[u8]) -> Result<CrdRecord, Error> {
    let (value, is_whole) = match serde_json::from_slice::<Value>(json) {
        Ok(value) => (value, true),
        Err(_) => (serde_json::to_value(serde_json::from_slice::<Outline>(json)?)?, false),
    };
    let document = typed(value)?;
    let record = CrdRecord::of(&Crd::of(&document).ok_or(Error::Unreadable)?);
    Ok(CrdRecord { observed: is_whole.then(|| Observed::of(&document.value)), ..record })
}

/// A CRD without its schemas, which the API server lets nest deeper than crdgate reads.
#[derive(Deserialize, Serialize)]
struct Outline {
    metadata: Value,
    spec: Spec,
    #[serde(default)]
    status: Value,
}

#[derive(Deserialize, Serialize)]
struct Spec {
    group: String,
    scope: String,
    names: Value,
    versions: Vec<Version>,
}

#[derive(Deserialize, Serialize)]
struct Version {
    name: String,
    served: bool,
    deprecated: Option<bool>,
    subresources: Option<Value>,
}

#[cfg(test)]
mod tests {
    #[test]
    fn keeps_the_names_of_a_crd_that_nests_too_deep_to_read() {
        let schema = r#"{"items":"#.repeat(300) + "{}" + &"}".repeat(300);
        let json = format!(
            r#"{{"metadata": {{"name": "as.b.c"}}, "spec": {{"group": "b.c", "scope": "Cluster",
                "names": {{"kind": "A"}}, "versions": [{{"name": "v1", "served": true, "schema": {schema}}}]}}}}"#
        );
        let record = super::record(json.as_bytes()).unwrap();
        assert_eq!((&*record.names.kind, &*record.served[0].name, record.observed), ("A", "v1", None));
    }
}
