//! Once a build has renamed or moved an object, kustomize updates the built-in objects that refer to it, and the
//! fields that its `configurations` name.

use std::collections::HashMap;
use std::rc::Rc;

use crdgate_common::json::{entries, items, text};
use crdgate_common::path::{Path, Trail};
use crdgate_model::catalog::table;
use crdgate_model::crd;
use serde_json::Value;

use super::object::{Entry, set};
use super::transformers::named_places;

/// The present name and namespace of objects, by their kind and each name that they have had.
type Referents<'a> = HashMap<(&'a str, &'a str), Vec<&'a Entry>>;

pub fn update(all: &mut [Entry], configurations: &[Rc<Value>]) {
    let is_moved = |entry: &Entry| matches!(entry.id().kind.as_str(), "ServiceAccount" | "Service");
    let mut referents = Referents::new();
    for entry in all.iter().filter(|entry| !entry.object.earlier_names.is_empty() || is_moved(entry)) {
        entry.names().for_each(|name| referents.entry((&entry.id().kind, name)).or_default().push(entry));
    }
    let has_renamed = all.iter().any(|entry| !entry.object.earlier_names.is_empty());
    let changes_of = |entry: &Entry| {
        let (id, mut changes) = (entry.id(), Vec::new());
        let names_namespaces = id.kind.ends_with("Binding") || id.kind.ends_with("WebhookConfiguration");
        let is_builtin = || id.group.is_empty() || table::has_group(&id.group);
        if (has_renamed || names_namespaces) && is_builtin() && id.kind != crd::KIND {
            find(entry.value(), "", Trail::Root, entry, &referents, &mut changes);
        }
        for rule in configurations.iter().flat_map(|it| items(&it["nameReference"])).filter(|_| has_renamed) {
            for (path, _) in named_places(entry, &rule["fieldSpecs"]) {
                let mut rename = |holder: Path, key: &str, name: &str| {
                    let referent = referents.get(&(text(&rule["kind"]), name)).and_then(|all| all.first());
                    changes.extend(referent.map(|referent| (holder, key.to_owned(), referent.id().name.clone())));
                };
                each_name(entry.value(), &path, Trail::Root, &mut rename);
            }
        }
        changes
    };
    let changes: Vec<_> = all.iter().map(changes_of).collect();
    for (entry, changes) in all.iter_mut().zip(changes).filter(|(_, changes)| !changes.is_empty()) {
        entry.edit(|object| {
            for (holder, key, new) in changes {
                holder.find_mut(object).into_iter().for_each(|holder| set(holder, &key, new.as_str().into()));
            }
        });
    }
}

/// Visits the strings at a path such as `spec/issuerRef/name`, each with the place of its holder and its key.
fn each_name(holder: &Value, path: &str, trail: Trail<'_>, visit: &mut dyn FnMut(Path, &str, &str)) {
    items(holder).iter().enumerate().for_each(|(index, item)| each_name(item, path, trail.index(index), visit));
    match (path.split_once('/'), holder[path].as_str()) {
        (Some((key, rest)), _) => each_name(&holder[key], rest, trail.key(key), visit),
        (None, Some(name)) => visit(trail.path(), path, name),
        (None, None) => {}
    }
}

/// The kind that the field `key` of `holder` names, where `holder` is the value of `holder_key`.
fn kind_named<'a>(holder: &'a Value, holder_key: &str, key: &str) -> Option<&'a str> {
    Some(match (holder_key, key) {
        ("configMap" | "configMapRef" | "configMapKeyRef", "name") => "ConfigMap",
        ("secret" | "secretRef" | "secretKeyRef" | "imagePullSecrets", "name") | (_, "secretName") => "Secret",
        ("service", "name") | (_, "serviceName") => "Service",
        ("roleRef" | "scaleTargetRef" | "subjects", "name") => holder["kind"].as_str()?,
        (_, "serviceAccountName") => "ServiceAccount",
        (_, "claimName") => "PersistentVolumeClaim",
        (_, "volumeName") => "PersistentVolume",
        (_, "storageClassName") => "StorageClass",
        (_, "priorityClassName") => "PriorityClass",
        (_, "ingressClassName") => "IngressClass",
        (_, "policyName") => "ValidatingAdmissionPolicy",
        _ => return None,
    })
}

fn find(
    holder: &Value,
    holder_key: &str,
    trail: Trail<'_>,
    referrer: &Entry,
    referents: &Referents<'_>,
    changes: &mut Vec<(Path, String, String)>,
) {
    for (index, item) in items(holder).iter().enumerate() {
        find(item, holder_key, trail.index(index), referrer, referents, changes);
    }
    for (key, field) in entries(holder) {
        find(field, key, trail.key(key), referrer, referents, changes);
        let candidates = kind_named(holder, holder_key, key).and_then(|kind| referents.get(&(kind, field.as_str()?)));
        let has_namespace = holder_key == "subjects" || referrer.id().kind.ends_with("WebhookConfiguration");
        let is_in_reach = |referent: &&&Entry| match holder["namespace"].as_str().filter(|_| has_namespace) {
            Some(written) => referent.has_been_in(|namespace| namespace == written),
            None if referrer.id().is_namespaced && referent.id().is_namespaced => {
                referent.namespace() == referrer.namespace()
            }
            None => true,
        };
        let Some(referent) = candidates.and_then(|all| all.iter().find(is_in_reach)) else { continue };
        let namespace = Some(("namespace", referent.namespace())).filter(|(_, it)| has_namespace && !it.is_empty());
        for (key, new) in namespace.into_iter().chain([(key.as_str(), referent.id().name.as_str())]) {
            changes.extend((text(&holder[key]) != new).then(|| (trail.path(), key.to_owned(), new.to_owned())));
        }
    }
}
