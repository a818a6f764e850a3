//! The findings of a release, and which of them may stop it.

use std::collections::{HashMap, HashSet};

use super::crds::{merge_conversion, not_kept};
use super::mutation::may_mutate;
use super::release::Action;
use super::{Live, Release};
use crate::budget::{self, Budget};
use crate::catalog::Catalog;
use crate::crd::{Crd, is_crd};
use crate::engine::{Change, Evaluation};
use crate::finding::{Finding, ObjectRef};
use crate::kube_version::KubeVersion;
use crate::manifest::Document;
use crate::policy::{Policy, Requester};
use crate::rules::bundle::release::NOT_JUDGED;
use crate::rules::lint::delivery::TOO_LARGE_TO_APPLY;
use crate::rules::{bundle, definition, input, object};
use crate::write::apply::{Applier, Method};

pub fn not_judged(reason: &str) -> Evaluation {
    let finding = Finding::new(&NOT_JUDGED, "", format!("the Helm release was not checked as a whole: {reason}"));
    let mut evaluation = Evaluation::of(vec![finding.help(CHECK_BY_HAND).unchecked()]);
    evaluation.make_advisory();
    evaluation
}

const CHECK_BY_HAND: &str = "run `helm template RELEASE CHART | crdgate check --cluster -`";

