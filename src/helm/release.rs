//! What a release holds, and what Helm will do with it.

use serde_json::Value;

use crate::crd;
use crate::json::{entries, items, text};
use crate::manifest::{Document, Manifests};
use crate::write::apply::Method;

const HOOK: &str = "helm.sh/hook";

/// An install, an upgrade or a rollback that is about to begin.
pub struct Release {
    pub name: String,
    pub namespace: String,
    pub revision: u64,
    pub action: Action,
    pub method: Method,
    /// The templates, and the hooks that this action runs.
    pub manifests: Manifests,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Install,
    Upgrade,
    Rollback,
}

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            Self::Install => "install",
            Self::Upgrade => "upgrade",
            Self::Rollback => "rollback",
        }
    }
}

impl Release {
    /// Whether `document` is a hook that runs at this `stage`, "pre" or "post", of the action.
    pub(super) fn runs_at(&self, stage: &str, document: &Document) -> bool {
        let mut events = text(&document.value["metadata"]["annotations"][HOOK]).split(',');
        events.any(|event| event.trim().split_once('-') == Some((stage, self.action.name())))
    }

    /// Charts get past an immutable field with a hook that deletes the object first.
    pub(super) fn may_delete_first(&self) -> bool {
        self.early_hooks_mention("delete")
    }

    /// Charts that keep their CRDs in `crds/` upgrade them with a hook.
    pub(super) fn may_change_crds_first(&self) -> bool {
        self.early_hooks_mention(crd::RESOURCE)
    }

    /// A hook needs a role that names what it does, or else says so in its command.
    fn early_hooks_mention(&self, word: &str) -> bool {
        let hooks = self.manifests.documents.iter().filter(|document| self.runs_at("pre", document));
        hooks.into_iter().any(|hook| mentions(&hook.value, word))
    }
}

fn mentions(value: &Value, word: &str) -> bool {
    text(value).contains(word)
        || items(value).iter().any(|item| mentions(item, word))
        || entries(value).any(|(key, field)| key != "metadata" && mentions(field, word))
}
