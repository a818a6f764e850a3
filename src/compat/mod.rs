//! Does one schema accept and keep all that another does? If not, an object that shows it.
//!
//! `survey` lists the differences. `prove` turns each into a question, "is there an object that the
//! old schema accepts and that is so at this field?", in the language of `claim`, and `solver`
//! answers it. A witness is run through both schemas before anyone sees it.

mod claim;
mod difference;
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

use std::sync::Arc;

use crate::bounded::MOST_FOR_ONE_OBJECT;
use crate::budget::Budget;
use crate::schema::Schema;
pub use difference::{Change, Difference};
pub use field::{Field, Hop};
pub use harm::{Harm, losses};
pub use keywords::Keyword;
pub use prove::Witness;
pub use solver::Allowance;
use solver::Miss;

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
}

impl Comparison {
    pub fn new(old: &Arc<Schema>, new: &Arc<Schema>) -> Self {
        Self { old: standard::completed(old), new: standard::completed(new) }
    }

    /// Each difference that could matter, parents first, without asking whether it does.
    pub fn differences(&self) -> Vec<Difference<'_>> {
        survey::survey(&self.old, &self.new)
    }

    /// Settles each difference. Below a field whose type breaks, nothing more is said.
    pub fn verdicts<'a>(
        &'a self,
        api_version: &'a str,
        kind: &'a str,
        allowance: Allowance,
        budget: &'a Budget,
    ) -> Vec<(Difference<'a>, Compatibility)> {
        let mut prover = None;
        let mut retyped: Option<Field> = None;
        let mut verdicts = Vec::new();
        let mut unsafe_count = 0;
        for mut difference in self.differences() {
            if unsafe_count > MOST_FOR_ONE_OBJECT {
                break;
            } else if unsafe_count == MOST_FOR_ONE_OBJECT {
                difference.change = Change::TooMany;
                difference.route.truncate(1);
            }
            let field = difference.field();
            if retyped.as_ref().is_some_and(|retyped| field.0.starts_with(&retyped.0)) {
                continue;
            }
            let prover = prover
                .get_or_insert_with(|| prove::Prover::new(&self.old, &self.new, api_version, kind, allowance, budget));
            let verdict = match prover.settle(&difference) {
                Ok(witness) => Compatibility::Breaking(witness),
                Err(Miss::Impossible) => Compatibility::Safe,
                Err(Miss::Unsure(reason)) => Compatibility::Unproven(reason),
            };
            if difference.change == Change::Keyword(Keyword::Type) && matches!(verdict, Compatibility::Breaking(_)) {
                retyped = Some(field);
            }
            unsafe_count += usize::from(!matches!(verdict, Compatibility::Safe));
            verdicts.push((difference, verdict));
        }
        verdicts
    }
}
