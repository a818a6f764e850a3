//! What only a Helm release needs: the CRDs that it deletes, and what the Helm gate cannot be sure of.
//!
//! The gate stops a deployment, and cannot see Helm's flags. So it denies only what is sure to be refused.

use std::collections::HashSet;

use crdgate_model::crd::Crd;
use crdgate_model::finding::{Finding, StoredObjects};
use crdgate_model::manifest::Document;
use crdgate_model::plan::helm::hooks::{self, Stage};
use crdgate_model::plan::helm::{self, Action, Pending};

use super::{Change, Evaluation};
use crate::policy::{Policy, is_refused_anyway};
use crate::rules::Context;
use crate::rules::apply::unforeseen::MAY_BE_MUTATED;
use crate::rules::apply::{ClusterState, Forecast};
use crate::rules::bundle::release::not_kept;

const UNLESS_FAILED: &str =
    "this release no longer has the CRD, so Helm deletes it, unless only a failed revision had it; ";

/// What may make an apply work although a rule says that it fails.
pub(super) struct Doubts<'a> {
    pending: Option<Pending>,
    /// The CRDs of the release that may be installed, but were not read.
    unread_crds: HashSet<&'a str>,
    may_change_crds_first: bool,
}

impl<'a> Doubts<'a> {
    pub fn of(change: &'a Change<'a>, context: &Context<'a>) -> Self {
        let (plan, snapshot, pending) = (change.plan, change.snapshot, change.plan.applier.pending);
        let may_be_installed =
            |pending: Pending| snapshot.hides_crds || (snapshot.catalog.is_none() && pending.action != Action::Install);
        let unread =
            context.crds.iter().filter(|crd| pending.is_some_and(may_be_installed) && context.previous(crd).is_none());
        Self {
            pending,
            unread_crds: unread.map(|crd| crd.name).collect(),
            may_change_crds_first: hooks::may_change_crds_first(&plan.manifests.documents, &plan.applier),
        }
    }

    /// Why an object may be valid by the time that it is applied, as the end of a message.
    pub fn about(&self, document: &Document, state: &ClusterState<'_>, forecast: &Forecast) -> Option<&'static str> {
        let applier = state.applier();
        let is_custom =
            applier.release.is_some() && !state.context.catalog.builtins.owns_group(document.group_version().0);
        let is_hook = applier.release.is_some() && hooks::is_hook(&document.value);
        match is_hook.then(|| hooks::stage(document, applier, state.is_install)) {
            Some(None) if state.is_install.is_some() => Some("; Helm does not run this hook now"),
            Some(Some(Stage::After)) if is_custom => Some("; its CRD may have changed by the time that this hook runs"),
            _ if is_custom && self.may_change_crds_first => Some("; a hook may change its CRD first"),
            _ if self.pending.is_none() && !state.has_cluster() => None,
            _ => forecast.may_be_mutated(document).then_some(MAY_BE_MUTATED),
        }
    }

    /// For findings that hold only if the release's CRDs replace what was read.
    pub fn allow_for_unread_crds(&self, findings: &mut [Finding]) {
        for finding in findings {
            finding.evidence.is_advisory |= finding.crd_name().is_some_and(|name| self.unread_crds.contains(name));
        }
    }

    /// What holds for the whole evaluation.
    pub fn finish(&self, evaluation: &mut Evaluation) {
        let Some(pending) = self.pending else { return };
        for scan in &mut evaluation.scans {
            scan.is_advisory |= self.unread_crds.contains(scan.crd.as_str());
        }
        for finding in &mut evaluation.findings {
            // A rollback that is half applied is still better than the failed upgrade before it.
            let is_rolled_back =
                pending.action == Action::Rollback && finding.crd_name().is_none() && !harms_data(finding);
            finding.evidence.is_advisory |= is_rolled_back || finding.evidence.may_become_valid;
        }
    }
}

fn harms_data(finding: &Finding) -> bool {
    finding.evidence.stored_objects == StoredObjects::Harmed
}

impl Change<'_> {
    /// It is said once, when the release brings a CRD.
    pub(super) fn newly_unkept_crds(&self, context: &Context<'_>) -> Option<Finding> {
        let is_install = self.plan.applier.pending?.action == Action::Install;
        not_kept(context.crds.iter().filter(|crd| is_install || context.catalog.crd(crd.name).is_none()))
    }

    /// The gate cannot see Helm's flags, so a label can let through what the API server would refuse without them.
    pub(super) fn finish_release(&self, evaluation: &mut Evaluation) {
        let applier = &self.plan.applier;
        evaluation.overridable.iter_mut().for_each(|crd| crd.is_in_release = applier.release.is_some());
        let Some(pending) = applier.pending.filter(|pending| pending.action != Action::Rollback) else { return };
        for finding in
            evaluation.findings.iter_mut().filter(|finding| is_refused_anyway(finding) && !harms_data(finding))
        {
            finding.evidence.is_advisory |= pending.has_label;
            finding.evidence.lifted_in_revision = Some(pending.revision);
        }
    }

    /// Helm deletes what the revision that it starts from holds, and leaves what a failed one created. Where that
    /// revision is not known, the marks on the CRDs stand for it.
    pub(super) fn release_deletions(&self, context: &Context<'_>, policy: &Policy) -> Evaluation {
        let (is_gone, applier) = (self.plan.lacks_crd(), &self.plan.applier);
        let last = self.snapshot.last_revision.as_ref().map(|last| Crd::all(&last.manifests));
        let has_one_earlier_revision = applier.pending.is_some_and(|pending| {
            matches!((pending.action, pending.revision), (Action::Upgrade, ..=2) | (Action::Rollback, ..=3))
        });
        let is_install = self.snapshot.is_new_release || applier.pending.is_some_and(|it| it.action == Action::Install);
        let is_deleted = |crd: &&Crd<'_>| {
            !is_install
                && helm::belongs_to_release(&crd.document.value, applier)
                && is_gone(crd.name)
                && !helm::is_kept(&crd.document.value)
                && last.as_ref().is_none_or(|last| last.iter().any(|held| held.name == crd.name))
        };
        let mut all = Evaluation::default();
        for crd in context.installed.iter().filter(is_deleted) {
            let is_sure = last.is_some() || has_one_earlier_revision;
            let condition = if is_sure { "" } else { UNLESS_FAILED };
            all.extend(Evaluation::of_deletion(crd, condition, policy, self.requester.user));
        }
        all
    }
}
