//! One kustomization as it is built: its own file, and what a GitOps tool adds to that.

use std::borrow::Cow;
use std::path::Path;
use std::rc::Rc;

use crdgate_common::json::{entries, items};
use crdgate_common::location::{Anchor, Location};
use crdgate_common::path::Path as FieldPath;
use crdgate_common::words::quoted;
use crdgate_model::manifest::Document;
use serde_json::{Map, Value};

use crate::repository::kustomization::{Kustomization, known_field};
use crate::rules::input::gap::{Gap, GapCause};

pub struct Layer<'a> {
    pub folder: Rc<Path>,
    own: Option<&'a Kustomization>,
    additions: Option<&'a Additions>,
    pub value: Cow<'a, Value>,
}

/// Fields of a kustomization that a Flux Kustomization or an Argo CD Application sets.
#[derive(Clone)]
pub struct Additions {
    pub fields: Value,
    /// The object that sets them, its file, and where they are in it.
    pub document: Document,
    pub file: Rc<Path>,
    pub path: FieldPath,
}

impl<'a> Layer<'a> {
    pub fn new(folder: &Path, own: Option<&'a Kustomization>, additions: Option<&'a Additions>) -> Self {
        let mut value = own.map_or(Cow::Owned(Map::new().into()), |own| Cow::Borrowed(&own.document.value));
        for (key, added) in additions.iter().flat_map(|additions| entries(&additions.fields)) {
            let Value::Object(fields) = value.to_mut() else { break };
            match (fields.entry(key).or_insert(Value::Null), added) {
                (Value::Array(list), Value::Array(added)) => {
                    // An image takes the place of the one of its name.
                    list.retain(|old| key != "images" || added.iter().all(|new| new["name"] != old["name"]));
                    list.extend_from_slice(added);
                }
                (Value::Object(map), Value::Object(added)) => map.extend(added.clone()),
                (field, _) => field.clone_from(added),
            }
        }
        Self { folder: folder.into(), own, additions, value }
    }

    pub fn is_edited(&self) -> bool {
        matches!(self.value, Cow::Owned(_))
    }

    /// The file and the place that stand for the whole build.
    pub fn start(&self) -> Option<(&Path, Location)> {
        match self.own {
            Some(own) => Some((&own.file, Location::new(&own.source, 0..0))),
            None => self.locate("path", 0),
        }
    }

    /// The file and the place of an entry in a list.
    pub fn locate(&self, key: &str, index: usize) -> Option<(&Path, Location)> {
        let own_count = self.own.map_or(0, |own| items(&own.document.value[key]).len());
        match (self.own, self.additions.filter(|_| index >= own_count)) {
            (_, Some(Additions { document, file, path, .. })) => {
                Some((file, document.locate(&path.key(key).index(index - own_count), &Anchor::Value)?))
            }
            (own, None) => {
                let path = FieldPath::default().key(key).index(index);
                Some((&own?.file, own?.document.locate(&path, &Anchor::Value)?))
            }
        }
    }

    /// The failure for a field that kustomize does not have.
    pub fn unknown_field(&self) -> Option<Rc<Gap>> {
        let own = self.own?;
        let (key, _) = entries(&own.document.value).find(|(key, _)| known_field(key).is_none())?;
        let location = own.document.locate(&FieldPath::default().key(key), &Anchor::Key)?;
        let field =
            if location.may_show_a_secret() { "such field".to_owned() } else { format!("field {}", quoted(key)) };
        let message = format!("a kustomization has no {field}");
        Some(Rc::new(Gap { cause: GapCause::failure(&message), file: own.file.clone(), location, content: message }))
    }

    /// `content` is the same on two sides where the gap has not changed.
    pub fn gap(&self, key: &str, index: usize, cause: GapCause, content: String) -> Option<Rc<Gap>> {
        let (file, location) = self.locate(key, index)?;
        Some(Rc::new(Gap { cause, file: file.to_owned(), location, content }))
    }
}
