//! A place in a file.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use serde::ser::{Serialize, SerializeMap, Serializer};

/// A file's name and text.
#[derive(Debug)]
pub struct Source {
    pub name: String,
    pub text: String,
    line_starts: OnceLock<Vec<usize>>,
    secrets: OnceLock<Vec<Range<usize>>>,
}

impl Source {
    pub fn new(name: String, text: String) -> Arc<Self> {
        Arc::new(Self { name, text, line_starts: OnceLock::new(), secrets: OnceLock::new() })
    }

    /// The documents that hold a Secret. The text alone decides, as a document that cannot be read may be one too.
    pub fn secrets(&self) -> &[Range<usize>] {
        self.secrets.get_or_init(|| {
            let starts: Vec<usize> =
                memchr::memmem::find_iter(self.text.as_bytes(), "\n---").map(|offset| offset + 1).collect();
            let documents = [0].iter().chain(&starts).zip(starts.iter().copied().chain([self.text.len()]));
            documents
                .map(|(start, end)| *start..end)
                .filter(|span| {
                    self.text.get(span.clone()).is_some_and(|text| has_secret(text) || text.contains("secretGenerator"))
                })
                .collect()
        })
    }

    fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| {
            std::iter::once(0)
                .chain(memchr::memchr_iter(b'\n', self.text.as_bytes()).map(|offset| offset + 1))
                .collect()
        })
    }
}

/// Whether the text has `kind: Secret` or `kind: SecretList`, however that is quoted and spaced.
fn has_secret(text: &str) -> bool {
    let is_filler = |character: char| character.is_whitespace() || matches!(character, '"' | '\'');
    memchr::memmem::find_iter(text.as_bytes(), "Secret").filter_map(|offset| text.split_at_checked(offset)).any(
        |(before, from)| {
            let after = from.trim_start_matches("Secret").trim_start_matches("List");
            let key = before.trim_end_matches(is_filler).strip_suffix(':').map(|key| key.trim_end_matches(is_filler));
            key.is_some_and(|key| key.ends_with("kind")) && !after.starts_with(char::is_alphanumeric)
        },
    )
}

/// Which part of the entry at a path is underlined.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Anchor {
    /// A scalar's value, else the key.
    #[default]
    Value,
    Key,
    /// These bytes of a string's value.
    Within(Range<usize>),
}

#[derive(Clone, Debug)]
pub struct Location {
    pub source: Arc<Source>,
    /// Bytes of the source's text, on character boundaries.
    pub span: Range<usize>,
}

impl Location {
    pub fn new(source: &Arc<Source>, span: Range<usize>) -> Self {
        let start = source.text.floor_char_boundary(span.start);
        let end = source.text.ceil_char_boundary(span.end).max(start);
        Self { source: Arc::clone(source), span: start..end }
    }

    /// Whether quoting the line could show a Secret's values.
    pub fn may_show_a_secret(&self) -> bool {
        let secrets = self.source.secrets();
        let next = secrets.get(secrets.partition_point(|secret| secret.end < self.span.start));
        next.is_some_and(|secret| secret.start <= self.span.start)
    }

    /// Counted from 1.
    pub fn line(&self) -> usize {
        self.source.line_starts().partition_point(|start| *start <= self.span.start)
    }

    /// In characters, counted from 1.
    pub fn column(&self) -> usize {
        self.before().chars().count() + 1
    }

    /// The part of the line that comes before the span.
    pub fn before(&self) -> &str {
        let line_start = self.source.line_starts().get(self.line() - 1).copied().unwrap_or_default();
        self.source.text.get(line_start..self.span.start).unwrap_or_default()
    }

    /// The line from the start of the span on, without its line break.
    pub fn rest_of_line(&self) -> &str {
        let end = self.source.line_starts().get(self.line()).copied().unwrap_or(self.source.text.len());
        self.source.text.get(self.span.start..end).unwrap_or_default().trim_end()
    }

    /// The span's own text.
    pub fn text(&self) -> &str {
        self.source.text.get(self.span.clone()).unwrap_or_default()
    }
}

/// Prints as `crd.yaml:31:13`.
impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}:{}", self.source.name, self.line(), self.column())
    }
}

impl Serialize for Location {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(3))?;
        map.serialize_entry("file", &self.source.name)?;
        map.serialize_entry("line", &self.line())?;
        map.serialize_entry("column", &self.column())?;
        map.end()
    }
}
