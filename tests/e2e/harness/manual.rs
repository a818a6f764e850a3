//! The shell commands in the README and under `docs/`, run as they are written.

use std::fs;
use std::path::Path;

use super::cluster::{Cluster, Tools};
use crate::support::process::{Output, run};
use crate::support::{BINARY, project_file};

/// These build the project or its image, or measure it, which takes minutes or a container engine.
const LEFT_OUT: [&str; 5] = ["cargo ", "docker ", "scripts/", "INSTA_UPDATE=", "UPDATE_DOCS="];

/// The blocks that have not been run yet: the page of each, and its commands.
pub struct Manual(Vec<(String, Vec<String>)>);

impl Manual {
    pub fn read() -> Self {
        let docs = fs::read_dir(project_file("docs")).unwrap().map(|entry| entry.unwrap().path());
        let mut blocks = Vec::new();
        for page in docs.chain([project_file("README.md")]) {
            let name = page.file_stem().unwrap().to_str().unwrap();
            for rest in fs::read_to_string(&page).unwrap().split("```sh\n").skip(1) {
                let block = rest.split("```").next().unwrap().replace("\\\n", "");
                let commands = block.lines().filter(|line| !LEFT_OUT.iter().any(|start| line.starts_with(start)));
                blocks.push((name.to_owned(), commands.map(str::to_owned).collect::<Vec<_>>()));
            }
        }
        blocks.retain(|(_, commands)| !commands.is_empty());
        Self(blocks)
    }

    /// The commands of the page's first block that holds `words`.
    #[track_caller]
    pub fn take(&mut self, page: &str, words: &str) -> Vec<String> {
        let found = self.0.iter().position(|(name, commands)| name == page && commands.concat().contains(words));
        self.0.remove(found.unwrap_or_else(|| panic!("{page} has no block with {words:?}"))).1
    }

    pub fn take_page(&mut self, page: &str) -> Self {
        Self(self.0.extract_if(.., |(name, _)| name == page).collect())
    }

    pub fn assert_all_taken(&self) {
        assert_eq!(self.0, [], "these commands were not run");
    }
}

impl Cluster {
    /// Runs a line in bash, in `folder`, with crdgate, kubectl and helm at hand.
    pub fn shell(&self, line: &str) -> Output {
        let mut bash = Tools::CURRENT.command("bash");
        bash.current_dir(self.folder()).env("HOME", self.folder()).env("KUBECONFIG", self.kubeconfig());
        bash.env("BUILT", Path::new(BINARY).parent().unwrap());
        bash.envs([("GITHUB_BASE_REF", "main"), ("GITHUB_STEP_SUMMARY", "summary.md")]);
        run(bash.args(["-o", "pipefail", "-c", &format!("PATH=$BUILT:$PATH\n{line}")]), "")
    }

    /// Runs each command, which must end with its exit code and print its words.
    #[track_caller]
    pub fn follow(&self, commands: &[String], expected: &[(i32, &str)]) {
        assert_eq!(commands.len(), expected.len(), "{commands:#?}");
        for (command, (code, words)) in commands.iter().zip(expected) {
            let outcome = self.shell(command);
            let is_said = outcome.stdout.contains(words) || outcome.stderr.contains(words);
            assert!(outcome.code == Some(*code) && is_said, "{command}\n{outcome:#?}");
        }
    }
}
