//! The fields of a CRD in `v1` and in `v1beta1`, with the version that brought each.

use serde_json::Value;

use crate::schema::extension::{EMBEDDED, INT_OR_STRING, KEEP_UNKNOWN, LIST_KEYS, LIST_TYPE, MAP_TYPE, VALIDATIONS};
use crate::schema::metadata;
use crate::shape::Shape::{Any, Base64, Boolean, Either, Integer, List, Map, Number, Object, String, Timestamp};
use crate::shape::{Field, Shape, field};

pub static CURRENT: Shape = Object(&[HEAD, &[field("spec", &Object(&[SPEC, CURRENT_SPEC]))]]);
pub static LEGACY: Shape = Object(&[HEAD, &[field("spec", &Object(&[SPEC, LEGACY_SPEC]))]]);

static HEAD: &[Field] = &[
    field("apiVersion", &String),
    field("kind", &String),
    field("metadata", &metadata::SHAPE),
    field("status", &STATUS),
];
static SPEC: &[Field] = &[
    field("group", &String),
    field("names", &NAMES),
    field("scope", &String),
    field("preserveUnknownFields", &Boolean).since(15),
];
static CURRENT_SPEC: &[Field] = &[
    field("versions", &List(&Object(&[VERSION, &[field("additionalPrinterColumns", &COLUMNS)]]))),
    field("conversion", &Object(&[&[field("strategy", &String), field("webhook", &WEBHOOK)]])),
];
static LEGACY_SPEC: &[Field] = &[
    field("version", &String),
    field("validation", &VALIDATION),
    field("subresources", &SUBRESOURCES).since(10),
    field("additionalPrinterColumns", &LEGACY_COLUMNS).since(11),
    field("selectableFields", &SELECTABLE_FIELDS).since(30),
    field("versions", &List(&Object(&[VERSION, &[field("additionalPrinterColumns", &LEGACY_COLUMNS).since(13)]])))
        .since(11),
    field("conversion", &LEGACY_CONVERSION).since(13),
];
static STRINGS: Shape = List(&String);
static NAMES: Shape = Object(&[&[
    field("plural", &String),
    field("singular", &String),
    field("kind", &String),
    field("listKind", &String),
    field("shortNames", &STRINGS),
    field("categories", &STRINGS).since(10),
]]);
static VERSION: &[Field] = &[
    field("name", &String),
    field("served", &Boolean),
    field("storage", &Boolean),
    field("deprecated", &Boolean).since(19),
    field("deprecationWarning", &String).since(19),
    field("schema", &VALIDATION).since(13),
    field("subresources", &SUBRESOURCES).since(13),
    field("selectableFields", &SELECTABLE_FIELDS).since(30),
];
static VALIDATION: Shape = Object(&[&[field("openAPIV3Schema", &SCHEMA)]]);
static SELECTABLE_FIELDS: Shape = List(&Object(&[&[field("jsonPath", &String)]]));
static SUBRESOURCES: Shape = Object(&[&[field("status", &Object(&[])), field("scale", &SCALE)]]);
static SCALE: Shape = Object(&[&[
    field("specReplicasPath", &String),
    field("statusReplicasPath", &String),
    field("labelSelectorPath", &String),
]]);
static COLUMNS: Shape = List(&Object(&[COLUMN, &[field("jsonPath", &String)]]));
static LEGACY_COLUMNS: Shape = List(&Object(&[COLUMN, &[field("JSONPath", &String)]]));
static COLUMN: &[Field] = &[
    field("name", &String),
    field("type", &String),
    field("format", &String),
    field("description", &String),
    field("priority", &Integer { bits: 32 }),
];
static WEBHOOK: Shape = Object(&[&[field("clientConfig", &CLIENT), field("conversionReviewVersions", &STRINGS)]]);
static LEGACY_CONVERSION: Shape = Object(&[&[
    field("strategy", &String),
    field("webhookClientConfig", &CLIENT),
    field("conversionReviewVersions", &STRINGS).since(14),
]]);
static CLIENT: Shape = Object(&[&[field("url", &String), field("service", &SERVICE), field("caBundle", &Base64)]]);
static SERVICE: Shape = Object(&[&[
    field("namespace", &String),
    field("name", &String),
    field("path", &String),
    field("port", &Integer { bits: 32 }).since(15),
]]);
static STATUS: Shape = Object(&[&[
    field("acceptedNames", &NAMES),
    field("conditions", &List(&CONDITION)),
    field("storedVersions", &STRINGS),
    field("observedGeneration", &Integer { bits: 64 }).since(35),
]]);
static CONDITION: Shape = Object(&[&[
    field("type", &String),
    field("status", &String),
    field("reason", &String),
    field("message", &String),
    field("lastTransitionTime", &Timestamp),
    field("observedGeneration", &Integer { bits: 64 }).since(35),
]]);

