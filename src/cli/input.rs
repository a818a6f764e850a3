//! Reading the manifests in files, under the limits of one input.

use std::path::PathBuf;

use rayon::prelude::*;

use super::Error;
use super::files::{self, File};
use crate::json::entries;
use crate::manifest::{Allowance, Count, Document, Manifests, Text};

const FILES_AT_ONCE: usize = 32;

pub struct ManifestFile {
    /// Which of the paths named it.
    pub argument: usize,
    pub path: PathBuf,
    pub text: Text,
    pub manifests: Manifests,
}

pub struct Input {
    pub manifests: Manifests,
    /// Files in folders that hold no manifest.
    pub skipped_files: usize,
    /// The size of those that were read.
    pub bytes: usize,
}

/// Reads what is to be judged. Finding nothing at all is an error, so that a wrong path never passes.
pub fn read_submitted(paths: &[PathBuf]) -> Result<Input, Error> {
    let input = read(paths, holds_manifest, |_| Ok(()))?;
    if input.manifests.is_empty() {
        return Err(format!("no manifest in {}", files::names_of(paths)).into());
    }
    Ok(input)
}

/// As `each_file`, with each file put to `check` and then joined to the others.
pub fn read(
    paths: &[PathBuf],
    is_wanted: fn(&ManifestFile) -> bool,
    mut check: impl FnMut(&ManifestFile) -> Result<(), Error>,
) -> Result<Input, Error> {
    let (mut manifests, mut bytes) = (Manifests::default(), 0);
    let skipped_files = each_file(paths, is_wanted, |file| {
        bytes += file.text.source.text.len();
        check(&file).map(|()| manifests.extend(file.manifests))
    })?;
    Ok(Input { manifests, skipped_files, bytes })
}

/// Reads the files, several at once, and visits them in order. Of those in folders it visits only the wanted ones, and
/// returns how many it skipped. It stops at the file that takes the input past a limit, which says so in its errors.
pub fn each_file(
    paths: &[PathBuf],
    is_wanted: fn(&ManifestFile) -> bool,
    mut visit: impl FnMut(ManifestFile) -> Result<(), Error>,
) -> Result<usize, Error> {
    let mut found = Vec::new();
    for (argument, path) in paths.iter().enumerate() {
        found.extend(files::named_by(path)?.into_iter().map(|file| (argument, file)));
    }
    let (mut shared, mut count, mut skipped) = (Allowance::default(), Count::default(), 0);
    let mut found = found.into_iter().peekable();
    while found.peek().is_some() {
        let batch: Vec<_> = found.by_ref().take(FILES_AT_ONCE).collect();
        let read = |(argument, file): (usize, File)| (file.is_in_folder, read_alone(argument, file));
        for (is_in_folder, outcome) in batch.into_par_iter().map(read).collect::<Vec<_>>() {
            // Files draw on the shared allowance in order, so the same one is refused in every run.
            let file = outcome?.map(|(file, own)| match own.has_run_out {
                true => ManifestFile { manifests: Manifests::parse(&file.text.source, &mut shared), ..file },
                false => file,
            });
            let Some(mut file) = file.filter(|file| !is_in_folder || is_wanted(file)) else {
                skipped += 1;
                continue;
            };
            let is_within_limits = file.manifests.count(&file.text.source, &mut count);
            visit(file)?;
            if !is_within_limits {
                return Ok(skipped);
            }
        }
    }
    Ok(skipped)
}

/// Reads a file on an allowance of its own, and gives what is left of that.
fn read_alone(argument: usize, file: File) -> Result<Option<(ManifestFile, Allowance)>, Error> {
    let path = file.path.clone();
    Ok(file.bytes()?.map(|bytes| {
        let text = Text::decode(&files::name_of(&path), bytes);
        let mut own = Allowance::of_file(text.source.text.len());
        (ManifestFile { argument, path, manifests: Manifests::parse(&text.source, &mut own), text }, own)
    }))
}

/// Tells manifests, broken and cut ones too, from the values files and configuration that lie beside them.
pub fn holds_manifest(file: &ManifestFile) -> bool {
    let (manifests, text) = (&file.manifests, &file.text.source.text);
    let is_object = |document: &Document| {
        let has = |key: &str| document.value.get(key).is_some();
        match has("apiVersion") {
            true => ["kind", "metadata", "items", "spec"].into_iter().any(has) || entries(&document.value).count() == 1,
            false => has("kind") && (has("metadata") || has("items")),
        }
    };
    manifests.documents.iter().chain(&manifests.lists).any(is_object)
        || (manifests.errors.iter().any(|fault| fault.cause.is_fatal())
            && text.contains("apiVersion")
            && (text.contains("kind") || text.contains("items") || text.lines().count() <= 2))
}
