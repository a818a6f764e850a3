//! `.crdgate.yaml`: a repository's flags. A pull request can change it, so it runs nothing and names no cluster.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use super::Error;
use super::files::bytes_of;
use super::tree::{repository_top, working_folder};
use crate::kube_version::KubeVersion;
use crate::location::Anchor;
use crate::manifest::{Document, Manifests};
use crate::rules;

const FILE_NAME: &str = ".crdgate.yaml";
const ONLY_AS_FLAGS: [&str; 5] = ["render", "cluster", "kubeconfig", "context", "accept"];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    /// Where the file is. Its paths count from there.
    #[serde(skip)]
    pub folder: PathBuf,
    #[serde(skip)]
    pub target: Option<KubeVersion>,
    kube_version: Value,
    pub policy: Option<PathBuf>,
    pub baseline: Option<PathBuf>,
    pub exclude: Vec<String>,
    pub strict: bool,
}

impl Settings {
    /// From the working folder, or the nearest above it in the same git repository.
    pub fn read() -> Result<Self, Error> {
        let working_folder = working_folder();
        let top = repository_top(&working_folder).unwrap_or(&working_folder);
        let mut folders = working_folder.ancestors().take_while(|folder| folder.starts_with(top)).enumerate();
        let Some((depth, folder)) = folders.find(|(_, folder)| folder.join(FILE_NAME).is_file()) else {
            return Ok(Self::default());
        };
        let way_up = PathBuf::from("../".repeat(depth));
        let name = way_up.join(FILE_NAME).display().to_string();
        let bytes = bytes_of(name.as_ref()).map_err(|error| format!("cannot read {name}: {error}"))?;
        let settings = match only_document(&name, &bytes)? {
            Some(document) => Self::of(&document).map_err(|fault| format!("{name}: {fault}"))?,
            None => Self::default(),
        };
        let [policy, baseline] = [&settings.policy, &settings.baseline].map(|path| Some(way_up.join(path.as_ref()?)));
        Ok(Self { folder: folder.to_owned(), policy, baseline, ..settings })
    }

    fn of(document: &Document) -> Result<Self, Error> {
        if let Some(key) = ONLY_AS_FLAGS.iter().find(|key| document.value.get(key).is_some()) {
            return Err(format!("`{key}` cannot be set in a file; pass `--{key}`").into());
        }
        let settings = Self::deserialize(&document.value)?;
        let target = match &settings.kube_version {
            Value::Null => None,
            Value::String(text) => Some(text.parse()?),
            // As a number, 1.30 would be 1.3.
            _ => document.locate(&"kube-version".into(), &Anchor::Value).map(|at| at.text().parse()).transpose()?,
        };
        Ok(Self { target, ..settings })
    }
}

/// The one document in a file of crdgate's own, or none where the file is empty.
pub fn only_document(name: &str, bytes: &[u8]) -> Result<Option<Document>, Error> {
    let mut manifests = Manifests::read(name, bytes);
    if let Some(finding) = rules::input::check(&manifests.errors).into_iter().next() {
        let place = finding.location.map_or(name.to_owned(), |at| at.to_string());
        return Err(format!("{place}: {}", finding.message).into());
    }
    match manifests.documents.len() + 2 * manifests.lists.len() {
        0 | 1 => Ok(manifests.documents.pop()),
        _ => Err(format!("{name} must hold one document").into()),
    }
}
