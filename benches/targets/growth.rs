//! Ten times the input may take twelve times the time and memory, in every command.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::command::{crdgate, times};
use crate::harness::Cluster;
use crate::inputs::{self, Pair, write_yaml};
use crate::measure::{Target, peak_memory, ratio_row};
use crate::support::crds::{self, TestCrd, object};
use crate::support::process::run;

const FACTORS: [usize; 2] = [10, 1];

pub fn of_files(cluster: &Cluster, pair: &Pair) {
    let file = |name: &str, factor: usize, manifest: Value| write_yaml(cluster, &format!("{name}-{factor}"), &manifest);
    let lists = FACTORS.map(|factor| file("list", factor, inputs::list(1_000 * factor)));
    let denied = ["denied: 100 errors", "denied: 10 errors"];
    rows("`check` of a List of 10,000 items", lists.each_ref().map(|list| crdgate("check", &[list])), denied);
    rows("`fix` of that List", lists.each_ref().map(|list| crdgate("fix", &[list])), ["Ingress"; 2]);

    let pairs = FACTORS.map(|factor| {
        [0, 1].map(|side| file(&format!("crd-{side}"), factor, inputs::multiplied(&pair.objects[side], factor)))
    });
    rows("`diff` of ten times the pair", pairs.each_ref().map(|pair| crdgate("diff", pair)), ["1 object"; 2]);
    rows("`changelog` of the same", pairs.each_ref().map(|pair| crdgate("changelog", pair)), ["copy9", "copy0"]);

    let [old, new] =
        [("whole", crds::widgets()), ("narrowed", crds::widgets_without_size())].map(|(name, crd)| file(name, 1, crd));
    let scans = FACTORS.map(|factor| {
        let objects = file("objects", factor, crds::list(widgets(2_000 * factor).collect()));
        crdgate("diff", &[&old, &new, &"--objects".into(), &objects])
    });
    rows("`diff` with 20,000 stored objects", scans, ["20000 of 20000", "2000 of 2000"]);

    let suites = FACTORS.map(|factor| crdgate("test", &[&old, &suite(cluster, 1_000 * factor)]));
    rows("`test` of 10,000 cases", suites, ["10000 of 10000", "1000 of 1000"]);

    let kinds =
        FACTORS.map(|factor| crdgate("discovery", &[file("kinds", factor, crds::list(kinds(100 * factor).collect()))]));
    rows("`discovery` of 1,000 CRDs", kinds, ["Kind999", "Kind99"]);
}

/// Each size has a cluster of its own.
pub fn of_clusters() {
    let clusters = FACTORS.map(|factor| {
        let (cluster, crd) = (Cluster::start(), TestCrd::from(crds::widgets()).version("v2"));
        kinds(10 * factor).chain([crd.clone().build()]).for_each(|crd| cluster.install(&crd));
        cluster.create_all(widgets(300 * factor));
        cluster.apply(&crd.storage().build()).succeeds();
        cluster
    });
    for (work, command, arguments, proofs) in [
        ("`audit` of 100 CRDs and 3,000 objects", "audit", &[][..], ["3000 stored", "300 stored"]),
        (
            "The plan of `migrate` for 3,000 objects",
            "migrate",
            &["widgets.example.com"],
            ["3000 objects", "300 objects"],
        ),
        ("`roundtrip` of 3,000 objects", "roundtrip", &["widgets.example.com"], ["3000 stored", "300 stored"]),
    ] {
        let commands = clusters.each_ref().map(|cluster| {
            let mut command = crdgate(command, arguments);
            command.arg("--kubeconfig").arg(cluster.kubeconfig());
            command
        });
        rows(work, commands, proofs);
    }
}

/// Each command must print its `proof`, so that one which gave up early is not taken for a fast one.
fn rows(work: &str, mut commands: [Command; 2], proofs: [&str; 2]) {
    for (command, proof) in commands.iter_mut().zip(proofs) {
        let output = run(command, "");
        let printed = output.stdout + &output.stderr;
        assert!(printed.contains(proof), "{command:?} does not print {proof:?}: {printed}");
    }
    ratio_row(&format!("{work}, to a tenth of that"), "ms", times(7, commands.each_mut()), Target::AtMost(12.0));
    ratio_row("Peak memory of the same", "MiB", commands.each_ref().map(peak_memory), Target::AtMost(12.0));
}

fn widgets(count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(|index| object("Widget", &format!("object-{index}"), json!({"size": index})))
}

fn kinds(count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(|index| inputs::sized(&format!("Kind{index}"), 1, 0))
}

fn suite(cluster: &Cluster, count: usize) -> PathBuf {
    let case = |index| format!("  - name: case {index}\n    initial: {{spec: {{size: {index}}}}}\n");
    let cases: String = (0..count).map(case).collect();
    let file = cluster.folder().join(format!("suite-{count}.yaml"));
    std::fs::write(&file, format!("crdName: widgets.example.com\ntests:\n  onCreate:\n{cases}")).unwrap();
    file
}
