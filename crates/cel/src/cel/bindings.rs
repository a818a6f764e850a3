//! The variables of an admission policy: those of the request, and those that the policy defines.

use serde_json::Value as Json;

use super::declared::ANY;
use super::eval::{Text, Value};
use super::{Program, RuntimeError};

/// For programs from [`super::Environment::compile_over`].
pub struct Bindings<'a> {
    given: Vec<(&'a str, Value<'a>)>,
    /// The entries of `variables`.
    defined: Vec<(Value<'a>, Value<'a>)>,
}

impl<'a> Bindings<'a> {
    pub fn new(given: impl IntoIterator<Item = (&'a str, &'a Json)>) -> Self {
        let given = given.into_iter().filter_map(|(name, json)| Some((name, Value::view(json, &ANY).ok()?)));
        Self { given: given.collect(), defined: Vec::new() }
    }

    /// Makes the program's value `variables.NAME`. If it has none, only what reads that variable fails.
    pub fn define(&mut self, name: &'a str, program: &'a Program) -> Result<(), RuntimeError> {
        let value = self.run(program, Ok)?;
        self.defined.push((Value::String(Text::Borrowed(name)), value));
        Ok(())
    }

    pub fn test(&self, program: &'a Program) -> Result<bool, RuntimeError> {
        self.run(program, |value| value.as_bool())
    }

    pub fn text(&self, program: &'a Program) -> Result<String, RuntimeError> {
        self.run(program, |value| value.as_str().map(str::to_owned))
    }

    fn run<T>(
        &self,
        program: &'a Program,
        finish: fn(Value<'a>) -> Result<T, RuntimeError>,
    ) -> Result<T, RuntimeError> {
        crdgate_common::budget::spend(self.defined.len()).map_err(|_| RuntimeError::OverBudget)?;
        let all = self.given.iter().cloned().chain([("variables", Value::map(self.defined.clone())?)]);
        program.run(|evaluator| evaluator.bind_all(all), finish).result
    }
}
