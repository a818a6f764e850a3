//! The live form of objects that are about to be applied.

use std::collections::{BTreeMap, HashMap, HashSet};

use crdgate_common::json::text;
use crdgate_model::catalog::{Catalog, Resource};
use crdgate_model::manifest::Document;
use crdgate_model::plan::{Address, Plan, Unread};
use futures_util::{StreamExt, stream};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value};

use super::client::step;
use super::error::if_found;
use super::pages::Page;
use super::threads::off_thread;
use super::{Cluster, Deadline, Error};

const MOST_GETS: usize = 8;
/// From this many objects of one kind on, one list is quicker than a request for each.
const FEWEST_LISTED: usize = 12;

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
        let listed = match names.len() >= FEWEST_LISTED {
            true => deadline.halfway().bound(self.first_objects(group)).await.ok(),
            false => None,
        };
        let (listed, is_whole) = listed.unwrap_or_default();
        let get = async |name: &str, listed: Option<Value>| match listed {
            Some(object) => Ok(Some(object)),
            None if is_whole => Ok(None),
            None if deadline.has_passed() => Err(Error::PastDeadline),
            None => deadline.bound(self.object(&Address::new(resource, namespace, name))).await,
        };
        let gets: Vec<_> = names.iter().map(|(_, name)| get(name, listed.get(*name).cloned())).collect();
        let outcomes = stream::iter(gets).buffered(MOST_GETS);
        outcomes.map(|outcome| outcome.map_err(|error| (error, user.is_some()))).collect().await
    }

    /// Those of the group's objects that are on the first page of their list, and whether there is no other page.
    async fn first_objects(&self, group: &Group<'_>) -> Result<(HashMap<String, Value>, bool), Error> {
        let Group { resource, namespace, names } = group;
        let path = path(&Address::new(resource, namespace, ""))?;
        let json = self.open(&format!("{path}?limit={}", 2 * names.len())).await?.collect_bytes().await?;
        let wanted: HashSet<String> = names.iter().map(|(_, name)| (*name).to_owned()).collect();
        let (api_version, kind) = (resource.api_version(), resource.kind.clone());
        let keep = move || {
            let page: Page = serde_json::from_slice(&json)?;
            let mut objects = HashMap::new();
            for item in page.items {
                // The items of a list come without their type.
                let mut fields: Map<String, Value> = serde_json::from_str(item.get())?;
                fields
                    .extend([("apiVersion".into(), api_version.clone().into()), ("kind".into(), kind.clone().into())]);
                let object = Value::from(fields);
                objects.extend(wanted.get(text(&object["metadata"]["name"])).cloned().zip(Some(object)));
            }
            Ok((objects, page.metadata.r#continue.is_empty()))
        };
        off_thread(keep).await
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
