//! Which kinds and names are served: by release, and from CRDs.

mod builtins;
pub mod discovery;
pub mod naming;
mod record;
pub mod table;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use crate::crd::Crd;
use crate::release::Release;
pub use builtins::{Builtins, Resource, Standing};
pub use record::{CrdRecord, Names, Slot};

/// What a cluster serves before a change. Its parts are shared, so that one can be put together for each request.
#[derive(Clone, Debug)]
pub struct Catalog {
    pub builtins: Arc<Builtins>,
    /// The installed CRDs.
    pub crds: Vec<Arc<CrdRecord>>,
}

impl Catalog {
    /// A cluster of `release` with default flags, which may have more CRDs than `installed`.
    pub fn of_release(release: Release, installed: &[Crd<'_>]) -> Self {
        Self {
            builtins: Arc::new(Builtins::of_release(release)),
            crds: installed.iter().map(CrdRecord::of).map(Arc::new).collect(),
        }
    }
}

/// `apps/v1`, or `v1` for the core group.
pub fn api_version(group: &str, version: &str) -> String {
    if group.is_empty() { version.to_owned() } else { format!("{group}/{version}") }
}
