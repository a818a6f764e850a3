//! Timing, peak memory, and the rows of the table.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::support::process::run;

/// The median time of each piece of work, in milliseconds. They take turns, so that they share any noise.
pub fn medians<const N: usize>(rounds: usize, pause: Duration, mut work: [&mut dyn FnMut(); N]) -> [f64; N] {
    let mut times: [Vec<f64>; N] = std::array::from_fn(|_| Vec::new());
    for _ in 0..rounds {
        for (work, times) in work.iter_mut().zip(&mut times) {
            std::thread::sleep(pause);
            let start = Instant::now();
            work();
            times.push(start.elapsed().as_secs_f64() * 1000.0);
        }
    }
    times.map(median)
}

pub fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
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
