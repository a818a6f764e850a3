//! `crdgate fix`.

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::builder::styling::{AnsiColor, Style};
use encoding_rs::{Encoding, UTF_8, UTF_16BE};
use similar::TextDiff;

use super::input::{self, ManifestFile};
use super::{Error, check, output};
use crate::catalog::Builtins;
use crate::engine::Change;
use crate::finding::Finding;
use crate::finding::words::{counted, printable};
use crate::fix::{self, Note, Outcome};
use crate::manifest::Manifests;
use crate::policy::{Occasion, Policy};
use crate::release::Release;
use crate::report::text::Summary;
use crate::report::{self, Verdict};

/// Past this, a diff is still right, but may be longer than it has to be.
const LONGEST_DIFF_SEARCH: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Arguments {
    /// Files or folders of YAML or JSON, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Edit the files instead of printing a diff; standard input goes to standard output
    #[arg(long)]
    write: bool,
    /// The Kubernetes release to repair for [default: 1.34]
    #[arg(long, value_name = "RELEASE")]
    kube_version: Option<Release>,
    /// A policy file, for judging what is left
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode, Error> {
    let policy = arguments.policy.as_deref().map(check::read_policy).transpose()?.unwrap_or_default();
    let builtins = Builtins::of_release(arguments.kube_version.unwrap_or(Release::CHECKED));
    let mut files = Vec::new();
    let skipped_files = input::each_file(&arguments.paths, |file| files.push(file))?;
    if files.iter().all(|file| file.manifests.is_empty()) {
        return Err(format!("no manifest in {}", input::names_of(&arguments.paths)).into());
    }
    let (mut result, mut changed_files) = (Manifests::default(), 0);
    for file in files {
        let repaired = repair(&file, &builtins, arguments.write)?;
        changed_files += usize::from(repaired.is_some());
        result.extend(repaired.unwrap_or(file.manifests));
    }
    let summary = Summary { objects: result.documents.len(), skipped_files, target: builtins.release() };
    let verdict = remaining_errors(&result, &policy, summary.target);
    let done = match (changed_files, arguments.write) {
        (0, _) => "nothing to fix".to_owned(),
        (count, true) => format!("fixed {}", counted(count, "file")),
        (count, false) => format!("`--write` would fix {}", counted(count, "file")),
    };
    output::remark(&if verdict.allowed {
        format!("{done}; no error is left for Kubernetes {}\n", summary.target)
    } else {
        format!("{done}; this is left for a person:\n\n{}", report::text::render(&verdict, &summary))
    })?;
    Ok(if verdict.allowed && (arguments.write || changed_files == 0) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Writes or shows the repairs to one file, and returns what it then holds if there are any.
fn repair(file: &ManifestFile, builtins: &Builtins, write: bool) -> Result<Option<Manifests>, Error> {
    let name = input::name_of(&file.path);
    let encoding = Encoding::for_bom(&file.bytes).map_or(UTF_8, |(encoding, _)| encoding);
    let text = encoding.decode_without_bom_handling_and_without_replacement(&file.bytes);
    let outcome = text.as_ref().map_or_else(undecodable, |text| fix::repair(text, builtins));
    let repaired = (!outcome.repaired.is_empty()).then(|| encode(&outcome.text, encoding));
    match &repaired {
        _ if write && input::is_stdin(&file.path) => {
            output::write(io::stdout(), repaired.as_ref().unwrap_or(&file.bytes))?;
        }
        Some(bytes) if write => replace(&file.path, bytes).map_err(|error| format!("cannot write {name}: {error}"))?,
        Some(_) => print_diff(&name, &text.unwrap_or_default(), &outcome.text)?,
        None => {}
    }
    let line = |verb: &str, note: &Note| format!("{}\n", printable(&format!("{name}: {verb}: {note}")));
    let done = outcome.repaired.iter().map(|note| line(if write { "fixed" } else { "in the diff" }, note));
    output::remark(&done.chain(outcome.left_alone.iter().map(|note| line("left alone", note))).collect::<String>())?;
    // Line numbers from here on are those of the repaired text.
    let name = if write { name } else { format!("{name} (once fixed)") };
    Ok(repaired.map(|bytes| Manifests::read(&name, &bytes)))
}

fn undecodable() -> Outcome {
    let note = Note { place: "the whole file".to_owned(), text: "it is neither UTF-8 nor UTF-16".to_owned() };
    Outcome { left_alone: vec![note], ..Outcome::default() }
}

fn encode(text: &str, encoding: &'static Encoding) -> Vec<u8> {
    match encoding {
        _ if encoding == UTF_8 => text.into(),
        _ if encoding == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    }
}

/// A reader sees the old content or the new, never a part. A symbolic link stays one.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = fs::canonicalize(path)?;
    let metadata = fs::metadata(&path)?;
    let folder = path.parent().filter(|_| metadata.is_file()).ok_or_else(|| io::Error::other("it is not a file"))?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(bytes)?;
    draft.as_file().set_permissions(metadata.permissions())?;
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    Ok(())
}

/// A pipe gets the exact bytes, so that `git apply` takes them. A terminal gets colour, and nothing that it would obey.
fn print_diff(name: &str, old: &str, new: &str) -> Result<(), Error> {
    let name = printable(name.trim_start_matches("./").trim_start_matches('/'));
    let lines = TextDiff::configure().timeout(LONGEST_DIFF_SEARCH).diff_lines(old, new);
    let diff = lines.unified_diff().header(&format!("a/{name}"), &format!("b/{name}")).to_string();
    if !io::stdout().is_terminal() {
        return output::write(io::stdout(), diff.as_bytes());
    }
    let coloured = |line: &str| {
        let style = match line.chars().next() {
            Some('+') => AnsiColor::Green.on_default(),
            Some('-') => AnsiColor::Red.on_default(),
            _ => Style::new(),
        };
        format!("{style}{}{style:#}\n", printable(line))
    };
    output::print(&diff.lines().map(coloured).collect::<String>())
}

fn remaining_errors(manifests: &Manifests, policy: &Policy, target: Release) -> Verdict {
    let judgement = Change { submitted: manifests, installed: &[], target }.judge(policy);
    let mut decision = judgement.decide(policy, &Occasion { now: jiff::Timestamp::now(), user: None });
    decision.findings.retain(Finding::is_error);
    decision.into()
}
