//! Parts of a policy or a baseline that match nothing.

use crate::finding::{Finding, Rule};
use crate::suggest;
use crate::words::{quoted, shortened};

pub static EXCEPTION: Rule = Rule::info(
    "input/unused-exception",
    "An exception in the policy matches no finding",
    "It has expired, is misspelt, or was for a change that is past. One that names users or groups is not reported, \
     as only the webhook knows them.",
);
pub static FIELD: Rule = Rule::warning(
    "input/unknown-exception-field",
    "An exception names a field that no CRD in sight has",
    "It can match nothing. A field is written as findings print it, with `[*]` for the items of a list and `.*` for \
     the values of a map, and covers all that is below it. It takes no index and no other wildcard.",
);
pub static BASELINE_ENTRY: Rule = Rule::warning(
    "input/unused-baseline-entry",
    "An entry of the baseline matches no break",
    "The old side has the change by now, or the change was undone or altered. Left in the file, the entry would admit \
     the same break again.",
);

pub fn exception(reason: &str, has_expired: bool) -> Finding {
    let fact = if has_expired { "has expired" } else { "matches no finding" };
    Finding::new(&EXCEPTION, "", format!("the exception {} {fact}", quoted(reason)))
        .help("remove it, unless another run needs it")
}

pub fn field<'a>(field: &str, known: impl Iterator<Item = &'a str>) -> Finding {
    let mut known: Vec<&str> = known.collect();
    known.sort_unstable();
    let help = match suggest::nearest(field, known) {
        Some(nearest) => format!("write `{nearest}`"),
        None => "write it as findings do, such as `.spec.ports[*].name`".to_owned(),
    };
    Finding::new(&FIELD, "", format!("no CRD in sight has the field {}, so it matches nothing", quoted(field)))
        .help(help)
}

pub fn baseline_entry(subject: &str, rule: &str) -> Finding {
    let message = format!("the entry for {} in {} matches no break", shortened(rule, 80), shortened(subject, 500));
    Finding::new(&BASELINE_ENTRY, "", message).help("remove it")
}
