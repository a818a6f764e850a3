//! The CRDs that Crossplane makes of a CompositeResourceDefinition.
//!
//! Each has the layout of the definition, so a finding in it points at the right line.

use crdgate_common::json::{entries, items, text};
use crdgate_model::crd;
use crdgate_model::manifest::Document;
use serde_json::{Map, Value, json};

const GROUP: &str = "apiextensions.crossplane.io";
const KIND: &str = "CompositeResourceDefinition";
/// Crossplane puts the name in a label.
const LONGEST_NAME: u64 = 63;
/// Fields that Crossplane 1 adds to every spec, and Crossplane 2 does not.
const FIELDS_OF_VERSION_1: [&str; 2] = ["publishConnectionDetailsTo", "environmentConfigRefs"];

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Namespaced,
    Cluster,
    /// The only form in Crossplane 1.
    LegacyCluster,
    Claim,
}

pub fn is_definition(document: &Document) -> bool {
    document.kind() == KIND && document.group_version().0 == GROUP
}

/// Whether `crds` has made this document.
pub fn is_derived(document: &Document) -> bool {
    document.value["metadata"]["annotations"].get(MARK).is_some()
}

const MARK: &str = "crdgate/derived-from";

/// The CRD of the composite resource, and that of its claim if it has one.
pub fn crds(definition: &Document) -> Vec<Document> {
    let spec = &definition.value["spec"];
    let default_scope = if definition.group_version().1 == "v1" { "LegacyCluster" } else { "Namespaced" };
    let form = match spec["scope"].as_str().unwrap_or(default_scope) {
        "Namespaced" => Form::Namespaced,
        "Cluster" => Form::Cluster,
        _ => Form::LegacyCluster,
    };
    let claim_name = format!("{}.{}", text(&spec["claimNames"]["plural"]), text(&spec["group"]));
    let claim = spec["claimNames"].is_object().then_some((Form::Claim, &*claim_name, &spec["claimNames"]));
    let all = [(form, definition.name(), &spec["names"])].into_iter().chain(claim);
    all.map(|(form, name, names)| {
        let mut names = names.clone();
        if let Value::Object(names) = &mut names {
            let category = Value::from(if form == Form::Claim { "claim" } else { "composite" });
            let categories = names.get("categories").into_iter().flat_map(items).cloned().chain([category]).collect();
            names.insert("categories".to_owned(), categories);
        }
        let mut derived = json!({
            "group": spec["group"],
            "names": names,
            "scope": if matches!(form, Form::Namespaced | Form::Claim) { "Namespaced" } else { "Cluster" },
            "versions": items(&spec["versions"]).iter().map(|it| version(it, spec, form)).collect::<Value>(),
        });
        copy(spec, &["conversion"], &mut derived);
        let metadata = json!({"name": name, "annotations": {MARK: KIND}});
        let mut document = definition.clone().within(usize::MAX);
        let api_version = format!("{}/v1", crd::GROUP);
        document.value = json!({"apiVersion": api_version, "kind": crd::KIND, "metadata": metadata, "spec": derived});
        // Crossplane decodes the schema, which drops unknown keywords, and then replaces the whole CRD.
        document.decoded(true)
    })
    .collect()
}

fn version(written: &Value, definition: &Value, form: Form) -> Value {
    let schema = &written["schema"]["openAPIV3Schema"];
    let own_limit = schema["properties"]["metadata"]["properties"]["name"]["maxLength"].as_u64();
    let name = json!({"type": "string", "maxLength": own_limit.map_or(LONGEST_NAME, |own| own.min(LONGEST_NAME))});
    // Crossplane takes only these keywords from the top of a spec and a status.
    let part = |key: &str, keywords: &[&str], added: Value| {
        let written = &schema["properties"][key];
        let fields = entries(&written["properties"]).chain(entries(&added));
        let fields: Map<_, _> = fields.map(|(key, field)| (key.clone(), field.clone())).collect();
        let mut part = json!({"type": "object", "properties": fields});
        copy(written, &["description", "required", "oneOf", "x-kubernetes-validations"], &mut part);
        copy(written, keywords, &mut part);
        part
    };
    let mut root = json!({"type": "object", "required": ["spec"], "properties": {
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        "metadata": {"type": "object", "properties": {"name": name}},
        "spec": part("spec", &["x-kubernetes-preserve-unknown-fields"], spec_fields(definition, form)),
        "status": part("status", &[], status_fields(form)),
    }});
    copy(schema, &["description", "x-kubernetes-validations"], &mut root);
    let mut subresources = json!({"status": {}});
    copy(&written["subresources"], &["scale"], &mut subresources);
    let mut version = json!({
        "served": written["served"] == true,
        "storage": written["referenceable"] == true,
        "subresources": subresources,
    });
    copy(written, &["name", "deprecated", "deprecationWarning", "additionalPrinterColumns"], &mut version);
    copy(&json!({"schema": schema.is_object().then(|| json!({"openAPIV3Schema": root}))}), &["schema"], &mut version);
    version
}

