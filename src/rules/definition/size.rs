//! A CRD too large to be stored.

use serde_json::Value;

use crate::crd::{Crd, items};
use crate::finding::{Finding, Rule};

pub static RULES: &[&Rule] = &[&TOO_LARGE];

static TOO_LARGE: Rule = Rule::error(
    "definition/too-large",
    "A CRD is larger than etcd stores by default",
    "etcd refuses a request over 1.5 MiB unless it is configured otherwise. A server-side dry run does not show it. \
     Descriptions are most of a large CRD's size.",
);

const ETCD_LIMIT: usize = 1536 << 10;

pub fn check(crd: &Crd<'_>) -> Option<Finding> {
    let mut size = encoded_size(crd.spec) + encoded_size(&crd.document.value["metadata"]);
    // The server stores a schema that all versions share only once.
    if size > ETCD_LIMIT
        && let [first, rest @ ..] = items(&crd.spec["versions"])
        && rest.iter().all(|version| version["schema"] == first["schema"])
    {
        size = size.saturating_sub(rest.len() * encoded_size(&first["schema"]));
    }
    let message = || format!("the CRD takes {size} bytes, and etcd stores at most {ETCD_LIMIT} by default");
    (size > ETCD_LIMIT).then(|| {
        Finding::new(&TOO_LARGE, "spec", message())
            .help("shorten the descriptions (controller-gen has `crd:maxDescLen`), or drop versions that are no longer needed")
    })
}

/// The length of `value` as the server writes JSON, which spells `<`, `>` and `&` in six bytes.
fn encoded_size(value: &Value) -> usize {
    let string = |text: &str| {
        let extra = |byte: u8| {
            5 * usize::from(matches!(byte, b'<' | b'>' | b'&')) + usize::from(matches!(byte, b'"' | b'\\' | b'\n'))
        };
        2 + text.len() + text.bytes().map(extra).sum::<usize>()
    };
    match value {
        Value::String(text) => string(text),
        Value::Array(items) => 1 + items.iter().map(|item| encoded_size(item) + 1).sum::<usize>().max(1),
        Value::Object(fields) => {
            1 + fields.iter().map(|(key, field)| string(key) + encoded_size(field) + 2).sum::<usize>().max(1)
        }
        scalar => scalar.to_string().len(),
    }
}
