//! A place in a decoded object, and the checks that many fields share. A check passes over a field that is not set,
//! unless it says otherwise.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::fmt::Display;
use std::hash::Hash;
use std::ops::RangeInclusive;
use std::rc::Rc;

use crdgate_cel::cel::Quantity;
use crdgate_common::bounded::Bounded;
use crdgate_common::json;
use crdgate_common::kube_version::KubeVersion;
use crdgate_common::path::{Path, Step};
use crdgate_common::suggest;
use crdgate_common::words::{Values, counted, listed};
use serde_json::Value;

use super::formats::{self, FieldFormat};
use super::violation::{Reason, Violation};

#[derive(Clone)]
pub struct Field<'a> {
    /// Null where the field is not set.
    pub value: &'a Value,
    place: Rc<Place<'a>>,
    run: &'a Run,
}

enum Place<'a> {
    Root,
    Key(Rc<Self>, &'a str),
    Index(Rc<Self>, usize),
}

struct Run {
    target: KubeVersion,
    values: Values,
    found: RefCell<Bounded<Violation>>,
    depends_on_flags: Cell<bool>,
}

impl Place<'_> {
    fn path(&self) -> Path {
        match self {
            Self::Root => Path::default(),
            Self::Key(parent, key) => parent.path().key(key),
            Self::Index(parent, index) => parent.path().index(*index),
        }
    }
}

impl<'a> Field<'a> {
    /// Runs checks from the top of an object, and keeps the first violation at each path.
    pub fn check(
        object: &Value,
        target: KubeVersion,
        values: Values,
        checks: impl FnOnce(&Field<'_>),
    ) -> Vec<Violation> {
        let run = Run { target, values, found: RefCell::default(), depends_on_flags: Cell::new(false) };
        checks(&Field { value: object, place: Place::Root.into(), run: &run });
        let mut seen = HashSet::new();
        run.found.take().into_iter().filter(|violation| seen.insert(violation.path.clone())).collect()
    }

    /// The entry of a map, whose key may hold dots.
    pub fn entry(&self, key: &'a str) -> Self {
        Self { value: &self.value[key], place: Place::Key(self.place.clone(), key).into(), run: self.run }
    }

    /// A field, or a way through several: `template.spec`.
    pub fn get(&self, dotted: &'a str) -> Self {
        match split_first(dotted) {
            Some((key, rest)) => self.entry(key).get(rest),
            None => self.entry(dotted),
        }
    }

    pub fn below(&self, steps: &'a [Step]) -> Self {
        steps.iter().fold(self.clone(), |parent, step| match step {
            Step::Key(key) => parent.entry(key),
            Step::Index(index) => parent.item(*index),
        })
    }

    pub fn item(&self, index: usize) -> Self {
        Self { value: &self.value[index], place: Place::Index(self.place.clone(), index).into(), run: self.run }
    }

    pub fn items(&self) -> impl Iterator<Item = Self> + use<'a> {
        let list = self.clone();
        (0..json::items(self.value).len()).map(move |index| list.item(index))
    }

