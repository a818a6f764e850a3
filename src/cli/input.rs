//! Reading manifests from files, folders, standard input and git.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use walkdir::{DirEntry, WalkDir};

use super::git::{Address, Object, Tree};
use super::{Error, output};
use crate::manifest::{Document, Manifests};
use crate::rules;
use crate::words::printable;

const LARGEST_FILE: u64 = 256 << 20;
const FILES_AT_ONCE: usize = 32;

pub struct ManifestFile<Kept> {
    pub path: PathBuf,
    /// What the caller wants of its bytes.
    pub kept: Kept,
    pub manifests: Manifests,
}

pub struct Input {
    pub manifests: Manifests,
    /// Files in folders that hold no manifest.
    pub skipped_files: usize,
}

pub fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Reads what is to be judged. Finding nothing at all is an error, so that a wrong path never passes.
pub fn read_submitted(paths: &[PathBuf]) -> Result<Input, Error> {
    let input = read(paths)?;
    if input.manifests.is_empty() {
        return Err(format!("no manifest in {}", names_of(paths)).into());
    }
    Ok(input)
}

/// Reads what a change is judged against.
pub fn read_reference(paths: &[PathBuf]) -> Result<Manifests, Error> {
    whole(read(paths)?.manifests)
}

/// Reads what `command` printed. An empty file is what it leaves behind when it fails, and must not pass for an
/// empty cluster.
pub fn read_dump(paths: &[PathBuf], command: &str) -> Result<Manifests, Error> {
    let manifests = read_reference(paths)?;
    if manifests.is_empty() && !paths.is_empty() {
        let names = names_of(paths);
        return Err(format!("no manifest in {names}; where there is nothing, `{command}` prints an empty List").into());
    }
    Ok(manifests)
}

/// Reads what is installed now, from files and from git revisions.
pub fn read_installed(paths: &[PathBuf]) -> Result<Manifests, Error> {
    let files: Vec<PathBuf> = paths.iter().filter(|path| Address::of(path).is_none()).cloned().collect();
    let mut manifests = read_dump(&files, "kubectl get crd -o yaml")?;
    for address in paths.iter().filter_map(|path| Address::of(path)) {
        let cannot_read = |error| format!("cannot read {address}, which is no file: {error}");
        manifests.extend(whole(read_revision(&address).map_err(cannot_read)?)?);
    }
    Ok(manifests)
}

/// No verdict is sound if part of what a change is judged against cannot be read.
fn whole(manifests: Manifests) -> Result<Manifests, Error> {
    match rules::input::check(&manifests.errors).into_iter().find(|finding| finding.is_error()) {
        Some(finding) => {
            let place = finding.location.map(|at| format!("{at}: "));
            Err(format!("{}{}", place.unwrap_or_default(), finding.message).into())
        }
        None => Ok(manifests),
    }
}

fn read(paths: &[PathBuf]) -> Result<Input, Error> {
    let mut manifests = Manifests::default();
    let skipped_files = each_file(paths, |_| (), |file| manifests.extend(file.manifests))?;
    Ok(Input { manifests, skipped_files })
}

/// Reads the files, several at once, and visits them in order. Returns how many in folders were skipped.
pub fn each_file<Kept: Send>(
    paths: &[PathBuf],
    keep: fn(&[u8]) -> Kept,
    mut visit: impl FnMut(ManifestFile<Kept>),
) -> Result<usize, Error> {
    // Each with whether it was only come upon in a folder.
    let mut files: Vec<(PathBuf, bool)> = Vec::new();
    for path in paths {
        if is_stdin(path) || !path.is_dir() {
            files.push((path.clone(), false));
        } else {
            files.extend(files_in(path)?.into_iter().map(|file| (file, true)));
        }
    }
    let read = |(path, is_in_folder): &(PathBuf, bool)| -> Result<Option<ManifestFile<Kept>>, Error> {
        let file = (!is_in_folder || has_manifest_extension(path)).then(|| read_file(path, keep)).transpose()?;
        Ok(file.filter(|file| !is_in_folder || holds_manifest(&file.manifests)))
    };
    let mut skipped = 0;
    for batch in files.chunks(FILES_AT_ONCE) {
        for file in batch.par_iter().map(read).collect::<Vec<_>>() {
            file?.map_or_else(|| skipped += 1, &mut visit);
        }
    }
    Ok(skipped)
}

