//! Which objects the `target` of a patch or a replacement selects.

use crdgate_cel::pattern::Pattern;
use crdgate_common::json::text;
use serde_json::Value;

use super::object::Entry;

pub struct Target<'a> {
    group: Matcher<'a>,
    version: Matcher<'a>,
    kind: Matcher<'a>,
    name: Matcher<'a>,
    namespace: Matcher<'a>,
    labels: Vec<Requirement<'a>>,
    annotations: Vec<Requirement<'a>>,
}

enum Matcher<'a> {
    Any,
    /// A pattern whose only special character is the dot, which is not worth compiling.
    Name(&'a str),
    Pattern(Box<Pattern>),
}

/// One part of a label selector. With no values, it asks whether the key is there.
struct Requirement<'a> {
    key: &'a str,
    values: Option<Vec<&'a str>>,
    is_negated: bool,
}

impl<'a> Target<'a> {
    /// `None` if a pattern is not valid.
    pub fn read(target: &'a Value) -> Option<Self> {
        let matcher = |key: &str| Matcher::read(text(&target[key]));
        Some(Self {
            group: matcher("group")?,
            version: matcher("version")?,
            kind: matcher("kind")?,
            name: matcher("name")?,
            namespace: matcher("namespace")?,
            labels: requirements(text(&target["labelSelector"])),
            annotations: requirements(text(&target["annotationSelector"])),
        })
    }

    /// An object also goes by the name and the namespace that it was written with.
    pub fn selects(&self, entry: &Entry) -> bool {
        let (id, meets) = (entry.id(), |all: &[Requirement<'_>], key: &str| {
            all.iter().all(|requirement| requirement.is_met(&entry.value()["metadata"][key]))
        });
        self.kind.matches(&id.kind)
            && (self.name.matches(&id.name) || entry.names().take(1).any(|name| self.name.matches(name)))
            && self.group.matches(&id.group)
            && self.version.matches(&id.version)
            && (matches!(self.namespace, Matcher::Any)
                || (id.is_namespaced && entry.has_been_in(|namespace| self.namespace.matches(namespace))))
            && meets(&self.labels, "labels")
            && meets(&self.annotations, "annotations")
    }
}

impl<'a> Matcher<'a> {
    fn read(written: &'a str) -> Option<Self> {
        match written {
            "" => Some(Self::Any),
            name if name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._:".contains(&byte)) => {
                Some(Self::Name(name))
            }
            pattern => Pattern::parse(&format!("^(?:{pattern})$")).ok().map(Box::new).map(Self::Pattern),
        }
    }

    fn matches(&self, text: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Name(name) => {
                name.len() == text.len()
                    && name.bytes().zip(text.bytes()).all(|(one, other)| one == other || one == b'.')
            }
            Self::Pattern(pattern) => pattern.is_match(text),
        }
    }
}

fn requirements(selector: &str) -> Vec<Requirement<'_>> {
    let mut is_in_set = false;
    let parts = selector.split(|character| {
        is_in_set = character == '(' || (is_in_set && character != ')');
        character == ',' && !is_in_set
    });
    parts.map(str::trim).filter(|part| !part.is_empty()).map(Requirement::read).collect()
}

impl<'a> Requirement<'a> {
    fn read(part: &'a str) -> Self {
        let operators = [(" notin", true), (" in ", false), (" in(", false), ("!=", true), ("==", false), ("=", false)];
        for (operator, is_negated) in operators {
            if let Some((key, values)) = part.split_once(operator) {
                let values = values.trim_matches([' ', '(', ')']).split(',').map(str::trim).collect();
                return Self { key: key.trim(), values: Some(values), is_negated };
            }
        }
        Self { key: part.trim_start_matches(['!', ' ']), values: None, is_negated: part.starts_with('!') }
    }

    fn is_met(&self, map: &Value) -> bool {
        let has = |found: &Value| self.values.as_ref().is_none_or(|values| values.contains(&text(found)));
        map.get(self.key).is_some_and(has) != self.is_negated
    }
}
