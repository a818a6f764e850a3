//! A live cluster. This module fetches facts; the rules say what they mean.

mod client;
mod config;
mod crds;
mod credential;
mod deadline;
mod discovery;
mod error;
mod events;
mod informer;
mod list;
mod live;
mod login;
mod objects;
mod openapi;
mod pem;
mod permissions;
mod plugin;
mod proxy;
mod registration;
mod retry;
mod scan;
mod splitter;
mod threads;
mod transport;
mod watch;

pub use client::Cluster;
pub use config::Access;
pub use deadline::Deadline;
pub use error::Error;
pub use events::Denial;
pub use informer::{Health, Informer, View};
pub use threads::{STACK_BYTES, runtime};
