//! Runs the `console` blocks of the manual, and compares what they print. docs/development.md describes the blocks.

mod block;
mod page;
mod shell;

use std::fs;

pub use block::Needs;
pub use page::Page;
pub use shell::Shell;

use super::project_file;

/// Every Markdown file, from the top of the project.
pub fn pages() -> Vec<String> {
    let names = |folder: &'static str| {
        let entries = fs::read_dir(project_file(folder)).unwrap();
        entries.map(move |entry| format!("{folder}{}", entry.unwrap().file_name().display()))
    };
    let mut pages: Vec<String> = names("").chain(names("docs/")).filter(|name| name.ends_with(".md")).collect();
    pages.sort();
    pages
}
