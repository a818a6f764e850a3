//! Which versions' objects a change needs to see, and against which schemas.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::scan::{Destination, Scan};
use super::{AtRisk, NOT_CHECKED, Risk};
use crate::crd::{Crd, Version};
use crate::finding::Finding;
use crate::kube_version::KubeVersion;

/// Hands each risk that objects bear on to a scan, and returns the other findings with the scans.
/// `new` is `None` where the CRD is removed. An update that raises no such risk and leaves the
/// versions and their conversion alone needs no scan.
pub fn plan(old: &Crd<'_>, new: Option<&Crd<'_>>, risks: Vec<Risk>, target: KubeVersion) -> (Vec<Finding>, Vec<Scan>) {
    // What is said of the CRD as a whole is looked for once.
    let main = old.main_version();
    let mut scans: Vec<Scan> = Vec::new();
    if let Some(main) = main.filter(|_| new.is_none_or(|new| moves_objects(old, new))) {
        scans.push(scan(old, new, main, true, target));
    }
    let mut settled = Vec::new();
    for risk in risks {
        let version = match risk.at_risk {
            AtRisk::Clients => None,
            AtRisk::Field(_) => risk.finding.version.as_deref().and_then(|name| old.version(name)),
            _ => main,
        };
        let Some(version) = version else {
            settled.push(risk.finding);
            continue;
        };
        if scans.iter().all(|scan| scan.objects.version != version.name) {
            scans.push(scan(old, new, version, false, target));
        }
        if let Some(scan) = scans.iter_mut().find(|scan| scan.objects.version == version.name) {
            scan.risks.push(risk);
        }
    }
    (settled, scans)
}

/// Whether the versions, the storage version or the conversion change, or a storage version that no one can compare.
fn moves_objects(old: &Crd<'_>, new: &Crd<'_>) -> bool {
    let roles = |crd: &Crd<'_>| -> BTreeSet<(String, bool, bool)> {
        crd.versions.iter().map(|version| (version.name.to_owned(), version.served, version.storage)).collect()
    };
    let hidden_storage = old.storage_version().zip(new.storage_version()).filter(|(was, _)| !was.served);
    roles(old) != roles(new)
        || old.converts_by_webhook() != new.converts_by_webhook()
        || hidden_storage.is_some_and(|(was, is)| !was.has_same_schema_as(is))
}

fn scan(
    old: &Crd<'_>,
    new: Option<&Crd<'_>>,
    version: &Version<'_>,
    follows_storage: bool,
    target: KubeVersion,
) -> Scan {
    let destination = |version: &Version<'_>, validates: bool| Destination {
        version: version.name.to_owned(),
        schema: Arc::clone(version.model(target)),
        validates,
    };
    let mut destinations = Vec::new();
    if let Some(new) = new {
        let same = new.version(version.name).filter(|same| same.served);
        destinations.extend(same.filter(|same| !same.has_same_schema_as(version)).map(|same| destination(same, true)));
        // Behind a conversion webhook, no one can say what an object becomes in another version.
        let storage = new.storage_version().filter(|_| follows_storage && !new.converts_by_webhook());
        let storage = storage.filter(|storage| same.is_none_or(|same| same.name != storage.name));
        destinations.extend(storage.map(|storage| destination(storage, same.is_none())));
    }
    let place = new.unwrap_or(old).document.place(Finding::new(&NOT_CHECKED, "spec.versions", ""));
    Scan::new(old, place, version, destinations, target)
}
