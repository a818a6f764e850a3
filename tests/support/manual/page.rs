//! A page, followed from top to bottom. With `UPDATE_DOCS` set, it is rewritten with what its commands printed.

use std::collections::VecDeque;
use std::ops::Range;
use std::{env, fs};

use similar::TextDiff;

use super::block::{Block, Needs, blocks};
use super::shell::Shell;
use crate::support::project_file;

/// A line of output that stands for any number of lines.
const GAP: &str = "...";

#[must_use = "only `finish` compares the output"]
pub struct Page {
    name: String,
    lines: Vec<String>,
    remaining: VecDeque<Block>,
    /// The lines that show an output, and what they should be.
    printed: Vec<(Range<usize>, Vec<String>)>,
}

impl Page {
    /// Takes only the blocks with these needs, and leaves the others to another test.
    pub fn open(name: &str, needs: Needs) -> Self {
        let lines = Vec::from_iter(fs::read_to_string(project_file(name)).unwrap().lines().map(str::to_owned));
        let remaining = blocks(name, &lines).into_iter().filter(|block| block.needs == needs).collect();
        Self { name: name.to_owned(), lines, remaining, printed: Vec::new() }
    }

    pub fn has_commands(&self) -> bool {
        !self.remaining.is_empty()
    }

    /// Runs blocks up to and including the next one that has `words` in a command.
    #[track_caller]
    pub fn follow_through(&mut self, shell: &Shell, words: &str) {
        let found = self.remaining.iter().position(|block| block.steps.iter().any(|step| step.command.contains(words)));
        let last = found.unwrap_or_else(|| panic!("{} has no further command with {words:?}", self.name));
        self.follow(shell, last + 1);
    }

    /// Runs the remaining blocks, and compares the whole page, so that one failure shows every difference.
    #[track_caller]
    pub fn finish(mut self, shell: &Shell) {
        self.follow(shell, self.remaining.len());
        let written = self.lines.join("\n") + "\n";
        for (place, output) in self.printed.into_iter().rev() {
            self.lines.splice(place, output);
        }
        let actual = self.lines.join("\n") + "\n";
        if actual == written {
            return;
        }
        if env::var_os("UPDATE_DOCS").is_some() {
            return fs::write(project_file(&self.name), actual).unwrap();
        }
        let difference = TextDiff::from_lines(&written, &actual).unified_diff().to_string();
        panic!("{} is stale; run this test with UPDATE_DOCS=1\n{difference}", self.name);
    }

    fn follow(&mut self, shell: &Shell, count: usize) {
        for block in self.remaining.drain(..count) {
            let mut last_code = 0;
            for step in block.steps {
                let output = shell.run_after(last_code, &step.command);
                let place = format!("{}:{}", self.name, step.output.start);
                assert_eq!(output.code, Some(step.exit_code), "{place}: {}\n{}", step.command, output.stdout);
                last_code = step.exit_code;
                self.printed.push((step.output.clone(), shortened(&output.stdout, &self.lines[step.output])));
            }
        }
    }
}

/// Keeps as many lines on each side of a gap as the page shows now.
fn shortened(output: &str, shown: &[String]) -> Vec<String> {
    // Editors strip spaces from the ends of a page's lines.
    let mut lines = Vec::from_iter(output.trim_end().lines().map(|line| line.trim_end().to_owned()));
    if let Some(before) = shown.iter().position(|line| line == GAP)
        && lines.len() >= shown.len()
    {
        let after = shown.len() - before - 1;
        lines.splice(before..lines.len() - after, [GAP.to_owned()]);
    }
    lines
}
