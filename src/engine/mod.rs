//! The one way in: evaluate a change, and say which stored objects it needs to see.
//!
//! The engine is pure. The caller feeds each scan from files or from a cluster, then has the evaluation decided.

mod change;
mod evaluation;
mod installed;
mod update;

pub use change::{Change, crds_at_hand, lacks_crd};
pub use evaluation::Evaluation;
