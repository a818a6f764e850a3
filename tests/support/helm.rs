//! The Secret in which Helm stores a release.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

pub fn release_secret(name: &str, status: &str, manifest: &str) -> Value {
    let mut zipped = GzEncoder::new(Vec::new(), Compression::fast());
    zipped
        .write_all(json!({"name": name, "namespace": "default", "manifest": manifest}).to_string().as_bytes())
        .unwrap();
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "type": "helm.sh/release.v1",
        "metadata": {"name": "release", "labels": {"owner": "helm", "name": name, "status": status}},
        "data": {"release": BASE64_STANDARD.encode(BASE64_STANDARD.encode(zipped.finish().unwrap()))},
    })
}
