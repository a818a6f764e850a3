//! The commands in a page's `console` blocks, and where the output of each stands.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Needs {
    /// Only crdgate, git and a shell.
    Nothing,
    /// An API server, kubectl or helm.
    Cluster,
}

pub struct Block {
    pub needs: Needs,
    pub steps: Vec<Step>,
}

pub struct Step {
    pub command: String,
    /// It stands in the fence, where a refresh of the output cannot accept a command that has begun to fail.
    pub exit_code: i32,
    /// Indexes into the page's lines.
    pub output: Range<usize>,
}

pub fn blocks(page: &str, lines: &[String]) -> Vec<Block> {
    let fences = lines.iter().enumerate().filter_map(|(at, line)| Some((at, line.strip_prefix("```console")?)));
    let block = |(at, options): (usize, &str)| {
        let place = format!("{page}:{}", at + 1);
        let length = lines[at..].iter().position(|line| line == "```").unwrap();
        let mut block = Block { needs: Needs::Nothing, steps: steps(lines, at + 1..at + length) };
        assert!(lines[at + 1].starts_with("$ "), "{place}: a console block starts with `$ `");
        for option in options.split_whitespace() {
            if let Some(codes) = option.strip_prefix("exits=") {
                assert_eq!(codes.split(',').count(), block.steps.len(), "{place}: give a code for each command");
                for (step, code) in block.steps.iter_mut().zip(codes.split(',')) {
                    step.exit_code = code.parse().unwrap();
                }
            } else {
                assert_eq!(option, "cluster", "{place}: unknown option");
                block.needs = Needs::Cluster;
            }
        }
        block
    };
    fences.map(block).collect()
}

fn steps(lines: &[String], body: Range<usize>) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    for at in body {
        let line = &lines[at];
        if let Some(command) = line.strip_prefix("$ ") {
            steps.push(Step { command: command.to_owned(), exit_code: 0, output: at + 1..at + 1 });
        } else if let Some(step) = steps.last_mut() {
            if is_unfinished(&step.command) {
                step.command += &format!("\n{line}");
                step.output.start = at + 1;
            }
            step.output.end = at + 1;
        }
    }
    steps
}

fn is_unfinished(command: &str) -> bool {
    command.ends_with('\\') || command.matches('\'').count() % 2 == 1
}
