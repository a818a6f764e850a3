//! A CRD's versions, against each other and against those that are installed.

use std::collections::HashSet;

use super::Evaluation;
use crate::budget;
use crate::catalog::Catalog;
use crate::catalog::history::StorageHistory;
use crate::catalog::observed::Observed;
use crate::crd::{Crd, Version};
use crate::policy::Overridable;
use crate::rules::policy::downgrade::Downgrade;
use crate::rules::policy::{Pin, pinned};
use crate::rules::stored::{self, AtRisk, Risk, Update};
use crate::rules::upgrade::{self, Upgrade};
use crate::rules::{Context, versions};

impl Evaluation {
    /// `invalid` names the versions whose schemas the API server would refuse, which have no meaning to compare.
    pub(super) fn of_versions(context: &Context<'_>, crd: &Crd<'_>, invalid: &HashSet<String>, pins: &[Pin]) -> Self {
        let (previous, target) = (context.previous(crd), context.target);
        let conversion =
            if invalid.is_empty() { versions::conversion::check(crd, previous, target) } else { Vec::new() };
        let Some(previous) = previous else {
            return Self::of(conversion.into_iter().map(|risk| crd.document.place(risk.finding)).collect());
        };
        let is_valid = |version: &Version<'_>| !invalid.contains(version.name);
        let mut risks = versions::check(previous, crd);
        risks.extend(conversion);
        risks.extend(versions::stored_versions::removed_fields(previous, crd, is_valid, target));
        risks.extend(upgrade::names::check(previous, crd));
        let served = crd.served_versions().filter(|version| is_valid(version));
        risks.extend(upgrade::check(served.filter_map(|new| {
            Some(Upgrade { crd, old: previous.version(new.name).filter(|old| old.served)?, new, target })
        })));
        if budget::is_exhausted() {
            return Self::of(risks.into_iter().map(|risk| crd.document.place(risk.finding)).collect());
        }
        let pinned = pinned::check(pins, previous, crd, &risks, target);
        if let Some(downgrade) = Downgrade::of(&previous.document.value, &crd.document.value) {
            let breaks = risks.iter_mut().filter(|risk| risk.finding.is_error());
            breaks.for_each(|risk| risk.finding.message += &format!(" (this is {})", downgrade.describe()));
        }
        let observed = observed(previous, &context.catalog);
        let update = Update {
            old: previous,
            new: Some(crd),
            rollback: observed.and_then(|observed| observed.rollback(&previous.document.value, &crd.document.value)),
            history: storage_history(previous, Some(&context.catalog)),
            target,
        };
        let mut evaluation = Self::of_risks(&update, risks);
        evaluation.findings.extend(pinned.into_iter().map(|finding| crd.document.place(finding)));
        evaluation
    }

    /// Hands the risks to the scans that can settle them.
    pub(super) fn of_risks(update: &Update<'_>, risks: Vec<Risk>) -> Self {
        let scanned_findings = risks.iter().filter(|risk| !matches!(risk.at_risk, AtRisk::Clients)).count();
        let changes = risks.iter().filter(|risk| risk.identifies_change).map(|risk| &risk.finding);
        let overridable = vec![Overridable::new(update.old, update.new, changes)];
        let (findings, scans) = stored::plan(update, risks);
        Self { findings, scans, overridable, scanned_findings, ..Self::default() }
    }
}

fn observed<'a>(crd: &Crd<'_>, catalog: &'a Catalog) -> Option<&'a Observed> {
    catalog.builtins.is_live().then(|| catalog.crd(crd.name)?.observed.as_ref())?
}

pub(super) fn storage_history(crd: &Crd<'_>, catalog: Option<&Catalog>) -> StorageHistory {
    let value = &crd.document.value;
    let observed = catalog.and_then(|catalog| observed(crd, catalog));
    observed.map_or_else(|| StorageHistory::of(value), |observed| observed.storage_history(value))
}
