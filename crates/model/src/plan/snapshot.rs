//! The part of a cluster that was read for a plan, from an API server or from files.

use std::collections::{HashMap, HashSet};

use super::{Answer, Lookup, Revision};
use crate::catalog::Catalog;
use crate::manifest::{Copies, Document};
use crate::merge::managers::managed_fields;

/// The default is what is known without a cluster.
#[derive(Default)]
pub struct Snapshot {
    /// What is installed, CRDs included. Each is a live object, or the manifest that it was last applied from.
    pub objects: Vec<Document>,
    /// What the cluster serves, which takes the place of the target's defaults.
    pub catalog: Option<Catalog>,
    /// The revision of the Helm release that an upgrade starts from.
    pub last_revision: Option<Revision>,
    /// The requester may not change CRDs, so those that the plan writes or deletes were not read.
    pub hides_crds: bool,
    /// The release is known to have no revision yet.
    pub is_new_release: bool,
    /// The positions in the plan of the manifests that are known to have no live object.
    pub absent: HashSet<usize>,
    pub answers: HashMap<Lookup, Answer>,
    pub unread: Vec<Unread>,
}

/// Something that the plan needs, and that could not be read.
pub enum Unread {
    /// `first` is the position of one of their manifests in the plan.
    Objects {
        count: usize,
        first: usize,
        reason: String,
        /// The requester of a review may read them, and crdgate failed to.
        is_own_failure: bool,
    },
    Release {
        reason: String,
    },
}

impl Snapshot {
    pub fn of(objects: Vec<Document>) -> Self {
        Self { objects, ..Self::default() }
    }

    /// Whether an API server is there to answer lookups.
    pub fn has_cluster(&self) -> bool {
        self.catalog.as_ref().is_some_and(|catalog| catalog.builtins.is_live())
    }
}

/// Whether an API server wrote the document. Otherwise it is a manifest.
pub fn is_live(document: &Document) -> bool {
    document.is_decoded || document.value["metadata"]["uid"].is_string() || !managed_fields(&document.value).is_empty()
}

/// Objects by group, kind and name, and then by namespace. An object is the same at every version.
pub(super) struct Index<'a> {
    objects: HashMap<Key<'a>, HashMap<&'a str, Vec<&'a Document>>>,
    /// The few objects that have several copies, by key and namespace.
    repeated: HashMap<(Key<'a>, &'a str), Copies<'a, ()>>,
}

type Key<'a> = (&'a str, &'a str, &'a str);

impl<'a> Index<'a> {
    pub fn of(documents: &'a [Document]) -> Self {
        let mut objects: HashMap<_, HashMap<_, Vec<_>>> = HashMap::new();
        for document in documents.iter().filter(|document| !document.name().is_empty()) {
            objects.entry(key(document)).or_default().entry(document.namespace()).or_default().push(document);
        }
        let mut repeated: HashMap<_, Copies<'_, _>> = HashMap::new();
        for &copy in objects.values().flat_map(HashMap::values).filter(|copies| copies.len() > 1).flatten() {
            repeated.entry((key(copy), copy.namespace())).or_default().push(copy, ());
        }
        Self { objects, repeated }
    }

    /// A manifest often leaves the namespace to the command that applies it. It then matches the object in
    /// `default_namespace`, or else the only one of its name.
    pub fn find(&self, document: &'a Document, default_namespace: Option<&str>) -> Option<&'a Document> {
        if self.objects.is_empty() {
            return None;
        }
        let (namesakes, namespace) = (self.objects.get(&key(document))?, document.namespace());
        let by_default = || namesakes.get(default_namespace.filter(|_| namespace.is_empty())?);
        // What was read from a cluster is in the namespace in which it was looked for.
        let may_be_anywhere = |copies: &&Vec<&Document>| {
            namesakes.contains_key("") || (namespace.is_empty() && copies.iter().all(|copy| !copy.is_decoded))
        };
        let only = || namesakes.values().next().filter(|_| namesakes.len() == 1).filter(may_be_anywhere);
        let copies = namesakes.get(namespace).or_else(by_default).or_else(only)?;
        let first = *copies.first()?;
        let repeated = self.repeated.get(&(key(first), first.namespace()));
        let closest = repeated.and_then(|copies| copies.closest(document)).map_or(first, |(old, ())| *old);
        // Among alternatives in a folder, one in a new file or a new overlay replaces none.
        let has_alternatives = copies.len() > 1 || document.is_built_apart_from(closest);
        let is_new = has_alternatives && document.file_in_folder().is_some() && closest.file_in_folder().is_some();
        (!is_new || document.closeness(closest).0).then_some(closest)
    }
}

fn key(document: &Document) -> Key<'_> {
    (document.group_version().0, document.kind(), document.name())
}
