//! Does one schema accept and keep all that another does? If not, an object that shows it.
//!
//! `survey` lists the differences. `prove` turns each into a question, "is there an object that the
//! old schema accepts and that is so at this field?", in the language of `claim`, and `solver`
//! answers it. A witness is run through both schemas before anyone sees it.

mod claim;
mod described;
mod difference;
mod examples;
mod field;
mod harm;
mod keywords;
mod kind;
mod narrowing;
mod prove;
mod rules;
mod solver;
mod standard;
mod survey;
#[cfg(test)]
mod tests;

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crdgate_common::bounded::MOST_FOR_ONE_OBJECT;
use crdgate_common::budget;
use serde_json::Value;

use crate::schema::Schema;
use crate::write::Write;
pub use difference::{Change, Difference, Stop};
pub use examples::examples;
pub use field::{Field, Hop};
pub use harm::losses;
pub use keywords::Keyword;
pub use prove::Witness;
use solver::{Miss, OUT_OF_STEPS, OUT_OF_TRIES};

/// An old and a new schema for the same objects.
pub struct Comparison {
    old: Arc<Schema>,
    new: Arc<Schema>,
}

#[derive(Debug)]
pub enum Compatibility {
    /// No object is harmed by this difference.
    Safe,
    Breaking(Witness),
    /// Holds the reason.
    Unproven(&'static str),
    /// It was not settled, because of this limit.
    PastLimit(&'static str),
}

/// Why some differences could not be decided. Versions often share their schemas, and a vain search is the costliest.
#[derive(Default)]
pub struct Unproven(HashMap<usize, &'static str>);

impl Comparison {
    pub fn new(old: &Arc<Schema>, new: &Arc<Schema>) -> Self {
        Self { old: standard::completed(old), new: standard::completed(new) }
    }

    /// Each difference that could matter, parents first, without asking whether it does.
    pub fn differences(&self) -> Vec<Difference<'_>> {
        survey::survey(&self.old, &self.new)
    }

    /// Settles each difference, the plain ones first, and gives them in their order. Below a field whose type breaks,
    /// nothing more is said. Where the budget ends, those that were settled by then are given.
    pub fn verdicts<'a>(
        &'a self,
        api_version: &'a str,
        kind: &'a str,
        unproven: &mut Unproven,
    ) -> Vec<(Difference<'a>, Compatibility)> {
        let mut differences: Vec<_> = self.differences().into_iter().enumerate().collect();
        differences.sort_by_key(|(_, difference)| !difference.change.is_plain());
        let mut prover = LazyCell::new(|| prove::Prover::new(&self.old, &self.new, api_version, kind));
        let mut retyped: BTreeSet<Field> = BTreeSet::new();
        let mut verdicts = Vec::new();
        let mut unsafe_count = 0;
        for (position, difference) in differences {
            let field = difference.field();
            if retyped.range(..=&field).next_back().is_some_and(|retyped| field.0.starts_with(&retyped.0)) {
                continue;
            }
            let known = unproven.0.get(&position).map(|reason| Err(Miss::Unsure(reason)));
            let verdict = match known.unwrap_or_else(|| prover.settle(&difference)) {
                Err(Miss::Impossible) => Compatibility::Safe,
                _ if unsafe_count == MOST_FOR_ONE_OBJECT => {
                    Compatibility::PastLimit("of 1,000 breaking changes in one version")
                }
                Ok(witness) => Compatibility::Breaking(witness),
                Err(miss) if miss == OUT_OF_STEPS || (miss == OUT_OF_TRIES && difference.change.is_plain()) => {
                    Compatibility::PastLimit("on the search for an object that is refused")
                }
                Err(Miss::Unsure(reason)) => Compatibility::Unproven(unproven.0.entry(position).or_insert(reason)),
            };
            if budget::is_exhausted() || unsafe_count > MOST_FOR_ONE_OBJECT {
                break;
            } else if difference.change == Change::Keyword(Keyword::Type)
                && matches!(verdict, Compatibility::Breaking(_))
            {
                retyped.insert(field);
            }
            unsafe_count += usize::from(!matches!(verdict, Compatibility::Safe));
            verdicts.push((position, difference, verdict));
        }
        for (_, difference, verdict) in &mut verdicts {
            if let Compatibility::Breaking(witness) = verdict
                && witness.also_refused_at.is_some()
                && let Some(isolated) = budget::run_on_a_part(|| prover.isolate(difference)).flatten()
            {
                *witness = isolated;
            }
        }
        verdicts.sort_by_key(|(position, ..)| *position);
        verdicts.into_iter().map(|(_, difference, verdict)| (difference, verdict)).collect()
    }

    /// A witness whose value the schemas themselves name, if there is one. `roots` are the old and the new schema as
    /// they are written.
    pub fn described_witness<'a>(
        &'a self,
        api_version: &'a str,
        kind: &'a str,
        difference: &Difference<'a>,
        roots: [&Value; 2],
    ) -> Option<Witness> {
        if !matches!(difference.change, Change::Keyword(_) | Change::Rule(_))
            || difference.old.children().next().is_some()
        {
            return None;
        }
        let field = difference.field();
        let written = roots.map(|root| {
            field.0.iter().fold(root, |node, hop| match hop {
                Hop::Property(name) => &node["properties"][name],
                // The description of a list is often the only one of its items.
                Hop::Items if node["items"]["description"].is_null() && node["items"]["properties"].is_null() => node,
                Hop::Items => &node["items"],
                Hop::Values => &node["additionalProperties"],
            })
        });
        let accepts = |schema, value: &Value| Write::new(schema).run(value.clone()).violations.is_empty();
        let mut values = described::values(written, difference.new).into_iter();
        let value = values.find(|value| accepts(difference.old, value) && !accepts(difference.new, value))?;
        budget::run_on_a_part(|| {
            prove::Prover::new(&self.old, &self.new, api_version, kind).with_value(difference, value)
        })?
    }
}

/// The fields of `from` whose values a read through `to` prunes or empties.
pub fn lost_fields(from: &Arc<Schema>, to: &Arc<Schema>) -> BTreeSet<Field> {
    Comparison::new(from, to).differences().iter().filter_map(Difference::erased_field).collect()
}
