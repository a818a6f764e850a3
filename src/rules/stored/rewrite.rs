//! What goes wrong when objects are rewritten, in a dry run or in earnest.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Tally;
use crate::compat::Field;
use crate::finding::{Finding, Rule};

pub static RULES: &[&Rule] = &[&NOT_MIGRATED, &CHANGED, &OWNERSHIP_LOST];

static NOT_MIGRATED: Rule = Rule::error(
    "stored/not-migrated",
    "A migration cannot be finished",
    "An object is refused, the CRD has changed meanwhile, or its versions do not allow the migration. \
     status.storedVersions is left as it is, whatever the policy says. Objects that were rewritten are unharmed, and \
     running `crdgate migrate` again finishes the job.",
);
static CHANGED: Rule = Rule::error(
    "stored/changed-by-rewrite",
    "A write that changes nothing would change a value",
    "A mutating webhook or policy replaces or drops the value on every update. `crdgate migrate` finds that in a dry \
     run. If it first shows in a real write, the migration stops there. Fields that are only added do not count.",
);
static OWNERSHIP_LOST: Rule = Rule::error(
    "stored/ownership-lost",
    "It is not known who owns a field in the storage version",
    "A manager owns fields that the conversion webhook moves, and the API server did not show where all of them go. \
     Or an object has a value of the wrong type, and the API server drops its managedFields at any write.",
);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// Holds the reason.
    Refused(String),
    /// Holds the manager and its version. Moving its entry would hide that.
    Applied(String, String),
    Changed(Field),
    OwnershipLost,
}

impl Fault {
    /// The object was not rewritten, and is as it was.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Refused(_) | Self::Applied(..))
    }
}

/// The reasons and fields come from the cluster, so their number needs a bound.
const MOST_FAULTS: usize = 100;

#[derive(Default)]
pub struct Faults(BTreeMap<Fault, Tally>);

impl Faults {
    pub fn add(&mut self, fault: Fault, object: &Value) {
        let fault = match fault {
            _ if self.0.len() < MOST_FAULTS || self.0.contains_key(&fault) => fault,
            Fault::Refused(_) | Fault::Applied(..) => Fault::Refused("there are several reasons".to_owned()),
            Fault::Changed(_) => Fault::Changed(Field::default()),
            Fault::OwnershipLost => fault,
        };
        self.0.entry(fault).or_default().add(object);
    }

    pub fn has(&self, fault: &Fault) -> bool {
        self.0.contains_key(fault)
    }

    pub fn refusals(&self) -> u64 {
        self.0.iter().filter(|(fault, _)| fault.is_refusal()).map(|(_, tally)| tally.count).sum()
    }

    pub fn findings(&self, place: &Finding, count: u64) -> Vec<Finding> {
        let finding = |(fault, tally): (&Fault, &Tally)| {
            let all = Tally { count: count.max(tally.count), names: Vec::new() };
            let objects = tally.among(&all);
            let finding = match fault {
                Fault::Refused(reason) => not_migrated(place, format!("{objects} cannot be rewritten: {reason}"))
                    .help("an empty patch with kubectl and `--dry-run=server` shows the whole answer"),
                Fault::Applied(manager, version) => not_migrated(place, format!(
                    "{objects} cannot be rewritten while {manager} applies through {version}, whose entry in managedFields must move"
                )).help("apply those manifests through the storage version, with the same manager"),
                Fault::Changed(field) => (place.clone())
                    .raised_as(&CHANGED, format!("a rewrite changes {field} in {objects}"))
                    .field(field.to_string())
                    .help("have the mutating webhook or policy leave these updates alone"),
                Fault::OwnershipLost => (place.clone())
                    .raised_as(&OWNERSHIP_LOST, format!("fields of {objects} would lose their owner"))
                    .help("mend those that are invalid, and have each manager write them through the storage version"),
            };
            Finding { affected: Some(tally.affected(all.count)), ..finding }
        };
        self.0.iter().map(finding).collect()
    }
}

pub fn not_migrated(place: &Finding, message: String) -> Finding {
    place.clone().raised_as(&NOT_MIGRATED, message)
}
