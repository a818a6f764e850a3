//! Documents that are for a tool and not for an API server, or that a tool has to decrypt first.

use crdgate_common::json::{entries, text};
use crdgate_model::catalog::table;
use crdgate_model::crd;
use crdgate_model::manifest::Document;
use serde_json::Value;

pub const ENCRYPTED: &str = "encrypted with SOPS";
const CIPHERTEXT_START: &str = "ENC[";

/// Why the document is not judged, if it is not. A CRD always is.
pub fn reason_to_skip(document: &Document, is_in_folder: bool) -> Option<&'static str> {
    let (value, (group, version)) = (&document.value, document.group_version());
    let is_served =
        if group.is_empty() { version == "v1" && document.kind() != "Config" } else { table::has_group(group) };
    let is_settings = !is_served
        && !version.is_empty()
        && !document.kind().is_empty()
        && entries(value).count() > 2
        && ["metadata", "spec", "items"].iter().all(|key| value.get(key).is_none());
    let is_local = || value["metadata"]["annotations"]["config.kubernetes.io/local-config"] == "true";
    let is_for_kustomize = group == "kustomize.config.k8s.io" || document.api_version() == "builtin";
    if document.kind() == crd::KIND {
        None
    } else if is_encrypted(value) && [document.kind(), document.name()].into_iter().any(is_ciphertext) {
        Some(ENCRYPTED)
    } else {
        (is_in_folder && (is_settings || is_local() || is_for_kustomize)).then_some("configuration of a tool")
    }
}

fn is_encrypted(object: &Value) -> bool {
    object["sops"].get("mac").is_some()
}

pub fn is_ciphertext(text: &str) -> bool {
    text.starts_with(CIPHERTEXT_START) && text.ends_with(']')
}

/// Takes out what SOPS has added to an object, and returns whether it has. A Secret gets a value that is valid under
/// any key in place of each encrypted one. Other ciphertext stays, and is treated like a variable.
pub fn remove_encryption(document: &mut Document) -> bool {
    let (was_encrypted, is_secret) = (is_encrypted(&document.value), document.kind() == "Secret");
    if let Some(fields) = document.value.as_object_mut().filter(|_| was_encrypted) {
        fields.remove("sops");
        for (key, stand_in) in [("data", "e30="), ("stringData", "{}")] {
            let values = fields.get_mut(key).and_then(Value::as_object_mut).filter(|_| is_secret);
            let values = values.into_iter().flat_map(|values| values.values_mut());
            values.filter(|value| is_ciphertext(text(value))).for_each(|value| *value = stand_in.into());
        }
    }
    was_encrypted
}
