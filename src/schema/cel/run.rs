//! Walks a value beside its schema, and runs each node's rules on it.

use std::collections::HashMap;
use std::ops::ControlFlow;

use serde_json::Value;

use super::types::{self, IMPLIED_METADATA};
use super::{CompiledRule, Validation, field_path};
use crate::bounded::Bounded;
use crate::cel::RuntimeError;
use crate::path::Trail;
use crate::schema::{ListType, Reason, Schema, Violation};
use crate::words::shortened;

/// The most that all rules together may cost on one object.
const OBJECT_BUDGET: u64 = 10_000_000;
const LONGEST_WORDING: usize = 200;

/// Runs every rule at and below `schema`, which may be any node, on a pruned and defaulted `value`.
/// `previous` is what the value replaces. Each failure is a `Reason::Rule` at the node that carries the
/// rule (or at its `fieldPath`), whose demand names the rule or its fixed message and never quotes the value.
/// A rule that does not compile is passed over.
pub fn validate(schema: &Schema, value: &Value, previous: Option<&Value>) -> Vec<Violation> {
    Walk::run(schema, value, previous, false)
}

/// Like `validate`, but a demand is worded by the rule's `messageExpression`, which may quote the value.
pub fn explain(schema: &Schema, value: &Value, previous: Option<&Value>) -> Vec<Violation> {
    Walk::run(schema, value, previous, true)
}

/// A default must pass both as an update of itself and as a new value.
pub fn validate_default(schema: &Schema, default: &Value) -> Vec<Violation> {
    let as_update = explain(schema, default, Some(default));
    if as_update.is_empty() { explain(schema, default, None) } else { as_update }
}

/// Runs one of a node's own rules, by its place in `written`. One that fails to run is not passed, and one
/// that does not apply is. `None` if it does not compile.
pub fn passes(schema: &Schema, index: usize, value: &Value, previous: Option<&Value>) -> Option<bool> {
    let compiled = schema.rules.compiled(types::declared(schema)?).get(index)?;
    let (program, previous) = (compiled.rule.program.as_ref()?, previous.filter(|previous| !previous.is_null()));
    let applies = !value.is_null() && applies(schema.rules.written.get(index)?, compiled, previous);
    Some(!applies || program.test(value, previous).result == Ok(true))
}

fn applies(written: &Validation, compiled: &CompiledRule, previous: Option<&Value>) -> bool {
    previous.is_some() || !compiled.is_transition || written.has_optional_old_self
}

/// It breaks off, as the API server does, once a rule or the object has run out of budget.
struct Walk {
    budget: u64,
    may_quote_values: bool,
    found: Bounded<Violation>,
}

impl Walk {
    fn run(schema: &Schema, value: &Value, previous: Option<&Value>, may_quote_values: bool) -> Vec<Violation> {
        let mut walk = Self { budget: OBJECT_BUDGET, may_quote_values, found: Bounded::default() };
        let _ = walk.node(schema, false, value, previous, Trail::Root);
        walk.found.into_vec()
    }

    /// `is_implied` marks a `metadata` in whose place its resource's type has the stock one.
    fn node(
        &mut self,
        schema: &Schema,
        is_implied: bool,
        value: &Value,
        previous: Option<&Value>,
        trail: Trail<'_>,
    ) -> ControlFlow<()> {
        // No rule runs on a null, nor at or below a node that its parent's type does not show.
        if !schema.holds_rules || value.is_null() || !types::is_typed(schema) {
            return ControlFlow::Continue(());
        }
        let previous = previous.filter(|previous| !previous.is_null());
        self.rules(schema, value, previous, trail)?;
        match (value, &schema.items) {
            (Value::Object(fields), _) => {
                for (key, field) in
                    fields.iter().filter(|(key, _)| !is_implied || IMPLIED_METADATA.contains(&key.as_str()))
                {
                    let Some(child) = schema.child(key) else { continue };
                    let previous = previous.and_then(|previous| previous.get(key));
                    let is_implied = key == "metadata" && types::has_implied_fields(schema);
                    self.node(child, is_implied, field, previous, trail.key(key))?;
                }
            }
            (Value::Array(items), Some(child)) if child.holds_rules => {
                let is_keyed = matches!(schema.list_type, ListType::Map(_));
                let earlier = previous.filter(|_| is_keyed).and_then(Value::as_array).into_iter().flatten().rev();
                let earlier: HashMap<_, _> = earlier.map(|item| (schema.list_type.identity(item), item)).collect();
                for (index, item) in items.iter().enumerate() {
                    let previous =
                        (!earlier.is_empty()).then(|| earlier.get(&schema.list_type.identity(item))).flatten();
                    self.node(child, false, item, previous.copied(), trail.index(index))?;
                }
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn rules(&mut self, schema: &Schema, value: &Value, previous: Option<&Value>, trail: Trail<'_>) -> ControlFlow<()> {
        let declared = (!schema.rules.written.is_empty()).then(|| types::declared(schema)).flatten();
        let compiled = declared.map(|declared| schema.rules.compiled(declared)).unwrap_or_default();
        for (written, compiled) in schema.rules.written.iter().zip(compiled) {
            let Some(program) = compiled.rule.program.as_ref().filter(|_| applies(written, compiled, previous)) else {
                continue;
            };
            if self.found.is_full() {
                return ControlFlow::Break(());
            }
            let run = program.test(value, previous);
            let Some(budget) = self.budget.checked_sub(run.cost) else {
                let detail = "must be smaller: the rules cost more to run on this object than the API server allows";
                self.found.push(Violation::new(trail, Reason::Rule, detail));
                return ControlFlow::Break(());
            };
            self.budget = budget;
            match run.result {
                Ok(true) => {}
                Ok(false) => {
                    let path = trail.path().join(&field_path::resolve(&written.field_path, schema).unwrap_or_default());
                    let computed = self.computed_message(compiled, value, previous);
                    self.found.push(Violation::new(path, Reason::Rule, detail(written, computed.as_deref())));
                }
                Err(error) => {
                    let detail =
                        format!("must pass the rule `{}`, which fails to run: {error}", one_line(&written.rule));
                    self.found.push(Violation::new(trail, Reason::Rule, detail));
                    if error == RuntimeError::OverBudget {
                        return ControlFlow::Break(());
                    }
                }
            }
        }
        ControlFlow::Continue(())
    }

    /// What the `messageExpression` gives, unless it fails or gives anything but one line of text.
    fn computed_message(&mut self, compiled: &CompiledRule, value: &Value, previous: Option<&Value>) -> Option<String> {
        let run = compiled.message.as_ref().filter(|_| self.may_quote_values)?.program.as_ref()?.text(value, previous);
        self.budget = self.budget.saturating_sub(run.cost);
        run.result.ok().filter(|message| message.trim().lines().count() == 1)
    }
}

fn detail(written: &Validation, computed: Option<&str>) -> String {
    match computed.unwrap_or(&written.message).trim() {
        "" => format!("must pass the rule `{}`", one_line(&written.rule)),
        message => format!("must pass the rule \"{}\"", one_line(message)),
    }
}

fn one_line(text: &str) -> String {
    shortened(text.trim(), LONGEST_WORDING).split_whitespace().collect::<Vec<_>>().join(" ")
}
