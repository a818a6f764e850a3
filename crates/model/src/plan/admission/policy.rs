//! The expressions of a ValidatingAdmissionPolicy, and the match conditions that webhooks have too.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use crdgate_cel::cel::{Bindings, Environment, Program, RuntimeError};
use crdgate_common::json::{items, text};
use crdgate_common::kube_version::KubeVersion;
use crdgate_common::words::Values;
use serde_json::Value;

use super::Attributes;
use super::filled::UNKNOWN_FIELDS;

/// An expression that reads `authorizer` does not compile, and so has no outcome.
const VARIABLES: [&str; 6] = ["object", "oldObject", "request", "params", NAMESPACE_OBJECT, "variables"];
const NAMESPACE_OBJECT: &str = "namespaceObject";

/// Ordered so that the outcome of several validations is the greatest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    /// A match condition is false.
    Skipped,
    Passed,
    /// It depends on what only the API server knows.
    Unknown,
    /// An expression fails with this error, so the failure policy decides.
    Erred(String),
    /// Holds the validation's message.
    Failed(String),
}

/// Compiles each expression once.
pub struct Expressions {
    environment: Environment,
    compiled: RefCell<HashMap<String, Option<Rc<Program>>>>,
}

struct Evaluation<'a> {
    bindings: Bindings<'a>,
    /// What has no value here, though it has one in the API server.
    unknown: Vec<&'a str>,
    /// A variable reads a field that the API server assigns.
    reads_assigned_field: bool,
}

impl Expressions {
    pub fn new(target: KubeVersion) -> Self {
        Self { environment: Environment::untyped(target), compiled: RefCell::default() }
    }

    fn compile(&self, source: &Value) -> Option<Rc<Program>> {
        let source = source.as_str()?;
        if let Some(known) = self.compiled.borrow().get(source) {
            return known.clone();
        }
        let program = self.environment.compile_over(source, &VARIABLES).ok().map(Rc::new);
        self.compiled.borrow_mut().insert(source.to_owned(), program.clone());
        program
    }

    /// Runs the `matchConditions` and `validations` of a policy's spec or of a webhook.
    pub fn run(&self, spec: &Value, request: &Attributes<'_>, params: &Value, values: Values) -> Outcome {
        let compiled = |list: &str| -> Vec<(&Value, Option<Rc<Program>>)> {
            items(&spec[list]).iter().map(|entry| (entry, self.compile(&entry["expression"]))).collect()
        };
        let [variables, conditions, validations] = ["variables", "matchConditions", "validations"].map(compiled);
        let messages: Vec<_> = validations.iter().map(|(entry, _)| self.compile(&entry["messageExpression"])).collect();
        let described = request.request();
        let namespace = request.namespace_object.or((!request.resource.namespaced).then_some(&Value::Null));
        let old = request.old.unwrap_or(&Value::Null);
        let known = [("object", request.object), ("oldObject", old), ("request", &described), ("params", params)];
        let known = known.into_iter().chain(namespace.map(|namespace| (NAMESPACE_OBJECT, namespace)));
        let mut run = Evaluation {
            bindings: Bindings::new(known),
            unknown: vec![NAMESPACE_OBJECT, "userInfo"],
            reads_assigned_field: variables.iter().any(|(entry, _)| reads_assigned_field(entry)),
        };
        run.unknown.extend((request.resource.namespaced && request.namespace.is_empty()).then_some("namespace"));
        for (entry, program) in &variables {
            let outcome = program.as_ref().map(|program| run.bindings.define(text(&entry["name"]), program));
            if outcome.is_none_or(|outcome| outcome.is_err_and(|error| run.is_unknown(&error))) {
                run.unknown.push(text(&entry["name"]));
            }
        }

        let held: Vec<Outcome> =
            conditions.iter().map(|(entry, program)| run.test(entry, program.as_deref())).collect();
        if held.iter().any(|outcome| matches!(outcome, Outcome::Failed(_))) {
            return Outcome::Skipped;
        } else if held.contains(&Outcome::Unknown) {
            return Outcome::Unknown;
        } else if let Some(erred) = held.into_iter().find(|outcome| *outcome != Outcome::Passed) {
            return erred;
        }
        let mut worst = Outcome::Passed;
        for ((entry, program), message) in validations.iter().zip(&messages) {
            match run.test(entry, program.as_deref()) {
                Outcome::Failed(fixed) => {
                    // A message that an expression builds may quote any value.
                    let message = message.as_deref().filter(|_| values == Values::Quoted);
                    let built = message.and_then(|message| run.bindings.text(message).ok());
                    return Outcome::Failed(built.filter(|built| !built.trim().is_empty()).unwrap_or(fixed));
                }
                outcome => worst = worst.max(outcome),
            }
        }
        worst
    }
}

impl<'a> Evaluation<'a> {
    fn test(&self, entry: &Value, program: Option<&'a Program>) -> Outcome {
        let source = text(&entry["expression"]).trim();
        match program.map(|program| self.bindings.test(program)) {
            Some(Ok(true)) => Outcome::Passed,
            None => Outcome::Unknown,
            _ if reads_assigned_field(entry) || (self.reads_assigned_field && source.contains("variables")) => {
                Outcome::Unknown
            }
            Some(Err(error)) if self.is_unknown(&error) => Outcome::Unknown,
            Some(Err(error)) => Outcome::Erred(format!("`{source}` fails with an error: {error}")),
            Some(Ok(false)) => {
                Outcome::Failed(entry["message"].as_str().map_or_else(|| format!("`{source}` is false"), str::to_owned))
            }
        }
    }

    fn is_unknown(&self, error: &RuntimeError) -> bool {
        matches!(error, RuntimeError::Missing(name) if self.unknown.contains(&&**name))
            || *error == RuntimeError::OverBudget
    }
}

fn reads_assigned_field(entry: &Value) -> bool {
    UNKNOWN_FIELDS.iter().any(|field| text(&entry["expression"]).contains(field))
}
