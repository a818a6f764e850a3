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
    // Whole blocks, whose sums fit a byte, compile to vector instructions. For the rest a table is quicker.
    let (blocks, rest) = text.as_bytes().as_chunks::<32>();
    let in_blocks = blocks.iter().map(|block| block.iter().map(|byte| added_by_escape(*byte)).sum::<u8>());
    let in_rest = rest.iter().map(|byte| ADDED_BY_ESCAPE[usize::from(*byte)]);
    text.len() + in_blocks.map(usize::from).sum::<usize>() + in_rest.map(usize::from).sum::<usize>() + 2
}

static ADDED_BY_ESCAPE: [u8; 256] = {
    let (mut table, mut byte) = ([0; 256], 0);
    while byte < u8::MAX {
        table[byte as usize] = added_by_escape(byte);
        byte += 1;
    }
    table
};

const fn added_by_escape(byte: u8) -> u8 {
    let is_short = (byte == b'"') | (byte == b'\\') | (byte == b'\n') | (byte == b'\r') | (byte == b'\t');
    let is_escaped = is_short | (byte == b'<') | (byte == b'>') | (byte == b'&') | (byte < b' ');
    is_escaped as u8 + 4 * (is_escaped & !is_short) as u8
}
