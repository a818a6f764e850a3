//! The one way in: judge a change, and say which stored objects it needs to see.
//!
//! The engine is pure. The caller feeds each scan from files or from a cluster, then finishes the judgement.

use std::collections::{HashMap, HashSet};

use crate::crd::Crd;
use crate::finding::Finding;
use crate::manifest::{Document, Manifests};
use crate::release::Release;
use crate::rules::stored::{self, Concern};
pub use crate::rules::stored::{Coverage, Scan};
use crate::rules::upgrade::Upgrade;
use crate::rules::{self, Context};

/// Something about to be applied, and what it would be applied to.
pub struct Change<'a> {
    pub submitted: &'a Manifests,
    /// What is installed now. A submitted CRD that has the name of one here updates it.
    pub installed: &'a [Document],
    pub target: Release,
}

pub struct Judgement {
    findings: Vec<Finding>,
    /// The stored objects that bear on the verdict. A scan that is never ended leaves the schemas' verdict as it is.
    pub scans: Vec<Scan>,
}

/// Runs only the `definition/` rules: what the API server itself would refuse.
pub fn precheck(change: &Change<'_>) -> Vec<Finding> {
    let context = Context::new(change.submitted, change.installed, change.target);
    context.crds.iter().flat_map(|crd| rules::definition::check(&context, crd)).collect()
}

/// Runs every rule.
pub fn judge(change: &Change<'_>) -> Judgement {
    let context = Context::new(change.submitted, change.installed, change.target);
    let mut judgement = Judgement { findings: rules::input::check_change(&context), scans: Vec::new() };
    let mut unsound = HashMap::new();
    for crd in &context.crds {
        let faults = rules::definition::check(&context, crd);
        let broken_versions = rules::definition::unsound_versions(&faults);
        judgement.findings.extend(faults);
        judgement.judge_versions(&context, crd, &broken_versions);
        unsound.insert(std::ptr::from_ref(crd.document), broken_versions);
    }
    judgement.findings.extend(rules::bundle::check(&context));
    judgement.findings.extend(rules::names::check(&context));
    let is_sound = |crd: &Crd<'_>| unsound.get(&std::ptr::from_ref(crd.document)).is_none_or(HashSet::is_empty);
    judgement.findings.extend(rules::object::check(&context, is_sound));
    judgement.findings.extend(rules::lint::check(&context));
    judgement
}

/// Like `judge`, where what is submitted takes the place of all that is installed: a CRD that it lacks is removed.
pub fn judge_replacement(change: &Change<'_>) -> Judgement {
    let mut judgement = judge(change);
    // A document that cannot be read may well be the CRD that seems to be missing.
    if change.submitted.faults.iter().any(|fault| fault.cause.is_fatal()) {
        return judgement;
    }
    let kept: HashSet<&str> = Crd::all(&change.submitted.documents).iter().map(|crd| crd.name).collect();
    for crd in Crd::all(change.installed).iter().filter(|crd| !kept.contains(crd.name)) {
        judgement.weigh(crd, None, vec![rules::upgrade::removed(crd)], change.target);
    }
    judgement
}

impl Judgement {
    /// The findings, with what the scans that have ended add to them.
    pub fn finish(self) -> Vec<Finding> {
        self.findings.into_iter().chain(self.scans.into_iter().flat_map(|scan| scan.finish(true))).collect()
    }

    /// Compares a CRD's versions with each other, and with those that are installed. A schema that the
    /// API server would refuse has no meaning to compare.
    fn judge_versions(&mut self, context: &Context<'_>, crd: &Crd<'_>, unsound: &HashSet<String>) {
        let (previous, target) = (context.previous(crd), context.target);
        if unsound.is_empty() {
            let lossy = rules::versions::conversion::check(crd, previous, target);
            self.findings.extend(lossy.into_iter().map(|finding| crd.document.place(finding)));
        }
        let Some(previous) = previous else { return };
        let mut concerns = rules::versions::check(previous, crd);
        for new in crd.served_versions().filter(|version| !unsound.contains(version.name)) {
            if let Some(old) = previous.version(new.name).filter(|old| old.served) {
                concerns.extend(rules::upgrade::check(Upgrade { crd, old, new, target }));
            }
        }
        self.weigh(previous, Some(crd), concerns, target);
    }

    fn weigh(&mut self, old: &Crd<'_>, new: Option<&Crd<'_>>, concerns: Vec<Concern>, target: Release) {
        let place =
            |concern: Concern| Concern { finding: new.unwrap_or(old).document.place(concern.finding), ..concern };
        let (settled, scans) = stored::plan(old, new, concerns.into_iter().map(place).collect(), target);
        self.findings.extend(settled);
        self.scans.extend(scans);
    }
}
