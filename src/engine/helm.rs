//! A Helm release, judged before any of it is applied.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::change::lacks_crd;
use super::{Change, Judgement, Leniency};
use crate::budget::Budget;
use crate::catalog::Catalog;
use crate::catalog::observed::{ReleaseName, is_kept};
use crate::crd::Crd;
use crate::json::{items, text};
use crate::kube_version::KubeVersion;
use crate::manifest::{Document, Manifests};
use crate::path::Path;
use crate::policy::Policy;
use crate::rules::live::release;

const CA_BUNDLE: &str = "spec.conversion.webhook.clientConfig.caBundle";

/// An install or an upgrade that is about to begin.
pub struct HelmRelease {
    pub name: ReleaseName,
    pub is_upgrade: bool,
    pub manifests: Manifests,
}

impl HelmRelease {
    /// The installed CRDs that Helm would delete. Their annotations tell, as the last release cannot be read.
    pub fn dropped_crds(&self, catalog: &Catalog) -> BTreeSet<String> {
        if !self.is_upgrade {
            return BTreeSet::new();
        }
        let is_gone = lacks_crd(&self.manifests);
        let owned = catalog.crds.iter().filter(|crd| {
            crd.observed.as_ref().is_some_and(|observed| observed.pruned_by.as_ref() == Some(&self.name))
        });
        owned.filter(|crd| is_gone(&crd.name)).map(|crd| crd.name.clone()).collect()
    }

    /// `installed` holds the CRDs that the release updates, drops or has objects of.
    pub fn judge(
        mut self,
        installed: &[Document],
        catalog: Option<&Catalog>,
        target: KubeVersion,
        policy: &Policy,
        budget: &Budget,
    ) -> Judgement {
        let installed_crds: HashMap<&str, Crd<'_>> =
            Crd::all(installed).into_iter().map(|crd| (crd.name, crd)).collect();
        let mut deniable = HashSet::new();
        for document in &mut self.manifests.documents {
            if Crd::of(document).is_some() {
                let live = installed_crds.get(document.name()).map(|crd| &crd.document.value);
                if live.is_none_or(|live| is_set_by_helm(live, "/f:spec/f:versions")) {
                    deniable.extend(document.reference());
                }
                live.into_iter().for_each(|live| keep_what_others_set(document, live));
            } else if document.kind() == "Service" && document.namespace().is_empty() {
                put(&mut document.value, "metadata.namespace", self.name.namespace.as_str().into());
            }
        }
        let mut judgement = Change { submitted: &self.manifests, installed, target, budget }.judge(catalog, policy);
        judgement.findings = judgement.findings.into_iter().filter_map(release::reworded).collect();
        judgement.findings.extend(release::not_kept(&Crd::all(&self.manifests.documents)));
        let dropped = catalog.map(|catalog| self.dropped_crds(catalog)).unwrap_or_default();
        for crd in dropped.iter().filter_map(|name| installed_crds.get(name.as_str())) {
            if !is_kept(&crd.document.value) {
                judgement.delete(crd);
                deniable.extend(crd.document.reference());
            }
        }
        judgement.relent(Leniency::AllBut(deniable));
        judgement
    }
}

/// Helm patches, so a conversion webhook or a CA bundle that something else has put in stays where it is.
fn keep_what_others_set(rendered: &mut Document, live: &Value) {
    let conversion = &live["spec"]["conversion"];
    let is_placeholder = Crd::of(rendered).is_some_and(|crd| crd.invalid_ca_bundle().is_some());
    let bundle = Path::from(CA_BUNDLE);
    if rendered.value["spec"]["conversion"].is_null() {
        if conversion["strategy"] == "Webhook" && !is_set_by_helm(live, "/f:spec/f:conversion/f:webhook") {
            put(&mut rendered.value, "spec.conversion", conversion.clone());
        }
    } else if let Some(injected) =
        bundle.find(live).filter(|_| is_placeholder || bundle.find(&rendered.value).is_none())
    {
        put(&mut rendered.value, CA_BUNDLE, injected.clone());
    }
}

/// Where something else wrote a field last, Helm may or may not write over it. True if that is not on record.
fn is_set_by_helm(live: &Value, field: &str) -> bool {
    let managers = items(&live["metadata"]["managedFields"]);
    managers.is_empty()
        || managers.iter().any(|entry| is_helm(text(&entry["manager"])) && entry["fieldsV1"].pointer(field).is_some())
}

/// Whether a field manager is Helm, or a program built on it such as Flux's helm-controller.
pub fn is_helm(manager: &str) -> bool {
    manager.contains("helm")
}

/// Does nothing where the parent is absent.
fn put(object: &mut Value, path: &'static str, value: Value) {
    let path = Path::from(path);
    if let Some((Value::Object(parent), key)) = path.parent().find_mut(object).zip(path.last_key()) {
        parent.insert(key.to_owned(), value);
    }
}
