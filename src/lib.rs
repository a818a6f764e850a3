//! crdgate judges Kubernetes CustomResourceDefinitions and manifest Lists.
//!
//! Its interface is the command line and the webhook; the library only holds their code.

mod catalog;
mod cel;
mod cli;
mod cluster;
mod compat;
mod crd;
mod engine;
mod finding;
mod fix;
mod format;
mod json;
mod manifest;
mod pattern;
mod policy;
mod release;
mod report;
mod rules;
mod schema;
mod shape;
mod suggest;
mod webhook;

pub use cli::run;
