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
mod managers;
pub mod migration;
mod plan;
pub mod removed_api;
pub mod rewrite;
mod risk;
mod scan;
mod storage;
mod tally;
mod update;

use crate::finding::Rule;
pub use collection::{Collection, Service};
pub use dump::Dump;
pub use gap::{Gap, NOT_CHECKED, Obstacle};
pub use harm::all_violations;
pub use managers::{APPLIED_THROUGH_RETIRED_VERSION, MANAGED_BY_OLD_VERSION, applies};
pub use plan::{Update, plan};
pub use risk::{AtRisk, Risk};
pub use scan::{Need, Origin, Scan, ScanCheck, Seen};
pub use storage::StoredIn;
pub use tally::{MOST_NAMES, Tally};

pub static RULES: &[&[&Rule]] = &[
    audit::RULES,
    deletion::RULES,
    gap::RULES,
    harm::RULES,
    managers::RULES,
    removed_api::RULES,
    rewrite::RULES,
    storage::RULES,
];
