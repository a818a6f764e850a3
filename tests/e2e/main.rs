//! The chart and the binary on a real API server, driven by the real kubectl and helm. Run `scripts/test-e2e`.
#![cfg(test)]

pub mod harness;
#[path = "../support/mod.rs"]
pub mod support;

mod admission;
mod advice;
mod appliers;
mod availability;
mod builtins;
mod catalog;
mod certificates;
mod chart;
mod controller;
mod conversion;
mod forecasts;
mod gitops;
mod histories;
mod kubeconfigs;
mod long_scans;
mod manual;
mod merges;
mod migrations;
mod ownership;
mod policy;
mod preflight;
mod record;
mod release_changes;
mod releases;
mod render;
mod reports;
mod rollouts;
mod roundtrips;
mod shared_cluster;
mod stored;
mod token;
