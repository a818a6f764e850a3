//! A Helm release, judged whole before any of it is applied.
//!
//! Helm stores a release in a Secret before it applies a template, so denying that one request stops all of it. A
//! false denial blocks a deployment, so only what is sure to be refused denies.

mod crds;
mod evaluate;
mod live;
mod mutation;
mod preflight;
mod release;
mod secret;
#[cfg(test)]
mod tests;

pub use evaluate::not_judged;
pub use live::Live;
pub use preflight::InstalledReleases;
pub use release::Release;
pub use secret::{LARGEST_RELEASE, Stored, is_pending};
