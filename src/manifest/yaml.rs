//! YAML to values, a document at a time.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use granit_parser::{Event, ScalarStyle, Tag};
use serde_json::map::Entry;
use serde_json::{Map, Value};

use super::error::{DEEPEST_NESTING, MOST_ALIAS_BYTES};
use super::events::{Events, Failure, MOST_REPARSED_BYTES, with_stand_ins};
use super::layout::Passage;
use super::tape::Mark;
use super::{Cause, Limit, Parsed, ReadError, scalar};
use crate::format::base64;
use crate::location::{Location, Source};
use crate::words::kind_of;

/// Reads the source from the byte `start` on.
pub fn parse(source: &Arc<Source>, start: usize) -> Parsed {
    let mut parsed = Parsed::default();
    let (mut alias_allowance, mut reparse_allowance) = (MOST_ALIAS_BYTES, MOST_REPARSED_BYTES);
    for span in split(source, start, &mut parsed.errors) {
        let written = source.text.get(span.clone()).unwrap_or_default();
        let mut outcome = read(Events::new(written, written), &mut alias_allowance);
        if outcome.is_err()
            && let Cow::Owned(mended) = with_stand_ins(written, &mut reparse_allowance)
        {
            outcome = read(Events::new(written, &mended), &mut alias_allowance);
        }
        let in_file = |bytes: Range<usize>| Location::new(source, span.start + bytes.start..span.start + bytes.end);
        let error = |(cause, bytes): Failure| ReadError::at(in_file(bytes), cause);
        match outcome {
            Ok((value, tape, traps)) => {
                parsed.add(value, Passage::yaml(in_file(0..span.len()), tape), traps.into_iter().map(error))
            }
            Err(failure) => parsed.errors.push(error(failure)),
        }
    }
    parsed
}

/// kubectl cuts a file at each line that starts with `---`, before it parses anything.
fn split(source: &Arc<Source>, mut start: usize, errors: &mut Vec<ReadError>) -> Vec<Range<usize>> {
    let mut documents = Vec::new();
    let (text, first) = (&source.text, start);
    let after_breaks = memchr::memmem::find_iter(text.as_bytes().get(first..).unwrap_or_default(), "\n---");
    for offset in [first].into_iter().chain(after_breaks.map(|found| first + found + 1)) {
        let line = text.get(offset..).and_then(|rest| rest.split_inclusive('\n').next()).unwrap_or_default();
        let end = offset + line.len();
        if let Some(rest) = line.strip_prefix("---") {
            // Where no document comes before it, the line is left to the parser, which wants a space.
            let is_comment = rest.trim_start().starts_with('#') && !(start == offset && rest.starts_with('#'));
            if !rest.trim().is_empty() && !is_comment {
                let cause = Cause::Syntax("only a space and a comment may follow `---` on its line".to_owned());
                errors.push(ReadError::at(Location::new(source, offset..end), cause));
            }
            documents.push(start..offset);
            start = end;
        }
    }
    documents.push(start..text.len());
    documents
}

/// A document's value, its tape, and the traps in it.
fn read(events: Events<'_>, alias_allowance: &mut usize) -> Result<(Value, Vec<Mark>, Vec<Failure>), Failure> {
    let mut reader = Reader { events, anchors: HashMap::new(), alias_allowance, traps: Vec::new() };
    Ok((reader.document()?, reader.events.tape, reader.traps))
}

struct Reader<'a> {
    events: Events<'a>,
    anchors: HashMap<usize, Value>,
    alias_allowance: &'a mut usize,
    traps: Vec<Failure>,
}

impl<'a> Reader<'a> {
    fn document(&mut self) -> Result<Value, Failure> {
        let Some((event, span)) = self.events.next()? else { return Ok(Value::Null) };
        let value = self.node(event, span, 0)?;
        self.events.next()?;
        if let Ok(Some((_, span))) | Err((_, span)) = self.events.next() {
            self.traps.push((Cause::IgnoredContent, span));
        }
        Ok(value)
    }

    fn node(&mut self, event: Event<'a>, span: Range<usize>, depth: usize) -> Result<Value, Failure> {
        let anchor = event.anchor_id();
        let value = match event {
            Event::Scalar { value, style, tag, .. } => {
                scalar_value(value, style, tag.as_deref()).map_err(|reason| (Cause::Syntax(reason), span.clone()))?
            }
            Event::Alias { anchor_id, .. } => {
                let circular = || (Cause::Syntax("an alias stands inside its own anchor".to_owned()), span.clone());
                let value = self.anchors.get(&anchor_id).ok_or_else(circular)?;
                copy(value, depth, self.alias_allowance).map_err(|limit| (Cause::PastLimit(limit), span.clone()))?
            }
            _ if depth >= DEEPEST_NESTING => return Err((Cause::PastLimit(Limit::Nesting), span)),
            Event::SequenceStart { .. } => self.sequence(depth + 1)?,
            _ => self.mapping(depth + 1)?,
        };
        if let Some(anchor) = anchor {
            let kept = copy(&value, 0, self.alias_allowance).map_err(|limit| (Cause::PastLimit(limit), span))?;
            self.anchors.insert(anchor, kept);
        }
        Ok(value)
    }

