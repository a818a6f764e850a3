//! The one way in: judge a change, and say which stored objects it needs to see.
//!
//! The engine is pure. The caller feeds each scan from files or from a cluster, then has the judgement decided.

mod change;
mod helm;
mod judgement;
mod leniency;
#[cfg(test)]
mod tests;
mod update;

pub use change::{Change, crds_at_hand};
pub use helm::{HelmRelease, is_helm};
pub use judgement::Judgement;
pub use leniency::Leniency;
