//! The disk or a git revision, as a place where any file can be read by its absolute path.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use crdgate_common::location::Source;
use crdgate_model::manifest::Text;
use crdgate_rules::repository::{Files, joined, relative};

use super::files::{LARGEST_FILE, bytes_of};
use super::git::{self, Folder, Node};

pub struct Tree {
    working_folder: PathBuf,
    revision: Option<Revision>,
    /// The folders of the revision that have been looked for.
    folders: RefCell<HashMap<PathBuf, Option<Rc<Folder>>>>,
}

pub struct Revision {
    pub name: String,
    /// Where the top of the repository is on disk.
    pub top: PathBuf,
    pub folder: Rc<Folder>,
}

/// The top of the git repository that `folder` is in.
pub fn repository_top(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| folder.join(".git").exists())
}

pub fn working_folder() -> PathBuf {
    std::env::current_dir().unwrap_or_default()
}

impl Tree {
    pub fn of(revision: Option<Revision>) -> Self {
        Self { working_folder: working_folder(), revision, folders: RefCell::default() }
    }

    pub fn is_disk(&self) -> bool {
        self.revision.is_none()
    }

    /// The folders that hold `files`, and those above them in their repository.
    pub fn folders_above<'a>(&self, files: impl Iterator<Item = &'a Path>) -> BTreeSet<PathBuf> {
        let mut folders = HashSet::new();
        for file in files {
            for folder in file.ancestors().skip(1) {
                let is_top = || match &self.revision {
                    Some(revision) => folder == revision.top,
                    None => folder.join(".git").exists(),
                };
                if !folders.insert(folder) || is_top() {
                    break;
                }
            }
        }
        folders.into_iter().map(Path::to_owned).collect()
    }

    fn folder_in(&self, revision: &Revision, path: &Path) -> Option<Rc<Folder>> {
        if path == revision.top {
            return Some(Rc::clone(&revision.folder));
        }
        if let Some(known) = self.folders.borrow().get(path) {
            return known.clone();
        }
        let found = if let Node::Folder(folder) = self.node_in(revision, path)? { Some(folder) } else { None };
        self.folders.borrow_mut().insert(path.to_owned(), found.clone());
        found
    }

    fn node_in(&self, revision: &Revision, path: &Path) -> Option<Node> {
        let parent = path.parent().filter(|parent| parent.starts_with(&revision.top))?;
        self.folder_in(revision, parent)?.find(path.file_name()?.as_ref()).ok()
    }

    fn bytes(&self, file: &Path) -> Option<Vec<u8>> {
        match &self.revision {
            Some(revision) => match self.node_in(revision, file)? {
                Node::File(blob) => blob.bytes(LARGEST_FILE).ok(),
                _ => None,
            },
            None => file.is_file().then(|| bytes_of(file).ok())?,
        }
    }

    /// The files at or below `path`. A folder that two names lead to is entered once.
    pub fn files_below(&self, path: &Path) -> Vec<PathBuf> {
        let (mut pending, mut seen, mut files) = (vec![path.to_owned()], HashSet::new(), Vec::new());
        while let Some(path) = pending.pop() {
            match self.real_folder(&path) {
                Some(real) if seen.insert(real.clone()) => {
                    pending.extend(self.names(&real).iter().filter(|name| *name != ".git").map(|name| path.join(name)));
                }
                Some(_) => {}
                None => files.push(path),
            }
        }
        files
    }

    /// Copies a file or a folder to the disk, and leaves alone the files that are there.
    pub fn copy(&self, from: &Path, to: &Path) -> std::io::Result<()> {
        for file in self.files_below(from) {
            let copy = joined(to, relative(from, &file));
            if let Some(bytes) = (!copy.exists()).then(|| self.bytes(&file)).flatten() {
                copy.parent().map(fs::create_dir_all).transpose()?;
                fs::write(copy, bytes)?;
            }
        }
        Ok(())
    }
}

impl Files for Tree {
    fn read(&self, file: &Path) -> Option<Arc<Source>> {
        let bytes = self.bytes(file)?;
        let name = match &self.revision {
            Some(revision) => format!("{}:{}", revision.name, relative(&revision.top, file).display()),
            None => file.strip_prefix(&self.working_folder).unwrap_or(file).display().to_string(),
        };
        Some(Text::decode(&name, bytes).source)
    }

    fn real_folder(&self, path: &Path) -> Option<PathBuf> {
        match &self.revision {
            Some(revision) => Some(joined(&self.working_folder, &self.folder_in(revision, path)?.path)),
            None => path.is_dir().then(|| real_path(path))?,
        }
    }

    fn names(&self, folder: &Path) -> Vec<OsString> {
        let mut names: Vec<OsString> = match &self.revision {
            Some(revision) => self.folder_in(revision, folder).iter().flat_map(|it| it.names().cloned()).collect(),
            None => fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name()).collect(),
        };
        // A damaged tree could name `..`.
        names.retain(|name| matches!(Path::new(name).components().collect::<Vec<_>>()[..], [Component::Normal(_)]));
        names.sort();
        names
    }

    fn top(&self, path: &Path) -> Option<PathBuf> {
        match &self.revision {
            Some(revision) => Some(revision.top.clone()),
            // A submodule has a file named `.git`, and its builds may use the repository around it.
            None => path.ancestors().find(|it| it.join(".git").is_dir()).or(repository_top(path)).map(Path::to_owned),
        }
    }

    fn origin(&self, top: &Path) -> Option<String> {
        git::output(top, &["config", "--get", "remote.origin.url"]).map(|url| url.trim().to_owned())
    }
}

/// On Windows a canonical path has a prefix that no other path here has.
fn real_path(path: &Path) -> Option<PathBuf> {
    let real = fs::canonicalize(path).ok()?;
    Some(real.to_str().and_then(|real| real.strip_prefix(r"\\?\")).map_or(real.clone(), PathBuf::from))
}
