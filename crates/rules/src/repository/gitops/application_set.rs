//! The Applications that an ApplicationSet makes from lists and from the repository's folders. Other generators ask a
//! cluster or a service, so the folders that they lead to are built like any other.

use std::path::{Path, PathBuf};

use crdgate_common::json::{entries, items, text};
use serde_json::{Map, Value};

use super::sources::url_key;
use super::{Reference, Sources, argo_cd};
use crate::repository::kustomize::transformers::scalar_text;
use crate::repository::relative;

const MOST_APPLICATIONS: usize = 10_000;

/// By the names that a template has for them, such as `path.basename`.
type Parameters = Map<String, Value>;

pub fn references(set: &Value) -> Vec<Reference> {
    let mut found = Vec::new();
    for generator in items(&set["spec"]["generators"]) {
        let git = &generator["git"];
        found.extend(items(&git["directories"]).iter().filter(|entry| entry["exclude"] != true).map(|entry| {
            let fixed: Vec<_> = text(&entry["path"]).split('/').take_while(|step| !step.contains(['*', '?'])).collect();
            Reference { source: url_key(text(&git["repoURL"])), path: fixed.join("/") }
        }));
        for element in items(&generator["list"]["elements"]) {
            let application = filled(&set["spec"]["template"], &flattened(element));
            found.extend(argo_cd::sources(&application).filter_map(|(_, source)| argo_cd::reference(source)));
        }
    }
    found
}

pub fn applications(set: &Value, sources: &Sources<'_>) -> Vec<Value> {
    let generators = items(&set["spec"]["generators"]).iter().filter(|_| set["spec"]["templatePatch"].is_null());
    let parameters = generators.flat_map(|generator| {
        let listed = items(&generator["list"]["elements"]).iter().map(flattened);
        listed.chain(directories(&generator["git"], sources))
    });
    parameters.take(MOST_APPLICATIONS).map(|parameters| filled(&set["spec"]["template"], &parameters)).collect()
}

fn directories(git: &Value, sources: &Sources<'_>) -> Vec<Parameters> {
    let Some(root) = sources.root(&url_key(text(&git["repoURL"]))) else { return Vec::new() };
    let matching = |is_excluded: bool| {
        let entries = items(&git["directories"]).iter().filter(move |it| (it["exclude"] == true) == is_excluded);
        entries.flat_map(|entry| folders(root, text(&entry["path"]), sources))
    };
    let excluded: std::collections::HashSet<PathBuf> = matching(true).collect();
    let parameters = |folder: PathBuf| {
        let path = relative(root, &folder).to_string_lossy().into_owned();
        let name = path.rsplit('/').next().unwrap_or_default();
        let normalized = name.to_lowercase().replace(|it: char| !it.is_ascii_alphanumeric() && it != '.', "-");
        let fixed = [("path", &*path), ("path.path", &path), ("path.basename", name)];
        let fixed = fixed.into_iter().chain([("path.basenameNormalized", &*normalized)]);
        let segments = path.split('/').enumerate().flat_map(|(index, segment)| {
            [format!("path[{index}]"), format!("index .path.segments {index}")].map(|key| (key, segment.into()))
        });
        fixed.map(|(key, value)| (key.to_owned(), value.into())).chain(segments).collect()
    };
    matching(false).filter(|folder| !excluded.contains(folder)).map(parameters).collect()
}

fn folders(root: &Path, glob: &str, sources: &Sources<'_>) -> Vec<PathBuf> {
    glob.split('/').filter_map(|step| argo_cd::glob(step, "[^/]*")).fold(vec![root.to_owned()], |folders, step| {
        let children = |folder: &PathBuf| -> Vec<PathBuf> {
            let names = sources.files.names(folder).into_iter().filter_map(|name| name.into_string().ok());
            names.filter(|name| !name.starts_with('.') && step.is_match(name)).map(|name| folder.join(name)).collect()
        };
        let is_real = |path: &PathBuf| sources.files.real_folder(path).as_ref() == Some(path);
        folders.iter().flat_map(children).filter(is_real).collect()
    })
}

fn flattened(element: &Value) -> Parameters {
    let leaves = |(key, value): (&String, &Value)| match value {
        Value::Object(_) => flattened(value).into_iter().map(|(rest, leaf)| (format!("{key}.{rest}"), leaf)).collect(),
        _ => vec![(key.clone(), value.clone())],
    };
    entries(element).flat_map(leaves).collect()
}

/// A placeholder that is more than the name of a parameter stays as it is.
fn filled(template: &Value, parameters: &Parameters) -> Value {
    match template {
        Value::Array(items) => items.iter().map(|item| filled(item, parameters)).collect(),
        Value::Object(fields) => fields.iter().map(|(key, field)| (key.clone(), filled(field, parameters))).collect(),
        Value::String(written) => {
            let mut pieces = written.split("{{");
            let start = pieces.next().unwrap_or_default().to_owned();
            let fill = |piece: &str| {
                let (name, rest) = piece.split_once("}}")?;
                Some(scalar_text(parameters.get(name.trim().trim_start_matches('.'))?) + rest)
            };
            pieces.fold(start, |done, piece| done + &fill(piece).unwrap_or_else(|| format!("{{{{{piece}"))).into()
        }
        other => other.clone(),
    }
}
