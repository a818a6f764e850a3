//! Matches text against a parsed pattern.

use std::ops::Range;

use regex_automata::Input;
use regex_automata::meta::Regex;
use regex_syntax::hir::{Class, Hir, Look, Repetition};

use super::program::Program;
use super::tree::{Assertion, Node, Repeat, Tree};

/// regex-automata compiles by recursion.
const DEEPEST_FAST_TREE: usize = 40;
const LARGEST_FAST_AUTOMATON_BYTES: usize = 1 << 20;
const MOST_KEPT_STEPS: usize = 100_000;

pub(super) enum Matcher {
    Fast(Regex),
    /// For what the server accepts and regex-automata cannot hold, such as `\pL{1000}`.
    Stepwise(Program),
    /// A few kilobytes of pattern can compile to tens of megabytes.
    TooLargeToKeep,
}

impl Matcher {
    pub fn new(tree: &Tree) -> Self {
        // Most patterns meet a few short strings, so the engines that are slow to build stay off.
        let config = Regex::config()
            .nfa_size_limit(Some(LARGEST_FAST_AUTOMATON_BYTES))
            .auto_prefilter(false)
            .onepass(false)
            .dfa(false);
        let regex = to_hir(tree).and_then(|hir| Regex::builder().configure(config).build_from_hir(&hir).ok());
        regex.map(Self::Fast).unwrap_or_else(|| match Program::compile(tree) {
            program if program.len() <= MOST_KEPT_STEPS => Self::Stepwise(program),
            _ => Self::TooLargeToKeep,
        })
    }

    pub fn is_match(&self, tree: &Tree, text: &str) -> bool {
        match self {
            Self::Fast(regex) => regex.is_match(text),
            _ => self.find(tree, text, 0).is_some(),
        }
    }

    pub fn find(&self, tree: &Tree, text: &str, from: usize) -> Option<Range<usize>> {
        match self {
            Self::Fast(regex) => regex.find(Input::new(text).range(from..)).map(|found| found.range()),
            Self::Stepwise(program) => program.find(&tree.sets, text, from),
            Self::TooLargeToKeep => Program::compile(tree).find(&tree.sets, text, from),
        }
    }
}

fn to_hir(tree: &Tree) -> Option<Hir> {
    let mut built: Vec<Option<(Hir, usize)>> = Vec::with_capacity(tree.nodes.len());
    for node in &tree.nodes {
        let children = node.children().iter().filter_map(|child| built[*child].take());
        let (mut parts, depths): (Vec<Hir>, Vec<usize>) = children.unzip();
        let depth = depths.into_iter().max().unwrap_or(0) + 1;
        if depth > DEEPEST_FAST_TREE {
            return None;
        }
        let hir = match *node {
            Node::Char(character) => Hir::literal(character.to_string().into_bytes()),
            Node::Set(set) => Hir::class(Class::Unicode(tree.sets[set].clone())),
            Node::Assert(assertion) => Hir::look(to_look(assertion)?),
            Node::Sequence(_) => Hir::concat(parts),
            Node::Choice(_) => Hir::alternation(parts),
            Node::Repeat(_, Repeat { min, max, greedy }) => {
                Hir::repetition(Repetition { min, max, greedy, sub: Box::new(parts.pop()?) })
            }
        };
        built.push(Some((hir, depth)));
    }
    built.pop()?.map(|(root, _)| root)
}

fn to_look(assertion: Assertion) -> Option<Look> {
    match assertion {
        Assertion::TextStart => Some(Look::Start),
        Assertion::TextEnd => Some(Look::End),
        Assertion::LineStart => Some(Look::StartLF),
        Assertion::LineEnd => Some(Look::EndLF),
        Assertion::WordBoundary => Some(Look::WordAscii),
        // Its ASCII form also holds between the bytes of one character.
        Assertion::NoWordBoundary => None,
    }
}
