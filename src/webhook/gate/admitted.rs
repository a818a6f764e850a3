//! Telling the review of a CRD what the Helm gate knew of its whole release, so that both give the same verdict.

use std::collections::BTreeMap;

use crdgate_rules::engine::Evaluation;
use crdgate_rules::policy::Waiver;
use crdgate_rules::rules::stored::Scan;

use crate::cluster::Admitted;

/// By CRD.
pub type Admissions = BTreeMap<String, Admitted>;

pub fn of_scans(scans: &[Scan], user: &str) -> Admissions {
    let admitted = |scan: &Scan| Admitted {
        user: user.to_owned(),
        update: scan.update.as_ref().map(|update| (update.generation, update.spec.clone())),
        mended: scan.mended().clone(),
        overridden: None,
    };
    scans.iter().filter(|scan| !scan.mended().is_empty()).map(|scan| (scan.crd.clone(), admitted(scan))).collect()
}

/// Adds the CRDs that pass by the override of their release, which only one of them is annotated with.
pub fn add_overrides(all: &mut Admissions, waivers: &[Waiver], user: &str) {
    for waiver in waivers {
        if let Waiver::Override { object, annotation, expires, own_key } = waiver
            && let Some(crd) = object.crd_name().filter(|_| annotation != own_key)
        {
            let admitted =
                all.entry(crd.to_owned()).or_insert_with(|| Admitted { user: user.to_owned(), ..Admitted::default() });
            admitted.overridden = Some((own_key.clone(), expires.clone()));
        }
    }
}

/// Takes the evaluation of that one CRD.
pub fn apply(admitted: Admitted, evaluation: &mut Evaluation) {
    let is_same_update =
        |scan: &&mut Scan| scan.update.as_ref().map(|it| (it.generation, it.spec.clone())) == admitted.update;
    evaluation.scans.iter_mut().filter(is_same_update).for_each(|scan| scan.set_mended(&admitted.mended));
    admitted.overridden.into_iter().for_each(|(key, expires)| evaluation.grant_override(&key, &expires));
}
