//! How long a value is as kubectl and the API server write JSON: compact, with `<`, `>` and `&` escaped.

use serde_json::Value;

pub fn json_bytes(value: &Value) -> usize {
    let punctuation = |entries: usize| entries.max(1) + 1;
    match value {
        Value::String(text) => string_bytes(text),
        Value::Array(items) => punctuation(items.len()) + items.iter().map(json_bytes).sum::<usize>(),
        Value::Object(fields) => {
            let entries = fields.iter().map(|(key, field)| string_bytes(key) + 1 + json_bytes(field));
            punctuation(fields.len()) + entries.sum::<usize>()
        }
        scalar => scalar.to_string().len(),
    }
}

pub fn string_bytes(text: &str) -> usize {
    // With no branch, and sums that fit a byte, this compiles to vector instructions.
    let added = |&byte: &u8| {
        let is_short = (byte == b'"') | (byte == b'\\') | (byte == b'\n') | (byte == b'\r') | (byte == b'\t');
        let is_escaped = is_short | (byte == b'<') | (byte == b'>') | (byte == b'&') | (byte < b' ');
        u8::from(is_escaped) + 4 * u8::from(is_escaped & !is_short)
    };
    let (blocks, rest) = text.as_bytes().as_chunks::<32>();
    let in_blocks: usize = blocks.iter().map(|block| usize::from(block.iter().map(added).sum::<u8>())).sum();
    text.len() + in_blocks + usize::from(rest.iter().map(added).sum::<u8>()) + 2
}
