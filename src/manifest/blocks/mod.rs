//! Parsing each repeated block of a large document only once.
//!
//! A CRD repeats whole types, and two releases of it are mostly the same lines. A block is the lines that are indented
//! below a `key:`. Indentation only suggests where to cut; the parser confirms each cut, and where it does not, the
//! document is read whole.

use std::collections::{HashMap, VecDeque};
use std::hash::BuildHasher;
use std::ops::{Range, RangeInclusive};
use std::sync::{Arc, Mutex, OnceLock};

use rayon::prelude::*;
use serde_json::Value;

use super::line_breaks;
use super::nodes::{self, Nodes};
use super::tape::MarkKind;

const SMALLEST_DOCUMENT: usize = 32 << 10;
/// Longer blocks are seldom alike, and shorter ones are not worth a parser of their own.
const LINES_IN_A_BLOCK: RangeInclusive<usize> = 2..=48;
/// Of text. The old and the new files are read side by side, so a block that is to come again comes soon.
const MOST_KNOWN_BYTES: usize = 1 << 20;

/// The blocks that the files of one command have held so far.
#[derive(Default)]
pub struct KnownBlocks {
    /// A text is hashed once, and before the lock is taken. A collision only makes a block be parsed again.
    hasher: foldhash::fast::RandomState,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    by_hash: HashMap<u64, Arc<Content>>,
    bytes: usize,
}

struct Content {
    /// Without the block's own indentation.
    text: String,
    value: OnceLock<Option<Value>>,
}

/// Its place in the document.
struct Block {
    key: Range<usize>,
    lines: Range<usize>,
    indent: usize,
}

struct Line<'a> {
    start: usize,
    /// `None` for a blank line.
    indent: Option<usize>,
    /// Without the indentation and the line break.
    content: &'a str,
}

impl KnownBlocks {
    /// `None` for a document that is to be read whole: a small one, or one with a fault, a trap or an anchor.
    pub(super) fn read(&self, document: &str) -> Option<Nodes> {
        (document.len() >= SMALLEST_DOCUMENT).then(|| self.read_in_blocks(document))?
    }

    fn read_in_blocks(&self, document: &str) -> Option<Nodes> {
        let blocks = Some(document).filter(|text| line_breaks::all_end_in_newline(text)).map(find)?;
        let contents: Vec<_> = blocks.par_iter().map(|block| self.content(block.text(document)?)).collect();
        let bytes_in_blocks: usize = blocks.iter().map(|block| block.lines.len()).sum();
        let mut rest = String::with_capacity(document.len().saturating_sub(bytes_in_blocks));
        let (mut cuts, mut offset) = (Vec::with_capacity(blocks.len()), 0);
        for (block, content) in blocks.iter().zip(contents) {
            let cut_bytes = offset - rest.len();
            cuts.push((block.key.start - cut_bytes..block.key.end - cut_bytes, content?.value().clone()?));
            rest += document.get(offset..block.lines.start)?;
            offset = block.lines.end;
        }
        rest += document.get(offset..)?;
        let (mut nodes, mut blocks, mut cut_bytes) = (nodes::read_around(&rest, cuts)?, blocks.into_iter(), 0);
        for mark in &mut nodes.tape {
            if mark.kind == MarkKind::Block {
                let lines = blocks.next()?.lines;
                cut_bytes += lines.len();
                *mark = mark.at(lines);
            } else {
                *mark = mark.moved(cut_bytes);
            }
        }
        Some(nodes)
    }

    /// Whoever meets a block first parses it. The others go on meanwhile, and so the work is shared.
    fn content(&self, text: String) -> Option<Arc<Content>> {
        let hash = self.hasher.hash_one(&text);
        let mut known = self.known.lock().ok()?;
        if let Some(content) = known.by_hash.get(&hash).filter(|content| content.text == text) {
            return Some(Arc::clone(content));
        }
        if known.bytes > MOST_KNOWN_BYTES {
            *known = Known::default();
        }
        let content = Arc::new(Content { text, value: OnceLock::new() });
        known.bytes += content.text.len();
        known.by_hash.insert(hash, Arc::clone(&content));
        drop(known);
        content.value();
        Some(content)
    }
}

impl Content {
    fn value(&self) -> &Option<Value> {
        self.value.get_or_init(|| nodes::read_block(&self.text))
    }
}

impl Block {
    fn text(&self, document: &str) -> Option<String> {
        let mut text = String::with_capacity(self.lines.len());
        for line in split_lines(document.get(self.lines.clone())?) {
            text += line.get(spaces(line).min(self.indent)..)?;
        }
        text.shrink_to_fit();
        Some(text)
    }
}

/// The largest blocks that are not too large, in order.
fn find(document: &str) -> Vec<Block> {
    let mut end = 0;
    let line = |whole| {
        let (start, indent) = (end, spaces(whole));
        end += whole.len();
        let content = whole.get(indent..).unwrap_or_default().trim_end_matches(['\r', '\n']);
        Line { start, indent: (!content.is_empty()).then_some(indent), content }
    };
    // Only a window of lines is held, as fresh memory costs more than finding them does.
    let (mut lines, mut window, mut blocks) = (split_lines(document).map(line), VecDeque::new(), Vec::new());
    let mut scalar_column = None;
    loop {
        window.extend(lines.by_ref().take(LINES_IN_A_BLOCK.end() + 2 - window.len()));
        let Some(line) = window.pop_front() else { return blocks };
        // What is indented below a scalar is more of its text.
        scalar_column = scalar_column.filter(|column| line.is_below(*column));
        let Some(indent) = line.indent.filter(|_| scalar_column.is_none() && !line.content.starts_with('#')) else {
            continue;
        };
        let entry = line.content.trim_start_matches("- ");
        let column = indent + line.content.len() - entry.len();
        let Some(key) = entry.strip_suffix(':') else {
            scalar_column = Some(column);
            continue;
        };
        let count = window.iter().take_while(|next| next.is_below(column)).count();
        if let Some(Line { start, indent: Some(indent), .. }) = window.front()
            && LINES_IN_A_BLOCK.contains(&count)
            && window.iter().take(count).all(|line| line.can_lose(*indent))
        {
            let lines = *start..window.get(count).map_or(document.len(), |next| next.start);
            blocks.push(Block { key: line.start + column..line.start + column + key.len(), lines, indent: *indent });
            window.drain(..count);
        }
    }
}

impl Line<'_> {
    fn is_below(&self, column: usize) -> bool {
        self.indent.is_none_or(|indent| indent > column)
    }

    /// Whether it means the same without that much indentation. At the margin, `---` and the like would not.
    fn can_lose(&self, indent: usize) -> bool {
        let is_ordinary = || {
            self.content.starts_with("- ")
                || self.content.starts_with(|first: char| first.is_ascii_alphanumeric() || "#\"'".contains(first))
        };
        self.indent.is_none_or(|own| own > indent || (own == indent && is_ordinary()))
    }
}

/// As `split_inclusive`, but several times as fast on long lines.
fn split_lines(text: &str) -> impl Iterator<Item = &str> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).map(|end| end + 1).chain([text.len()]);
    ends.filter_map(move |end| text.get(std::mem::replace(&mut start, end)..end)).filter(|line| !line.is_empty())
}

fn spaces(line: &str) -> usize {
    let (words, _) = line.as_bytes().as_chunks::<8>();
    let in_words = 8 * words.iter().take_while(|word| *word == b"        ").count();
    in_words + line.as_bytes().iter().skip(in_words).take_while(|byte| **byte == b' ').count()
}

#[cfg(test)]
mod tests;
