//! Timing, peak memory, and the rows of the table.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::support::process::run;

/// The times of two pieces of work that take turns, in milliseconds.
pub fn timed(rounds: usize, pause: Duration, mut work: [&mut dyn FnMut(); 2]) -> [f64; 2] {
    median_round(rounds, || {
        work.each_mut().map(|work| {
            std::thread::sleep(pause);
            let start = Instant::now();
            work();
            start.elapsed().as_secs_f64() * 1000.0
        })
    })
}

/// The round with the median ratio. A shared machine's speed drifts, so only the figures of one round are comparable.
pub fn median_round(count: usize, round: impl FnMut() -> [f64; 2]) -> [f64; 2] {
    let mut rounds: Vec<[f64; 2]> = std::iter::repeat_with(round).take(count).collect();
    let ratio = |[ours, baseline]: &[f64; 2]| ours / baseline;
    rounds.sort_by(|one, other| ratio(one).total_cmp(&ratio(other)));
    rounds[count / 2]
}

/// Runs a command that reaches a verdict, whichever it is.
pub fn to_end(command: &mut Command) {
    let status = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
    assert!(matches!(status.code(), Some(0 | 1)), "{command:?} ended with {status}");
}

/// In MiB, from GNU time.
pub fn peak_memory(command: &Command) -> f64 {
    let outcome = run(Command::new("time").args(["-f", "%M"]).arg(command.get_program()).args(command.get_args()), "");
    outcome.stderr.lines().last().unwrap().parse::<f64>().unwrap() / 1024.0
}

pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    None,
}

pub fn ratio_row(work: &str, unit: &str, [ours, baseline]: [f64; 2], target: Target) {
    let ratio = ours / baseline;
    let (target, met) = match target {
        Target::AtMost(most) => (format!("at most {most}"), verdict(ratio <= most)),
        Target::AtLeast(least) => (format!("at least {least}"), verdict(ratio >= least)),
        Target::None => (String::new(), ""),
    };
    println!("| {work} | {ours:.1} {unit} | {baseline:.1} {unit} | {ratio:.3} | {target} | {met} |");
}

pub fn memory_row(work: &str, mebibytes: f64, limit: f64) {
    println!("| {work} | {mebibytes:.1} MiB | | | under {limit} MiB | {} |", verdict(mebibytes < limit));
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "yes" } else { "NO" }
}
