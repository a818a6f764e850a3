//! The Secrets in which Helm stores its releases.
//!
//! Helm stores a release before it applies a template, so denying that one request stops all of it.

mod preflight;
mod revisions;
mod secret;

pub use preflight::InstalledReleases;
pub use revisions::Revisions;
pub use secret::{LARGEST_RELEASE, Stored, has_ended, is_pending, read_last_revision};
