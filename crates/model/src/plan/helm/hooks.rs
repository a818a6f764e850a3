//! Helm's hooks, as its page "Chart Hooks" describes them.

use crdgate_common::json::{entries, items, text};
use serde_json::Value;

use super::Action;
use crate::crd;
use crate::manifest::Document;
use crate::plan::Applier;

const HOOK: &str = "helm.sh/hook";
pub const WEIGHT: &str = "helm.sh/hook-weight";
pub const DELETE_POLICY: &str = "helm.sh/hook-delete-policy";

/// When an object is applied, in relation to those that are no hooks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Before,
    #[default]
    Main,
    After,
}

pub fn is_hook(object: &Value) -> bool {
    object["metadata"]["annotations"][HOOK].is_string()
}

fn lists(object: &Value, annotation: &str, wanted: &str) -> bool {
    let mut listed = text(&object["metadata"]["annotations"][annotation]).split(',');
    listed.any(|entry| entry.trim().eq_ignore_ascii_case(wanted))
}

/// When a hook first runs. Where it is not known whether the release is new, it is taken to be.
pub fn stage(hook: &Document, applier: &Applier, is_install: Option<bool>) -> Option<Stage> {
    let assumed = if is_install == Some(false) { Action::Upgrade } else { Action::Install };
    let action = applier.pending.map_or(assumed, |pending| pending.action);
    let runs = |when: &str| lists(&hook.value, HOOK, &format!("{when}-{}", action.name()));
    [("pre", Stage::Before), ("post", Stage::After)].into_iter().find(|(when, _)| runs(when)).map(|(_, stage)| stage)
}

/// Whether Helm deletes what an earlier run of the hook has left. It never deletes a CRD.
pub fn is_deleted_first(hook: &Document) -> bool {
    let has_policy = hook.value["metadata"]["annotations"][DELETE_POLICY].is_string();
    !crd::is_crd(hook) && (!has_policy || lists(&hook.value, DELETE_POLICY, "before-hook-creation"))
}

/// Charts get past an immutable field with a hook that deletes the object first.
pub fn may_delete_first(manifests: &[Document], applier: &Applier) -> bool {
    early_hooks_mention(&["delete"], manifests, applier)
}

/// Charts that keep their CRDs in `crds/` upgrade them with a hook.
pub fn may_change_crds_first(manifests: &[Document], applier: &Applier) -> bool {
    early_hooks_mention(&[crd::RESOURCE], manifests, applier)
}

pub fn may_create_namespaces_first(manifests: &[Document], applier: &Applier) -> bool {
    early_hooks_mention(&["namespaces", "create namespace", "create ns"], manifests, applier)
}

/// A hook needs a role that names what it does, or else says so in its command.
fn early_hooks_mention(words: &[&str], manifests: &[Document], applier: &Applier) -> bool {
    let is_early = |hook: &&Document| is_hook(&hook.value) && stage(hook, applier, Some(false)) == Some(Stage::Before);
    applier.is_helm() && manifests.iter().filter(is_early).any(|hook| mentions(&hook.value, words))
}

/// Whether a string outside its metadata holds one of the words.
pub fn mentions(value: &Value, words: &[&str]) -> bool {
    words.iter().any(|word| text(value).contains(word))
        || items(value).iter().any(|item| mentions(item, words))
        || entries(value).any(|(key, field)| key != "metadata" && mentions(field, words))
}