static COUNT: Shape = Integer { bits: 64 };
static SCHEMAS: Shape = List(&SCHEMA);
static NAMED_SCHEMAS: Shape = Map(&SCHEMA);
/// The commonest keywords come first, as they are looked up in order.
static SCHEMA: Shape = Object(&[&[
    field("type", &String),
    field("description", &String),
    field("properties", &NAMED_SCHEMAS),
    field("items", &Either(schema_or_schemas)),
    field("required", &STRINGS),
    field("format", &String),
    field(LIST_TYPE, &String).since(16),
    field(MAP_TYPE, &String).since(17),
    field("default", &Any),
    field("enum", &List(&Any)),
    field("pattern", &String),
    field("minLength", &COUNT),
    field("maxLength", &COUNT),
    field("additionalProperties", &Either(schema_or_boolean)),
    field("minimum", &Number),
    field("maximum", &Number),
    field("minItems", &COUNT),
    field("maxItems", &COUNT),
    field(INT_OR_STRING, &Boolean).since(15),
    field("anyOf", &SCHEMAS),
    field(VALIDATIONS, &List(&RULE)).since(23),
    field(LIST_KEYS, &STRINGS).since(16),
    field(KEEP_UNKNOWN, &Boolean).since(15),
    field(EMBEDDED, &Boolean).since(15),
    field("nullable", &Boolean).since(14),
    field("oneOf", &SCHEMAS),
    field("allOf", &SCHEMAS),
    field("not", &SCHEMA),
    field("minProperties", &COUNT),
    field("maxProperties", &COUNT),
    field("exclusiveMinimum", &Boolean),
    field("exclusiveMaximum", &Boolean),
    field("multipleOf", &Number),
    field("uniqueItems", &Boolean),
    field("title", &String),
    field("example", &Any),
    field("externalDocs", &Object(&[&[field("description", &String), field("url", &String)]])),
    field("id", &String),
    field("$schema", &String),
    field("$ref", &String),
    field("definitions", &NAMED_SCHEMAS),
    field("patternProperties", &NAMED_SCHEMAS),
    field("dependencies", &Map(&Either(schema_or_names))),
    field("additionalItems", &Either(schema_or_boolean)),
]]);
static RULE: Shape = Object(&[&[
    field("rule", &String),
    field("message", &String),
    field("messageExpression", &String).since(27),
    field("reason", &String).since(28),
    field("fieldPath", &String).since(28),
    field("optionalOldSelf", &Boolean).since(29),
]]);

pub fn is_keyword(name: &str) -> bool {
    matches!(SCHEMA, Object(groups) if groups.iter().copied().flatten().any(|field| field.name == name))
}

fn schema_or_schemas(value: &Value) -> Result<&'static Shape, &'static str> {
    Ok(if value.is_array() { &SCHEMAS } else { schema_or_ignored(value) })
}

fn schema_or_names(value: &Value) -> Result<&'static Shape, &'static str> {
    Ok(if value.is_array() { &STRINGS } else { schema_or_ignored(value) })
}

fn schema_or_boolean(value: &Value) -> Result<&'static Shape, &'static str> {
    if value.is_object() || value.is_boolean() { Ok(schema_or_ignored(value)) } else { Err("a schema or a boolean") }
}

fn schema_or_ignored(value: &Value) -> &'static Shape {
    if value.is_object() { &SCHEMA } else { &Any }
}
