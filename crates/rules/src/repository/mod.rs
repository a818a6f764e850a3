//! What the files of a repository are for, and what its kustomizations, charts and GitOps tools make of them.

mod builds;
mod collection;
pub mod crossplane;
mod gitops;
pub mod json_schema;
mod kustomization;
mod kustomize;
mod layout;
pub mod operations;
mod renderer;
pub mod tools;

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use crdgate_common::location::Source;

pub use builds::{Builds, Built, Request};
pub use collection::Variant;
pub use gitops::is_sync;
pub use kustomization::FILE_NAMES as KUSTOMIZATION_NAMES;
pub use layout::{Layout, Role};
pub use renderer::{CannotRun, HelmRun, KustomizeRun, Rendered, Renderer, Values};

/// The disk or a git revision. Every path is absolute.
pub trait Files {
    /// `None` for anything but a file that can be read.
    fn read(&self, file: &Path) -> Option<Arc<Source>>;
    /// The path of a folder that goes through no link. `None` for anything but a folder.
    fn real_folder(&self, path: &Path) -> Option<PathBuf>;
    /// What a folder holds, in order.
    fn names(&self, folder: &Path) -> Vec<OsString>;
    /// The top of the git repository that holds `path`, if one does.
    fn top(&self, path: &Path) -> Option<PathBuf>;
    /// The URL that the git repository at `top` was cloned from.
    fn origin(&self, top: &Path) -> Option<String>;
}

/// `base` and then `path`, with each `.` and `..` worked out by name alone.
pub fn joined(base: &Path, path: impl AsRef<Path>) -> PathBuf {
    let mut joined = PathBuf::new();
    for component in base.join(path).components() {
        match component {
            Component::ParentDir if joined.file_name().is_some() => _ = joined.pop(),
            Component::CurDir => {}
            other => joined.push(other),
        }
    }
    joined
}

/// The way from the folder `base` to `path`.
pub fn relative(base: &Path, path: &Path) -> PathBuf {
    let shared = base.components().zip(path.components()).take_while(|(one, other)| one == other).count();
    base.components().skip(shared).map(|_| Component::ParentDir).chain(path.components().skip(shared)).collect()
}
