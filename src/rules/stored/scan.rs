//! The one way to stored objects: what to look at in a cluster or a dump, and the check that waits for it.

use serde_json::Value;

use super::{Collection, Gap, Obstacle, Service, Tally};
use crate::budget::Budget;
use crate::crd::Crd;
use crate::finding::{Finding, StoredObjects};
use crate::json::text;

pub struct Scan {
    /// The name of the CRD.
    pub crd: String,
    /// `None` where no version is served.
    pub objects: Option<Collection>,
    pub need: Need,
    /// A Service to look up.
    pub service: Option<Service>,
    /// Other versions, where a short list shows whether conversion works.
    pub probes: Vec<Collection>,
    pub seen: Seen,
    /// None of its findings may deny.
    pub is_advisory: bool,
    /// The CRD gets a review of its own later, with time of its own.
    pub is_repeated_later: bool,
    has_costly_object: bool,
    check: Box<dyn ScanCheck>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Count,
    Objects,
    /// The objects, and the version that was the storage version when the oldest of them was last written.
    ObjectsAndHistory,
}

/// What the caller has found out. Where it never looks, the schemas' verdict stands.
#[derive(Default)]
pub struct Seen {
    pub objects: Tally,
    /// How the list ended.
    pub outcome: Option<Result<Origin, Gap>>,
    pub service_exists: Option<Result<bool, Gap>>,
    pub failed_probes: Vec<Gap>,
    /// The object with the lowest resource version.
    pub oldest: Option<(u64, Tally)>,
    pub storage_of_oldest: Option<String>,
    /// The requester may not list the objects, and so learns only their number.
    pub hides_names: bool,
}

/// Where a complete list came from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    Cluster,
    /// It may have left out `managedFields`.
    Dump,
}

/// What a rule does with stored objects. It holds a bounded amount, however many there are.
pub trait ScanCheck: Send {
    fn feed(&mut self, _object: Value) {}

    /// Whether objects that are dumped at another version, with no conversion, show all that the check looks at.
    fn can_read(&self, _version: &str) -> bool {
        true
    }

    fn findings(self: Box<Self>, seen: &Seen) -> Vec<Finding>;
}

impl Scan {
    pub fn new(crd: &Crd<'_>, objects: Option<Collection>, need: Need, check: impl ScanCheck + 'static) -> Self {
        Self {
            crd: crd.name.to_owned(),
            seen: Seen { outcome: objects.is_none().then(|| Err(Gap::no_served_version())), ..Seen::default() },
            objects,
            need,
            service: None,
            probes: Vec::new(),
            is_advisory: false,
            is_repeated_later: false,
            has_costly_object: false,
            check: Box::new(check),
        }
    }

    /// Takes one object, as the installed CRD serves it at the collection's version.
    pub fn feed(&mut self, object: Value) {
        self.seen.objects.add(&object);
        if self.has_costly_object {
            return;
        }
        if let Some(written) = resource_version(&object)
            && self.seen.oldest.as_ref().is_none_or(|(oldest, _)| written < *oldest)
        {
            self.seen.oldest = Some((written, Tally::of(&object)));
        }
        // The requester does not choose how much is stored, so each object has a budget of its own.
        let budget = Budget::default();
        budget.run(|| self.check.feed(object));
        self.has_costly_object |= budget.is_exhausted();
    }

    pub(super) fn can_read(&self, version: &str) -> bool {
        self.check.can_read(version)
    }

    pub fn findings(self) -> Vec<Finding> {
        let Self { check, mut seen, is_advisory, is_repeated_later, has_costly_object, .. } = self;
        if has_costly_object {
            seen.outcome = Some(Err(Gap::costly_object()));
        }
        let is_overdue = is_repeated_later && seen.gap().is_some_and(|gap| gap.cause == Some(Obstacle::Deadline));
        let mut findings = check.findings(&seen);
        for Finding { evidence, affected, .. } in &mut findings {
            evidence.is_advisory |= is_advisory || (is_overdue && evidence.stored_objects != StoredObjects::Harmed);
            affected.iter_mut().filter(|_| seen.hides_names).for_each(|affected| affected.names.clear());
        }
        findings
    }
}

impl Seen {
    pub fn gap(&self) -> Option<&Gap> {
        self.outcome.as_ref()?.as_ref().err()
    }

    pub fn is_complete(&self) -> bool {
        matches!(self.outcome, Some(Ok(_)))
    }

    pub fn is_service_absent(&self) -> bool {
        self.service_exists == Some(Ok(false))
    }

    /// Adds to a finding the objects that it harms.
    pub fn harming(&self, mut finding: Finding, harmed: &Tally) -> Finding {
        finding.affected = Some(harmed.affected(self.objects.count));
        finding.evidence.stored_objects = StoredObjects::Harmed;
        finding
    }
}

/// It grows with each write to etcd.
pub(super) fn resource_version(object: &Value) -> Option<u64> {
    text(&object["metadata"]["resourceVersion"]).parse().ok()
}
