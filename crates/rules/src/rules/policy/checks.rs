//! The policy's own CEL rules.

use crdgate_cel::cel::ast::{Expr, Kind, Operator};
use crdgate_cel::cel::{Bindings, Program, RuntimeError};
use crdgate_common::words::shortened;
use crdgate_model::finding::{Finding, Rule};
use crdgate_model::manifest::Document;
use serde_json::Value;

use super::{ObjectWrite, User, Wildcard, any_matches, left_to_the_webhook};

const REQUEST: &str = "request";
pub const VARIABLES: [&str; 3] = ["object", "oldObject", REQUEST];

#[derive(Debug)]
pub struct PolicyCheck {
    /// `policy/NAME`, with the check's severity.
    pub rule: Rule,
    /// Empty for every kind.
    pub kinds: Vec<Wildcard>,
    pub source: String,
    pub program: Program,
    pub message: Option<String>,
}

impl PolicyCheck {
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
        match Bindings::new(variables).test(&self.program) {
            Ok(true) => None,
            _ if user.is_none() && may_read_user(self.program.expr()) => Some(left_to_the_webhook(format!(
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
}

/// Whether it uses `request` for anything but a named field other than `userInfo`.
fn may_read_user(expr: &Expr) -> bool {
    let is_request = |expr: &Expr| matches!(&expr.kind, Kind::Ident(name) if name == REQUEST);
    match &expr.kind {
        Kind::Select { operand, field, .. } | Kind::Has { operand, field } if is_request(operand) => {
            field == "userInfo"
        }
        Kind::Index { operand, index: key, .. } | Kind::Binary(Operator::In, key, operand) if is_request(operand) => {
            key.as_str().is_none_or(|key| key == "userInfo")
        }
        // Inside the macro, the name stands for an item.
        Kind::Macro(call) if call.variable == REQUEST || call.second.as_deref() == Some(REQUEST) => {
            may_read_user(&call.range)
        }
        _ => is_request(expr) || expr.children().any(may_read_user),
    }
}

#[cfg(test)]
mod tests {
    use crdgate_cel::cel::Environment;
    use crdgate_common::kube_version::KubeVersion;

    use super::*;

    #[test]
    fn tells_from_the_syntax_tree_whether_a_rule_reads_the_user() {
        for (source, reads_user) in [
            ("request.userInfo.username == 'a'", true),
            ("has(request.userInfo)", true),
            ("request.?userInfo.hasValue()", true),
            ("request['user' + 'Info'].username == 'a'", true),
            ("'userInfo' in request", true),
            ("[request].all(it, it.userInfo.username == 'a')", true),
            ("'userInfo' in object.data", false),
            ("object.userInfo == request.name // request.userInfo", false),
            ("request['name'] == 'userInfo' && 'kind' in request", false),
            ("object.requests.all(request, has(request.userInfo))", false),
        ] {
            let program = Environment::untyped(KubeVersion::CHECKED).compile_over(source, &VARIABLES).unwrap();
            assert_eq!(may_read_user(program.expr()), reads_user, "{source}");
        }
    }
}
