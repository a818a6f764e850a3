//! The stored objects that the same apply mends or deletes, and that a new CRD therefore does not harm.

use std::collections::{BTreeSet, HashMap};

use crdgate_common::budget;
use crdgate_model::crd::Crd;
use crdgate_model::plan::helm::hooks::Stage;
use crdgate_model::plan::is_live;
use serde_json::Value;

use super::Evaluation;
use crate::rules::apply::deletion::{Dropped, dropped_by_release};
use crate::rules::apply::{ClusterState, Planned, is_crdgate_registered};
use crate::rules::stored::{Scan, name_of};

impl Evaluation {
    /// Takes the CRDs to be annotated with an override.
    pub fn grant_override(&mut self, key: &str, expires: &str) {
        self.overridable.iter_mut().for_each(|crd| crd.grant(key.to_owned(), expires.to_owned()));
    }
}

/// The custom objects that a release deletes, of the kinds whose CRDs it holds.
pub(super) fn deleted<'s>(state: &'s ClusterState<'_>) -> Vec<Dropped<'s>> {
    let kinds: BTreeSet<_> = state.context.crds.iter().map(|crd| (crd.group, crd.names.kind)).collect();
    dropped_by_release(state, &|kind| kinds.contains(&kind))
}

pub(super) fn mark_mended(state: &ClusterState<'_>, scans: &mut [Scan]) {
    // The review of the CRD alone learns of the other objects only from the Helm gate.
    if scans.is_empty() || (!state.applier().is_helm() && (state.is_review() || is_crdgate_registered(state))) {
        return;
    }
    let (deleted, crds) =
        (deleted(state), HashMap::<_, _>::from_iter(state.context.crds.iter().map(|crd| (crd.name, crd))));
    let mut mended: HashMap<String, BTreeSet<String>> = HashMap::new();
    for crd in
        BTreeSet::from_iter(scans.iter().map(|scan| scan.crd.as_str())).into_iter().filter_map(|name| crds.get(name))
    {
        let kind = (crd.group, crd.names.kind);
        let planned = state.planned.iter().take_while(|_| budget::spend(1).is_ok());
        let planned = planned.filter(|planned| planned.kind() == kind && planned.stage == Stage::Main);
        let own_scans = || scans.iter().filter(|scan| scan.crd == crd.name);
        let updated = planned.filter(|planned| own_scans().all(|scan| is_mended(state, planned, crd, scan)));
        let updated = updated.filter_map(|planned| Some(name_of(&planned.installed?.value)));
        let gone = deleted.iter().filter(|dropped| dropped.kind == kind).map(|dropped| name_of(dropped.object));
        mended.insert(crd.name.to_owned(), updated.chain(gone).collect());
    }
    for scan in scans {
        mended.get(&scan.crd).inspect(|names| scan.set_mended(names));
    }
}

fn is_mended<'a>(state: &ClusterState<'a>, planned: &Planned<'a>, crd: &Crd<'_>, scan: &Scan) -> bool {
    let (Some(live), Some(listed)) = (planned.installed.filter(|installed| is_live(installed)), &scan.objects) else {
        return false;
    };
    let is_unharmed = |requested: &Value| {
        let mut object = requested.clone();
        if let Some(fields) = object.as_object_mut() {
            fields.insert("apiVersion".into(), format!("{}/{}", listed.group, listed.version).into());
            fields.insert("metadata".into(), live.value["metadata"].clone());
        }
        !scan.observe(object, None).observations.0.keys().any(|observation| observation.is_mendable())
    };
    let outcome = state.outcome(planned);
    let is_comparable = planned.resource.version == listed.version || !crd.converts_by_webhook();
    is_comparable && outcome.is_changed && outcome.requested.iter().all(is_unharmed)
}
