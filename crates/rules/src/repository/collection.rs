//! The objects of all builds, with each form of an object once.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use crdgate_model::crd;
use crdgate_model::manifest::Document;

use super::kustomize::object::{Entry, Object};

/// An object that overlays take over unchanged, or only move to a namespace, is judged for this many of them. That
/// keeps the work linear in the number of overlays.
const MOST_BUILDS: usize = 20;

/// One form that builds give to an object.
pub struct Variant {
    pub document: Document,
    /// How many objects come before it in its file.
    pub position: usize,
    /// Empty if there are very many.
    pub builds: Vec<Arc<str>>,
    /// Counted from 0 in each repository.
    pub bundles: Vec<usize>,
    /// A kustomization or a GitOps object that was asked for applies it.
    pub is_wanted: bool,
    pub has_variables: bool,
    pub is_inexact: bool,
}

struct Held {
    entry: Entry,
    builds: Vec<Arc<str>>,
    bundles: Vec<usize>,
}

#[derive(Default)]
pub struct Collection {
    /// By where the object is written. The address of the file's path stands for it, as that is quick to look up.
    variants: HashMap<(*const Path, usize), Vec<Held>>,
    /// How many builds have had this very object, which is kept so that its address stays its own.
    uses: HashMap<*const Object, (Rc<Object>, usize)>,
    bundles: usize,
}

impl Collection {
    /// What a GitOps tool `is_synced` is known to be applied, so none of it is left out. Such a tool applies CRDs first.
    pub fn add(&mut self, build: &Arc<str>, entries: Vec<Entry>, is_synced: bool) {
        let mut bundles = HashMap::new();
        for (index, entry) in entries.into_iter().enumerate() {
            let (_, uses) = self.uses.entry(Rc::as_ptr(&entry.object)).or_insert_with(|| (Rc::clone(&entry.object), 0));
            // A claim that one side left out would seem to be deleted.
            *uses += usize::from(!is_synced && entry.id().kind != "PersistentVolumeClaim");
            // The first object of each build shows whether its namespace is valid.
            if *uses > MOST_BUILDS && index > 0 && !is_synced {
                continue;
            }
            let step = (entry.renamed_by.as_ref().map(Rc::as_ptr), is_synced && entry.id().kind == crd::KIND);
            let bundle = *bundles.entry(step).or_insert_with(|| {
                self.bundles += 1;
                self.bundles - 1
            });
            let (file, position) = &entry.object.place;
            let variants = self.variants.entry((Rc::as_ptr(file), *position)).or_default();
            // One build may hold the same object twice, which is a finding.
            let is_same = |held: &&mut Held| held.builds.last() != Some(build) && is_same_form(&held.entry, &entry);
            match variants.iter_mut().rev().take(MOST_BUILDS).find(is_same) {
                Some(held) => {
                    held.entry.is_wanted |= entry.is_wanted;
                    held.builds.push(Arc::clone(build));
                    held.bundles.push(bundle);
                }
                None => variants.push(Held { entry, builds: vec![Arc::clone(build)], bundles: vec![bundle] }),
            }
        }
    }

    /// By file, in the order in which they are written.
    pub fn into_files(self) -> BTreeMap<PathBuf, Vec<Variant>> {
        let is_common =
            |(address, (_, uses)): (*const Object, (Rc<Object>, usize))| (uses > MOST_BUILDS).then_some(address);
        let common: std::collections::HashSet<_> = self.uses.into_iter().filter_map(is_common).collect();
        let mut all: Vec<Held> = self.variants.into_values().flatten().collect();
        all.sort_by(|one, other| {
            (&one.entry.object.place, &one.bundles).cmp(&(&other.entry.object.place, &other.bundles))
        });
        let mut files: BTreeMap<PathBuf, Vec<Variant>> = BTreeMap::new();
        for Held { entry, builds, bundles } in all {
            files.entry(entry.object.place.0.to_path_buf()).or_default().push(Variant {
                builds: if common.contains(&Rc::as_ptr(&entry.object)) { Vec::new() } else { builds },
                bundles,
                position: entry.object.place.1,
                is_wanted: entry.is_wanted,
                has_variables: entry.has_variables,
                is_inexact: entry.is_inexact,
                document: entry.into_document(),
            });
        }
        files
    }
}

fn is_same_form(one: &Entry, other: &Entry) -> bool {
    one.namespace == other.namespace
        && (one.is_inexact, one.has_variables) == (other.is_inexact, other.has_variables)
        && (Rc::ptr_eq(&one.object, &other.object) || one.value() == other.value())
}
