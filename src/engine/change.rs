//! Running the rules on something that is about to be applied.

use std::collections::{BTreeSet, HashSet};

use super::Judgement;
use crate::bounded::MOST_IN_ALL;
use crate::budget::Budget;
use crate::catalog::Catalog;
use crate::crd::Crd;
use crate::kube_version::KubeVersion;
use crate::manifest::{Document, Manifests};
use crate::policy::Policy;
use crate::rules::live::converter;
use crate::rules::{self, Context, input};

/// Something about to be applied, and what it would be applied to.
pub struct Change<'a> {
    pub submitted: &'a Manifests,
    /// What is installed now. A submitted CRD that has the name of one here updates it.
    pub installed: &'a [Document],
    pub target: KubeVersion,
    pub budget: &'a Budget,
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
        let context = Context::new(self.submitted, self.installed, self.target, self.budget);
        let mut judgement = Judgement::default();
        for crd in &context.crds {
            if self.stops(&mut judgement) {
                break;
            }
            judgement.findings.extend(rules::definition::check(&context, crd).findings);
        }
        judgement
    }

    /// Runs every rule that the policy may want. What a cluster serves takes the place of the target's defaults.
    pub fn judge(&self, cluster: Option<&Catalog>, policy: &Policy) -> Judgement {
        let mut context = Context::new(self.submitted, self.installed, self.target, self.budget);
        if let Some(cluster) = cluster {
            context.catalog = cluster.with(&context.catalog.crds);
        }
        let mut judgement = Judgement::of(input::check_change(&context));
        let mut unsound = HashSet::new();
        let services = converter::services(&self.submitted.documents);
        for crd in &context.crds {
            if self.stops(&mut judgement) {
                return judgement;
            }
            let rules::definition::Validity { findings: faults, invalid_schemas: unsound_versions } =
                rules::definition::check(&context, crd);
            judgement.findings.extend(faults);
            judgement.judge_versions(&context, crd, &unsound_versions);
            judgement.questions.extend(context.previous(crd).and_then(|old| converter::question(old, crd, &services)));
            unsound.extend((!unsound_versions.is_empty()).then_some(crd.name));
        }
        judgement.findings.extend(rules::bundle::check(&context));
        judgement.findings.extend(rules::names::check(&context));
        let judges_objects = |crd: &Crd<'_>| !unsound.contains(crd.name) && !self.budget.is_exhausted();
        judgement.findings.extend(rules::object::check(&context, judges_objects));
        if self.budget.is_exhausted() {
            judgement.findings.push(input::out_of_time());
            return judgement;
        }
        judgement.findings.extend(rules::lint::check(&context));
        if policy.checks_conventions() {
            judgement.findings.extend(rules::lint::check_conventions(&context));
        }
        judgement.spent = context.schemas();
        judgement
    }

    /// Adds the removal of each installed CRD that is not submitted.
    pub fn judge_removals(&self, judgement: &mut Judgement) {
        let is_gone = lacks_crd(self.submitted);
        for crd in Crd::all(self.installed).iter().filter(|crd| is_gone(crd.name)) {
            judgement.weigh(crd, None, vec![rules::upgrade::removed(crd)], self.target);
        }
    }

    /// Where it cannot go on to the next CRD, says why in a last finding.
    fn stops(&self, judgement: &mut Judgement) -> bool {
        let is_full = judgement.findings.len() + judgement.scanned_findings > MOST_IN_ALL;
        let reason =
            is_full.then(input::too_many_findings).or_else(|| self.budget.is_exhausted().then(input::out_of_time));
        reason.map(|reason| judgement.findings.push(reason)).is_some()
    }
}

/// Tells by its name whether a CRD is gone from `manifests`. None is if a document cannot be read, as that may be it.
pub(super) fn lacks_crd(manifests: &Manifests) -> impl Fn(&str) -> bool {
    let is_whole = !manifests.errors.iter().any(|fault| fault.cause.is_fatal());
    let kept: HashSet<&str> = Crd::all(&manifests.documents).iter().map(|crd| crd.name).collect();
    move |name| is_whole && !kept.contains(name)
}
