//! What only a rendered repository shows.

use crate::finding::{Finding, Rule, Severity};
use crate::location::Location;

pub static NOT_RENDERED: Rule = Rule::warning(
    "input/not-rendered",
    "A template or a patch shapes a CRD, and was not rendered",
    "Without `--render`, crdgate reads no chart template, and applies only the patches that every build of a CRD has. \
     In a diff it is an error where such a template or patch is new, changed or gone, as that may hide any break.",
);
pub static SET_LATER: Rule = Rule::info(
    "input/value-set-later",
    "A value is not valid as written, and something may set it before it is applied",
    "It holds a `${VARIABLE}`, or a kustomization sets the field. The rest of the object is checked. Variables count \
     only in a folder or below a kustomization, so fill them in and pipe the result to `crdgate check -` to judge them.",
);

/// `what` is "template" or "patch".
pub fn not_rendered(what: &str, location: &Location, has_changed: bool) -> Finding {
    let (severity, fact) = match has_changed {
        true => (Severity::Error, "differs between the two sides, so it may hide a break"),
        false => (Severity::Warning, "was not checked"),
    };
    let help = match what {
        "template" => {
            "pass `--render`; if the chart's default values leave it out, judge the output of `helm template`"
        }
        _ => "pass `--render`, with a path that holds its kustomization",
    };
    let finding = Finding::new(&NOT_RENDERED, "", format!("this {what} of a CRD {fact}")).severity(severity);
    Finding { location: Some(location.clone()), ..finding.help(help).unchecked() }
}
