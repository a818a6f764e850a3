//! A kustomization's patches.

use std::sync::Arc;

use crdgate_common::json::{items, text};
use crdgate_common::location::{Location, Source};
use crdgate_common::words::{quoted, shortened};
use crdgate_model::manifest::{Allowance, Document, Manifests, Origin};
use serde_json::{Map, Value};

use super::object::{Entry, Id, annotations_to_strings, read_as_kustomize, set};
use super::strategic;
use super::target::Target;
use crate::repository::operations::apply_each;

/// Why a patch was not applied.
pub enum Miss {
    /// kustomize skips it.
    SelectsNothing,
    /// kustomize fails on it, unless the object comes from somewhere that was not read.
    LacksObject(String),
    Unreadable,
    Fails(String),
}

/// `entry` has the `target` and the `options`. A `source` with no name is text inside a kustomization, and findings
/// about its values point at `place`. With `has_own_merge_keys`, kustomize is given other types than its own.
pub fn apply(
    entries: &mut Vec<Entry>,
    source: &Arc<Source>,
    entry: &Value,
    place: Option<Location>,
    has_own_merge_keys: bool,
) -> Result<(), Miss> {
    let origin = place.map(|place| Arc::new(Origin::Generated(place)));
    let mut manifests = Manifests::parse(source, &mut Allowance::default());
    let fails = |cause: &str| Miss::Fails(cause.to_owned());
    let target = match &entry["target"] {
        Value::Null => None,
        target => Some(Target::read(target).ok_or_else(|| fails("has a target with a pattern that is not valid"))?),
    };
    if manifests.documents.is_empty() && !manifests.errors.is_empty() {
        let operations = Manifests::values(source).into_iter().next().filter(Value::is_array);
        let operations = operations.ok_or(Miss::Unreadable)?;
        let target = target.ok_or_else(|| fails("is a list of operations with no target"))?;
        return apply_operations(entries, &target, items(&operations), origin);
    }
    for patch in &mut manifests.documents {
        read_as_kustomize(patch);
        patch.origin = origin.clone().filter(|_| source.name.is_empty());
        let id = Id::of(patch);
        let is_meant = |entry: &Entry| target.as_ref().map_or_else(|| has_id(entry, &id), |it| it.selects(entry));
        let count = entries.iter().filter(|entry| is_meant(entry)).count();
        match (count, &target) {
            (0, Some(_)) => return Err(Miss::SelectsNothing),
            (0, None) => {
                let (kind, name) = (shortened(&id.kind, 63), quoted(&id.name));
                return Err(Miss::LacksObject(format!("is for the {kind} {name}, which the build does not have")));
            }
            _ if strategic::deletes(&patch.value) => entries.retain(|entry| !is_meant(entry)),
            _ => (entries.iter_mut().filter(|entry| is_meant(entry))).for_each(|selected| {
                merge(selected, patch, &entry["options"]);
                selected.is_inexact |= has_own_merge_keys;
            }),
        }
    }
    Ok(())
}

fn has_id(entry: &Entry, id: &Id) -> bool {
    let (own, namespace) = (entry.id(), if id.namespace.is_empty() { "default" } else { &id.namespace });
    own.kind == id.kind
        && entry.names().any(|name| name == id.name)
        && (&own.group, &own.version) == (&id.group, &id.version)
        && (!own.is_namespaced || entry.has_been_in(|own| own == namespace))
}

fn merge(entry: &mut Entry, patch: &Document, options: &Value) {
    entry.note_patch(Some(patch.clone()));
    let is_exact = entry.edit(|object| {
        let fixed = [
            ("apiVersion", true),
            ("kind", options["allowKindChange"] != true),
            ("metadata/name", options["allowNameChange"] != true),
            ("metadata/namespace", true),
        ];
        let fixed = fixed.into_iter().filter(|(_, is_fixed)| *is_fixed);
        let kept: Vec<_> = fixed.map(|(path, _)| (path, object.pointer(&format!("/{path}")).cloned())).collect();
        let is_exact = strategic::merge(object, &patch.value);
        for (path, value) in kept {
            match (value, path.strip_prefix("metadata/"), object.get_mut("metadata")) {
                (Some(value), ..) => set(object, path, value),
                (None, Some(key), Some(Value::Object(metadata))) => _ = metadata.remove(key),
                _ => {}
            }
        }
        is_exact
    });
    entry.is_inexact |= !is_exact;
}

