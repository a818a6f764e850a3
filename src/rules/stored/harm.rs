//! What the versions of a new CRD do to stored objects: values that are lost, and objects that become invalid.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Seen, Tally};
use crate::compat::{Field, losses};
use crate::finding::{Finding, Rule};
use crate::kube_version::KubeVersion;
use crate::path::Path;
use crate::schema::{Reason, Violation};
use crate::write::{CustomResource, Written};

pub static RULES: &[&Rule] = &[&STRIPPED, &INVALIDATED];

static STRIPPED: Rule = Rule::error(
    "stored/stripped",
    "Stored objects hold values that the change erases",
    "The API server stops returning the values at once, and removes them from etcd the next time each object is \
     written. Until then, restoring the old CRD brings them back. A value that equals the old default is not counted.",
);
static INVALIDATED: Rule = Rule::error(
    "stored/invalidated",
    "Stored objects become invalid",
    "The objects can still be read and deleted. From Kubernetes 1.30, most updates that leave the invalid part \
     unchanged are still accepted (validation ratcheting). Before 1.30, every update is refused, even the removal of \
     a finalizer. Values that were already invalid are not counted.",
);

/// Fields that no risk names come from the objects, so their number needs a bound. The rest count as the root.
const MOST_HARMS: usize = 200;

/// A version of the new CRD that the objects will pass through.
pub(super) struct Destination {
    pub resource: CustomResource,
    pub validation: Validation,
    /// What took its place in the old CRD. The harm that this did already is not the update's.
    pub before: Option<CustomResource>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Validation {
    /// Objects are only stored in it.
    None,
    /// Clients may read through it, and expect its types.
    Types,
    /// The clients of the listed version will write through it.
    Full,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Harm {
    /// Of the new CRD.
    pub version: String,
    pub field: Field,
    pub is_loss: bool,
}

/// The objects that one harm befalls.
#[derive(Default)]
pub(super) struct Harmed {
    pub objects: Tally,
    /// What the first of them fails, and whether ratcheting lets that stay.
    detail: String,
    is_ratcheted: bool,
}

pub(super) struct Harms {
    /// The installed version at which the objects are listed.
    pub listed: CustomResource,
    pub destinations: Vec<Destination>,
    /// Every version that the new CRD serves.
    pub served: Vec<CustomResource>,
    /// Harm at or below one of these is told as harm at it.
    pub fields_at_risk: Vec<Field>,
    pub found: BTreeMap<Harm, Harmed>,
}

impl Harms {
    pub fn feed(&mut self, object: Value) {
        if self.destinations.is_empty() {
            return;
        }
        let object = self.listed.read(object);
        let mut own: BTreeMap<Harm, Harmed> = BTreeMap::new();
        for destination in &self.destinations {
            let written = destination.resource.read(object.clone());
            let harm = |path: &Path, is_loss| Harm {
                version: destination.resource.version.clone(),
                field: self.field_of(path),
                is_loss,
            };
            for path in self.new_losses(&object, &written, destination) {
                own.entry(harm(&path, true)).or_default();
            }
            for (Violation { path, detail, .. }, is_ratcheted) in self.new_violations(&object, &written, destination) {
                own.entry(harm(&path, false)).or_insert(Harmed { detail, is_ratcheted, ..Harmed::default() });
            }
        }
        for (harm, first) in own {
            self.found.entry(harm).or_insert(first).objects.add(&object);
        }
    }

    fn new_losses(&self, object: &Value, written: &Value, destination: &Destination) -> Vec<Path> {
        let mut lost = losses(object, written);
        lost.retain(|path| !self.is_only_default(object, path));
        if let Some(before) = destination.before.as_ref().filter(|_| !lost.is_empty()) {
            let read = |resource: &CustomResource| resource.read(object.clone());
            let (was_kept, served): (Value, Vec<Value>) = (read(before), self.served.iter().map(read).collect());
            // A value that one version always lacked is at new risk once no other version is left to write it through.
            lost.retain(|path| path.find(&was_kept).is_some() || served.iter().all(|read| path.find(read).is_none()));
        }
        lost
    }

    /// Each with whether it is ratcheted.
    fn new_violations(&self, object: &Value, written: &Value, destination: &Destination) -> Vec<(Violation, bool)> {
        if destination.validation == Validation::None {
            return Vec::new();
        }
        let mut found = all_violations(destination.resource.rewrite(written));
        found.retain(|(found, _)| destination.validation == Validation::Full || found.reason == Reason::Type);
        let before = destination.before.iter().filter(|_| destination.validation == Validation::Types);
        for old in [&self.listed].into_iter().chain(before) {
            if !found.is_empty() {
                subtract(&mut found, all_violations(old.rewrite(&old.read(object.clone()))));
            }
        }
        found
    }

    /// Every read fills in defaults, so a value that equals its default may never have been set.
    fn is_only_default(&self, object: &Value, path: &Path) -> bool {
        self.listed.schema.at(path).is_some_and(|node| {
            let mut default = node.default.clone();
            default.iter_mut().for_each(|default| node.apply_defaults(default));
            default.as_ref() == path.find(object)
        })
    }

    fn field_of(&self, path: &Path) -> Field {
        match self.fields_at_risk.iter().filter(|field| field.contains(path)).max_by_key(|field| field.0.len()) {
            Some(field) => field.clone(),
            None if self.found.len() >= MOST_HARMS => Field::default(),
            None => Field::of(path, &self.listed.schema),
        }
    }

    pub fn finding(&self, harm: &Harm, harmed: &Harmed, place: &Finding, target: KubeVersion, seen: &Seen) -> Finding {
        let (Harm { version, field, is_loss }, objects) = (harm, harmed.objects.among(&seen.objects));
        let finding = if *is_loss {
            let listed = &self.listed.version;
            let from = if version == listed { String::new() } else { format!(", as read through {listed}") };
            let finding =
                place.clone().raised_as(&STRIPPED, format!("{version} would erase {field} from {objects}{from}"));
            finding.help("keep the field in the schema, or first move the values to a field that stays")
        } else {
            let them = harmed.objects.pronoun();
            let effect = match (harmed.is_ratcheted, target >= KubeVersion::RATCHETING) {
                (true, _) => {
                    format!(
                        "Kubernetes {target} refuses only the updates that change that part (validation ratcheting)"
                    )
                }
                (_, true) => format!("validation ratcheting does not cover this, so every update of {them} is refused"),
                _ => format!("Kubernetes {target} has no validation ratcheting, so every update of {them} is refused"),
            };
            let message = format!("{version} would make {objects} invalid: {field} {}; {effect}", harmed.detail);
            place
                .clone()
                .raised_as(&INVALIDATED, message)
                .help("fix those objects first, or change the schema to allow them")
        };
        seen.harming(finding, &harmed.objects).version(version).field(field.to_string())
    }
}

pub fn all_violations(written: Written) -> Vec<(Violation, bool)> {
    let refused = written.violations.into_iter().map(|violation| (violation, false));
    refused.chain(written.ratcheted.into_iter().map(|violation| (violation, true))).collect()
}

/// Each old violation accounts for one new one: the same, or else one of its kind at its place, as a limit may have
/// moved or a rule been reworded.
fn subtract(new: &mut Vec<(Violation, bool)>, mut old: Vec<(Violation, bool)>) {
    let is_same: fn(&Violation, &Violation) -> bool = Violation::eq;
    for matches in [is_same, |old, new| (&old.path, old.reason) == (&new.path, new.reason)] {
        new.retain(|(new, _)| {
            old.iter().position(|(old, _)| matches(old, new)).map(|at| old.swap_remove(at)).is_none()
        });
    }
}
