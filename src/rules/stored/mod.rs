//! `stored/`: what a change does to the objects that exist.
//!
//! Other families raise risks. A [`Scan`] holds those of one version, is fed that version's
//! objects one at a time, and in the end names the ones that are harmed and clears what harms none.

mod dump;
mod findings;
mod plan;
mod scan;
mod source;
mod tally;

use crate::compat::Field;
use crate::finding::{Finding, Rule};
pub use findings::{MANAGED_BY_REMOVED_VERSION, NOT_CHECKED};
pub use plan::plan;
pub use scan::{Coverage, Scan};
pub use source::{Collection, Gap, Obstacle};
pub use tally::{MOST_NAMES, Tally};

pub static RULES: &[&Rule] = findings::RULES;

/// A finding, and what stored objects can add to it.
pub struct Risk {
    pub finding: Finding,
    pub at_risk: AtRisk,
}

pub enum AtRisk {
    /// It stands, whatever is stored.
    Clients,
    /// Objects that lose this field, or become invalid at it, in the finding's version.
    Field(Field),
    /// Objects that are harmed by the move to the versions that are left.
    UnservedVersion,
    /// Those too, and objects whose managedFields name this version.
    RemovedVersion(String),
    /// Every object.
    EveryObject,
}

impl Risk {
    pub fn to_clients(finding: Finding) -> Self {
        Self { finding, at_risk: AtRisk::Clients }
    }
}