fn apply_operations(
    entries: &mut [Entry],
    target: &Target<'_>,
    operations: &[Value],
    origin: Option<Arc<Origin>>,
) -> Result<(), Miss> {
    let mut outcome = Err(Miss::SelectsNothing);
    for entry in entries.iter_mut().filter(|entry| target.selects(entry)) {
        entry.note_patch(None);
        let was_inexact = entry.is_inexact;
        let failed = entry.edit(|object| patch_object(object, operations)).err();
        entry.is_inexact |= failed.is_some();
        let mut written = Document::new(written_by(operations, entry.value()));
        written.origin.clone_from(&origin);
        entry.note_patch(Some(written));
        outcome = match (failed.filter(|_| !was_inexact), outcome) {
            (_, Err(Miss::Fails(first))) => Err(Miss::Fails(first)),
            (Some(index), _) => {
                let (kind, name) = (shortened(&entry.id().kind, 63), quoted(&entry.id().name));
                Err(Miss::Fails(format!("cannot apply its operation {} to the {kind} {name}", index + 1)))
            }
            (None, _) => Ok(()),
        };
    }
    outcome
}

/// The values that operations have put into an object, each at its place there.
fn written_by(operations: &[Value], object: &Value) -> Value {
    let mut written = Value::Null;
    for operation in operations.iter().filter(|operation| !operation["value"].is_null()) {
        let steps = text(&operation["path"]).split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~"));
        let found = steps.into_iter().try_fold((object, &mut written), |(from, to), step| match from {
            Value::Array(items) => {
                let index = step.parse().ok().or(items.len().checked_sub(1)).filter(|index| *index < items.len())?;
                *to = if to.is_array() { to.take() } else { vec![Value::Null; items.len()].into() };
                Some((items.get(index)?, to.get_mut(index)?))
            }
            _ => {
                *to = if to.is_object() { to.take() } else { Map::new().into() };
                Some((from.get(&step)?, to.as_object_mut()?.entry(step).or_insert(Value::Null)))
            }
        });
        found.into_iter().for_each(|(_, to)| to.clone_from(&operation["value"]));
    }
    written
}

fn patch_object(object: &mut Value, operations: &[Value]) -> Result<(), usize> {
    // kustomize keeps annotations of its own on each object, so a patch can always add one.
    if object["metadata"].is_object() && object["metadata"]["annotations"].is_null() {
        set(object, "metadata/annotations", Map::new().into());
    }
    let outcome = apply_each(object, operations, as_kustomize_takes);
    annotations_to_strings(object);
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.retain(|key, value| key != "annotations" || value.as_object().is_none_or(|all| !all.is_empty()));
    }
    outcome
}

/// kustomize replaces a key that is absent, counts a negative index from the end, and takes no value for a null.
fn as_kustomize_takes(operation: &Value, object: &Value) -> Value {
    let (mut operation, mut fields) = (operation.clone(), Vec::new());
    if let Some((parent, last)) = text(&operation["path"]).rsplit_once('/') {
        // It ignores whatever comes before the first slash.
        let parent = parent.find('/').and_then(|start| parent.get(start..)).unwrap_or_default();
        let (holder, mut last) = (object.pointer(parent).unwrap_or(&Value::Null), last.to_owned());
        if holder.is_object() && operation["op"] == "replace" {
            fields.push(("op", "add".into()));
        } else if let Some(back) = last.strip_prefix('-').and_then(|back| back.parse::<usize>().ok())
            && let Some(length) = holder.as_array().map(Vec::len)
            && let Some(index) = (length + usize::from(operation["op"] == "add")).checked_sub(back)
        {
            last = index.to_string();
        }
        fields.extend([("path", format!("{parent}/{last}").into()), ("value", operation["value"].clone())]);
    }
    fields.into_iter().for_each(|(key, value)| set(&mut operation, key, value));
    operation
}
