//! Which versions' objects an update needs to see, and against which schemas.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::gap::NOT_CHECKED;
use super::harm::{Destination, Harms, Validation};
use super::managers::Managers;
use super::update::UpdateCheck;
use super::{AtRisk, Collection, Need, Risk, Scan, Service, StoredIn};
use crate::catalog::history::StorageHistory;
use crate::crd::{Crd, Version};
use crate::finding::{Finding, Recovery, StoredObjects};
use crate::kube_version::KubeVersion;
use crate::write::CustomResource;

/// A change of one installed CRD.
pub struct Update<'a> {
    pub old: &'a Crd<'a>,
    /// `None` where the CRD is removed.
    pub new: Option<&'a Crd<'a>>,
    pub rollback: Option<Recovery>,
    pub history: StorageHistory,
    pub target: KubeVersion,
}

/// Hands each risk that objects bear on to a scan, and returns the other findings with the scans. An update that
/// raises no such risk and leaves the versions and their conversion alone needs no scan.
pub fn plan(update: &Update<'_>, risks: Vec<Risk>) -> (Vec<Finding>, Vec<Scan>) {
    let Update { old, new, .. } = *update;
    let moves_objects = new.is_some_and(|new| moves_objects(old, new));
    let mut by_version: BTreeMap<&str, (&Version<'_>, Vec<Risk>)> = BTreeMap::new();
    if moves_objects {
        by_version.extend(versions_that_show_everything(old).map(|version| (version.name, (version, Vec::new()))));
    }
    let mut settled = Vec::new();
    for mut risk in risks {
        risk.finding = new.unwrap_or(old).document.place(risk.finding);
        risk.finding.evidence.recovery = update.rollback;
        if matches!(risk.at_risk, AtRisk::Clients) {
            settled.push(risk.finding);
        } else if let Some(version) = update.version_that_shows(&risk) {
            by_version.entry(version.name).or_insert((version, Vec::new())).1.push(risk);
        } else {
            risk.finding.evidence.stored_objects = StoredObjects::Unknown;
            settled.push(risk.finding);
        }
    }
    let scans = by_version.into_values().map(|(version, risks)| update.scan(version, risks, moves_objects));
    (settled, scans.collect())
}

/// Whether the versions, the storage version or the conversion change.
fn moves_objects(old: &Crd<'_>, new: &Crd<'_>) -> bool {
    let roles = |crd: &Crd<'_>| -> BTreeSet<(String, bool, bool)> {
        crd.versions.iter().map(|version| (version.name.to_owned(), version.served, version.storage)).collect()
    };
    roles(old) != roles(new) || old.converts_by_webhook() != new.converts_by_webhook()
}

/// The storage version shows all that is stored. Where it is not served, it takes the served ones together.
fn versions_that_show_everything<'a>(crd: &'a Crd<'a>) -> impl Iterator<Item = &'a Version<'a>> {
    let main = crd.main_version();
    let adds_to_main =
        move |version: &&Version<'_>| main.is_some_and(|main| !main.storage && !main.has_same_schema_as(version));
    main.into_iter().chain(crd.served_versions().filter(adds_to_main))
}

impl<'a> Update<'a> {
    fn version_that_shows(&self, risk: &Risk) -> Option<&'a Version<'a>> {
        let served = |name: &str| self.old.version(name).filter(|version| version.served);
        let mut whole = versions_that_show_everything(self.old);
        let version = match &risk.at_risk {
            AtRisk::Field(_) => risk.finding.version.as_deref().and_then(served),
            AtRisk::StoredValues { version, fields } => served(version).or_else(|| {
                whole.find(|version| fields.iter().all(|field| field.is_kept_by(version.model(self.target))))
            }),
            AtRisk::UnservedVersion(name) | AtRisk::RemovedVersion(name) => whole.find(|version| version.name == name),
            AtRisk::Clients | AtRisk::EveryObject => None,
        };
        version.or_else(|| self.old.main_version())
    }

