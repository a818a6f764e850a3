//! `configMapGenerator` and `secretGenerator`.

use std::path::Path;
use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use crdgate_common::json::{entries, text, texts};
use crdgate_common::words::hex_digest;
use serde_json::{Map, Value, json};

use super::object::{Entry, set};
use super::transformers::scalar_text;
use crate::repository::{Files, joined};

/// The object, and whether all the files that it needs could be read. Those with secrets are often not committed.
pub fn generate(kind: &str, generator: &Value, shared: &Value, folder: &Path, files: &dyn Files) -> (Value, bool) {
    let (mut data, mut is_whole) = (Map::new(), true);
    let mut read = |name: &str| {
        let source = files.read(&joined(folder, name));
        is_whole &= source.is_some();
        source.map(|source| source.text.clone()).unwrap_or_default()
    };
    let mut add = |key: &str, value: &str| {
        data.insert(key.to_owned(), if kind == "Secret" { STANDARD.encode(value).into() } else { value.into() });
    };
    for name in texts(&generator["envs"]).into_iter().chain(generator["env"].as_str()) {
        for line in read(name).lines().map(str::trim_start).filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let (key, value) = line.split_once('=').unwrap_or((line, ""));
            add(key, value);
        }
    }
    for (key, value) in texts(&generator["literals"]).into_iter().filter_map(|literal| literal.split_once('=')) {
        let unquoted = ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
        add(key, unquoted.unwrap_or(value));
    }
    for entry in texts(&generator["files"]) {
        let (key, name) = entry.split_once('=').unwrap_or((entry.rsplit('/').next().unwrap_or(entry), entry));
        add(key, &read(name));
    }
    let mut object = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": generator["name"]}});
    let mut put = |path: &str, value: Option<Value>| value.into_iter().for_each(|value| set(&mut object, path, value));
    put("data", (!data.is_empty() || kind == "Secret").then(|| data.into()));
    put("metadata/namespace", generator.get("namespace").cloned());
    put("type", (kind == "Secret").then(|| generator["type"].as_str().unwrap_or("Opaque").into()));
    put("immutable", is_set(generator, shared, "immutable").then_some(true.into()));
    for key in ["labels", "annotations"] {
        let pairs = entries(&shared[key]).chain(entries(&generator["options"][key]));
        let pairs: Map<_, _> = pairs.map(|(key, value)| (key.clone(), scalar_text(value).into())).collect();
        put(&format!("metadata/{key}"), (!pairs.is_empty()).then(|| pairs.into()));
    }
    (object, is_whole)
}

/// `shared` is the kustomization's `generatorOptions`.
pub fn is_set(generator: &Value, shared: &Value, option: &str) -> bool {
    generator["options"][option] == true || shared[option] == true
}

/// Adds a generated object to a build, or merges it into the one of its name. False if that one is absent.
pub fn absorb(all: &mut Vec<Entry>, new: Entry, behavior: &str) -> bool {
    if !matches!(behavior, "merge" | "replace") {
        all.push(new);
        return true;
    }
    let namespace = if new.namespace().is_empty() { "default" } else { new.namespace() };
    let is_it = |old: &&mut Entry| {
        old.id().kind == new.id().kind
            && old.names().any(|name| name == new.id().name)
            && old.has_been_in(|own| own == namespace)
    };
    let Some(old) = all.iter_mut().find(is_it) else { return false };
    old.edit(|object| {
        if behavior == "replace" {
            set(object, "data", Map::new().into());
        }
        for path in ["data", "metadata/labels", "metadata/annotations"] {
            if let Some(added) = new.value().pointer(&format!("/{path}")) {
                let known = object.pointer(&format!("/{path}")).into_iter().flat_map(entries);
                let merged = known.chain(entries(added)).map(|(key, value)| (key.clone(), value.clone())).collect();
                set(object, path, Value::Object(merged));
            }
        }
    });
    Rc::make_mut(&mut old.object).needs_hash &= new.object.needs_hash;
    old.is_inexact |= new.is_inexact;
    true
}

pub fn add_hashes(all: &mut [Entry]) {
    for entry in all.iter_mut().filter(|entry| entry.object.needs_hash) {
        entry.edit(|object| {
            let name = format!("{}-{}", text(&object["metadata"]["name"]), hash(object));
            set(object, "metadata/name", name.into());
        });
    }
}

/// Ten characters from the SHA-256 of the content as Go writes it in JSON, with no vowel among them.
fn hash(object: &Value) -> String {
    let mut content = json!({"kind": object["kind"], "name": "", "data": object.get("data").unwrap_or(&json!(""))});
    if object["kind"] == "Secret" {
        set(&mut content, "type", object["type"].clone());
    }
    let escape = |json: String, mark: char| json.replace(mark, &format!("\\u{:04x}", u32::from(mark)));
    let json = ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(content.to_string(), escape);
    let swap = |digit: char| "013ae".find(digit).and_then(|index| "ghkmt".chars().nth(index)).unwrap_or(digit);
    hex_digest(json.as_bytes(), 5).chars().map(swap).collect()
}
