//! A verdict as text, as JSON, in the formats of CI systems, or as an admission response.

pub mod admission;
mod cause;
mod details;
pub mod github;
pub mod gitlab;
mod item;
pub mod junit;
pub mod markdown;
pub mod sarif;
mod summary;
pub mod text;
mod warnings;

use crdgate_common::kube_version::KubeVersion;
use crdgate_common::words::{listed, printable};
use crdgate_model::coverage::Coverage;
use crdgate_model::finding::Finding;
use serde::Serialize;

use crate::policy::{Decision, Offer, Waiver};
use item::Item;
pub use summary::{Summary, versions_in_words};

/// The line above the commands of some offers.
fn override_advice(offers: &[Offer]) -> String {
    let approvers = offers.first().map(|offer| listed(&offer.approvers, "or")).unwrap_or_default();
    match &*printable(&approvers) {
        "" => "To let this change through anyway, run this, or put the annotation in the CRD's manifest:\n".to_owned(),
        groups => format!("To let this change through anyway, ask a member of {groups} to run this:\n"),
    }
}

const ACCEPTANCE: &str = "To accept these breaking changes, run this again with";

/// What `--output json` prints.
#[derive(Debug, Serialize)]
pub struct Verdict {
    pub allowed: bool,
    pub findings: Vec<Finding>,
    /// The annotations that would lift the denial.
    #[serde(rename = "overrides", skip_serializing_if = "Vec::is_empty")]
    pub offers: Vec<Offer>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waivers: Vec<Waiver>,
    pub coverage: Coverage,
    /// The flags that would record its breaks in a baseline.
    #[serde(skip)]
    pub acceptance: Option<String>,
    /// Whether a person is shown the `offers`.
    #[serde(skip)]
    pub shows_offers: bool,
    /// The Kubernetes versions, if there were several.
    #[serde(skip)]
    pub targets: Vec<KubeVersion>,
}

impl Verdict {
    pub fn new(Decision { findings, offers, waivers }: Decision, coverage: Coverage) -> Self {
        let allowed = !findings.iter().any(Finding::is_error);
        Self { allowed, findings, offers, waivers, coverage, acceptance: None, shows_offers: true, targets: Vec::new() }
    }

    fn shown_offers(&self) -> &[Offer] {
        if self.shows_offers { &self.offers } else { &[] }
    }

    /// The findings as a person reads them: worst first, and once where versions share one.
    fn items(&self) -> Vec<Item<'_>> {
        let mut items = item::group(&self.findings);
        items.sort_by_key(|item| item.finding.severity);
        items
    }

    /// Those that the command line prints. It only counts the excepted ones.
    fn shown_items(&self) -> Vec<Item<'_>> {
        self.items().into_iter().filter(|item| !item.finding.evidence.is_excepted).collect()
    }
}

/// The word for a verdict in summaries, audit annotations, logs and metrics.
pub fn decision(allowed: bool) -> &'static str {
    if allowed { "allowed" } else { "denied" }
}
