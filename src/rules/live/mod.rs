//! Rules of several families that need facts from a cluster. They stay pure: the caller fetches the facts.

pub mod audit;
pub mod converter;
pub mod deletion;
pub mod release;
pub mod trim;
pub mod undo;

use super::stored::{Collection, Gap};
use crate::crd::Crd;
use crate::finding::{Affected, Finding, Rule};
use crate::json::text;

pub static RULES: &[&[&Rule]] =
    &[&[&CATALOG_STALE], audit::RULES, converter::RULES, deletion::RULES, release::RULES, trim::RULES, undo::RULES];

static CATALOG_STALE: Rule = Rule::warning(
    "names/not-checked",
    "What the cluster serves could not be read",
    "Names and kinds were judged against what was last seen, or against the built-in kinds alone. The rules about \
     schemas need no cluster, and have run.",
);

pub fn catalog_stale(reason: &str) -> Finding {
    Finding::new(&CATALOG_STALE, "", format!("names and kinds were not checked against the installed CRDs: {reason}"))
        .help("see crdgate's log; it keeps trying")
}

/// A finding that waits for a few quick facts.
pub struct Question {
    /// The Service to look up first. If it exists, or may, nothing is counted.
    pub service: Option<Service>,
    /// The objects to count.
    pub objects: Option<Collection>,
    pub facts: Facts,
    verdict: Box<dyn FnOnce(Facts) -> Option<Finding> + Send>,
}

/// Each is `None` until a cluster is asked.
#[derive(Default)]
pub struct Facts {
    pub service_exists: Option<Result<bool, Gap>>,
    pub count: Option<Result<Affected, Gap>>,
}

impl Question {
    fn new(
        service: Option<Service>,
        objects: Option<Collection>,
        verdict: impl FnOnce(Facts) -> Option<Finding> + Send + 'static,
    ) -> Self {
        Self { service, objects, facts: Facts::default(), verdict: Box::new(verdict) }
    }

    pub fn finish(self) -> Option<Finding> {
        (self.verdict)(self.facts)
    }
}

#[derive(Clone, PartialEq)]
pub struct Service {
    pub namespace: String,
    pub name: String,
}

impl Service {
    /// The Service of a CRD's conversion webhook.
    pub fn converting(crd: &Crd<'_>) -> Option<Self> {
        let service = crd.conversion_client().filter(|_| crd.converts_by_webhook())?.get("service")?.value;
        Some(Self { namespace: text(&service["namespace"]).to_owned(), name: text(&service["name"]).to_owned() })
    }
}

impl std::fmt::Display for Service {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}/{}", self.namespace, self.name)
    }
}
