//! Measures crdgate against a baseline for each of its targets, in one run: `scripts/bench [FOLDER]`.
//!
//! FOLDER holds a large CRD as `old.yaml` and `new.yaml`. It may hold built-in objects as
//! `builtins.yaml`. What is missing is generated.

#![allow(dead_code, unused_imports, reason = "the tests use the rest of what they share with this")]
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a failed step ends the benchmark")]

mod baseline;
mod command;
mod growth;
#[path = "../../tests/e2e/harness/mod.rs"]
mod harness;
mod inputs;
mod measure;
#[path = "../../tests/support/mod.rs"]
mod support;
mod webhook;

use std::path::Path;

use harness::Cluster;
use inputs::Pair;

fn main() {
    // Cargo adds `--bench`.
    let argument = std::env::args().nth(1).filter(|argument| argument != "--bench");
    if argument.as_deref() == Some(baseline::FLAG) {
        return baseline::serve();
    }
    let cluster = Cluster::start();
    let folder = argument.as_deref().map(Path::new);
    let pair = Pair::install(&cluster, folder);
    println!("| Work | crdgate | Baseline | Ratio | Target | Met |\n| --- | --- | --- | --- | --- | --- |");
    command::diff(&pair);
    command::check_builtins(&inputs::builtins(&cluster, folder));
    command::start_up(&cluster);
    webhook::latency(&cluster, &pair);
    webhook::throughput();
    growth::of_files(&cluster, &pair);
    webhook::idle_memory(&cluster);
    drop(cluster);
    growth::of_clusters();
}