    fn scan(&self, listed: &Version<'_>, risks: Vec<Risk>, moves_objects: bool) -> Scan {
        let Self { old, new, target, .. } = *self;
        let has_stored_values = risks.iter().any(|risk| matches!(risk.at_risk, AtRisk::StoredValues { .. }));
        let shows_everything = versions_that_show_everything(old).any(|version| version.name == listed.name);
        let moves_objects = has_stored_values || (moves_objects && shows_everything);
        let removed = risks.iter().filter_map(|risk| match &risk.at_risk {
            AtRisk::RemovedVersion(version) => Some(version.clone()),
            _ => None,
        });
        let stored_in = removed.map(|version| (version.clone(), StoredIn::new(vec![version], self.history.clone())));
        let served = new.into_iter().flat_map(|new| new.served_versions().map(move |version| (new, version)));
        let mut place = new.unwrap_or(old).document.place(Finding::new(&NOT_CHECKED, "spec.versions", ""));
        place.evidence.recovery = self.rollback;
        let check = UpdateCheck {
            crd: old.name.to_owned(),
            harms: Harms {
                listed: CustomResource::new(old, listed, target),
                destinations: new.map(|new| self.destinations(new, listed, moves_objects)).unwrap_or_default(),
                served: served.map(|(new, version)| CustomResource::new(new, version, target)).collect(),
                fields_at_risk: risks.iter().flat_map(|risk| risk.at_risk.fields()).cloned().collect(),
                found: BTreeMap::new(),
            },
            managers: Managers::new(old.group),
            stored_in: stored_in.collect(),
            installed: old
                .versions
                .iter()
                .map(|version| (version.name.into(), Arc::clone(version.model(target))))
                .collect(),
            converts_by_webhook: old.converts_by_webhook(),
            may_repair_conversion: new.is_some_and(|new| changes_only_conversion(old, new)),
            risks,
            moves_objects,
            place,
            target,
        };
        let need = if check.stored_in.is_empty() { Need::Objects } else { Need::ObjectsAndHistory };
        // A Service that is absent shows a failing conversion even where no object may be listed.
        let service = Service::converting(old).filter(|_| check.may_repair_conversion);
        let mut scan = Scan::new(old, Some(Collection::at(old, listed)), need, check);
        scan.service = service;
        scan
    }

    fn destinations(&self, new: &Crd<'_>, listed: &Version<'_>, moves_objects: bool) -> Vec<Destination> {
        let Self { old, target, .. } = *self;
        let same = new.version(listed.name).filter(|same| same.served);
        // The clients of the listed version go on with it, or else move to the main one.
        let successor = same.or_else(|| new.main_version().filter(|_| !new.converts_by_webhook()));
        let stored = old.stored_versions();
        let destination = |version: &Version<'_>| {
            let was = old.version(version.name);
            let holds_objects =
                stored.contains(&version.name) && (version.name == listed.name || !old.converts_by_webhook());
            let (validation, before) = if successor.is_some_and(|successor| successor.name == version.name) {
                (Validation::Full, was.filter(|was| was.served && was.name != listed.name))
            } else if !moves_objects {
                return None;
            } else if new.converts_by_webhook() {
                // No one can say what an object becomes in another version, but it is read from the one it is stored in.
                holds_objects.then_some((Validation::None, was))?
            } else if version.served {
                (Validation::Types, was.filter(|was| was.served))
            } else {
                (version.storage || holds_objects).then_some((Validation::None, was))?
            };
            // A loss that only some writes caused before befalls every object in a new storage version.
            let before = before.filter(|was| !old.converts_by_webhook() && (was.storage || !version.storage));
            (!version.has_same_schema_as(listed)).then(|| Destination {
                resource: CustomResource::new(new, version, target),
                before: before.map(|was| CustomResource::new(old, was, target)),
                validation,
            })
        };
        new.versions.iter().filter_map(destination).collect()
    }
}

fn changes_only_conversion(old: &Crd<'_>, new: &Crd<'_>) -> bool {
    let client = |crd: &Crd<'_>| crd.conversion_client().map(|client| client.value.clone());
    let is_kept = |was: &Version<'_>| {
        new.version(was.name)
            .is_some_and(|is| (is.served, is.storage) == (was.served, was.storage) && is.has_same_schema_as(was))
    };
    old.converts_by_webhook()
        && client(old) != client(new)
        && old.versions.len() == new.versions.len()
        && old.versions.iter().all(is_kept)
}
