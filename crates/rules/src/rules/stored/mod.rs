//! `stored/`: the objects that exist, and what a change does to them.
//!
//! Whatever needs stored objects is a [`Scan`]: the caller feeds it from a dump or from a cluster, and its check then
//! gives findings. For an update, other families raise [`Risk`]s, and the scan adds to each whether objects are harmed.

pub mod audit;
mod collection;
pub mod deletion;
mod dump;
mod gap;
mod harm;
mod harmed;
mod managers;
pub mod migration;
mod object;
mod observation;
mod ownership;
mod plan;
pub mod removed_api;
pub mod rewrite;
mod risk;
mod round_trip;
mod scan;
pub mod storage;
mod tally;
mod update;
mod writer;

use crdgate_model::finding::Rule;

pub use collection::{Collection, Service};
pub use dump::Dump;
pub use gap::{Gap, NOT_CHECKED, Obstacle};
pub use harm::all_violations;
pub use managers::{APPLIED_THROUGH_RETIRED_VERSION, MANAGED_BY_OLD_VERSION, applies};
pub use observation::{Detail, Observation, Observations, Totals};
pub use plan::{Update, plan};
pub use risk::{AtRisk, Risk};
pub use round_trip::RoundTrip;
pub use scan::{Need, ObservedObject, Origin, Scan, ScanCheck, Seen, UpdateId};
pub use tally::{MOST_NAMES, Tally, name_of};
pub use update::CANNOT_BE_MENDED;

pub static RULES: &[&[&Rule]] = &[
    audit::RULES,
    deletion::RULES,
    gap::RULES,
    harmed::RULES,
    managers::RULES,
    removed_api::RULES,
    rewrite::RULES,
    storage::RULES,
];
