//! `crdgate serve`, run on loopback.
#![cfg(test)]
#![allow(missing_docs, reason = "the shared helpers are public only because no one binary uses them all")]

#[path = "../support/mod.rs"]
pub mod support;

mod costly;
mod lifecycle;
mod limits;
mod load;
mod mutation;
mod observability;
mod policy;
mod requirements;
mod reviews;
mod server;
mod tls;
mod token;
