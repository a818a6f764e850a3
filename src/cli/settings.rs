//! `.crdgate.yaml`: a repository's flags. A pull request can change it, so it runs nothing and names no cluster.

use std::path::PathBuf;

use crdgate_common::kube_version::KubeVersion;
use crdgate_common::location::Anchor;
use crdgate_common::path::Path;
use crdgate_rules::config_file::{ConfigFile, InvalidFile, Mistake};
use serde::Deserialize;
use serde_json::Value;

use super::Error;
use super::files::bytes_of;
use super::target::Targets;
use super::tree::{repository_top, working_folder};

const FILE_NAME: &str = ".crdgate.yaml";
const SCHEMA: &str = include_str!("../../docs/settings.schema.json");

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// Where the file is. Its paths count from there.
    #[serde(skip)]
    pub folder: PathBuf,
    #[serde(skip)]
    pub targets: Option<Targets>,
    /// The newest of those, for the commands that take one version.
    #[serde(skip)]
    pub target: Option<KubeVersion>,
    pub policy: Option<PathBuf>,
    pub baseline: Option<PathBuf>,
    pub exclude: Vec<String>,
    pub strict: bool,
    pub crds: Vec<PathBuf>,
    pub charts: Vec<ChartValues>,
}

/// One way to render a chart.
#[derive(Clone, Deserialize)]
pub struct ChartValues {
    pub path: PathBuf,
    #[serde(default)]
    pub values: Vec<PathBuf>,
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
        let settings = match ConfigFile::read(&name, &bytes, SCHEMA)? {
            Some(file) => Self::of(&file)?,
            None => Self::default(),
        };
        let [policy, baseline] = [&settings.policy, &settings.baseline].map(|path| Some(way_up.join(path.as_ref()?)));
        let crds = settings.crds.iter().map(|path| way_up.join(path)).collect();
        Ok(Self { folder: folder.to_owned(), policy, baseline, crds, ..settings })
    }

    fn of(file: &ConfigFile) -> Result<Self, InvalidFile> {
        let path = Path::from("kube-version");
        let written = match &file.document.value["kube-version"] {
            Value::Null => None,
            Value::String(text) => Some(text.clone()),
            // As a number, 1.30 would be 1.3.
            _ => file.document.locate(&path, &Anchor::Value).map(|at| at.text().to_owned()),
        };
        let targets = written.map(|text| text.parse::<Targets>()).transpose();
        let targets = targets.map_err(|message| file.invalid(Mistake { path, anchor: Anchor::Value, message }))?;
        Ok(Self { target: targets.as_ref().and_then(|all| all.0.last().copied()), targets, ..file.deserialize()? })
    }
}
