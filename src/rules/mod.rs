//! The rules, a folder a family. Each family has a `check` and lists its `RULES`.

pub mod bundle;
pub mod definition;
pub mod input;
pub mod lint;
pub mod live;
pub mod names;
pub mod object;
pub mod stored;
pub mod upgrade;
pub mod versions;

use std::collections::HashMap;

use crate::catalog::Catalog;
use crate::crd::Crd;
use crate::finding::Rule;
use crate::manifest::{Document, Manifests};
use crate::release::Release;

/// Every rule, in the order of the families.
pub fn all() -> impl Iterator<Item = &'static Rule> {
    let families: [&[&[&Rule]]; 6] = [
        &[input::RULES],
        definition::RULES,
        &[object::RULES, bundle::RULES, names::RULES],
        upgrade::RULES,
        &[versions::RULES, stored::RULES, lint::RULES, lint::CONVENTIONS],
        live::RULES,
    ];
    let mut rules = families.concat().concat();
    let order: Vec<&str> = rules.iter().map(|rule| rule.family()).collect();
    rules.sort_by_cached_key(|rule| order.iter().position(|family| *family == rule.family()));
    rules.into_iter()
}

/// What the rules judge.
pub struct Context<'a> {
    pub submitted: &'a Manifests,
    /// The CRDs in `submitted`, in order.
    pub crds: Vec<Crd<'a>>,
    /// The CRDs that are installed now.
    pub installed: Vec<Crd<'a>>,
    /// All that is known to be installed, CRDs and other objects.
    pub installed_documents: &'a [Document],
    /// What is served now.
    pub catalog: Catalog,
    pub target: Release,
    installed_by_name: HashMap<&'a str, usize>,
}

impl<'a> Context<'a> {
    pub fn new(submitted: &'a Manifests, installed_documents: &'a [Document], target: Release) -> Self {
        let installed = Crd::all(installed_documents);
        Self {
            submitted,
            crds: Crd::all(&submitted.documents),
            catalog: Catalog::of_release(target, &installed),
            installed_by_name: installed.iter().enumerate().map(|(index, crd)| (crd.name, index)).collect(),
            installed,
            installed_documents,
            target,
        }
    }

    /// The installed CRD that `crd` would update.
    pub fn previous(&self, crd: &Crd<'_>) -> Option<&Crd<'a>> {
        self.installed.get(*self.installed_by_name.get(crd.name)?)
    }
}
