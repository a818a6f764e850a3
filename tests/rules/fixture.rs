//! Finding the fixtures, and running the binary on one.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::process::run;
use crate::support::{BINARY, project_file};

const NEED_DIFF: &[&str] = &["apply/deletes-data", "upgrade/crd-removed", "input/unused-baseline-entry"];

pub struct Fixture {
    /// The id of the rule that it raises.
    pub id: String,
    folder: PathBuf,
    submitted: String,
    has_own_folder: bool,
}

impl Fixture {
    pub fn all() -> Vec<Self> {
        let families = entries(&project_file("tests/rules/fixtures"));
        families.iter().flat_map(|family| entries(family).into_iter().map(|path| Self::at(family, path))).collect()
    }

    fn at(family: &Path, path: PathBuf) -> Self {
        let name = |path: &Path| path.file_name().unwrap().to_str().unwrap().to_owned();
        let id = format!("{}/{}", name(family), name(&path.with_extension("")));
        if path.is_dir() {
            Self { id, folder: path, submitted: "new.yaml".to_owned(), has_own_folder: true }
        } else {
            Self { id, folder: family.to_owned(), submitted: name(&path), has_own_folder: false }
        }
    }

    /// The output of `crdgate check`, or of `crdgate diff` where only that raises the rule.
    pub fn check(&self, format: &str) -> String {
        self.run(&self.submitted, self.file("old.yaml"), format)
    }

    /// The JSON output of comparing each side with itself.
    pub fn check_against_itself(&self) -> Vec<String> {
        let sides = [Some(self.submitted.as_str()), self.file("old.yaml")];
        sides.into_iter().flatten().map(|side| self.run(side, Some(side), "json")).collect()
    }

    fn run(&self, submitted: &str, installed: Option<&str>, format: &str) -> String {
        let text = fs::read_to_string(self.folder.join(&self.submitted)).unwrap();
        let flags = text.lines().next().and_then(|line| line.strip_prefix("# flags:")).unwrap_or_default();
        let (mut arguments, against) = match installed {
            Some(installed) if NEED_DIFF.contains(&self.id.as_str()) => (vec!["diff", installed, submitted], None),
            _ => (vec!["check", submitted], installed),
        };
        let files =
            [("--against", against), ("--objects", self.file("objects.yaml")), ("--policy", self.file("policy.yaml"))];
        arguments.extend(["--output", format]);
        arguments.extend(files.into_iter().filter_map(|(flag, file)| Some([flag, file?])).flatten());
        arguments.extend(flags.split_whitespace());
        crdgate(&self.folder, &arguments)
    }

    fn file(&self, name: &'static str) -> Option<&'static str> {
        (self.has_own_folder && self.folder.join(name).exists()).then_some(name)
    }
}

/// What the binary prints when run in `folder`. It must reach a verdict.
pub fn crdgate(folder: &Path, arguments: &[&str]) -> String {
    let output = run(Command::new(BINARY).current_dir(folder).env_clear().args(arguments), "");
    assert!(matches!(output.code, Some(0 | 1)), "{arguments:?} in {}: {}", folder.display(), output.stderr);
    output.stdout
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}
