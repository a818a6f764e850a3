//! The command line, as a whole process.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::harness::{Cluster, Tools};
use crate::inputs::{self, Pair, write_yaml};
use crate::measure::{Target, memory_row, peak_memory, ratio_row, timed, to_end};
use crate::support::process::run;

/// The static binary that goes in the image. The one that Cargo builds for a benchmark maps the C library as well.
pub fn released() -> Command {
    Command::new(std::env::var_os("CRDGATE").expect("scripts/bench sets CRDGATE"))
}

pub fn crdgate(subcommand: &str, paths: &[impl AsRef<OsStr>]) -> Command {
    let mut command = released();
    command.arg(subcommand).args(paths);
    command
}

pub fn times(rounds: usize, [one, other]: [&mut Command; 2]) -> [f64; 2] {
    timed(rounds, Duration::ZERO, [&mut || to_end(one), &mut || to_end(other)])
}

pub fn diff(pair: &Pair) {
    let [old, new] = pair.files.each_ref().map(|file| file.display().to_string());
    let mut ours = crdgate("diff", &pair.files);
    ratio_row(
        "`diff` of the pair, to kubectl reading one file",
        "ms",
        times(51, [&mut ours, &mut kubectl_reading(&pair.files[1])]),
        Target::AtMost(0.15),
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

pub fn check_builtins(file: &Path) {
    let mut ours = crdgate("check", &[file]);
    let coverage = run(crdgate("check", &[file]).arg("--output=json"), "").json()["coverage"].take();
    assert_eq!(coverage["checked"], coverage["objects"], "{coverage}");
    let work = format!("`check` of {} built-in objects in one file, to kubectl reading it", coverage["objects"]);
    ratio_row(&work, "ms", times(21, [&mut ours, &mut kubectl_reading(file)]), Target::AtMost(0.2));
}

pub fn start_up(cluster: &Cluster) {
    let mut ours = crdgate("check", &[write_yaml(cluster, "deployment", &inputs::deployment("web"))]);
    run(&mut ours, "").succeeds();
    let figures = times(201, [&mut ours, released().arg("--version")]);
    ratio_row("`check` of one Deployment, to `crdgate --version`", "ms", figures, Target::AtMost(3.0));
}

fn kubectl_reading(file: &Path) -> Command {
    let mut kubectl = Tools::CURRENT.command("kubectl");
    kubectl.args(["--kubeconfig=/dev/null", "label", "--local", "a=b", "--output=name", "--filename"]).arg(file);
    kubectl
}
