//! The command line, as a whole process.

use std::ffi::OsStr;
use std::process::Command;
use std::time::Duration;

use crate::cluster::{Cluster, Tools};
use crate::inputs::{self, Pair, write_yaml};
use crate::measure::{Target, memory_row, peak_memory, ratio_row, timed, to_end};
use crate::support::BINARY;
use crate::support::process::run;

fn crdgate(subcommand: &str, paths: &[impl AsRef<OsStr>]) -> Command {
    let mut command = Command::new(BINARY);
    command.arg(subcommand).args(paths);
    command
}

fn times(rounds: usize, [one, other]: [&mut Command; 2]) -> [f64; 2] {
    timed(rounds, Duration::ZERO, [&mut || to_end(one), &mut || to_end(other)])
}

pub fn diff(pair: &Pair) {
    let [old, new] = pair.files.each_ref().map(|file| file.display().to_string());
    let mut ours = crdgate("diff", &pair.files);
    let mut kubectl = Tools::CURRENT.command("kubectl");
    kubectl.args(["--kubeconfig", "/dev/null", "label", "--local", "-f", &new, "a=b", "-o", "name"]);
    ratio_row(
        "`diff` of the pair, to kubectl reading one file",
        "ms",
        times(51, [&mut ours, &mut kubectl]),
        Target::AtMost(0.25),
    );
    memory_row("Peak memory of that `diff`", peak_memory(&ours), 30.0);
    for (program, arguments) in [
        ("crdify", vec![format!("file://{old}"), format!("file://{new}")]),
        (
            "crd-schema-checker",
            vec![
                "check-manifests".into(),
                format!("--existing-crd-filename={old}"),
                format!("--new-crd-filename={new}"),
            ],
        ),
    ] {
        if std::env::split_paths(&std::env::var_os("PATH").unwrap()).any(|folder| folder.join(program).is_file()) {
            let figures = times(11, [&mut ours, Command::new(program).args(arguments)]);
            ratio_row(&format!("`diff` of the pair, to {program}"), "ms", figures, Target::None);
        }
    }
}

/// Ten times the input may take twelve times the time and memory.
pub fn growth(cluster: &Cluster, pair: &Pair) {
    let lists = [10_000, 1_000].map(|count| {
        let mut check = crdgate("check", &[write_yaml(cluster, &format!("list-{count}"), &inputs::list(count))]);
        let report = run(&mut check, "").stdout;
        assert!(
            report.contains(&format!("denied: {} errors and 1 warning in {count} objects", count / 100)),
            "{report}"
        );
        check
    });
    let crds = [10, 1].map(|times| {
        let file = |side: usize| {
            write_yaml(cluster, &format!("crd-{times}-{side}"), &inputs::multiplied(&pair.objects[side], times))
        };
        crdgate("diff", &[file(0), file(1)])
    });
    for (work, mut commands) in
        [("`check` of a List of 10,000 items, to 1,000", lists), ("`diff` of ten times the pair, to the pair", crds)]
    {
        ratio_row(work, "ms", times(7, commands.each_mut()), Target::AtMost(12.0));
        ratio_row("Peak memory of the same", "MiB", commands.each_ref().map(peak_memory), Target::AtMost(12.0));
    }
}
