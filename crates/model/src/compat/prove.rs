//! Settling one difference: a witness, a proof that there is none, or the reason for neither.

use std::sync::Arc;

use crdgate_cel::cel::ast::{Expr, Kind as Syntax};
use crdgate_common::budget;
use crdgate_common::json::size::bytes_in_memory;
use crdgate_common::path::{Path, Trail};
use serde_json::Value;

use super::claim::{Claim, Fact, Tests, default_of};
use super::difference::{Change, Difference, Stop};
use super::field::{Field, Hop};
use super::harm::Harm;
use super::keywords::{self, Keyword};
use super::kind::{Kind, kinds};
use super::rules::{self, AFTER, BEFORE, Rule};
use super::solver::{Miss, Solver};
use super::standard::root_claims;
use crate::schema::{ListType, Reason, Schema, Type};
use crate::write::Write;

const UNCONFIRMED: Miss = Miss::Unsure("the example that it found turned out not to show a difference");
const LEFT_TO_FORMAT: Miss = Miss::Unsure(
    "with a format set, the API server still accepts the old type, although clients and CEL rules will not expect it",
);

#[derive(Debug)]
pub struct Witness {
    pub object: Value,
    /// Where the harm is to an update: what `object` is updated to.
    pub update: Option<Value>,
    /// What the new schema asks of the field, where it refuses the object rather than strip it.
    pub detail: Option<String>,
    /// The value that it refuses.
    pub refused: Option<Value>,
    /// Another field at which the new schema refuses the object, for another change.
    pub also_refused_at: Option<Field>,
}

pub struct Prover<'a> {
    old: &'a Schema,
    under_old: Write<'a>,
    under_new: Write<'a>,
    api_version: &'a str,
    kind: &'a str,
    root_claims: Vec<Claim<'a>>,
    solver: Solver<'a>,
    /// Whether a witness must pass the new schema everywhere but at the field in question.
    isolates: bool,
}

impl<'a> Prover<'a> {
    pub fn new(old: &'a Schema, new: &'a Schema, api_version: &'a str, kind: &'a str) -> Self {
        Self {
            old,
            under_old: Write::new(old),
            under_new: Write::new(new),
            api_version,
            kind,
            root_claims: root_claims(api_version, kind),
            solver: Solver::new(),
            isolates: false,
        }
    }

    /// A witness that is harmed at its own field alone, if there is one.
    pub fn isolate(&mut self, difference: &Difference<'a>) -> Option<Witness> {
        self.isolates = true;
        let witness = self.settle(difference).ok();
        self.isolates = false;
        witness.filter(|witness| witness.also_refused_at.is_none())
    }

    /// A witness that has `value` in the field, where that is refused for this difference and for no other.
    pub fn with_value(&mut self, difference: &Difference<'a>, value: Value) -> Option<Witness> {
        self.isolates = true;
        let object = self.object_with(&difference.route, Claim::among([value])).ok()?;
        let refusals = Harm::of(&object, self.under_new).since(self.old).refusals;
        let is_for_it = refusals.len() == 1 && refusals.iter().all(|it| is_cause(&difference.change, it.reason));
        self.confirm(difference, object, None).ok().filter(|_| is_for_it)
    }

    pub fn settle(&mut self, difference: &Difference<'a>) -> Result<Witness, Miss> {
        let Difference { route, old, new, .. } = difference;
        let (parents, name) = match route.split_last() {
            Some((Stop { hop: Some(Hop::Property(name)), .. }, parents)) => (parents, name.as_str()),
            _ => (&route[..], ""),
        };
        let not_null = !Claim::is(Kind::Null);
        let (route, goal) = match &difference.change {
            Change::Removed => (&route[..], Claim::constant(true)),
            Change::UnknownPruned => {
                (&route[..], !Claim::from(Fact::OtherFields(vec![old, new], Claim::constant(false))))
            }
            Change::Required if is_absence_harmless(parents, name, Write::new(new)) => {
                return Err(Miss::Impossible);
            }
            Change::Required => (parents, Claim::all([Claim::is(Kind::Object), !Claim::has(name)])),
            Change::NullRefused => (&route[..], Claim::is(Kind::Null)),
            Change::NullKept => return self.settle_kept_null(difference),
            Change::Keyword(Keyword::Enum) if new.is_nullable => {
                (&route[..], !Claim::valid(new, new, Some(Keyword::Enum)))
            }
            Change::Keyword(Keyword::Format) if new.limit_outside_format().is_some() => {
                (&route[..], Claim::any([Kind::Integer, Kind::Fraction].map(Claim::is)))
            }
            Change::Keyword(Keyword::Type) => return self.settle_type(difference),
            Change::Keyword(Keyword::Embedding) => (&route[..], not_embeddable(new)),
            Change::Keyword(keyword) => (&route[..], Claim::all([not_null, !Claim::valid(new, new, Some(*keyword))])),
            Change::Rule(index) => return self.settle_rule(difference, *index),
            Change::Default | Change::MergeStrategy => return Err(Miss::Impossible),
        };
        let missing = Some(name).filter(|_| difference.change == Change::Required);
        let goal = Claim::all(
            [goal].into_iter().chain(
                route
                    .last()
                    .zip(missing)
                    .filter(|_| self.isolates)
                    .map(|(parent, name)| passes_beside(parent.new, Some(name))),
            ),
        );
        let object = self.object_with(route, goal)?;
        self.confirm(difference, object, None)
    }

