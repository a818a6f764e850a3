//! Reading manifests from files, folders and standard input.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::Error;
use crate::manifest::{Document, Manifests};
use crate::rules;

const LARGEST_FILE: u64 = 256 << 20;

#[derive(Default)]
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

/// Reads what a change is judged against. No verdict is sound if part of that cannot be read.
pub fn read_reference(paths: &[PathBuf]) -> Result<Manifests, Error> {
    let manifests = read(paths)?.manifests;
    match rules::input::check(&manifests.faults).into_iter().find(|finding| finding.is_error()) {
        Some(finding) => {
            let place = finding.location.map(|at| format!("{}:{}:{}: ", at.source.name, at.line(), at.column()));
            Err(format!("{}{}", place.unwrap_or_default(), finding.message).into())
        }
        None => Ok(manifests),
    }
}

fn read(paths: &[PathBuf]) -> Result<Input, Error> {
    let mut input = Input::default();
    for path in paths {
        if is_stdin(path) || !path.is_dir() {
            input.manifests.extend(read_file(path)?);
            continue;
        }
        for file in files_in(path)? {
            match has_manifest_extension(&file).then(|| read_file(&file)).transpose()?.filter(holds_manifest) {
                Some(manifests) => input.manifests.extend(manifests),
                None => input.skipped_files += 1,
            }
        }
    }
    Ok(input)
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
    let broken = manifests.faults.iter().find(|fault| fault.cause.is_fatal());
    let broken_text = broken.and_then(|fault| fault.location.as_ref()).map_or("", |location| &location.source.text);
    let is_object = |document: &Document| {
        let has = |key: &str| document.value.get(key).is_some();
        (has("apiVersion") && has("kind")) || (has("metadata") && (has("apiVersion") || has("kind")))
    };
    manifests.documents.iter().chain(&manifests.lists).any(is_object)
        || (broken_text.contains("apiVersion") && broken_text.contains("kind"))
}

fn read_file(path: &Path) -> Result<Manifests, Error> {
    let name = name_of(path);
    let bytes = bytes_of(path).map_err(|error| format!("cannot read {name}: {error}"))?;
    Ok(Manifests::read(&name, &bytes))
}

fn bytes_of(path: &Path) -> io::Result<Vec<u8>> {
    let reader: Box<dyn Read> = if is_stdin(path) { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    if reader.take(LARGEST_FILE + 1).read_to_end(&mut bytes)? as u64 > LARGEST_FILE {
        return Err(io::Error::other(format!("it is past the limit of {} MiB a file", LARGEST_FILE >> 20)));
    }
    Ok(bytes)
}

pub fn names_of(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| name_of(path)).collect::<Vec<_>>().join(", ")
}

fn name_of(path: &Path) -> String {
    if is_stdin(path) { "<stdin>".to_owned() } else { path.display().to_string() }
}
