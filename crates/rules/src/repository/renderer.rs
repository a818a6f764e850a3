//! What `--render` asks of kustomize and Helm. The caller runs them.

use std::path::{Path, PathBuf};

use crdgate_model::manifest::Manifests;
use serde_json::Value;

/// A program is not installed, or there is no room for its files.
pub type CannotRun = Box<dyn std::error::Error + Send + Sync>;

pub trait Renderer {
    /// The inner error is the program's complaint, with nothing in it that may be part of a Secret.
    fn kustomize(&self, run: &KustomizeRun<'_>) -> Result<Result<Manifests, String>, CannotRun>;
    fn helm(&self, run: &HelmRun) -> Result<Rendered, CannotRun>;
}

pub struct KustomizeRun<'a> {
    pub folder: &'a Path,
    /// What a GitOps tool builds in place of the folder's own kustomization.
    pub edited: Option<&'a Value>,
    /// The files and folders that the build reads.
    pub needs: &'a [PathBuf],
    /// It inflates a chart, which kustomize may unpack into the folder.
    pub uses_helm: bool,
}

#[derive(Clone, Default)]
pub struct HelmRun {
    pub chart: PathBuf,
    pub release: Option<String>,
    pub namespace: Option<String>,
    /// A later one wins.
    pub values: Vec<Values>,
    pub skips_crds: bool,
}

#[derive(Clone)]
pub enum Values {
    File(PathBuf),
    /// YAML or JSON.
    Text(String),
    /// `KEY=VALUE`, as for `--set`, or for `--set-string` if the flag is true.
    Setting(String, bool),
}

/// What came of a chart.
pub struct Rendered {
    /// The manifests of each file in the chart, or Helm's complaint.
    pub files: Result<Vec<(PathBuf, Manifests)>, String>,
    /// The dependencies that are not in the repository, and were left out.
    pub remote_charts: Vec<String>,
}
