//! Cutting a JSON list into its items as it arrives, so that no page is ever held whole.

use super::Error;

/// Far past what etcd stores.
pub const LARGEST_ITEM: usize = 32 << 20;

/// Follows only brackets and strings; whoever parses the pieces checks the rest.
#[derive(Default)]
pub struct Splitter {
    depth: usize,
    /// Inside the array `items` at the top.
    in_items: bool,
    in_string: bool,
    is_escaped: bool,
    item: Vec<u8>,
    envelope: Vec<u8>,
}

impl Splitter {
    /// Takes the next bytes, and hands on each item that ends in them.
    pub fn push(&mut self, mut bytes: &[u8], mut found: impl FnMut(Vec<u8>)) -> Result<(), Error> {
        while let Some((piece, rest)) = bytes.split_at_checked(self.piece_length(bytes)) {
            bytes = rest;
            let was_in_items = self.in_items;
            let outer_depth = self.depth;
            self.follow(piece);
            if !(was_in_items && self.in_items) {
                self.envelope.extend_from_slice(piece);
            } else if outer_depth.max(self.depth) > 2 {
                self.item.extend_from_slice(piece);
                if self.depth == 2 {
                    found(std::mem::take(&mut self.item));
                }
            } else if piece != b"," && !piece.trim_ascii().is_empty() {
                return Err(Error::NotAList);
            }
        }
        if self.item.len().max(self.envelope.len()) > LARGEST_ITEM { Err(Error::Unreadable) } else { Ok(()) }
    }

    /// The list with no items. It is not valid JSON if the list was cut off.
    pub fn envelope(&self) -> &[u8] {
        &self.envelope
    }

    /// A run of plain text in a string, or else one byte.
    fn piece_length(&self, bytes: &[u8]) -> usize {
        if self.in_string && !self.is_escaped {
            memchr::memchr2(b'"', b'\\', bytes).unwrap_or(bytes.len()).max(1)
        } else {
            1
        }
    }

    fn is_after_items_key(&self) -> bool {
        let key = self.envelope.trim_ascii_end().strip_suffix(b":").unwrap_or_default();
        key.trim_ascii_end().ends_with(br#""items""#)
    }

    fn follow(&mut self, piece: &[u8]) {
        match piece {
            _ if self.is_escaped => self.is_escaped = false,
            b"\"" => self.in_string = !self.in_string,
            b"\\" => self.is_escaped = true,
            _ if self.in_string => {}
            b"{" | b"[" => {
                self.depth += 1;
                self.in_items |= self.depth == 2 && piece == b"[" && self.is_after_items_key();
            }
            b"}" | b"]" => {
                self.depth = self.depth.saturating_sub(1);
                self.in_items &= self.depth >= 2;
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::{Value, json};

    use super::*;

    fn split(bytes: &[u8], chunk: usize) -> (Vec<Vec<u8>>, Option<Value>) {
        let (mut splitter, mut items) = (Splitter::default(), Vec::new());
        for chunk in bytes.chunks(chunk) {
            splitter.push(chunk, |item| items.push(item)).unwrap();
        }
        (items, serde_json::from_slice(splitter.envelope()).ok())
    }

    const TRICKY: &str = r#"[\[\]{}",\\aé\n]{0,12}"#;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn gives_each_item_and_the_rest_however_the_bytes_arrive(
            texts in prop::collection::vec(TRICKY, 0..5), token in TRICKY, chunk in 1..40usize,
        ) {
            let items: Vec<Value> = texts.iter().map(|text| json!({text: [{"items": [text]}, 1]})).collect();
            let list = |items: &[Value]| json!({"items": items, "metadata": {"continue": token, "more": {"a": []}}});
            let written = serde_json::to_vec_pretty(&list(&items)).unwrap();
            let (found, envelope) = split(&written, chunk);
            let found: Vec<Value> = found.iter().map(|item| serde_json::from_slice(item).unwrap()).collect();
            prop_assert_eq!(found, items);
            prop_assert_eq!(envelope, Some(list(&[])));
            prop_assert_eq!(split(&written[..written.len() - chunk], 7).1, None);
        }

        #[test]
        fn never_gives_more_than_it_was_given(text in r#"[\[\]{}",\\a]{0,60}"#, chunk in 1..9usize) {
            let (mut splitter, mut given) = (Splitter::default(), 0);
            let list = format!(r#"{{"items":[{text}"#);
            let _ = list.as_bytes().chunks(chunk).try_for_each(|bytes| splitter.push(bytes, |item| given += item.len()));
            prop_assert!(given <= text.len());
        }
    }

    #[test]
    fn takes_only_objects_and_only_from_items() {
        assert_eq!(split(br#"{"rows": [{"a": 1}], "items" : [{}]}"#, 5).0, [b"{}"]);
        assert_eq!(Splitter::default().push(br#"{"items": [{}, null]}"#, drop), Err(Error::NotAList));
    }

    #[test]
    fn rejects_an_endless_item() {
        let endless = [br#"{"items":[{"a":""#.as_slice(), &vec![b'x'; LARGEST_ITEM]].concat();
        assert_eq!(Splitter::default().push(&endless, drop), Err(Error::Unreadable));
    }
}
