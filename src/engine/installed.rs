//! An installed CRD whose spec stays as it is: its status is changed, it is deleted, or it is audited.

use super::Evaluation;
use super::update::storage_history;
use crate::catalog::Catalog;
use crate::crd::Crd;
use crate::kube_version::KubeVersion;
use crate::policy::Overridable;
use crate::rules::names;
use crate::rules::stored::{audit, deletion};
use crate::rules::versions::stored_versions;

impl Evaluation {
    pub fn of_status(old: &Crd<'_>, new: &Crd<'_>, catalog: Option<&Catalog>) -> Self {
        let Some((finding, scan)) = stored_versions::trimmed(old, new, storage_history(old, catalog)) else {
            return Self::default();
        };
        Self { scans: vec![scan], overridable: vec![Overridable::new(old, Some(new), [&finding])], ..Self::default() }
    }

    /// `condition` is as for [`deletion::scan`].
    pub fn of_deletion(crd: &Crd<'_>, condition: &'static str) -> Self {
        let scans = Vec::from_iter(deletion::scan(crd, condition));
        Self { scans, overridable: vec![Overridable::new(crd, None, [])], ..Self::default() }
    }

    pub fn of_audit(crd: &Crd<'_>, target: KubeVersion) -> Self {
        let unserved = names::installed::not_established(crd);
        let scans = Vec::from_iter(unserved.is_none().then(|| audit::scan(crd, target)));
        let findings = unserved.into_iter().chain(stored_versions::stale(crd));
        Self { scans, ..Self::of(findings.map(|finding| crd.document.place(finding)).collect()) }
    }
}