fn copy(from: &Value, keys: &[&str], to: &mut Value) {
    let given = keys.iter().filter(|key| !from[key].is_null()).map(|key| ((*key).to_owned(), from[key].clone()));
    if let Value::Object(fields) = to {
        fields.extend(given);
    }
}

/// An object of strings, of which the first `required` must be set.
fn strings(names: &[&str], required: usize) -> Value {
    let properties: Map<_, _> = names.iter().map(|name| ((*name).to_owned(), json!({"type": "string"}))).collect();
    json!({"type": "object", "required": names.get(..required), "properties": properties})
}

fn choice(values: [&str; 2], default: &Value) -> Value {
    let mut schema = json!({"type": "string", "enum": values});
    copy(&json!({"default": default}), &["default"], &mut schema);
    schema
}

fn spec_fields(definition: &Value, form: Form) -> Value {
    let labels = json!({"type": "object", "additionalProperties": {"type": "string"}});
    let selector = json!({"type": "object", "required": ["matchLabels"], "properties": {"matchLabels": labels}});
    let or = |key: &str, default: &str| definition.get(key).cloned().unwrap_or(default.into());
    let update_policy =
        if form == Form::Claim { Value::Null } else { or("defaultCompositionUpdatePolicy", "Automatic") };
    let mut fields = json!({
        "compositionRef": strings(&["name"], 1),
        "compositionSelector": selector,
        "compositionRevisionRef": strings(&["name"], 1),
        "compositionRevisionSelector": selector,
        "compositionUpdatePolicy": choice(["Automatic", "Manual"], &update_policy),
    });
    let reference = ["apiVersion", "kind", "name", "namespace"];
    let references =
        |names: &[&str]| json!({"type": "array", "x-kubernetes-list-type": "atomic", "items": strings(names, 2)});
    let own = match form {
        Form::Namespaced => json!({"resourceRefs": references(&["apiVersion", "kind", "name"])}),
        Form::Cluster => json!({"resourceRefs": references(&reference)}),
        Form::LegacyCluster => json!({
            "resourceRefs": references(&reference),
            "claimRef": strings(&reference, 4),
            "writeConnectionSecretToRef": strings(&["name", "namespace"], 2),
        }),
        Form::Claim => json!({
            "compositeDeletePolicy": choice(["Background", "Foreground"], &or("defaultCompositeDeletePolicy", "Background")),
            "resourceRef": strings(&["apiVersion", "kind", "name"], 3),
            "writeConnectionSecretToRef": strings(&["name"], 1),
        }),
    };
    json_patch::merge(&mut fields, &own);
    if matches!(form, Form::Namespaced | Form::Cluster) {
        return json!({"crossplane": {"type": "object", "properties": fields}});
    }
    // Either version of Crossplane may serve this form.
    let anything = json!({"x-kubernetes-preserve-unknown-fields": true});
    FIELDS_OF_VERSION_1.into_iter().for_each(|name| json_patch::merge(&mut fields, &json!({name: anything})));
    fields
}

fn status_fields(form: Form) -> Value {
    let time = json!({"type": "string", "format": "date-time"});
    let mut condition = strings(&["lastTransitionTime", "reason", "status", "type", "message"], 4);
    let typed = json!({"lastTransitionTime": time, "observedGeneration": {"type": "integer", "format": "int64"}});
    json_patch::merge(&mut condition, &json!({"properties": typed}));
    let mut fields = json!({"conditions": {
        "type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"], "items": condition,
    }});
    if matches!(form, Form::LegacyCluster | Form::Claim) {
        let legacy = json!({
            "connectionDetails": {"type": "object", "properties": {"lastPublishedTime": time}},
            "claimConditionTypes": {"type": "array", "x-kubernetes-list-type": "set", "items": {"type": "string"}},
        });
        json_patch::merge(&mut fields, &legacy);
    }
    fields
}

/// The fields that Crossplane adds differ between its releases, and are no part of a change to a definition. So a
/// derived CRD takes them from the CRD that Crossplane has installed.
pub fn adopt_added_fields(derived: &mut Document, installed: &Document) {
    let forms = [Form::Namespaced, Form::LegacyCluster, Form::Claim];
    let added = |fields: fn(Form) -> Value| -> Vec<String> {
        forms
            .into_iter()
            .flat_map(|form| entries(&fields(form)).map(|(key, _)| key.clone()).collect::<Vec<_>>())
            .collect()
    };
    let parts = [("spec", added(|form| spec_fields(&Value::Null, form))), ("status", added(status_fields))];
    let versions = derived.value.pointer_mut("/spec/versions").and_then(Value::as_array_mut).into_iter().flatten();
    for version in versions {
        let twin = items(&installed.value["spec"]["versions"]).iter().find(|twin| twin["name"] == version["name"]);
        for (twin, (part, names)) in twin.into_iter().flat_map(|twin| parts.iter().map(move |part| (twin, part))) {
            let pointer = format!("/schema/openAPIV3Schema/properties/{part}/properties");
            if let Some((from, to)) = twin.pointer(&pointer).zip(version.pointer_mut(&pointer)) {
                copy(from, &names.iter().map(String::as_str).collect::<Vec<_>>(), to);
            }
        }
    }
}
