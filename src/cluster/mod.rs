//! A live cluster. This module fetches facts; the rules say what they mean.

mod admission;
mod client;
mod config;
mod crds;
mod deadline;
mod discovery;
mod error;
mod events;
mod informer;
mod list;
mod live;
mod objects;
mod openapi;
mod pages;
mod permissions;
mod preflight;
mod registration;
mod retry;
mod scan;
mod splitter;
mod storage;
mod threads;
mod watch;
mod writes;

pub use client::Cluster;
pub use config::Access;
pub use deadline::Deadline;
pub use error::{Error, Owner};
pub use events::Denial;
pub use informer::{Health, Informer, View};
pub use threads::{STACK_BYTES, runtime};
pub use writes::{FIELD_MANAGER, Patch};
