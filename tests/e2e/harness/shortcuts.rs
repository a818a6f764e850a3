//! Short ways to put things into a cluster, and to see what came of them.

use std::fs;
use std::process::Command;

use serde_json::Value;

use super::cluster::{Cluster, items, text};
use crate::support::process::{Output, run};
use crate::support::{BINARY, wait_for, wait_until};

impl Cluster {
    /// Applies a CRD, and waits until it is served.
    #[track_caller]
    pub fn install(&self, crd: &Value) {
        self.apply(crd).succeeds();
        self.wait_established(text(&crd["metadata"]["name"]));
    }

    /// Creates objects of the CRDs that `support::crds` makes, far faster than kubectl does.
    #[track_caller]
    pub fn create_all(&self, objects: impl IntoIterator<Item = Value>) {
        let mut api = self.api.client();
        for object in objects {
            let plural = text(&object["kind"]).to_lowercase() + "s";
            let path = format!("/apis/{}/namespaces/default/{plural}", text(&object["apiVersion"]));
            let reply = api.post(&path, &object).unwrap();
            assert_eq!(reply.status, 201, "{}", reply.text);
        }
    }

    /// Lets a user do something in every namespace.
    pub fn grant(&self, user: &str, verbs: &str, resource: &str) {
        let name = format!("{user}-{resource}");
        self.kubectl(&format!("create clusterrole {name} --verb {verbs} --resource {resource}")).succeeds();
        self.kubectl(&format!("create clusterrolebinding {name} --clusterrole {name} --user {user}")).succeeds();
        let verb = verbs.split(',').next().unwrap();
        wait_until("a grant", || self.kubectl(&format!("auth can-i {verb} {resource} --as {user}")).is_success());
    }

    /// The messages of a CRD's Events, once there are at least `count`.
    #[track_caller]
    pub fn wait_for_events(&self, crd: &str, count: usize) -> Vec<String> {
        wait_for("Events", || {
            let events = self.get(&format!("events --field-selector involvedObject.name={crd}"));
            let messages: Vec<String> =
                items(&events["items"]).iter().map(|event| text(&event["message"]).into()).collect();
            (messages.len() >= count).then_some(messages)
        })
    }

    /// Writes a file under `folder`, and returns its name.
    pub fn write(&self, name: &str, contents: &str) -> String {
        let file = self.folder().join(name);
        fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(&file, contents)).unwrap();
        name.to_owned()
    }

    /// The command line, in `folder` and with no environment: it knows a cluster only by `--kubeconfig kubeconfig`.
    pub fn crdgate(&self, arguments: &str) -> Output {
        run(Command::new(BINARY).current_dir(self.folder()).env_clear().args(arguments.split_whitespace()), "")
    }
}

/// The arguments of the `kubectl annotate` line in a denial.
#[track_caller]
pub fn annotate_line(text: &str) -> &str {
    let mut commands = text.lines().filter_map(|line| line.trim().strip_prefix("kubectl "));
    commands.find(|command| command.starts_with("annotate ")).unwrap_or_else(|| panic!("none in {text}"))
}
