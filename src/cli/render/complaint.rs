//! Why kustomize or Helm failed, in their own words, less anything that may be part of a Secret.

use std::collections::BTreeSet;
use std::path::Path;

use crdgate_common::json::{entries, items};
use crdgate_common::location::Source;
use crdgate_common::secret;
use crdgate_common::words::one_line;
use crdgate_model::manifest::Manifests;
use crdgate_rules::repository::{Files, KustomizeRun};
use serde_json::Value;

use crate::cli::tree::Tree;

const HIDDEN: &str = "…";
const LONGEST_COMPLAINT: usize = 400;
/// A shorter word of a complaint is hidden only if it is a whole word of a Secret.
const SHORTEST_PART: usize = 6;
/// Each starts a copy of an object, a patch or a value, which runs to the end of the line.
const QUOTATIONS: [&str; 8] = ["[patch: ", "map[", "{\"", "{'", "&{", "]interface {}", " `", "\\n"];

/// The words of the input that a complaint must not repeat.
#[derive(Default)]
pub struct Secrets(BTreeSet<String>);

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

impl Secrets {
    pub fn of_kustomization(tree: &Tree, run: &KustomizeRun<'_>) -> Self {
        let files: BTreeSet<_> = run.needs.iter().flat_map(|path| tree.files_below(path)).collect();
        let sources: Vec<_> =
            files.iter().filter_map(|file| Some((file.file_name()?.to_str()?, tree.read(file)?))).collect();
        let (mut secrets, mut generated) = (Self::default(), String::new());
        let edited = run.edited.map(Value::to_string);
        for text in sources.iter().map(|(_, source)| &source.text).chain(&edited) {
            for part in secret::find(text).into_iter().filter_map(|found| text.get(found.span)) {
                let is_identity = |line: &&str| ["apiVersion:", "kind:"].iter().any(|key| line.starts_with(key));
                part.lines().filter(|line| !is_identity(line)).for_each(|line| secrets.add_words(line));
                generated.extend(part.split_once("secretGenerator").map(|(_, rest)| rest));
            }
        }
        sources.iter().filter(|(name, _)| generated.contains(name)).for_each(|(_, it)| secrets.add_words(&it.text));
        secrets
    }

    pub fn add_words(&mut self, text: &str) {
        let words = text.split(|character| !is_in_word(character));
        self.0.extend(words.filter(|word| !word.is_empty() && !secret::is_well_known_key(word)).map(str::to_owned));
    }

    /// A chart can put any of its values in a Secret. Numbers and words of one or two letters are left to be read.
    pub fn add_values(&mut self, yaml: &str) {
        let mut pending = Manifests::values(&Source::new(String::new(), yaml.to_owned()));
        let mut found = Self::default();
        if pending.is_empty() {
            found.add_words(yaml);
        }
        while let Some(value) = pending.pop() {
            found.add_words(
                &value
                    .as_str()
                    .map_or_else(|| value.as_number().map(ToString::to_string).unwrap_or_default(), str::to_owned),
            );
            pending.extend(items(&value).iter().chain(entries(&value).map(|(_, field)| field)).cloned());
        }
        self.0.extend(found.0.into_iter().filter(|word| word.len() > 3));
    }

    /// The program ran on `folder`, whose path differs from run to run.
    pub fn complaint(&self, stderr: &[u8], folder: &Path) -> String {
        let mut text = String::from_utf8_lossy(stderr).into_owned();
        for (depth, above) in folder.ancestors().enumerate().filter(|(_, above)| above.parent().is_some()) {
            let above = above.to_string_lossy();
            text = text.replace(&format!("{above}/"), &"../".repeat(depth));
            text = if depth == 0 { text.replace(&*above, ".") } else { text };
        }
        let lines: Vec<&str> = text.lines().collect();
        let start = lines.iter().position(|line| line.to_lowercase().starts_with("error: "));
        // Helm gives the cause on indented lines below the place.
        let mut rest = lines.iter().skip(start.unwrap_or(lines.len().saturating_sub(1)));
        let first =
            rest.next().map_or("it gave no reason", |line| line.split_once("rror: ").map_or(line, |(_, it)| it));
        let is_helm_trace = |line: &&&str| line.starts_with("  ") && first.contains("/templates/");
        let line = rest.take_while(is_helm_trace).fold(first.to_owned(), |line, more| line + " " + more.trim());
        // kustomize names each base on the way, and then the cause.
        let line = line.rsplit("accumulating resources: ").next().unwrap_or(&line);
        let end = QUOTATIONS.iter().filter_map(|start| line.find(start)).min();
        let kept = end.and_then(|end| line.get(..end)).map_or(line.to_owned(), |kept| format!("{kept} {HIDDEN}"));
        let hide = |piece: &str| {
            let word = piece.trim_end_matches(|character| !is_in_word(character));
            if self.may_hold(word) { piece.replacen(word, HIDDEN, 1) } else { piece.to_owned() }
        };
        one_line(
            &kept.split_inclusive(|character| !is_in_word(character)).map(hide).collect::<String>(),
            LONGEST_COMPLAINT,
        )
    }

    /// A program may cut a value short, or join it to other text.
    fn may_hold(&self, word: &str) -> bool {
        let overlaps =
            |secret: &String| secret.contains(word) || (secret.len() >= SHORTEST_PART && word.contains(secret));
        self.0.contains(word) || (word.len() >= SHORTEST_PART && self.0.iter().any(overlaps))
    }
}