    fn sequence(&mut self, depth: usize) -> Result<Value, Failure> {
        let mut items = Vec::new();
        while let Some((event, span)) = self.events.child()? {
            items.push(self.node(event, span, depth)?);
        }
        Ok(items.into())
    }

    fn mapping(&mut self, depth: usize) -> Result<Value, Failure> {
        let mut fields = Map::new();
        let mut merged = HashSet::new();
        while let Some((event, key_span)) = self.events.child()? {
            let is_merge = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            let key = self.key(event, key_span.clone(), depth)?;
            let Some((event, span)) = self.events.child()? else { break };
            let is_alias = matches!(event, Event::Alias { .. });
            let value = self.node(event, span, depth)?;
            if is_merge {
                let not_mappings =
                    || (Cause::Syntax("`<<` takes a mapping or a list of mappings".to_owned()), key_span);
                let incoming = Some(value).filter(|value| !is_alias || value.is_object()).and_then(merge_sources);
                let incoming = incoming.ok_or_else(not_mappings)?;
                merged.extend(incoming.keys().cloned());
                fields.extend(incoming);
                continue;
            }
            match fields.entry(key) {
                Entry::Vacant(field) => {
                    field.insert(value);
                }
                Entry::Occupied(mut field) => {
                    if !merged.remove(field.key()) {
                        self.traps.push((Cause::DuplicateKey(field.key().clone()), key_span));
                    }
                    field.insert(value);
                }
            }
        }
        Ok(fields.into())
    }

    fn key(&mut self, event: Event<'a>, span: Range<usize>, depth: usize) -> Result<String, Failure> {
        if let Event::Scalar { value, style: ScalarStyle::Plain { .. }, tag: None, anchor_id: 0, .. } = event {
            let sent = scalar::key(&value).map_err(|reason| (Cause::Syntax(reason), span.clone()))?;
            if sent != value {
                self.traps.push((Cause::RespelledKey { written: value.into_owned(), sent: sent.clone() }, span));
            }
            return Ok(sent);
        }
        match self.node(event, span.clone(), depth)? {
            Value::String(key) => Ok(key),
            key @ (Value::Bool(_) | Value::Number(_)) => Ok(key.to_string()),
            key => Err((Cause::Syntax(format!("a key is {}", kind_of(&key))), span)),
        }
    }
}

fn scalar_value(text: Cow<'_, str>, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, String> {
    let mistagged = |tag: &str| format!("this value is not a !!{tag}");
    match tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:")).as_ref().map(Option::as_deref) {
        None if matches!(style, ScalarStyle::Plain { .. }) => {
            Ok(scalar::resolve(&text)?.unwrap_or_else(|| text.into()))
        }
        Some(Some("binary")) => {
            let bytes = base64::decode(&text).ok_or_else(|| mistagged("binary"))?;
            Ok(String::from_utf8_lossy(&bytes).into())
        }
        Some(Some(tag @ ("null" | "bool" | "int" | "float"))) => {
            let fits = |value: &Value| match value {
                Value::Null => tag == "null",
                Value::Bool(_) => tag == "bool",
                _ => tag == "float" || (tag == "int" && value.is_i64()),
            };
            scalar::resolve(&text)?.filter(fits).ok_or_else(|| mistagged(tag))
        }
        _ => Ok(text.into()),
    }
}

/// The fields that `<<` brings in. Of a list of mappings, the earlier ones win.
fn merge_sources(value: Value) -> Option<Map<String, Value>> {
    let sources = match value {
        Value::Array(sources) => sources,
        single => vec![single],
    };
    sources.into_iter().rev().try_fold(Map::new(), |mut fields, source| {
        let Value::Object(source) = source else { return None };
        fields.extend(source);
        Some(fields)
    })
}

/// Copies an anchored value to `depth`, paying for each node.
fn copy(value: &Value, depth: usize, allowance: &mut usize) -> Result<Value, Limit> {
    let text_bytes = match value {
        Value::String(text) => text.len(),
        Value::Object(fields) => fields.keys().map(String::len).sum(),
        _ => 0,
    };
    *allowance = allowance.checked_sub(size_of::<Value>() + text_bytes).ok_or(Limit::Aliases)?;
    match value {
        Value::Array(_) | Value::Object(_) if depth >= DEEPEST_NESTING => Err(Limit::Nesting),
        Value::Array(items) => items.iter().map(|item| copy(item, depth + 1, allowance)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, field)| Ok((key.clone(), copy(field, depth + 1, allowance)?))).collect()
        }
        scalar => Ok(scalar.clone()),
    }
}
