//! JSON to values, one after another.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;

use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::layout::Passage;
use super::{Cause, Limit, Parsed, ReadError, yaml};
use crate::json::number;
use crate::location::{Anchor, Location, Source};
use crate::path::{Path, Step, Trail};

/// Reads as kubectl does: where the first or the second value is not JSON, the rest is YAML.
pub fn parse(source: &Arc<Source>) -> Parsed {
    let mut parsed = Parsed::default();
    let mut stream = serde_json::Deserializer::from_str(&source.text).into_iter::<&RawValue>();
    let mut end = 0;
    while let Some(raw) = stream.next() {
        match raw {
            Ok(raw) => {
                end = stream.byte_offset();
                read(Location::new(source, end.saturating_sub(raw.get().len())..end), &mut parsed);
            }
            Err(error) => {
                let rest = (parsed.values.len() < 2).then(|| yaml::parse(source, end));
                // Where nothing can be read either way, the file was meant as JSON.
                match rest.filter(|rest| end > 0 || !rest.values.is_empty()) {
                    Some(rest) => parsed.extend(rest),
                    None => parsed.errors.push(read_error(source, 0, &error)),
                }
                break;
            }
        }
    }
    parsed
}

/// Reads the value at `whole`, whose syntax is sound.
fn read(whole: Location, parsed: &mut Parsed) {
    let duplicates = RefCell::default();
    let reader = Reader { trail: Trail::Root, duplicates: &duplicates };
    match reader.deserialize(&mut serde_json::Deserializer::from_str(whole.text())) {
        Ok(value) => {
            let passage = Passage::json(whole.clone());
            let trap = |path: Path| match path.steps().last()? {
                Step::Key(key) => {
                    Some(ReadError::at(passage.locate(&path, &Anchor::Key, None), Cause::DuplicateKey(key.clone())))
                }
                Step::Index(_) => None,
            };
            parsed.add(value, Passage::json(whole), duplicates.into_inner().into_iter().filter_map(trap));
        }
        Err(error) => parsed.errors.push(read_error(&whole.source, whole.span.start, &error)),
    }
}

/// `error` counts its lines from the byte `start`.
fn read_error(source: &Arc<Source>, start: usize, error: &serde_json::Error) -> ReadError {
    let lines = source.text.get(start..).unwrap_or_default().split_inclusive('\n');
    let line_start: usize = lines.take(error.line().saturating_sub(1)).map(str::len).sum();
    let offset = start + line_start + error.column().saturating_sub(1);
    let message = error.to_string();
    let cause = match message.rsplit_once(" at line ").map_or(message.as_str(), |(reason, _)| reason) {
        "recursion limit exceeded" => Cause::PastLimit(Limit::Nesting),
        reason => Cause::Syntax(reason.replace("EOF", "the file ends")),
    };
    ReadError::at(Location::new(source, offset..offset + 1), cause)
}

/// Builds a value as `Value` itself would, but notes repeated keys and reads numbers as kubectl sends them.
struct Reader<'a> {
    trail: Trail<'a>,
    duplicates: &'a RefCell<Vec<Path>>,
}

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(i64::try_from(value).map_or_else(|_| number(value as f64), Value::from))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(number(value))
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(Reader { trail: self.trail.index(items.len()), ..self })? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some(key) = access.next_key::<String>()? {
            let trail = self.trail.key(&key);
            let value = access.next_value_seed(Reader { trail, ..self })?;
            if fields.contains_key(&key) {
                self.duplicates.borrow_mut().push(trail.path());
            }
            fields.insert(key, value);
        }
        Ok(fields.into())
    }
}
