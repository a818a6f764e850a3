//! What applying the stale CRDs in a chart's `crds/` folder would do.

use std::borrow::Cow;
use std::collections::HashSet;

use crdgate_common::budget::{self, Budget};
use crdgate_model::crd::Crd;
use crdgate_model::finding::Severity;
use crdgate_model::manifest::Document;
use crdgate_model::plan::helm::{self, Action, hooks};
use crdgate_model::plan::{Applier, Steps, Tool};

use super::merged_crds::MergedCrd;
use super::{Change, Evaluation};
use crate::policy::Policy;
use crate::rules::apply::crds_folder;
use crate::rules::definition::{self, Validity};
use crate::rules::{Context, input};

impl Change<'_> {
    /// Whether Helm leaves this document alone, though it is in the chart.
    pub(super) fn skips(&self, document: &Document) -> bool {
        let (applier, snapshot) = (&self.plan.applier, self.snapshot);
        let is_installed = || Crd::all(&snapshot.objects).iter().any(|crd| crd.name == document.name());
        // An install creates the CRDs that are missing. Server-side, it also updates the others.
        let is_upgrade = || snapshot.last_revision.is_some() || (!snapshot.is_new_release && is_installed());
        helm::is_in_crds_folder(document, applier)
            && (applier.pending.is_some() || is_upgrade() || (applier.tool == Some(Tool::Helm3) && is_installed()))
    }

    /// `Policy::decide` makes one finding of all that is found about each CRD, so those that are judged
    /// `otherwise` are left out: the release deletes a CRD that moves from its templates to `crds/`.
    pub(super) fn stale_crds(&self, context: &Context<'_>, otherwise: &Evaluation, policy: &Policy) -> Evaluation {
        let (documents, applier) = (&self.plan.manifests.documents, &self.plan.applier);
        let action = applier.pending.map(|pending| pending.action);
        let advised = Applier { tool: Some(Tool::KubectlServerSide), forces_conflicts: true, ..Applier::default() };
        let steps = Steps::new(&[], Cow::Owned(advised), &self.snapshot.objects, None);
        let scanned = otherwise.scans.iter().map(|scan| scan.crd.as_str());
        let judged: HashSet<&str> = context.crds.iter().map(|crd| crd.name).chain(scanned).collect();
        // What is not applied must not use up the steps that the release itself has.
        let (mut all, budget) = (Evaluation::default(), Budget::of(budget::left()));
        for document in documents.iter().filter(|document| self.skips(document)) {
            all.coverage.skip_objects("in crds/, which Helm does not upgrade", 1);
            let Some(file) = Crd::of(document).filter(|file| !judged.contains(file.name)) else { continue };
            let installed = context.previous(&file);
            let is_unread =
                installed.is_none() && (action == Some(Action::Install) || context.catalog.crd(file.name).is_some());
            let is_unknown = is_unread || (installed.is_none() && !self.snapshot.has_cluster());
            let stale = (!is_unknown && action != Some(Action::Rollback))
                .then(|| crds_folder::stale(installed, &file, self.target));
            let Some(mut finding) = stale.flatten() else { continue };
            if hooks::may_change_crds_first(documents, applier) {
                finding = finding.severity(Severity::Info);
                finding.message += ", unless a hook applies it";
            }
            all.findings.push(document.place(finding));
            let applied = budget.run(|| {
                let merged = MergedCrd::new(document, &steps);
                let Some(crd) = Crd::of(&merged.document) else { return Evaluation::default() };
                let Validity { findings, invalid_schemas } = definition::check(context, &crd);
                let mut applied = Evaluation::of(findings);
                applied.extend(Evaluation::of_versions(context, &crd, &invalid_schemas, &policy.requirements.pins));
                applied
            });
            all.extend(applied.unwrap_or_else(|_| Evaluation::of(vec![document.place(input::past_budget())])));
        }
        all
    }
}
