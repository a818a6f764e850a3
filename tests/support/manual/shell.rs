//! The reader's terminal: bash, in a folder with every file that the manual names.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use jiff::{SignedDuration, Timestamp};
use regex_automata::meta::Regex;
use tempfile::TempDir;

use crate::support::process::{Output, run};
use crate::support::{BINARY, project_file};

/// The manual's stand-in for the expiry that crdgate prints, which is a week from today.
const EXPIRY: &str = "2030-01-08";

/// The manual's stand-in for the API server's address, which differs in each test.
const SERVER: &str = "https://127.0.0.1:6443";

/// A repository whose working tree removes a field from a CRD, and that CRD's chart before and after.
const FILES: &str = "set -e
    cp -R \"$PROJECT\"/{certs,charts,examples} .
    mkdir -p config/crd {,new-}chart/templates
    echo '{apiVersion: v2, name: widgets, version: 1.0.0}' | tee {,new-}chart/Chart.yaml
    echo '{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization, resources: [widgets.yaml]}' \
      > config/crd/kustomization.yaml
    tail -n +2 examples/widgets.yaml | tee {config/crd,chart/templates}/widgets.yaml
    git init --quiet --initial-branch main
    git add config
    git -c user.name=test -c user.email=test@example.com commit --quiet --message 'Add widgets'
    git remote add origin .
    git fetch --quiet origin
    tail -n +2 examples/widgets-field-removed.yaml | tee {config/crd,new-chart/templates}/widgets.yaml";

pub struct Shell {
    folder: TempDir,
    variables: Vec<(OsString, OsString)>,
}

impl Shell {
    /// The commands get `variables`, which must include PATH, and none of the user's own: no proxy, no kubeconfig.
    pub fn new(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        let shell = Self { folder: TempDir::new().unwrap(), variables: variables.into_iter().collect() };
        run(shell.bash(FILES).env("PROJECT", project_file("")), "").succeeds();
        shell
    }

    /// Standard error goes to standard output, in the order in which a terminal would show them.
    pub fn run(&self, command: &str) -> Output {
        self.run_after(0, command)
    }

    /// `code` is what `$?` holds.
    pub(super) fn run_after(&self, code: i32, command: &str) -> Output {
        let expiry = next_week();
        let script = format!("exec 2>&1\n(exit {code})\n{}", command.replace(EXPIRY, &expiry));
        let output = run(&mut self.bash(&script), "");
        // The day may have changed while the command ran.
        let stdout = output.stdout.replace(&expiry, EXPIRY).replace(&next_week(), EXPIRY);
        let server =
            Regex::new(r"https://127[.0-9]+:[0-9]+").unwrap().find(&stdout).map(|found| &stdout[found.range()]);
        Output { stdout: stdout.replace(server.unwrap_or(SERVER), SERVER), ..output }
    }

    fn bash(&self, script: &str) -> Command {
        let mut bash = Command::new("bash");
        bash.current_dir(&self.folder).env_clear().envs(self.variables.clone());
        bash.env("HOME", self.folder.path()).env("BUILT", Path::new(BINARY).parent().unwrap());
        bash.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GITHUB_BASE_REF", "main"), ("GITHUB_STEP_SUMMARY", "summary.md")]);
        bash.args(["-o", "pipefail", "-c", &format!("PATH=$BUILT:$PATH\n{script}")]);
        bash
    }
}

fn next_week() -> String {
    (Timestamp::now() + SignedDuration::from_hours(7 * 24)).strftime("%F").to_string()
}