impl Release {
    pub fn evaluate(
        mut self,
        live: Live,
        cluster: Option<&Catalog>,
        target: KubeVersion,
        policy: &Policy,
        requester: &Requester<'_>,
        budget: &Budget,
    ) -> Evaluation {
        let applier = Applier { is_helm: true, method: Some(self.method) };
        let installed: HashMap<&str, Crd<'_>> =
            Crd::all(&live.installed).into_iter().map(|crd| (crd.name, crd)).collect();
        let mut without_conversion = HashSet::new();
        for document in self.manifests.documents.iter_mut().filter(|document| is_crd(document)) {
            if let Some(crd) = installed.get(document.name()) {
                without_conversion.extend(document.value["spec"]["conversion"].is_null().then(|| crd.name.to_owned()));
                budget.run(|| merge_conversion(document, &crd.document.value, applier));
            }
        }
        let change =
            Change { submitted: &self.manifests, installed: &live.installed, target, applier, requester, budget };
        let mut evaluation = change.evaluate(cluster, policy);

        let crds = Crd::all(&self.manifests.documents);
        let catalog = Catalog::of_version(target, &crds);
        let catalog = cluster.map(|cluster| cluster.with(&catalog.crds)).unwrap_or(catalog);
        let is_unsure = |crd: &&Crd<'_>| match installed.get(crd.name) {
            Some(installed) => !self.is_sure_to_write_versions(&installed.document.value),
            None => !live.knows_crds && (cluster.is_some() || self.action != Action::Install),
        };
        let mut unsure: HashSet<ObjectRef> =
            crds.iter().filter(is_unsure).map(|crd| ObjectRef::crd(crd.name)).collect();
        for scan in &mut evaluation.scans {
            scan.is_advisory |= unsure.contains(&ObjectRef::crd(&scan.crd));
            scan.is_repeated_later = true;
        }
        unsure.extend(self.may_be_valid_when_applied(&evaluation.findings, &live, &catalog));
        // No one else enforces the policy on other objects, and Helm writes a CRD's metadata whoever owns its versions.
        let is_sure = |finding: &Finding| {
            finding.rule.family() == "policy"
                && finding.version.is_none()
                && (live.knows_crds || cluster.is_none() || finding.crd_name().is_none())
        };
        evaluation.findings.retain_mut(|finding| {
            let is_unsure = !is_sure(finding) && finding.object.as_ref().is_some_and(|object| unsure.contains(object));
            self.add_evidence(finding, is_unsure, &without_conversion)
        });
        evaluation.findings.extend(not_kept(&crds).into_iter().chain(live.findings.iter().cloned()).map(
            |mut finding| {
                finding.evidence.is_advisory =
                    finding.evidence.is_unchecked || unsure.iter().any(|crd| finding.object.as_ref() == Some(crd));
                finding
            },
        ));
        for crd in self.dropped_crds(cluster.unwrap_or(&catalog)).iter().filter_map(|name| installed.get(name.as_str()))
        {
            evaluation.extend(self.deletion(crd, policy, requester.user));
        }
        evaluation
    }

    /// The objects with findings that something may change first, or whose CRD something may.
    fn may_be_valid_when_applied(&self, findings: &[Finding], live: &Live, catalog: &Catalog) -> HashSet<ObjectRef> {
        let found: HashSet<&ObjectRef> = findings.iter().filter_map(|finding| finding.object.as_ref()).collect();
        let documents = &self.manifests.documents;
        let own = documents.iter().filter(|document| document.kind() == "MutatingWebhookConfiguration");
        let webhooks: Vec<_> = own.map(|document| &document.value).chain(&live.mutating_webhooks).collect();
        let may_change_crds = self.may_change_crds_first();
        let may_be_valid = |document: &&Document| {
            let Some(resource) = catalog.locate(document) else { return false };
            let is_custom = !catalog.builtins.owns_group(&resource.group);
            live.has_unknown_webhooks
                || (is_custom && (may_change_crds || self.runs_at("post", document)))
                || budget::spend(webhooks.len()).is_err()
                || webhooks.iter().any(|configuration| may_mutate(configuration, document, &resource))
        };
        let is_found = |document: &&Document| document.reference().is_some_and(|object| found.contains(&object));
        let objects = documents.iter().filter(is_found).filter(|document| !is_crd(document));
        Budget::default().run(|| objects.filter(may_be_valid).filter_map(Document::reference).collect())
    }

    /// Returns false for a finding that does not apply to Helm. One that `is_unsure` may not deny.
    fn add_evidence(&self, finding: &mut Finding, is_unsure: bool, without_conversion: &HashSet<String>) -> bool {
        let is_server_side = self.method == Method::ServerSide;
        // Helm makes no copy in an annotation.
        if finding.is(&TOO_LARGE_TO_APPLY) || (finding.is(&object::REFUSED_BY_APPLY) && !is_server_side) {
            return false;
        }
        // The reader's messages quote the text, which may be a Secret's.
        if finding.rule.family() == "input" && !finding.is(&input::PAST_LIMIT) {
            (finding.message, finding.path) = (finding.rule.summary.to_owned(), Default::default());
            finding.help = Some(format!("{CHECK_BY_HAND} to see where"));
        }
        let is_in_conversion =
            finding.rule.family() == "definition" && finding.path.to_string().contains("spec.conversion");
        if is_in_conversion && finding.crd_name().is_some_and(|name| without_conversion.contains(name)) {
            finding.message += ", because the chart no longer sets `conversion`, but another field manager owns a \
                                part of it, which stays";
            finding.help =
                Some("upgrade once with `--server-side=false`, or keep `conversion` in the chart".to_owned());
        }
        let is_unknown_field = finding.is(&object::UNKNOWN_FIELD) || finding.is(&definition::decoding::UNKNOWN_FIELD);
        let is_about_crd = finding.crd_name().is_some();
        finding.evidence.is_refused_as_applied = finding.is(&object::REFUSED_BY_APPLY);
        finding.evidence.is_advisory |= finding.rule.family() == "input"
            || bundle::is_unsure_in_a_release(finding)
            || finding.evidence.may_become_valid
            // Client-side, the server drops it with a warning.
            || (is_unknown_field && !is_server_side)
            // A rollback that is half applied is still better than the failed upgrade before it.
            || (self.action == Action::Rollback && !is_about_crd)
            // Server-side apply refuses an unknown field before any webhook is called.
            || (is_unsure && (is_about_crd || !is_unknown_field));
        true
    }
}
