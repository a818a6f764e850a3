//! Judging the stored objects of one version as they stream past, in constant memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::{AtRisk, Collection, Gap, Obstacle, Risk, Tally};
use crate::compat::{Field, Harm, losses};
use crate::crd::{Crd, Version};
use crate::finding::Finding;
use crate::json::{items, text};
use crate::kube_version::KubeVersion;
use crate::path::Path;
use crate::schema::Schema;

/// Fields that no risk names come from the objects, so their number needs a bound. The rest count as the root.
const MOST_TALLIES: usize = 200;

pub struct Scan {
    /// What to list.
    pub objects: Collection,
    pub(super) kind: String,
    /// What to say if it turns out that conversion is failing.
    pub repair: Option<Finding>,
    pub(super) target: KubeVersion,
    /// A finding placed at the new CRD's versions, to copy the place from.
    pub(super) place: Finding,
    old: Arc<Schema>,
    destinations: Vec<Destination>,
    pub(super) risks: Vec<Risk>,
    pub(super) tallies: BTreeMap<Injury, Tally>,
    /// Every object, harmed or not.
    pub(super) seen: Tally,
    pub(super) has_seen_managers: bool,
    pub(super) coverage: Option<Coverage>,
}

/// A version of the new CRD that the objects will pass through.
pub(super) struct Destination {
    pub version: String,
    pub schema: Arc<Schema>,
    /// Clients will write through it, so it validates as well as prunes.
    pub validates: bool,
}

/// How much of what is stored a scan was shown.
#[derive(Clone, Debug, PartialEq)]
pub enum Coverage {
    /// Every object, as the API server holds it.
    Complete,
    /// Every object, from a dump that may have left out `managedFields`.
    Dump,
    CutShort(Gap),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Injury {
    Stripped {
        version: String,
        field: Field,
    },
    Invalid {
        version: String,
        field: Field,
    },
    /// The object's managedFields name this removed version.
    Managed(String),
}

impl Scan {
    pub(super) fn new(
        old: &Crd<'_>,
        place: Finding,
        version: &Version<'_>,
        destinations: Vec<Destination>,
        target: KubeVersion,
    ) -> Self {
        Self {
            objects: Collection::at(old, version),
            kind: old.names.kind.to_owned(),
            repair: None,
            target,
            place,
            old: Arc::clone(version.model(target)),
            destinations,
            risks: Vec::new(),
            tallies: BTreeMap::new(),
            seen: Tally::default(),
            has_seen_managers: false,
            coverage: None,
        }
    }

    /// Takes one object, as the old CRD serves it at this scan's version.
    pub fn feed(&mut self, mut object: Value) {
        self.seen.add(&object);
        let managers = Path::from("metadata.managedFields").remove_from(&mut object).unwrap_or_default();
        self.has_seen_managers |= !items(&managers).is_empty();
        self.old.normalize(&mut object);
        let mut injuries: BTreeMap<Injury, Option<(String, bool)>> = BTreeMap::new();
        for risk in &self.risks {
            if let AtRisk::RemovedVersion(version) = &risk.at_risk
                && items(&managers)
                    .iter()
                    .any(|manager| text(&manager["apiVersion"]).rsplit('/').next() == Some(version))
            {
                injuries.insert(Injury::Managed(version.clone()), None);
            }
        }
        for destination in &self.destinations {
            let Harm { refusals, losses } = self.harm(&object, destination);
            let version = || destination.version.clone();
            injuries.extend(
                losses.iter().map(|path| (Injury::Stripped { version: version(), field: self.field_of(path) }, None)),
            );
            for refusal in refusals {
                let injury = Injury::Invalid { version: version(), field: self.field_of(&refusal.path) };
                let is_at_root =
                    refusal.path.steps().len() <= usize::from(refusal.reason == crate::schema::Reason::Required);
                injuries.entry(injury).or_insert(Some((refusal.detail, is_at_root)));
            }
        }
        for (injury, refusal) in injuries {
            self.tallies.entry(injury).or_insert_with(|| Tally { refusal, ..Tally::default() }).add(&object);
        }
    }

    /// The CRD, as findings name it, if the scan ran out of time.
    pub fn overdue_crd(&self) -> Option<&crate::finding::ObjectRef> {
        let is_overdue =
            matches!(&self.coverage, Some(Coverage::CutShort(gap)) if gap.cause == Some(Obstacle::Deadline));
        self.place.object.as_ref().filter(|_| is_overdue)
    }

    pub fn has_ended(&self) -> bool {
        self.coverage.is_some()
    }

    /// How many objects it has been fed.
    pub fn fed(&self) -> u64 {
        self.seen.count
    }

    /// Until this is called, the scan's findings stand as the schemas alone gave them.
    pub fn end(&mut self, coverage: Coverage) {
        self.coverage = Some(coverage);
    }

    fn harm(&self, object: &Value, destination: &Destination) -> Harm {
        let mut written = object.clone();
        destination.schema.normalize(&mut written);
        let mut harm = Harm { losses: losses(object, &written), refusals: Vec::new() };
        harm.losses.retain(|path| !self.is_only_default(object, path));
        if destination.validates {
            harm.refusals = crate::write::Write::new(&destination.schema, &Default::default())
                .replacing(Some(&written))
                .validate(&written)
                .violations;
        }
        if !harm.refusals.is_empty()
            && !crate::write::Write::new(&self.old, &Default::default())
                .replacing(Some(object))
                .validate(object)
                .violations
                .is_empty()
        {
            harm.refusals.clear();
        }
        harm
    }

    /// Every read fills in defaults, so a value that equals its default may never have been set.
    fn is_only_default(&self, object: &Value, path: &Path) -> bool {
        self.old.at(path).is_some_and(|node| {
            let mut default = node.default.clone();
            default.iter_mut().for_each(|default| node.apply_defaults(default));
            default.as_ref() == path.find(object)
        })
    }

    /// The field of the risk that is nearest above `path`, or else the path's own field.
    fn field_of(&self, path: &Path) -> Field {
        let fields = self.risks.iter().filter_map(|risk| match &risk.at_risk {
            AtRisk::Field(field) if field.contains(path) => Some(field),
            _ => None,
        });
        match fields.max_by_key(|field| field.0.len()) {
            Some(field) => field.clone(),
            None if self.tallies.len() >= MOST_TALLIES => Field::default(),
            None => Field::of(path, &self.old),
        }
    }
}
