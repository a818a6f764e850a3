//! Runs the binary as a person or a CI job would.

#![cfg(test)]

#[path = "../support/mod.rs"]
pub mod support;

mod action;
mod appliers;
mod baseline;
mod builtins;
mod changelog;
mod check;
mod cluster;
mod coverage;
mod evidence;
mod fix;
mod forecasts;
mod formats;
mod git;
mod kube_versions;
mod limits;
mod links;
mod losses;
mod manual;
mod migrate;
mod overrides;
mod project;
mod render;
mod repositories;
mod secrets;
mod suites;
mod wording;
mod writers;
