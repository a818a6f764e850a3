//! The files that a path names: itself, or those below a folder, on disk or at a git revision.
//!
//! Below a folder, hidden names are left out, links are followed, and a folder that two names lead to is read once.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::Error;
use super::git::{Address, Node};

const LARGEST_FILE: u64 = 256 << 20;

pub struct File {
    pub path: PathBuf,
    /// It was only come upon in a folder.
    pub is_in_folder: bool,
    content: Content,
}

enum Content {
    OnDisk,
    FromGit(Vec<u8>),
    /// Its name or its type says that it holds no manifest.
    Unread,
}

impl File {
    /// `None` for a file that holds no manifest.
    pub fn bytes(self) -> Result<Option<Vec<u8>>, Error> {
        match self.content {
            Content::OnDisk => bytes_of(&self.path).map(Some).map_err(|error| cannot_read(&self.path, error)),
            Content::FromGit(bytes) => Ok(Some(bytes)),
            Content::Unread => Ok(None),
        }
    }
}

/// In order of name. A path that a revision lacks has none.
pub fn named_by(path: &Path) -> Result<Vec<File>, Error> {
    match Address::of(path) {
        Some(address) => in_revision(path, &address),
        None if !is_stdin(path) && path.is_dir() => in_folder(path),
        None => Ok(vec![File { path: path.to_owned(), is_in_folder: false, content: Content::OnDisk }]),
    }
}

fn in_folder(folder: &Path) -> Result<Vec<File>, Error> {
    let (mut files, mut folders) = (Vec::new(), HashSet::new());
    let is_wanted = |entry: &DirEntry| {
        (entry.depth() == 0 || !is_hidden(entry.file_name()))
            && (!entry.file_type().is_dir() || fs::canonicalize(entry.path()).map_or(true, |real| folders.insert(real)))
    };
    for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted) {
        let (path, content) = match entry {
            Ok(entry) if entry.file_type().is_dir() => continue,
            Ok(entry) if entry.file_type().is_file() && has_manifest_extension(entry.path()) => {
                (entry.into_path(), Content::OnDisk)
            }
            Ok(entry) => (entry.into_path(), Content::Unread),
            Err(error) => match error.path().unwrap_or(folder) {
                _ if error.loop_ancestor().is_some() => continue,
                path if error.depth() > 0 && path.file_name().is_some_and(is_hidden) => continue,
                path if path.is_symlink() && !path.exists() => (path.to_owned(), dangling(path)?),
                path => return Err(cannot_read(path, error.io_error().map(ToString::to_string).unwrap_or_default())),
            },
        };
        files.push(File { path, is_in_folder: true, content });
    }
    Ok(files)
}

fn in_revision(argument: &Path, address: &Address<'_>) -> Result<Vec<File>, Error> {
    let (mut files, mut folders) = (Vec::new(), HashSet::new());
    let named = address.find().map_err(|error| cannot_read(argument, format!("it is no file, and {error}")))?;
    let mut pending = vec![(argument.to_owned(), named)];
    while let Some((path, node)) = pending.pop() {
        let is_in_folder = path.as_os_str() != argument;
        let content = match node {
            Node::Folder(folder) => {
                let is_new = folders.insert(folder.path.clone());
                for name in folder.names().rev().filter(|name| is_new && !is_hidden(name)) {
                    let child = below(&path, name);
                    let node = folder.find(name.as_ref()).map_err(|error| cannot_read(&child, error))?;
                    pending.push((child, node));
                }
                continue;
            }
            Node::File(_) if is_in_folder && !has_manifest_extension(&path) => Content::Unread,
            Node::File(blob) => Content::FromGit(blob.bytes(LARGEST_FILE).map_err(|error| cannot_read(&path, error))?),
            Node::Absent | Node::OutOfReach if is_in_folder => dangling(&path)?,
            Node::Absent => continue,
            Node::OutOfReach => return Err(cannot_read(&path, "git cannot follow it to a file in this repository")),
        };
        files.push(File { path, is_in_folder, content });
    }
    Ok(files)
}

/// `main:` and `a` make `main:a`.
fn below(folder: &Path, name: &OsStr) -> PathBuf {
    match folder.as_os_str() {
        top if top.as_encoded_bytes().ends_with(b":") => [top, name].join(OsStr::new("")).into(),
        _ => folder.join(name),
    }
}

/// A link that leads nowhere may have stood for a manifest, or for a folder of them.
fn dangling(link: &Path) -> Result<Content, Error> {
    match has_manifest_extension(link) || link.extension().is_none() {
        true => Err(cannot_read(link, "it is a link to something that is not there")),
        false => Ok(Content::Unread),
    }
}

fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

fn has_manifest_extension(path: &Path) -> bool {
    path.extension().is_some_and(|found| ["yaml", "yml", "json"].iter().any(|known| found.eq_ignore_ascii_case(known)))
}

fn bytes_of(path: &Path) -> io::Result<Vec<u8>> {
    let reader: Box<dyn Read> = if is_stdin(path) { Box::new(io::stdin()) } else { Box::new(fs::File::open(path)?) };
    let mut bytes = Vec::with_capacity(path.metadata().map_or(0, |file| file.len().min(LARGEST_FILE)) as usize);
    if reader.take(LARGEST_FILE + 1).read_to_end(&mut bytes)? as u64 > LARGEST_FILE {
        return Err(io::Error::other(format!("it is past the limit of {} MiB a file", LARGEST_FILE >> 20)));
    }
    Ok(bytes)
}

fn cannot_read(path: &Path, reason: impl std::fmt::Display) -> Error {
    format!("cannot read {}: {reason}", name_of(path)).into()
}

pub fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub fn names_of(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| name_of(path)).collect::<Vec<_>>().join(", ")
}

pub fn name_of(path: &Path) -> String {
    if is_stdin(path) { "<stdin>".to_owned() } else { path.display().to_string() }
}
