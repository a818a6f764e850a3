use std::cell::Cell;

use super::*;
use crate::location::{Anchor, Location, Source};
use crate::manifest::events::Events;
use crate::manifest::layout::Passage;
use crate::manifest::{Allowance, Node};
use crate::path::{Path, Step};

const SAMPLES: [&str; 3] = [
    "a:\n  b: |+\n    x:\n      é\n\n  c:\n  - 1\nd:\n- e:\n    f: 'g\n      h'\n    # note\n    i:\n  j: [1,\n    2]\n",
    "a:\r\n  b: >-\r\n    x\r\n  'c':\r\n\r\nd: e\r\n  f\r\n<<:\r\n    g: |2\r\n        h\r\n    i: {}",
    "- - a:\n      - b\n      - c: |\n    d: |\n      e:\n        f\n        g\n- \"h\":\n    i: \"j\n     k\"\n    l: |\n",
];

/// Every span in a layout that a finding or an edit may use, in a fixed order.
fn spans(node: &Node, text: &str) -> Vec<(Option<Range<usize>>, usize, Range<usize>)> {
    let mut all: Vec<_> = node.children.values().flat_map(|child| spans(child, text)).collect();
    // A block scalar takes in the indentation of the next line, and a null that is not written has no place.
    let trimmed = |end: usize| text[..end].trim_end_matches(' ').len();
    let value = if node.value.is_empty() { 0..0 } else { node.value.start..trimmed(node.value.end) };
    all.push((node.key.clone(), trimmed(node.end()), value));
    all.sort_by_key(|(key, end, value)| (key.clone().map(|key| key.start), *end, value.start));
    all
}

fn paths(node: &Node, path: &Path) -> Vec<Path> {
    let below = |step: &Step| path.join(&Path::from_iter([step.clone()]));
    node.children.iter().flat_map(|(step, child)| paths(child, &below(step))).chain([path.clone()]).collect()
}

/// Whether a block was cut out of the text. If so, it must have been read just as it is when whole.
fn is_read_in_blocks(text: &str, known: &KnownBlocks) -> bool {
    let Some(cut) = known.read_in_blocks(text) else { return false };
    let whole = nodes::read(Events::new(text), &mut Allowance::default()).unwrap();
    assert_eq!((&cut.value, &cut.traps), (&whole.value, &whole.traps), "{text:?}");
    let value = whole.value.clone();
    let has_block = cut.tape.iter().any(|mark| mark.kind == MarkKind::Block);
    let place = Location::new(&Source::new(String::new(), text.to_owned()), 0..text.len());
    let [cut, whole] = [cut, whole].map(|nodes| Passage::yaml(place.clone(), nodes.tape));
    assert_eq!(spans(&cut.layout(), text), spans(&whole.layout(), text), "{text:?}");
    // Past its first few lookups, a passage lays out only the blocks that it needs.
    for path in paths(&whole.layout(), &Path::default()) {
        let [cut, whole] = [&cut, &whole].map(|passage| passage.locate(&path, &Anchor::Value, path.find(&value)));
        let [cut, whole] =
            [&cut, &whole].map(|found| (found.span.start, found.text().lines().next().map(str::trim_end)));
        assert_eq!(cut, whole, "{path} in {text:?}");
    }
    has_block
}

#[test]
fn parses_a_block_once_at_any_indentation_and_in_any_document() {
    let known = KnownBlocks::default();
    assert!(is_read_in_blocks("a:\n  x: 1\n  z: 2\nb:\n      x: 1\n      z: 2\n", &known));
    assert!(is_read_in_blocks("- c:\n   x: 1\n   z: 2\n", &known));
    assert_eq!(known.known.lock().unwrap().by_hash.len(), 1);
}

#[test]
fn leaves_whole_what_only_looks_like_a_block() {
    let deep = format!("a:\n  b: 1\n  c: {}{}\n", "[".repeat(100), "]".repeat(100));
    for text in [
        "a: \"x\nb:\n  c: 1\n  d: 2\n\"\n",
        "a: {\nb:\n  c: 1\n  d: 2\n}\n",
        "a:\n  b: 1\n  c: 2\n# note\n  d: 3\n",
        "a:\n  b: 1\n  c: 2\n  ...\n",
        "a:\n  b: 1\n  c: 2\rd: 3\n",
        "a:\n  b: 1\n  c: 2\u{85}d: 3\n",
        "a:\n  b: &b 1\n  c: 2\nd: *b\n",
        "a:\n  b: 1\n  b: 2\n",
        "a:\n  some\n  text\n",
        &deep,
    ] {
        assert!(!is_read_in_blocks(text, &KnownBlocks::default()), "{text:?}");
    }
}

#[test]
fn reads_mutated_documents_just_as_it_does_whole() {
    let (known, count) = (KnownBlocks::default(), Cell::new(0));
    assert!(SAMPLES.iter().all(|sample| is_read_in_blocks(sample, &known)));
    let pieces = "- ? : , [ ] { } # &a *a !!str | > |+ |1 ' \" \\ << --- ... % \u{feff} k: k:\n :\n \n\n";
    crate::fuzz::fuzz(5000, &SAMPLES, pieces, |bytes| {
        count.set(count.get() + usize::from(is_read_in_blocks(&String::from_utf8_lossy(bytes), &known)));
    });
    assert!(count.get() > 200, "{count:?}");
}
