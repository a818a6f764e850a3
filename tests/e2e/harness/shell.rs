//! Commands as a user types them, with crdgate, kubectl and helm at hand.

use std::path::Path;

use super::cluster::{Cluster, Tools};
use crate::support::BINARY;
use crate::support::manual::Shell;
use crate::support::process::{Output, run};

impl Cluster {
    /// Runs a line in bash, in `folder`.
    pub fn shell(&self, line: &str) -> Output {
        let mut bash = Tools::CURRENT.command("bash");
        bash.current_dir(self.folder()).env("HOME", self.folder()).env("KUBECONFIG", self.kubeconfig());
        bash.env("BUILT", Path::new(BINARY).parent().unwrap());
        run(bash.args(["-o", "pipefail", "-c", &format!("PATH=$BUILT:$PATH\n{line}")]), "")
    }

    /// For the manual's commands, which have a folder of their own.
    pub fn readers_shell(&self) -> Shell {
        let mut bash = Tools::CURRENT.command("bash");
        let variables = bash.env("KUBECONFIG", self.kubeconfig()).get_envs();
        Shell::new(variables.map(|(name, value)| (name.to_owned(), value.unwrap().to_owned())))
    }
}
