//! `upgrade/`: one version before and after an update.

mod clients;
pub mod names;
mod place;
mod schema;

use super::stored::{AtRisk, Risk};
use crate::crd::{Crd, Version};
use crate::finding::{Finding, Rule};
use crate::kube_version::KubeVersion;

pub use schema::{Reach, reach};

pub static RULES: &[&[&Rule]] = &[schema::RULES, clients::RULES, names::RULES, &[&CRD_REMOVED]];

static CRD_REMOVED: Rule = Rule::error(
    "upgrade/crd-removed",
    "The new manifests lack a CRD that the old ones had",
    "A tool that prunes, such as Helm, Flux or Argo CD, deletes the CRD, and that deletes every object of its kind. \
     Only `crdgate diff` reports this. Where no object is stored, it is a warning.",
);

/// A version that both CRDs serve.
#[derive(Clone, Copy)]
pub struct Upgrade<'a> {
    pub crd: &'a Crd<'a>,
    pub old: &'a Version<'a>,
    pub new: &'a Version<'a>,
    pub target: KubeVersion,
}

pub fn check(upgrade: Upgrade<'_>) -> Vec<Risk> {
    let mut risks = schema::check(upgrade);
    risks.extend(clients::check(upgrade));
    risks.into_iter().map(|risk| Risk { finding: risk.finding.version(upgrade.new.name), ..risk }).collect()
}

pub fn removed(crd: &Crd<'_>) -> Risk {
    let message =
        format!("{} is gone from the new manifests, and deleting it deletes every {}", crd.name, crd.names.kind);
    let finding = Finding::new(&CRD_REMOVED, "metadata.name", message)
        .help("keep the CRD until no cluster has objects of it; under Helm, first annotate it `helm.sh/resource-policy: keep`");
    Risk::new(finding, AtRisk::EveryObject)
}
