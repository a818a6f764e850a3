//! The policy's own CEL rules.

use serde_json::Value;

use super::{ObjectWrite, User, Wildcard, any_matches, left_to_the_webhook};
use crate::cel::{Program, RuntimeError};
use crate::finding::{Finding, Rule};
use crate::manifest::Document;
use crate::words::shortened;

pub const VARIABLES: [&str; 3] = ["object", "oldObject", "request"];

#[derive(Debug)]
pub struct Check {
    /// `policy/NAME`, with the check's severity.
    pub rule: Rule,
    /// Empty for every kind.
    pub kinds: Vec<Wildcard>,
    pub source: String,
    pub program: Program,
    pub message: Option<String>,
}

impl Check {
    pub(super) fn applies_to(&self, document: &Document) -> bool {
        any_matches(&self.kinds, [document.kind()])
    }

    pub(super) fn run(&self, write: &ObjectWrite<'_>, user: Option<User<'_>>) -> Option<Finding> {
        if !self.applies_to(write.document) {
            return None;
        }
        let ([object, old_object, request], source) = (VARIABLES, shortened(self.source.trim(), 200));
        let variables = [
            (object, &*write.object),
            (old_object, write.old.unwrap_or(&Value::Null)),
            (request, &write.request(user)),
        ];
        let finding = |message: String| Finding::of_policy_rule(self.rule.clone(), "metadata.name", message);
        match self.program.test_over(&variables).result {
            Ok(true) => None,
            _ if user.is_none() && self.reads_user() => Some(left_to_the_webhook(format!(
                "{} was not run, because it depends on who applies this object",
                self.rule.id
            ))),
            Ok(false) => {
                let message =
                    self.message.clone().unwrap_or_else(|| "this object fails a check in the policy".to_owned());
                Some(finding(message).help(format!("change the object so that `{source}` is true")))
            }
            Err(error) => {
                let advice = if matches!(error, RuntimeError::Missing(_)) { "set that field, or " } else { "" };
                let finding = finding(format!("the policy's check fails with an error on this object: {error}"));
                Some(finding.help(format!("{advice}ask the policy's owner to fix `{source}`")))
            }
        }
    }

    fn reads_user(&self) -> bool {
        self.source.contains("userInfo")
    }
}