/// Picks from a folder in git the files that would be picked from one on disk.
fn read_revision(address: &Address<'_>) -> Result<Manifests, Error> {
    let tree = Tree::at(address.revision)?;
    let mut manifests = Manifests::default();
    match tree.read(address.path)? {
        Object::File(bytes) => manifests = Manifests::read(&address.to_string(), bytes),
        Object::Folder(names) => {
            let is_visible = |name: &&String| !name.split('/').any(|part| part.starts_with('.'));
            for name in names.iter().filter(is_visible).filter(|name| has_manifest_extension(name.as_ref())) {
                let path = Path::new(address.path).join(name).display().to_string();
                if let Object::File(bytes) = tree.read(&path)? {
                    let file = Manifests::read(&Address { path: &path, ..*address }.to_string(), bytes);
                    manifests.extend(Some(file).filter(holds_manifest).unwrap_or_default());
                }
            }
        }
        Object::Absent => {
            let note =
                format!("note: git has no {address}, so every CRD is new; paths count from the repository's top");
            output::remark(&format!("{}\n", printable(&note)))?;
        }
    }
    Ok(manifests)
}

/// The files below a folder, in order of name, leaving out hidden ones.
fn files_in(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let is_visible = |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_visible) {
        let path = entry.map_err(|error| format!("cannot read {}: {error}", folder.display()))?.into_path();
        files.extend(path.is_file().then_some(path));
    }
    Ok(files)
}

fn has_manifest_extension(path: &Path) -> bool {
    path.extension().is_some_and(|found| ["yaml", "yml", "json"].iter().any(|known| found.eq_ignore_ascii_case(known)))
}

/// Tells manifests, broken ones too, from the values files and configuration that lie beside them.
fn holds_manifest(manifests: &Manifests) -> bool {
    let broken = manifests.errors.iter().find(|fault| fault.cause.is_fatal());
    let broken_text = broken.and_then(|fault| fault.location.as_ref()).map_or("", |location| &location.source.text);
    let is_object = |document: &Document| {
        let has = |key: &str| document.value.get(key).is_some();
        (has("apiVersion") && has("kind")) || (has("metadata") && (has("apiVersion") || has("kind")))
    };
    manifests.documents.iter().chain(&manifests.lists).any(is_object)
        || (broken_text.contains("apiVersion") && broken_text.contains("kind"))
}

fn read_file<Kept>(path: &Path, keep: fn(&[u8]) -> Kept) -> Result<ManifestFile<Kept>, Error> {
    let name = name_of(path);
    let bytes = bytes_of(path).map_err(|error| format!("cannot read {name}: {error}"))?;
    Ok(ManifestFile { path: path.to_owned(), kept: keep(&bytes), manifests: Manifests::read(&name, bytes) })
}

fn bytes_of(path: &Path) -> io::Result<Vec<u8>> {
    let reader: Box<dyn Read> = if is_stdin(path) { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::with_capacity(path.metadata().map_or(0, |file| file.len().min(LARGEST_FILE)) as usize);
    if reader.take(LARGEST_FILE + 1).read_to_end(&mut bytes)? as u64 > LARGEST_FILE {
        return Err(io::Error::other(format!("it is past the limit of {} MiB a file", LARGEST_FILE >> 20)));
    }
    Ok(bytes)
}

pub fn names_of(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| name_of(path)).collect::<Vec<_>>().join(", ")
}

pub fn name_of(path: &Path) -> String {
    if is_stdin(path) { "<stdin>".to_owned() } else { path.display().to_string() }
}
