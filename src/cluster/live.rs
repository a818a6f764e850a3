//! The live form of objects that are about to be applied.

use std::collections::{BTreeMap, HashMap};

use crdgate_model::catalog::{Catalog, Resource};
use crdgate_model::manifest::Document;
use crdgate_model::plan::{Address, Plan, Unread};
use futures_util::{StreamExt, stream};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::client::step;
use super::error::if_found;
use super::{Cluster, Deadline, Error};

const MOST_GETS: usize = 8;

#[derive(Default)]
pub(super) struct Live {
    pub objects: Vec<Document>,
    /// The positions of the manifests that have no live object.
    pub absent: Vec<usize>,
    pub unread: Vec<Unread>,
}

/// Why an object was not read, and whether that is crdgate's own failure in a review.
type Failure = (Error, bool);

/// The objects of one resource in one namespace, which one permission covers.
struct Group<'a> {
    resource: Resource,
    namespace: &'a str,
    /// Each with the position of its manifest.
    names: Vec<(usize, &'a str)>,
}

impl Cluster {
    /// Reads those that exist of the plan's manifests at `positions`. With a `user`, only what that user may get is read.
    pub(super) async fn live_objects(
        &self,
        plan: &Plan,
        positions: Vec<usize>,
        catalog: &Catalog,
        user: Option<&Value>,
        deadline: Deadline,
    ) -> Live {
        let mut resources: HashMap<(&str, &str), Option<Resource>> = HashMap::new();
        let mut groups: BTreeMap<(&str, &str, &str), Group<'_>> = BTreeMap::new();
        for position in positions {
            let Some(manifest) = plan.manifests.documents.get(position) else { continue };
            let (api_version, kind) = (manifest.api_version(), manifest.kind());
            let Some(resource) = resources.entry((api_version, kind)).or_insert_with(|| catalog.locate(manifest))
            else {
                continue;
            };
            let namespace = match manifest.namespace() {
                _ if !resource.namespaced => "",
                "" => plan.applier.default_namespace().unwrap_or("default"),
                namespace => namespace,
            };
            let new_group = || Group { resource: resource.clone(), namespace, names: Vec::new() };
            groups
                .entry((api_version, kind, namespace))
                .or_insert_with(new_group)
                .names
                .push((position, manifest.name()));
        }
        let reads: Vec<_> = groups.values().map(|group| self.read_group(group, user, deadline)).collect();
        let outcomes: Vec<_> = stream::iter(reads).buffered(MOST_GETS).concat().await;
        let (mut live, mut unread) = (Live::default(), BTreeMap::new());
        for ((position, _), outcome) in groups.values().flat_map(|group| &group.names).zip(outcomes) {
            match outcome {
                Ok(Some(object)) => live.objects.push(Document::new(object).decoded(true)),
                Ok(None) => live.absent.push(*position),
                Err((error, is_own)) => unread.entry((error.to_string(), is_own)).or_insert((*position, 0)).1 += 1,
            }
        }
        let unread = unread.into_iter();
        live.unread.extend(unread.map(|((reason, is_own_failure), (first, count))| Unread::Objects {
            count,
            first,
            reason,
            is_own_failure,
        }));
        live
    }

    async fn read_group(
        &self,
        group: &Group<'_>,
        user: Option<&Value>,
        deadline: Deadline,
    ) -> Vec<Result<Option<Value>, Failure>> {
        let Group { resource, namespace, names } = group;
        if let Some(user) = user {
            let allowed =
                deadline.bound(self.allows(user, "get", &resource.group, &resource.plural, Some(namespace))).await;
            if allowed != Ok(true) {
                return vec![Err(allowed.err().map_or((Error::Forbidden, false), |error| (error, true))); names.len()];
            }
        }
        let get = async |name: &str| match deadline.has_passed() {
            true => Err(Error::PastDeadline),
            false => deadline.bound(self.object(&Address::new(resource, namespace, name))).await,
        };
        let gets: Vec<_> = names.iter().map(|(_, name)| get(name)).collect();
        let outcomes = stream::iter(gets).buffered(MOST_GETS);
        outcomes.map(|outcome| outcome.map_err(|error| (error, user.is_some()))).collect().await
    }

    pub async fn object(&self, address: &Address) -> Result<Option<Value>, Error> {
        match address.name.as_str() {
            "" => Ok(None),
            _ => if_found(async { self.get(&path(address)?).await }.await),
        }
    }

    /// The Secrets that hold the revisions of a Helm release, but for those that a later one has superseded.
    pub(super) async fn revisions(&self, release: &str, namespace: &str) -> Result<Vec<Document>, Error> {
        let labels = format!("owner%3Dhelm%2Cname%3D{}%2Cstatus%21%3Dsuperseded", step(release)?);
        let secrets =
            self.all(&format!("/api/v1/namespaces/{}/secrets?labelSelector={labels}", step(namespace)?)).await?;
        Ok(secrets.into_iter().map(|secret| Document::new(secret).decoded(true)).collect())
    }

    async fn all(&self, path: &str) -> Result<Vec<Value>, Error> {
        let add = |found: &mut Vec<Value>, json: &[u8]| {
            serde_json::from_slice(json).map(|one| found.push(one)).map_err(Error::from)
        };
        let (found, outcome) = self.each(path, Deadline::default(), Vec::new(), add).await;
        outcome.map(|_| found)
    }
}

/// The names of roles may hold nearly any character, but no name can lead to another path.
pub(super) fn path(Address { group, version, plural, namespace, name }: &Address) -> Result<String, Error> {
    if matches!(name.as_str(), "." | "..") || name.contains(['/', '%']) {
        return Err(Error::NotFound);
    }
    let root = if group.is_empty() { "/api".to_owned() } else { format!("/apis/{}", step(group)?) };
    let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{}", step(namespace)?) };
    let slash = if name.is_empty() { "" } else { "/" };
    Ok(format!(
        "{root}/{}{scope}/{}{slash}{}",
        step(version)?,
        step(plural)?,
        utf8_percent_encode(name, NON_ALPHANUMERIC)
    ))
}
