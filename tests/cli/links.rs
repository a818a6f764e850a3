//! Links between the pages, and mentions of them elsewhere, lead somewhere.

use std::fs;
use std::path::Path;

use regex_automata::meta::Regex;
use walkdir::WalkDir;

use crate::support::manual::pages;
use crate::support::project_file;

/// Where messages and comments send a reader to a page.
const SOURCES: [&str; 10] =
    [".ci", ".github", "action.yml", "benches", "certs", "charts", "examples", "scripts", "src", "tests"];

#[test]
fn every_relative_link_resolves() {
    let link = Regex::new(r"\]\([^):]+\)").unwrap();
    let mut broken = Vec::new();
    for name in pages() {
        let page = project_file(&name);
        let text = prose(&page).join("\n");
        // Every other piece is a code span, where `](` is no link.
        for piece in text.split('`').step_by(2) {
            let targets = link.find_iter(piece).map(|found| &piece[found.start() + 2..found.end() - 1]);
            broken.extend(targets.filter(|target| !resolves(&page, target)).map(|target| format!("{name}: {target}")));
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn every_page_that_a_source_mentions_exists() {
    let mention = Regex::new(r"docs/[a-z.-]+\.(md|json)(#[a-z0-9-]+)?").unwrap();
    let files = SOURCES.iter().flat_map(|source| WalkDir::new(project_file(source))).map(Result::unwrap);
    let mut broken = Vec::new();
    for file in files.filter(|entry| entry.file_type().is_file()) {
        let bytes = fs::read(file.path()).unwrap();
        let targets = mention.find_iter(&bytes).map(|found| String::from_utf8_lossy(&bytes[found.range()]));
        let missing = targets.filter(|target| !resolves(&project_file("README.md"), target));
        broken.extend(missing.map(|target| format!("{}: {target}", file.path().display())));
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn the_readme_links_to_every_page() {
    let readme = fs::read_to_string(project_file("README.md")).unwrap();
    for name in pages().iter().filter(|name| *name != "README.md") {
        assert!(readme.contains(&format!("]({name})")), "the README does not link to {name}");
    }
}

fn resolves(from: &Path, target: &str) -> bool {
    let (path, anchor) = target.split_once('#').unwrap_or((target, ""));
    let file = if path.is_empty() { from.to_owned() } else { from.with_file_name(path) };
    file.exists() && (anchor.is_empty() || prose(&file).iter().any(|line| anchor_of(line).as_deref() == Some(anchor)))
}

/// The lines outside code blocks.
fn prose(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    text.split("\n```").step_by(2).flat_map(str::lines).map(str::to_owned).collect()
}

/// As GitHub makes it from a heading.
fn anchor_of(line: &str) -> Option<String> {
    let title = line.strip_prefix('#')?.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    Some(title.chars().filter(|letter| letter.is_alphanumeric() || matches!(letter, '-' | '_')).collect())
}
