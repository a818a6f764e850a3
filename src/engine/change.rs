//! Running the rules on something that is about to be applied.

use std::collections::{BTreeSet, HashSet};

use super::Evaluation;
use super::update::storage_history;
use crate::bounded::MOST_IN_ALL;
use crate::budget::{self, Budget};
use crate::catalog::Catalog;
use crate::catalog::history::StorageHistory;
use crate::crd::Crd;
use crate::finding::Finding;
use crate::kube_version::KubeVersion;
use crate::manifest::{Document, Manifests};
use crate::policy::{Overridable, Policy, Requester};
use crate::rules::definition::{self, Validity};
use crate::rules::policy::Requirements;
use crate::rules::stored::Update;
use crate::rules::versions::{stored_versions, webhook};
use crate::rules::{self, Context, input};
use crate::write::apply::Applier;

/// Something about to be applied, and what it would be applied to.
pub struct Change<'a> {
    pub submitted: &'a Manifests,
    /// What is installed now. A submitted object that has the name of one here updates it.
    pub installed: &'a [Document],
    pub target: KubeVersion,
    pub applier: Applier,
    pub requester: &'a Requester<'a>,
    pub budget: &'a Budget,
}

/// The limit that keeps the rest from being judged.
type PastLimit = Box<Finding>;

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
    pub fn precheck(&self) -> Evaluation {
        self.within_limits(None, |context, evaluation| {
            let check = |crd| evaluation.add_findings(definition::check(context, crd).findings, Some(crd));
            context.crds.iter().try_for_each(check)
        })
    }

    /// Runs every rule that the policy may want. What a cluster serves takes the place of the target's defaults.
    pub fn evaluate(&self, cluster: Option<&Catalog>, policy: &Policy) -> Evaluation {
        self.within_limits(cluster, |context, evaluation| {
            evaluation.add_findings(input::check_change(context), None)?;
            let invalid = evaluation.add_crds(context, &policy.requirements)?;
            evaluation.add_findings(rules::bundle::check(context), None)?;
            evaluation.add_findings(rules::names::check(context), None)?;
            let objects = rules::object::check(context, |crd| !invalid.contains(crd.name), &mut evaluation.coverage);
            evaluation.findings.extend(objects);
            evaluation.add_findings(policy.requirements.check(context, self.requester), None)?;
            evaluation.add_findings(rules::lint::check(context), None)?;
            evaluation.add_findings(rules::lint::later_target::check(context, &evaluation.findings), None)?;
            if policy.checks_conventions() {
                evaluation.add_findings(rules::lint::check_conventions(context), None)?;
            }
            Ok(())
        })
    }

    /// For an update that leaves a CRD's spec alone, which only the policy and its stored versions can stop.
    pub fn evaluate_metadata_and_status(&self, cluster: Option<&Catalog>, policy: &Policy) -> Evaluation {
        self.within_limits(None, |context, evaluation| {
            for (old, new) in context.crds.iter().filter_map(|new| Some((context.previous(new)?, new))) {
                let trim = stored_versions::trimmed(old, new, storage_history(old, cluster));
                evaluation.overridable.push(Overridable::new(old, Some(new), trim.iter().map(|(finding, _)| finding)));
                evaluation.scans.extend(trim.map(|(_, scan)| scan));
            }
            evaluation.add_findings(policy.requirements.check(context, self.requester), None)
        })
    }

    /// The removal of each installed CRD that is not submitted.
    pub fn removals(&self, policy: &Policy) -> Evaluation {
        let (is_gone, mut evaluation) = (lacks_crd(self.submitted), Evaluation::default());
        for old in Crd::all(self.installed).iter().filter(|crd| is_gone(crd.name)) {
            let update =
                Update { old, new: None, rollback: None, history: StorageHistory::default(), target: self.target };
            evaluation.extend(Evaluation::of_risks(&update, vec![rules::upgrade::removed(old)]));
            evaluation.findings.extend(policy.requirements.check_deletion(old, self.requester.user));
        }
        evaluation
    }

    fn within_limits(
        &self,
        cluster: Option<&Catalog>,
        run_rules: impl FnOnce(&Context<'_>, &mut Evaluation) -> Result<(), PastLimit>,
    ) -> Evaluation {
        self.budget.run(|| {
            let mut context = Context::new(self.submitted, self.installed, self.target);
            context.applier = self.applier;
            if let Some(cluster) = cluster {
                context.catalog = cluster.with(&context.catalog.crds);
            }
            let mut evaluation = Evaluation::default();
            if let Err(limit) = run_rules(&context, &mut evaluation) {
                evaluation.findings.truncate(MOST_IN_ALL);
                evaluation.findings.push(*limit);
                let left = self.submitted.documents.len().saturating_sub(evaluation.coverage.objects);
                evaluation.coverage.skip_objects("past a limit", left);
            }
            Evaluation { schemas: context.schemas(), ..evaluation }
        })
    }
}

impl Evaluation {
    /// Returns the names of the CRDs with a schema that the API server would refuse.
    fn add_crds<'a>(
        &mut self,
        context: &Context<'a>,
        requirements: &Requirements,
    ) -> Result<HashSet<&'a str>, PastLimit> {
        let (services, mut invalid) = (webhook::services(&context.submitted.documents), HashSet::new());
        for crd in &context.crds {
            let Validity { findings, invalid_schemas } = definition::check(context, crd);
            self.add_findings(findings, Some(crd))?;
            self.add(Self::of_versions(context, crd, &invalid_schemas, &requirements.pins), Some(crd))?;
            if let Some(mut scan) = context.previous(crd).and_then(|old| webhook::scan(old, crd, &services)) {
                // Helm applies a CRD on its own before the chart's Services. A whole release shows them.
                scan.is_advisory = context.applier.is_helm && context.applier.method.is_none();
                self.scans.push(scan);
            }
            invalid.extend((!invalid_schemas.is_empty()).then_some(crd.name));
            self.coverage.add_checked();
        }
        Ok(invalid)
    }

    fn add_findings(&mut self, findings: Vec<Finding>, crd: Option<&Crd<'_>>) -> Result<(), PastLimit> {
        self.add(Self::of(findings), crd)
    }

    /// A step during which the budget ran out has seen only part of its input, so only what it proved is kept.
    fn add(&mut self, step: Self, crd: Option<&Crd<'_>>) -> Result<(), PastLimit> {
        if budget::is_exhausted() {
            self.findings.extend(step.findings.into_iter().filter(|finding| finding.witness.is_some()));
            return Err(crd.map_or_else(input::past_budget, |crd| crd.document.place(input::past_budget())).into());
        }
        self.extend(step);
        match self.findings.len() + self.scanned_findings > MOST_IN_ALL {
            true => Err(input::too_many_findings().into()),
            false => Ok(()),
        }
    }
}

/// Tells by its name whether a CRD is gone from `manifests`. None is if a document cannot be read, as that may be it.
pub fn lacks_crd(manifests: &Manifests) -> impl Fn(&str) -> bool {
    let is_whole = !manifests.errors.iter().any(|error| error.cause.is_fatal());
    let kept: HashSet<&str> = Crd::all(&manifests.documents).iter().map(|crd| crd.name).collect();
    move |name| is_whole && !kept.contains(name)
}
