//! The commands in the manual that need no cluster. tests/e2e/manual.rs runs the others.

use std::{env, fs};

use crate::support::manual::{Needs, Page, Shell, pages};
use crate::support::project_file;

/// These build the project or its image, or measure it, which takes minutes or a container engine.
const TOO_COSTLY: [&str; 3] = ["cargo", "docker", "scripts/"];

#[test]
fn prints_what_the_manual_shows() {
    // A thread for each page, so that one stale page does not hide the next.
    std::thread::scope(|scope| {
        for page in pages().iter().map(|name| Page::open(name, Needs::Nothing)).filter(Page::has_commands) {
            scope.spawn(|| page.finish(&Shell::new([("PATH".into(), env::var_os("PATH").unwrap())])));
        }
    });
}

#[test]
fn an_end_to_end_test_follows_each_page_that_needs_a_cluster() {
    let tests = fs::read_to_string(project_file("tests/e2e/manual.rs")).unwrap();
    for name in pages().iter().filter(|name| Page::open(name, Needs::Cluster).has_commands()) {
        assert!(tests.contains(&format!("{name:?}")), "tests/e2e/manual.rs does not open {name}");
    }
}

#[test]
fn only_costly_commands_are_in_blocks_that_no_test_runs() {
    for name in pages() {
        let text = fs::read_to_string(project_file(&name)).unwrap().replace("\\\n", "");
        for line in text.split("```sh\n").skip(1).flat_map(|rest| rest.lines().take_while(|line| *line != "```")) {
            let program = line.split_whitespace().find(|word| !word.contains('=')).unwrap_or_default();
            let is_costly = TOO_COSTLY.iter().any(|start| program.starts_with(start));
            assert!(is_costly, "{name}: put `{line}` in a console block, so that a test runs it");
        }
    }
}
