//! Measures crdgate against a baseline for each of its targets, in one run: `scripts/bench [FOLDER]`.
//!
//! FOLDER holds a large CRD as `old.yaml` and `new.yaml`. Without it, such a pair is generated.

#![allow(dead_code, unused_imports, reason = "the tests use the rest of what they share with this")]
#![allow(clippy::unwrap_used, clippy::panic, reason = "a failed step ends the benchmark")]

mod baseline;
#[path = "../../tests/e2e/harness/cluster.rs"]
mod cluster;
mod command;
mod inputs;
mod measure;
#[path = "../../tests/support/mod.rs"]
mod support;
mod webhook;

use std::path::PathBuf;

use cluster::Cluster;
use inputs::Pair;

fn main() {
    // Cargo adds `--bench`.
    let argument = std::env::args().nth(1).filter(|argument| argument != "--bench");
    if argument.as_deref() == Some(baseline::FLAG) {
        return baseline::serve();
    }
    let cluster = Cluster::start();
    let pair = Pair::install(&cluster, argument.map(PathBuf::from));
    println!("| Work | crdgate | Baseline | Ratio | Target | Met |\n| --- | --- | --- | --- | --- | --- |");
    command::diff(&pair);
    command::growth(&cluster, &pair);
    webhook::latency(&cluster, &pair);
    webhook::throughput();
    webhook::idle_memory(&cluster);
}
