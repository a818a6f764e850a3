//! A live cluster. This module fetches facts; the rules say what they mean.

mod client;
mod crds;
mod discovery;
mod error;
mod events;
pub mod helm;
mod inquiry;
mod list;
mod mirror;
mod objects;
mod permissions;
mod splitter;

pub use client::{Access, Cluster, Deadline, STACK_BYTES, runtime};
pub use error::Error;
pub use events::Denial;
pub use mirror::{Health, Mirror, View};
