//! One whole definition of each old CRD. A second one, or part of one, would hide what a change breaks.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::Error;
use super::evidence::{place, unsound};
use crate::crd::Crd;
use crate::json::items;
use crate::manifest::Document;

/// Takes the patches that stand beside a whole definition out of `installed`, and out of `submitted` those of them
/// that have not changed. Returns how many it took out of `submitted`.
pub fn drop_patches(installed: &mut Vec<Document>, submitted: &mut Vec<Document>) -> Result<usize, Error> {
    let (old_patches, new_patches) = patches(installed, submitted)?;
    for (documents, mut patches) in [(installed, old_patches), (submitted, new_patches.clone())] {
        patches.sort_unstable();
        let mut indices = 0..;
        documents.retain(|_| indices.next().is_some_and(|index| patches.binary_search(&index).is_err()));
    }
    Ok(new_patches.len())
}

/// Where those patches stand on each side.
fn patches(installed: &[Document], submitted: &[Document]) -> Result<(Vec<usize>, Vec<usize>), Error> {
    let (mut old_patches, mut new_patches) = (Vec::new(), Vec::new());
    let mut new_by_name = by_name(submitted);
    for (name, old) in by_name(installed) {
        let new = new_by_name.remove(name).unwrap_or_default();
        let (whole, parts): (Vec<_>, Vec<_>) = old.into_iter().partition(|(_, crd)| lack(crd).is_none());
        let Some((_, first)) = whole.first() else {
            // Where nothing has changed, nothing is hidden.
            match parts.last().filter(|_| !values(&parts).eq(values(&new))) {
                Some((_, part)) => return Err(not_whole(part)),
                None => continue,
            }
        };
        if let Some((_, other)) = whole.iter().find(|(_, other)| other.spec != first.spec) {
            let fault = format!(
                "{name} is also defined at {}, with another spec; name a path that holds only the one that is installed",
                place(first.document)
            );
            return Err(unsound(other.document, &fault));
        }
        let known: HashSet<&Value> = values(&parts).collect();
        new_patches.extend(new.iter().filter(|(_, crd)| known.contains(&crd.document.value)).map(|(index, _)| index));
        old_patches.extend(parts.iter().map(|(index, _)| index));
    }
    Ok((old_patches, new_patches))
}

fn values<'a>(crds: &[(usize, Crd<'a>)]) -> impl Iterator<Item = &'a Value> {
    crds.iter().map(|(_, crd)| &crd.document.value)
}

fn by_name(documents: &[Document]) -> BTreeMap<&str, Vec<(usize, Crd<'_>)>> {
    let mut by_name: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (index, crd) in documents.iter().enumerate().filter_map(|(index, document)| Some((index, Crd::of(document)?))) {
        by_name.entry(crd.name).or_default().push((index, crd));
    }
    by_name
}

/// What it lacks that every installed CRD has.
fn lack(crd: &Crd<'_>) -> Option<&'static str> {
    let (value, versions) = (&crd.document.value, items(&crd.spec["versions"]));
    let is_from_server = ["uid", "resourceVersion"].iter().all(|key| value["metadata"].get(key).is_some());
    // kubectl and controller-gen write these keys after the schema.
    let is_ended = |version: &Value| version["served"].is_boolean() || version["storage"].is_boolean();
    [
        (crd.name.is_empty(), "a name"),
        (crd.group.is_empty(), "`spec.group`"),
        (crd.names.kind.is_empty() || crd.names.plural.is_empty(), "`spec.names`"),
        (crd.storage_version().is_none(), "a storage version"),
        (!versions.iter().all(is_ended), "`served` and `storage` in a version"),
        (!crd.is_legacy && !versions.iter().all(|version| version["schema"].is_object()), "the schema of a version"),
        (is_from_server && items(&value["status"]["storedVersions"]).is_empty(), "`status.storedVersions`"),
    ]
    .into_iter()
    .find_map(|(is_lacking, what)| is_lacking.then_some(what))
}

fn not_whole(crd: &Crd<'_>) -> Error {
    let lack = lack(crd).unwrap_or_default();
    let fault =
        format!("this old CRD lacks {lack}, so it was cut short or is a patch; give it whole, as it is installed");
    unsound(crd.document, &fault)
}
