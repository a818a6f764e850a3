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
    let written = |byte: u8| match byte {
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' => 2,
        b'<' | b'>' | b'&' | ..b' ' => r"\u0026".len(),
        _ => 1,
    };
    text.bytes().map(written).sum::<usize>() + 2
}