    /// The items of the list in a field.
    pub fn each(&self, dotted: &'a str) -> impl Iterator<Item = Self> + use<'a> {
        self.get(dotted).items()
    }

    pub fn entries(&self) -> impl Iterator<Item = (&'a str, Self)> + use<'a> {
        let map = self.clone();
        json::entries(self.value).map(move |(key, _)| (key.as_str(), map.entry(key)))
    }

    pub fn path(&self) -> Path {
        self.place.path()
    }

    pub fn is_set(&self) -> bool {
        !self.value.is_null()
    }

    pub fn has(&self, mut dotted: &str) -> bool {
        let mut value = self.value;
        while let Some((key, rest)) = split_first(dotted) {
            (value, dotted) = (&value[key], rest);
        }
        !value[dotted].is_null()
    }

    pub fn text(&self) -> &'a str {
        json::text(self.value)
    }

    /// The only way for a value to get into a message.
    pub fn shown(&self) -> String {
        self.show(self.value)
    }

    /// Likewise, for a piece of the value.
    pub fn show(&self, piece: &Value) -> String {
        self.run.values.show(if let Place::Key(_, key) = *self.place { Some(key) } else { None }, piece)
    }

    pub fn int(&self) -> Option<i64> {
        self.value.as_i64()
    }

    pub fn quantity(&self) -> Option<Quantity> {
        formats::quantity(self.value.as_str()?)
    }

    pub fn count(&self) -> usize {
        self.value.as_object().map_or(json::items(self.value).len(), serde_json::Map::len)
    }

    pub fn target(&self) -> KubeVersion {
        self.run.target
    }

    /// Whether the target is 1.`minor` or later.
    pub fn since(&self, minor: u16) -> bool {
        self.run.target >= KubeVersion(minor)
    }

    pub fn if_set(&self, check: impl FnOnce(&Self)) -> &Self {
        if self.is_set() {
            check(self);
        }
        self
    }

    /// For a check that a feature gate or a flag of the server can lift.
    pub fn by_default(&self, check: impl FnOnce(&Self)) {
        let outer = self.run.depends_on_flags.replace(true);
        check(self);
        self.run.depends_on_flags.set(outer);
    }

    /// Whether another violation would be kept, and so is worth a suggestion.
    pub fn has_room(&self) -> bool {
        !self.run.found.borrow().is_full()
    }

    /// Says nothing of the value, and holds whether or not the field is set.
    pub fn report(&self, reason: Reason, detail: impl Display, help: impl Display) {
        self.run.found.borrow_mut().push_with(|| Violation {
            path: self.path(),
            reason,
            detail: detail.to_string(),
            help: help.to_string(),
            depends_on_flags: self.run.depends_on_flags.get(),
        });
    }

    /// `demand` starts with "must". A scalar is quoted before it.
    pub fn invalid(&self, demand: impl Display, help: impl Display) {
        match self.value {
            Value::Null | Value::Array(_) | Value::Object(_) => self.report(Reason::Invalid, demand, help),
            _ => self.report(Reason::Invalid, format_args!("is {}, but {demand}", self.shown()), help),
        }
    }

    pub fn invalid_if(&self, holds: bool, demand: impl Display, help: impl Display) -> &Self {
        if holds {
            self.invalid(demand, help);
        }
        self
    }

    pub fn required(&self) -> &Self {
        if !self.is_set() {
            self.report(Reason::Required, "is required", "");
        }
        self
    }

    pub fn require(&self, names: &[&'a str]) -> &Self {
        names.iter().fold(self, |_, name| {
            self.get(name).required();
            self
        })
    }

    /// `condition` completes "is required": "for an Indexed Job".
    pub fn required_if(&self, holds: bool, condition: impl Display) -> &Self {
        if holds && !self.is_set() {
            self.report(Reason::Required, format_args!("is required {condition}"), "");
        }
        self
    }

    /// `condition` completes "must not be set".
    pub fn forbidden_if(&self, holds: bool, condition: impl Display) -> &Self {
        if holds && self.is_set() {
            self.report(Reason::Invalid, format_args!("must not be set {condition}"), "remove it");
        }
        self
    }

    /// A field that one case needs, and no other allows.
    pub fn set_only_if(&self, holds: bool, condition: &str) -> &Self {
        self.required_if(holds, format_args!("when {condition}"))
            .forbidden_if(!holds, format_args!("unless {condition}"))
    }

    pub fn is(&self, format: &FieldFormat) -> &Self {
        if let Some(fault) = self.value.as_str().and_then(format.fault) {
            self.report(Reason::Invalid, format_args!("is {}, which {fault}", self.shown()), format.help);
        }
        self
    }

    /// For the format of an IP address or a CIDR range.
    pub fn is_address(&self, format: &FieldFormat) -> &Self {
        if self.is(format).since(formats::STRICT_ADDRESSES_SINCE) {
            self.is(&formats::UNAMBIGUOUS_ADDRESS)
        } else {
            self
        }
    }

    /// For the entry of a map.
    pub fn has_key(&self, format: &FieldFormat) -> &Self {
        if let Place::Key(_, key) = *self.place
            && let Some(fault) = (format.fault)(key)
        {
            self.report(Reason::Invalid, format_args!("has a key that {fault}"), format.help);
        }
        self
    }

    pub fn one_of(&self, values: &[&str]) -> &Self {
        if self.is_set() && !values.contains(&self.text()) && self.has_room() {
            let all = listed(values.iter().map(|value| format!("`{value}`")), "or");
            let nearest = suggest::nearest(self.text(), values.iter().copied()).map(|value| format!("`{value}`"));
            let detail = format_args!("is {}, but must be {all}", self.shown());
            self.report(Reason::Unsupported, detail, format_args!("write {}", nearest.as_ref().unwrap_or(&all)));
        }
        self
    }

    pub fn required_one_of(&self, values: &[&str]) -> &Self {
        if !self.is_set() {
            let all = listed(values.iter().map(|value| format!("`{value}`")), "or");
            self.report(Reason::Required, "is required", format_args!("add it, as {all}"));
        }
        self.one_of(values)
    }

    pub fn within(&self, range: RangeInclusive<i64>) -> &Self {
        let (least, most) = (range.start(), range.end());
        let holds = self.int().is_some_and(|number| !range.contains(&number));
        self.invalid_if(holds, format_args!("must be from {least} to {most}"), "write a number in that range")
    }

    pub fn at_least(&self, least: i64) -> &Self {
        let holds = self.int().is_some_and(|number| number < least);
        self.invalid_if(holds, format_args!("must be at least {least}"), format_args!("write {least} or more"))
    }

    pub fn none_negative(&self, names: &[&'a str]) -> &Self {
        names.iter().fold(self, |_, name| {
            self.get(name).at_least(0);
            self
        })
    }

    pub fn at_most_items(&self, most: usize) -> &Self {
        self.invalid_if(self.count() > most, format_args!("must have at most {}", counted(most, "item")), "remove some")
    }

    pub fn at_most_bytes(&self, most: usize) -> &Self {
        self.invalid_if(self.text().len() > most, format_args!("must be at most {most} bytes long"), "shorten it")
    }

    pub fn at_most_one(&self, names: &[&'a str]) -> &Self {
        let mut set = names.iter().filter(|name| self.has(name));
        if let (Some(first), Some(second)) = (set.next(), set.next()) {
            let detail = format_args!("must not be set together with `{first}`");
            self.get(second).report(Reason::Invalid, detail, "keep only one of them");
        }
        self
    }

    /// Holds whether or not the field itself is set.
    pub fn exactly_one(&self, names: &[&'a str]) -> &Self {
        if !names.iter().any(|name| self.has(name)) {
            let all = listed(names.iter().map(|name| format!("`{name}`")), "or");
            self.report(Reason::Required, format_args!("needs one of {all}"), "add one of them");
        }
        self.at_most_one(names)
    }
}

/// On keys this short, a plain loop is several times as fast as `split_once`.
fn split_first(dotted: &str) -> Option<(&str, &str)> {
    let dot = dotted.bytes().position(|byte| byte == b'.')?;
    dotted.get(..dot).zip(dotted.get(dot + 1..))
}

/// Reports each field whose key an earlier one has. `what` names the key: "port and protocol".
pub fn unique_by<'a, Key: Eq + Hash>(fields: impl IntoIterator<Item = (Key, Field<'a>)>, what: &str) {
    let mut seen = HashSet::new();
    for (key, field) in fields {
        let demand = format_args!("must not repeat the {what} of an earlier item");
        field.invalid_if(!seen.insert(key), demand, "change it, or remove one of the two");
    }
}

/// The same for strings, among those that are set.
pub fn unique<'a>(fields: impl IntoIterator<Item = Field<'a>>, what: &str) {
    unique_by(fields.into_iter().filter(Field::is_set).map(|field| (field.text(), field)), what);
}