    /// A whole object that the old schema accepts, with a value at the end of `route` for which `goal` holds.
    fn object_with(&mut self, route: &[Stop<'a>], goal: Claim<'a>) -> Result<Value, Miss> {
        let claims = [along(route, goal, self.isolates)].into_iter().chain(self.root_claims.iter().cloned());
        self.solver.answer(self.old, claims.collect())
    }

    fn settle_type(&mut self, difference: &Difference<'a>) -> Result<Witness, Miss> {
        let Difference { route, new, .. } = difference;
        let refused = !Claim::any([Claim::is(Kind::Null), Claim::valid(new, new, Some(Keyword::Type))]);
        match self.object_with(route, refused) {
            Err(Miss::Impossible) if new.format.is_some() => {
                let unintended = !Claim::any(kinds(new).chain([Kind::Null]).map(Claim::is));
                self.object_with(route, unintended).and(Err(LEFT_TO_FORMAT))
            }
            outcome => self.confirm(difference, outcome?, None),
        }
    }

    /// Manifests often hold `field: null`. It used to count as absent.
    fn settle_kept_null(&mut self, difference: &Difference<'a>) -> Result<Witness, Miss> {
        let Some((Stop { hop: Some(Hop::Property(name)), .. }, parents)) = difference.route.split_last() else {
            return Err(Miss::Impossible);
        };
        let without = Claim::all([Claim::is(Kind::Object), !Claim::has(name)]);
        let mut object = self.object_with(parents, without.clone()).or(Err(Miss::Impossible))?;
        let is_refused = |object: &Value| !Harm::of(object, self.under_new).since(self.old).refusals.is_empty();
        let parent =
            locate(&object, parents, &without, Trail::Root).filter(|_| !is_refused(&object)).ok_or(Miss::Impossible)?;
        if let Some(Value::Object(fields)) = parent.find_mut(&mut object) {
            fields.insert(name.clone(), Value::Null);
        }
        if is_refused(&object) {
            self.confirm(difference, object, None).or(Err(Miss::Impossible))
        } else {
            Err(Miss::Impossible)
        }
    }

    fn settle_rule(&mut self, difference: &Difference<'a>, index: usize) -> Result<Witness, Miss> {
        let unreadable = Miss::Unsure("it cannot run this rule");
        let rule = Rule::at(difference.new, index).filter(Rule::can_run).ok_or(unreadable)?;
        let mut outcome = Err(Miss::Impossible);
        if rule.runs_on_creation() {
            let fails = rule.creation_claims(&difference.altered).map(|passes| !passes);
            let goal = Claim::all([!Claim::is(Kind::Null)].into_iter().chain(fails));
            outcome =
                self.object_with(&difference.route, goal).and_then(|object| self.confirm(difference, object, None));
        }
        if outcome.is_ok() || !rule.compares_with_old() || self.is_implied_by_immutability(difference, rule) {
            return outcome;
        }
        match self.settle_transition(difference, rule) {
            Err(Miss::Impossible) => outcome,
            settled => settled,
        }
    }

    /// Whether the old schema, here or further up, forbade any change, and the rule passes where there is none.
    fn is_implied_by_immutability(&mut self, difference: &Difference<'a>, rule: Rule<'a>) -> bool {
        if !difference.route.iter().any(|stop| rules::of(stop.old).any(|old| old.forbids_any_change())) {
            return false;
        }
        // A set or a map list may be reordered and still be equal, which a rule that looks into it could tell.
        let looks_into =
            |part: &Expr| matches!(part.kind, Syntax::Index { .. } | Syntax::Call { .. } | Syntax::Macro(_));
        if rule.written.has_optional_old_self
            || (has_unordered_list(difference.old) && rule.expr.descendants().any(looks_into))
        {
            return false;
        }
        let fails = rule.no_change_claims(&difference.altered).map(|passes| !passes);
        let goal = Claim::all([!Claim::is(Kind::Null)].into_iter().chain(fails));
        rule.forbids_any_change() || matches!(self.object_with(&difference.route, goal), Err(Miss::Impossible))
    }

    /// Solves for both sides of an update as one object, then sets the first in a whole object.
    fn settle_transition(&mut self, difference: &Difference<'a>, rule: Rule<'a>) -> Result<Witness, Miss> {
        let side = Arc::new(difference.old.clone());
        let mut pair = Schema::default();
        pair.r#type = Some(Type::Object);
        pair.properties = [AFTER, BEFORE].map(|name| (name.to_owned(), Arc::clone(&side))).into();
        pair.required = vec![AFTER.to_owned(), BEFORE.to_owned()];
        let mut claims: Vec<Claim<'_>> = rule.update_claims(&difference.altered).map(|passes| !passes).into();
        for name in [AFTER, BEFORE] {
            let standard = if side.is_root { root_claims(self.api_version, self.kind) } else { Vec::new() };
            claims.push(Claim::with_field(name, Claim::all(standard.into_iter().chain([!Claim::is(Kind::Null)]))));
        }
        let transitions = rules::of(difference.old).filter(|old| old.compares_with_old());
        claims.extend(transitions.flat_map(|old| old.update_claims(&[])));
        let sides = Solver::new().answer(&pair, claims)?;
        let before = Claim::among([sides[BEFORE].clone()]);
        let object = self.object_with(&difference.route, before.clone()).or(Err(UNCONFIRMED))?;
        let mut update = object.clone();
        let place = locate(&object, &difference.route, &before, Trail::Root).ok_or(UNCONFIRMED)?;
        *place.find_mut(&mut update).ok_or(UNCONFIRMED)? = sides[AFTER].clone();
        self.confirm(difference, object, Some(update))
    }

    /// Runs a candidate through both schemas as the server would.
    fn confirm(&mut self, difference: &Difference<'a>, object: Value, update: Option<Value>) -> Result<Witness, Miss> {
        let fields = |stop: &Stop<'_>| stop.old.properties.len() + stop.new.properties.len() + stop.new.required.len();
        budget::spend(difference.route.iter().map(fields).sum()).or(Err(UNCONFIRMED))?;
        budget::allocate(bytes_in_memory(&object)).or(Err(UNCONFIRMED))?;
        let accepted = |object: &Value, previous: Option<&Value>| {
            let written = self.under_old.replacing(previous).run(object.clone());
            let was_valid = written.violations.iter().all(|found| found.reason == Reason::LimitOutsideFormat);
            (written.pruned.is_empty() && was_valid).then_some(written.stored).ok_or(UNCONFIRMED)
        };
        let stored = accepted(&object, None)?;
        let harms = match &update {
            Some(update) => {
                accepted(update, Some(&stored))?;
                vec![Harm::of(update, self.under_new.replacing(Some(&self.under_new.run(object.clone()).stored)))]
            }
            None => vec![
                Harm::of(&stored, self.under_new),
                Harm { losses: Vec::new(), ..Harm::of(&object, self.under_new) },
            ],
        };
        let harms: Vec<Harm> = harms.into_iter().map(|harm| harm.since(self.old)).collect();
        let field = difference.field();
        let is_rule = matches!(difference.change, Change::Rule(_));
        let refusals = harms.iter().flat_map(|harm| &harm.refusals).filter(|refusal| field.contains(&refusal.path));
        let refusal =
            refusals.min_by_key(|refusal| (!is_cause(&difference.change, refusal.reason), refusal.path.steps().len()));
        let is_lost = harms.iter().flat_map(|harm| &harm.losses).any(|path| field.contains(path));
        // Another change may keep the server from running a rule, or a kept null may break its parent.
        let is_indirect =
            (is_rule || difference.change == Change::NullKept) && harms.iter().any(|harm| !harm.is_none());
        if refusal.is_none() && !is_lost && !is_indirect {
            return Err(UNCONFIRMED);
        }
        let refused = refusal.and_then(|refusal| refusal.path.find(&stored)).cloned();
        let mut refusals = harms.iter().flat_map(|harm| &harm.refusals);
        let also_refused_at =
            refusals.find(|refusal| !field.contains(&refusal.path) && difference.change != Change::NullKept);
        let also_refused_at = also_refused_at.map(|refusal| Field::of(&refusal.path, self.old));
        Ok(Witness { object, update, detail: refusal.map(|refusal| refusal.detail.clone()), refused, also_refused_at })
    }
}

fn is_cause(change: &Change, reason: Reason) -> bool {
    matches!(
        (change, reason),
        (Change::Keyword(Keyword::Type), Reason::Type)
            | (Change::Keyword(Keyword::Enum), Reason::Enum)
            | (Change::Keyword(Keyword::Bounds), Reason::Range | Reason::TooSmall | Reason::TooLarge)
            | (Change::Keyword(Keyword::Pattern), Reason::Pattern)
            | (Change::Keyword(Keyword::Format), Reason::Format | Reason::LimitOutsideFormat)
            | (Change::Keyword(Keyword::Uniqueness), Reason::Duplicate)
            | (Change::Keyword(Keyword::Branches), Reason::Combination)
            | (Change::Rule(_), Reason::Rule)
    )
}

/// Whether the new schema fills the field in with a default that it accepts.
fn is_absence_harmless(parents: &[Stop<'_>], name: &str, field: Write<'_>) -> bool {
    let default = parents.last().and_then(|parent| default_of(parent.new, name));
    default.is_some_and(|default| field.run(default.clone()).violations.is_empty())
}

fn not_embeddable(new: &Schema) -> Claim<'_> {
    let lacks =
        ["apiVersion", "kind"].into_iter().filter(|name| default_of(new, name).is_none()).map(|name| !Claim::has(name));
    let is_empty = ["apiVersion", "kind"].map(|name| Claim::with_field(name, Claim::among(["".into()])));
    let otherwise = !Claim::valid(new, new, Some(Keyword::Embedding));
    Claim::all([Claim::is(Kind::Object), Claim::any(lacks.chain(is_empty).chain([otherwise]))])
}

fn has_unordered_list(node: &Schema) -> bool {
    node.list_type != ListType::Atomic || node.children().any(|child| has_unordered_list(child))
}

/// A claim about the root: somewhere at the end of `route`, `goal` holds.
fn along<'a>(route: &[Stop<'a>], goal: Claim<'a>, is_isolated: bool) -> Claim<'a> {
    route.iter().zip(route.iter().skip(1)).rev().fold(goal, |goal, (parent, stop)| {
        let reached = match &stop.hop {
            Some(Hop::Property(name)) => Claim::with_field(name, goal),
            Some(Hop::Items) => Claim::some_item(goal),
            _ => !Claim::from(Fact::OtherFields(vec![parent.old, parent.new], !goal)),
        };
        let beside = is_isolated.then(|| match &stop.hop {
            Some(Hop::Property(name)) => passes_beside(parent.new, Some(name)),
            _ => passes_beside(parent.new, None),
        });
        Claim::all([reached].into_iter().chain(beside))
    })
}

