//! The one way in: judge a change, and say which stored objects it needs to see.
//!
//! The engine is pure. The caller feeds each scan from files or from a cluster, then has the judgement decided.

mod helm;
mod judgement;
mod leniency;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashSet};

use crate::catalog::Catalog;
use crate::crd::Crd;
use crate::manifest::{Document, Manifests};
use crate::policy::{Overridable, Policy};
use crate::release::Release;
use crate::rules::live::{converter, undo};
use crate::rules::stored::{self, Concern, Stake};
use crate::rules::upgrade::Upgrade;
use crate::rules::{self, Context};
pub use helm::{HelmRelease, is_helm};
pub use judgement::Judgement;
pub use leniency::Leniency;

/// Something about to be applied, and what it would be applied to.
pub struct Change<'a> {
    pub submitted: &'a Manifests,
    /// What is installed now. A submitted CRD that has the name of one here updates it.
    pub installed: &'a [Document],
    pub target: Release,
}

/// The installed CRDs that it takes to judge `submitted`: those that it updates, and those of its objects.
pub fn crds_at_hand(submitted: &Manifests, catalog: &Catalog) -> BTreeSet<String> {
    let kinds: HashSet<(&str, &str)> =
        submitted.documents.iter().map(|document| (document.group_version().0, document.kind())).collect();
    let names: HashSet<&str> = Crd::all(&submitted.documents).iter().map(|crd| crd.name).collect();
    let at_hand = catalog.crds.iter().filter(|crd| {
        names.contains(crd.name.as_str()) || (crd.established && kinds.contains(&(&crd.group, &crd.names.kind)))
    });
    at_hand.map(|crd| crd.name.clone()).collect()
}

impl Change<'_> {
    /// Runs only the `definition/` rules: what the API server itself would refuse.
    pub fn precheck(&self) -> Judgement {
        let context = Context::new(self.submitted, self.installed, self.target);
        let mut judgement = Judgement::default();
        for crd in &context.crds {
            if judgement.stops_if_full() {
                break;
            }
            judgement.findings.extend(rules::definition::check(&context, crd));
        }
        judgement
    }

    /// Runs every rule that the policy may want.
    pub fn judge(&self, policy: &Policy) -> Judgement {
        self.judge_in(None, policy)
    }

    /// Like `judge`, with what a cluster serves in place of what the target does by default.
    pub fn judge_in(&self, cluster: Option<&Catalog>, policy: &Policy) -> Judgement {
        let mut context = Context::new(self.submitted, self.installed, self.target);
        if let Some(cluster) = cluster {
            context.catalog = cluster.with(&context.catalog.crds);
        }
        let mut judgement = Judgement::of(rules::input::check_change(&context));
        let mut unsound = HashSet::new();
        let services = converter::services(&self.submitted.documents);
        for crd in &context.crds {
            if judgement.stops_if_full() {
                return judgement;
            }
            let faults = rules::definition::check(&context, crd);
            let unsound_versions = rules::definition::unsound_versions(&faults);
            judgement.findings.extend(faults);
            judgement.judge_versions(&context, crd, &unsound_versions);
            judgement.questions.extend(context.previous(crd).and_then(|old| converter::question(old, crd, &services)));
            unsound.extend((!unsound_versions.is_empty()).then_some(crd.name));
        }
        judgement.findings.extend(rules::bundle::check(&context));
        judgement.findings.extend(rules::names::check(&context));
        judgement.findings.extend(rules::object::check(&context, |crd| !unsound.contains(crd.name)));
        judgement.findings.extend(rules::lint::check(&context));
        if policy.checks_conventions() {
            judgement.findings.extend(rules::lint::check_conventions(&context));
        }
        judgement
    }

    /// Adds the removal of each installed CRD that is not submitted.
    pub fn judge_removals(&self, judgement: &mut Judgement) {
        // A document that cannot be read may well be the CRD that seems to be missing.
        if self.submitted.faults.iter().any(|fault| fault.cause.is_fatal()) {
            return;
        }
        let kept: HashSet<&str> = Crd::all(&self.submitted.documents).iter().map(|crd| crd.name).collect();
        for crd in Crd::all(self.installed).iter().filter(|crd| !kept.contains(crd.name)) {
            judgement.weigh(crd, None, vec![rules::upgrade::removed(crd)], self.target);
        }
    }
}

impl Judgement {
    /// Compares a CRD's versions with each other, and with those that are installed. A schema that the
    /// API server would refuse has no meaning to compare.
    fn judge_versions(&mut self, context: &Context<'_>, crd: &Crd<'_>, unsound: &HashSet<String>) {
        let (previous, target) = (context.previous(crd), context.target);
        let lossy =
            if unsound.is_empty() { rules::versions::conversion::check(crd, previous, target) } else { Vec::new() };
        let Some(previous) = previous else {
            return self.findings.extend(lossy.into_iter().map(|finding| crd.document.place(finding)));
        };
        let mut concerns = rules::versions::check(previous, crd);
        concerns.extend(lossy.into_iter().map(Concern::settled));
        for new in crd.served_versions().filter(|version| !unsound.contains(version.name)) {
            if let Some(old) = previous.version(new.name).filter(|old| old.served) {
                concerns.extend(rules::upgrade::check(Upgrade { crd, old, new, target }));
            }
        }
        if !concerns.is_empty() {
            self.findings.extend(undo::rollback(previous, crd, &context.catalog));
            self.questions.extend(undo::repair_question(previous, crd));
        }
        self.weigh(previous, Some(crd), concerns, target);
    }

    fn weigh(&mut self, old: &Crd<'_>, new: Option<&Crd<'_>>, concerns: Vec<Concern>, target: Release) {
        self.scanned_findings += concerns.iter().filter(|concern| !matches!(concern.stake, Stake::Nothing)).count();
        self.overridable.push(Overridable::new(old, new, concerns.iter().map(|concern| &concern.finding)));
        let place =
            |concern: Concern| Concern { finding: new.unwrap_or(old).document.place(concern.finding), ..concern };
        let (settled, scans) = stored::plan(old, new, concerns.into_iter().map(place).collect(), target);
        self.findings.extend(settled);
        self.scans.extend(scans);
    }
}
