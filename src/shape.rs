//! The fields and JSON types of a built-in kind, and what the API server's strict decoding makes of a value.

use std::collections::HashSet;

use serde_json::Value;

use crate::bounded::Bounded;
use crate::format;
use crate::kube_version::KubeVersion;
use crate::path::{Path, Trail};

pub const A_STRING: &str = "a string";

pub enum Shape {
    Any,
    Boolean,
    Integer {
        bits: u32,
    },
    Number,
    String,
    Base64,
    Timestamp,
    List(&'static Shape),
    Map(&'static Shape),
    Object(&'static [&'static [Field]]),
    /// The shape depends on the value. The server decodes these on their own, and so drops unknown fields
    /// inside them without a word.
    Either(fn(&Value) -> Result<&'static Shape, &'static str>),
}

pub struct Field {
    pub name: &'static str,
    shape: &'static Shape,
    pub since: KubeVersion,
}

pub const fn field(name: &'static str, shape: &'static Shape) -> Field {
    Field { name, shape, since: KubeVersion(0) }
}

impl Field {
    pub const fn since(self, minor: u16) -> Self {
        Self { since: KubeVersion(minor), ..self }
    }
}

pub struct Mismatch<'a> {
    pub path: Path,
    pub value: &'a Value,
    pub kind: MismatchKind,
}

pub enum MismatchKind {
    /// Holds what the value should be: "a string".
    Mistyped(&'static str),
    Unknown {
        known: Vec<&'static str>,
        is_dropped_silently: bool,
    },
    TooNew {
        since: KubeVersion,
        is_dropped_silently: bool,
    },
}

impl Shape {
    pub fn mismatches<'a>(&self, value: &'a Value, trail: Trail<'_>, target: KubeVersion) -> Vec<Mismatch<'a>> {
        self.mismatches_outside(HashSet::new(), value, trail, target)
    }

    /// `sound` holds the addresses of the objects in `value` that are known to have none.
    pub fn mismatches_outside<'a>(
        &self,
        sound: HashSet<*const Value>,
        value: &'a Value,
        trail: Trail<'_>,
        target: KubeVersion,
    ) -> Vec<Mismatch<'a>> {
        let mut decoder = Decoder { target, sound, found: Bounded::default() };
        decoder.decode(self, value, trail, false);
        decoder.found.into_vec()
    }

    /// Looks at the value itself, and not into it. The error says what it should be.
    pub fn takes(&self, value: &Value) -> Result<(), &'static str> {
        let (fits, expected) = match self {
            Self::Any | Self::Either(_) => return Ok(()),
            Self::Boolean => (value.is_boolean(), "true or false"),
            Self::Integer { bits: 32 } => {
                (value.as_i64().is_some_and(|n| i32::try_from(n).is_ok()), "a 32-bit integer")
            }
            Self::Integer { .. } => (value.is_i64(), "an integer"),
            Self::Number => (value.is_number(), "a number"),
            Self::String => (value.is_string(), A_STRING),
            Self::Base64 => (value.as_str().is_some_and(|text| format::base64::decode(text).is_some()), "base64 text"),
            Self::Timestamp => (
                value.as_str().is_some_and(|text| format::parse_date_time(text).is_some()),
                "a time such as 2025-01-31T12:00:00Z",
            ),
            Self::List(_) => (value.is_array(), "a list"),
            Self::Map(_) | Self::Object(_) => (value.is_object(), "an object"),
        };
        if fits { Ok(()) } else { Err(expected) }
    }
}

struct Decoder<'a> {
    target: KubeVersion,
    sound: HashSet<*const Value>,
    found: Bounded<Mismatch<'a>>,
}

impl<'a> Decoder<'a> {
    fn decode(&mut self, shape: &Shape, value: &'a Value, trail: Trail<'_>, is_lenient: bool) {
        match (shape, value) {
            (_, Value::Null) => {}
            (Shape::Either(choose), _) => match choose(value) {
                Ok(shape) => self.decode(shape, value, trail, true),
                Err(expected) => self.note(trail, value, MismatchKind::Mistyped(expected)),
            },
            (Shape::List(shape), Value::Array(items)) => {
                for (index, item) in items.iter().enumerate() {
                    self.decode(shape, item, trail.index(index), is_lenient);
                }
            }
            (Shape::Map(shape), Value::Object(entries)) => {
                for (key, entry) in entries {
                    self.decode(shape, entry, trail.key(key), is_lenient);
                }
            }
            (Shape::Object(_), _) if self.sound.contains(&std::ptr::from_ref(value)) => {}
            (Shape::Object(groups), Value::Object(entries)) => {
                let fields = || groups.iter().copied().flatten();
                for (key, entry) in entries {
                    let kind = match fields().find(|field| field.name == key) {
                        Some(field) if field.since <= self.target => {
                            self.decode(field.shape, entry, trail.key(key), is_lenient);
                            continue;
                        }
                        Some(field) => MismatchKind::TooNew { since: field.since, is_dropped_silently: is_lenient },
                        None => {
                            let known = fields().map(|field| field.name).collect();
                            MismatchKind::Unknown { known, is_dropped_silently: is_lenient }
                        }
                    };
                    self.note(trail.key(key), entry, kind);
                }
            }
            _ => {
                if let Err(expected) = shape.takes(value) {
                    self.note(trail, value, MismatchKind::Mistyped(expected));
                }
            }
        }
    }

    fn note(&mut self, trail: Trail<'_>, value: &'a Value, kind: MismatchKind) {
        self.found.push_with(|| Mismatch { path: trail.path(), value, kind });
    }
}
