//! Helm, as in its `pkg/kube/client.go` and `pkg/action/upgrade.go`.

pub mod hooks;

use std::collections::BTreeSet;

use crdgate_common::json::text;
use crdgate_common::location::Anchor;
use crdgate_common::path::Path;
use serde_json::{Value, json};

use super::update::{Method, Update};
use super::{Applier, Plan, is_live};
use crate::catalog::Catalog;
use crate::catalog::observed::Observed;
use crate::crd;
use crate::manifest::Document;
use crate::merge::field_set::has_field;
use crate::merge::managers::managed_fields;
use crate::merge::{Manager, PatchType, Structure};
pub use hooks::is_hook;

const RELEASE_NAME: &str = "meta.helm.sh/release-name";
const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";
pub const RESOURCE_POLICY: &str = "helm.sh/resource-policy";

/// An install, an upgrade or a rollback that is about to begin.
#[derive(Clone, Copy, Debug)]
pub struct Pending {
    pub revision: u64,
    pub action: Action,
    /// The revision has the label that lets through what the API server would refuse.
    pub has_label: bool,
}

/// Helm copies a revision's labels to the next, so the value is the one revision for which it holds.
pub const REVISION_LABEL: &str = "crdgate/allow-revision";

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

/// Whether it is a CRD from a chart's `crds/` folder. Those are no part of the release, so Helm does not mark them.
pub fn is_in_crds_folder(document: &Document, applier: &Applier) -> bool {
    let is_template = || is_hook(&document.value) || is_live(document) || belongs_to_release(&document.value, applier);
    applier.release.is_some() && crd::is_crd(document) && !is_template()
}

/// Goes by the name of the file, or by the comment with which Helm heads what each file came to.
pub(super) fn was_read_from_crds_folder(document: &Document) -> bool {
    let is_there = |file: &str| {
        let has = |folder: &str| file.split(['/', '\\']).any(|step| step == folder);
        has("crds") && !has("templates")
    };
    crd::is_crd(document).then(|| document.locate(&Path::default(), &Anchor::Key)).flatten().is_some_and(|at| {
        let comment = || at.source.text.get(..at.span.start)?.rsplit_once("# Source: ")?.1.lines().next();
        is_there(&at.source.name) || comment().is_some_and(is_there)
    })
}

pub fn is_kept(object: &Value) -> bool {
    object["metadata"]["annotations"][RESOURCE_POLICY] == "keep"
}

/// Helm's field manager has the name of whatever program embeds it, so it is known by the mark that it writes.
pub fn is_manager(manager: &Manager) -> bool {
    manager.owns_annotation(RELEASE_NAME)
}

/// Whether the field manager called `name` is Helm. Only its name shows that for what Helm does not mark, such as a
/// CRD from `crds/`.
pub fn is_helm(name: &str, object: &Value) -> bool {
    let marks = |entry: &Value| has_field(&entry["fieldsV1"], &["metadata", "annotations", RELEASE_NAME]);
    name.contains("helm") || managed_fields(object).iter().any(|entry| entry["manager"] == name && marks(entry))
}

/// Helm marks each template as its own.
pub(super) fn mark(manifest: &mut Value, release: &str, namespace: &str) {
    let Some(metadata) = manifest.get_mut("metadata").and_then(Value::as_object_mut) else { return };
    for (section, key, value) in [
        ("labels", "app.kubernetes.io/managed-by", "Helm"),
        ("annotations", RELEASE_NAME, release),
        ("annotations", RELEASE_NAMESPACE, namespace),
    ] {
        let section = metadata.entry(section).or_insert(Value::Null);
        if section.is_null() || section.is_object() {
            section[key] = value.into();
        }
        // Helm reads these as strings, so a null becomes an empty one.
        for entry in section.as_object_mut().into_iter().flat_map(|map| map.values_mut()).filter(|it| it.is_null()) {
            *entry = "".into();
        }
    }
}

/// Helm 4 goes on applying a release client-side, as Helm 3 did, until it is told otherwise.
pub(super) fn was_server_side(last_revision: Option<bool>, managers: &[Manager]) -> bool {
    last_revision.or_else(|| own_entry(managers).map(|own| own.applies)) != Some(false)
}

fn own_entry(managers: &[Manager]) -> Option<&Manager> {
    managers.iter().filter(|manager| is_manager(manager)).max_by_key(|manager| manager.applies)
}

fn field_manager<'a>(update: &Update<'a>) -> &'a str {
    update.field_manager.or(own_entry(update.managers).map(|own| own.name.as_str())).unwrap_or("helm")
}

/// `in_last_revision` is the object's manifest in the revision that Helm starts from, if that was read.
pub(super) fn client_side(update: &Update<'_>, in_last_revision: Option<Value>) -> Method {
    // Helm can make a strategic patch only for the kinds that it is compiled with.
    let is_compiled_in = match update.structure {
        Structure::Builtin { .. } => !text(&update.manifest["apiVersion"]).starts_with("apiregistration.k8s.io/"),
        _ => update.manifest["kind"] == crd::KIND,
    };
    let patch_type = if is_compiled_in { PatchType::Strategic } else { PatchType::TwoWayJson };
    update.client_side(field_manager(update), in_last_revision, patch_type)
}

/// Helm first takes over what it wrote client-side.
pub(super) fn server_side(update: &Update<'_>) -> Method {
    let manager = field_manager(update);
    update.server_side(manager, update.forces_conflicts, |entry| entry.name == manager)
}

/// The namespace and the name of the release whose marks an object has.
pub fn release_of(object: &Value) -> Option<(&str, &str)> {
    let annotations = &object["metadata"]["annotations"];
    annotations[RELEASE_NAMESPACE].as_str().zip(annotations[RELEASE_NAME].as_str())
}

/// Whether an installed object has the marks of the release that `applier` applies.
pub fn belongs_to_release(object: &Value, applier: &Applier) -> bool {
    release_of(object).is_some_and(|marks| Some(marks) == applier.default_namespace().zip(applier.release.as_deref()))
}

/// The names of the installed CRDs that belong to the release, and that it no longer has.
pub fn dropped_crds(plan: &Plan, catalog: &Catalog) -> BTreeSet<String> {
    let is_own = |observed: &Observed| {
        let is_install = plan.applier.pending.is_some_and(|pending| pending.action == Action::Install);
        !is_install && belongs_to_release(&json!({"metadata": {"annotations": observed.annotations}}), &plan.applier)
    };
    let (own, is_gone) =
        (catalog.crds.iter().filter(|crd| crd.observed.as_ref().is_some_and(is_own)), plan.lacks_crd());
    own.filter(|crd| is_gone(&crd.name)).map(|crd| crd.name.clone()).collect()
}

/// Whether the release that owns the CRD `old` writes `new`, and so brings its controller along. Other writers leave
/// Helm's annotations in place too, so the writer of the versions must be the one that set them.
pub fn is_from_own_release(old: &Value, new: &Value) -> bool {
    let (was, is) = (&old["metadata"]["annotations"], &new["metadata"]["annotations"]);
    let owns_both = |manager: &Manager| {
        manager.owns(&["f:spec", "f:versions"].map(str::to_owned)) && manager.owns_annotation(RELEASE_NAME)
    };
    let managers = Manager::all(new);
    [RELEASE_NAME, RELEASE_NAMESPACE].iter().all(|key| was[key].is_string() && was[key] == is[key])
        && (managers.is_empty() || managers.iter().any(owns_both))
}
