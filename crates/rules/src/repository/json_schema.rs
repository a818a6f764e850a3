//! A CRD for the JSON Schemas of a catalogue, which were made from one.

use crdgate_common::json::{entries, items, text};
use crdgate_model::crd;
use crdgate_model::schema::extension::{INT_OR_STRING, KEEP_UNKNOWN};
use serde_json::{Map, Value, json};

/// References can repeat a definition without end, so only this many nodes come from them.
const MOST_REFERENCED_NODES: usize = 50_000;
const DEEPEST_NESTING: usize = 60;

/// A catalogue keeps neither the scope nor the subresources, so the CRD has the usual ones.
pub fn crd(group: &str, kind: &str, schemas: &[(&str, Value)]) -> Value {
    let version = |(index, (name, schema)): (usize, &(&str, Value))| {
        let mut root = Converter { root: schema, nodes_left: MOST_REFERENCED_NODES, open: Vec::new() }.node(schema, 0);
        if let Some(Value::Object(fields)) = root.get_mut("properties") {
            fields.remove("metadata");
        }
        json!({
            "name": name, "served": true, "storage": index == 0,
            "schema": {"openAPIV3Schema": root}, "subresources": {"status": {}},
        })
    };
    let plural = format!("{}s", kind.to_lowercase());
    json!({
        "apiVersion": format!("{}/v1", crd::GROUP),
        "kind": crd::KIND,
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
            "versions": schemas.iter().enumerate().map(version).collect::<Value>(),
        },
    })
}

struct Converter<'a> {
    root: &'a Value,
    nodes_left: usize,
    /// The references that are being followed.
    open: Vec<&'a str>,
}

impl<'a> Converter<'a> {
    /// What a structural schema cannot say is left out, so the result never refuses more than the original.
    fn node(&mut self, schema: &'a Value, depth: usize) -> Value {
        self.nodes_left = self.nodes_left.saturating_sub(usize::from(!self.open.is_empty()));
        let anything = || json!({KEEP_UNKNOWN: true, "nullable": true});
        if let Some(reference) = schema["$ref"].as_str() {
            let is_followed = self.nodes_left > 0 && !self.open.contains(&reference) && depth < DEEPEST_NESTING;
            let target = reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer));
            let Some(target) = target.filter(|_| is_followed) else { return anything() };
            self.open.push(reference);
            let node = self.node(target, depth + 1);
            self.open.pop();
            return node;
        }
        if !schema.is_object() || depth > DEEPEST_NESTING {
            return anything();
        }
        let is_own = |key: &str| {
            ["type", "properties", "items", "additionalProperties", "description", "definitions"].contains(&key)
        };
        let kept = entries(schema).filter(|(key, value)| !is_own(key) && is_carried_over(key, value));
        let mut node: Map<_, _> = kept.map(|(key, value)| (key.clone(), value.clone())).collect();
        let mut put = |key: &str, value: Value| _ = node.insert(key.to_owned(), value);
        let mut types: Vec<&str> =
            items(&schema["type"]).iter().chain([&schema["type"]]).filter_map(Value::as_str).collect();
        if types.extract_if(.., |name| *name == "null").count() > 0 {
            put("nullable", true.into());
        }
        let is_int_or_string = schema[INT_OR_STRING] == true;
        match types[..] {
            [only] if !is_int_or_string => put("type", only.into()),
            _ if is_int_or_string => {}
            _ => put(KEEP_UNKNOWN, true.into()),
        }
        // A converter mistakes the map of a field named `properties` for a schema, and adds `false` to it.
        let fields = entries(&schema["properties"]).filter(|(_, field)| **field != false);
        let fields: Map<_, _> = fields.map(|(name, field)| (name.clone(), self.node(field, depth + 1))).collect();
        let others = &schema["additionalProperties"];
        // Converters leave the root open, and close every other object that has properties.
        let is_closed = (*others == false || (depth == 0 && others.is_null())) && schema["patternProperties"].is_null();
        if fields.is_empty() && others.is_object() {
            put("additionalProperties", self.node(others, depth + 1));
        } else if types == ["object"] && (!is_closed || fields.is_empty()) {
            put(KEEP_UNKNOWN, true.into());
        }
        if !fields.is_empty() {
            put("properties", fields.into());
        }
        if types == ["array"] {
            put("items", self.node(&schema["items"], depth + 1));
        }
        schema.get("const").inspect(|only| put("enum", json!([only])));
        for (bound, exclusive) in [("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")] {
            if schema[exclusive].is_number() {
                put(bound, schema[exclusive].clone());
                put(exclusive, true.into());
            }
        }
        node.into()
    }
}

fn is_carried_over(key: &str, value: &Value) -> bool {
    match key {
        "allOf" | "anyOf" | "oneOf" | "not" => is_plain_branch(value),
        key => !key.starts_with('$') && !matches!(key, "patternProperties" | "const") && text(value) != "int-or-string",
    }
}

/// Whether branches only constrain values, as those of a structural schema do.
fn is_plain_branch(value: &Value) -> bool {
    let is_plain = |(key, field): (&String, &Value)| {
        !matches!(key.as_str(), "$ref" | "const" | "type" | "additionalProperties") && is_plain_branch(field)
    };
    entries(value).all(is_plain) && items(value).iter().all(is_plain_branch)
}