/// A node of the new schema accepts a value, but for its field `name`, or else its items and the values of its map.
fn passes_beside<'a>(node: &'a Schema, name: Option<&str>) -> Claim<'a> {
    let own = Keyword::ALL.into_iter().filter(|keyword| *keyword != Keyword::Children);
    let own = own.map(|keyword| Claim::valid(node, node, Some(keyword)));
    let is_beside = |claim: &Claim<'a>| match &*claim.fact {
        Fact::Has(field) | Fact::Field(field, _) => Some(field.as_str()) != name,
        _ => false,
    };
    Claim::all(own.chain(keywords::claims(node, node, Keyword::Children, Kind::Object).into_iter().filter(is_beside)))
}

/// The first place along `route` at which `goal` holds.
fn locate(value: &Value, route: &[Stop<'_>], goal: &Claim<'_>, trail: Trail<'_>) -> Option<Path> {
    let Some(rest) = route.get(1..).filter(|rest| !rest.is_empty()) else {
        return goal.allows(value, Tests::Skip).then(|| trail.path());
    };
    match (&rest.first()?.hop, value) {
        (Some(Hop::Property(name)), _) => locate(value.get(name)?, rest, goal, trail.key(name)),
        (_, Value::Array(items)) => {
            items.iter().enumerate().find_map(|(index, item)| locate(item, rest, goal, trail.index(index)))
        }
        (_, Value::Object(fields)) => fields.iter().find_map(|(key, field)| locate(field, rest, goal, trail.key(key))),
        _ => None,
    }
}
