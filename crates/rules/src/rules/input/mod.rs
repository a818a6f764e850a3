//! `input/`: content that cannot be read, or that YAML turns into something else.

pub mod gap;
mod suspect;
pub mod unused;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crdgate_common::location::Location;
use crdgate_common::secret::is_well_known_key;
use crdgate_common::words::quoted;
use crdgate_model::finding::{Finding, Findings, Rule};
use crdgate_model::manifest::{Cause, ReadError};

use super::Context;
use suspect::Suspect;

pub static RULES: &[&Rule] = &[
    &SYNTAX,
    &UNRENDERED_TEMPLATE,
    &PAST_LIMIT,
    &NOT_AN_OBJECT,
    &DUPLICATE_KEY,
    &RESPELLED_KEY,
    &IGNORED_CONTENT,
    &gap::NOT_RENDERED,
    &gap::BUILD_FAILED,
    &gap::SKIPPED,
    &gap::SET_LATER,
    &unused::EXCEPTION,
    &unused::FIELD,
    &unused::BASELINE_ENTRY,
];

static SYNTAX: Rule = Rule::error(
    "input/syntax",
    "A document is not valid YAML or JSON",
    "kubectl stops at a document that it cannot parse. crdgate reports it and goes on with the next one.",
);
static UNRENDERED_TEMPLATE: Rule = Rule::error(
    "input/unrendered-template",
    "A file is a Helm template, not a manifest",
    "Text between `{{` and `}}` is not YAML. Render the chart and check the result: `helm template CHART \
     --include-crds | crdgate check -`.",
);
pub static PAST_LIMIT: Rule = Rule::error(
    "input/past-limit",
    "The input exceeds a limit on nesting, alias expansion, objects, findings or work",
    "crdgate limits the work that one input can cause. The limits are far above what real manifests need, and the \
     message names the one that was exceeded.",
);
static NOT_AN_OBJECT: Rule = Rule::error(
    "input/not-an-object",
    "A document or a List item is not an object",
    "Each document, and each entry of a List's `items`, must be a mapping with `apiVersion` and `kind`. kubectl \
     refuses a bare list or scalar.",
);
static DUPLICATE_KEY: Rule = Rule::warning(
    "input/duplicate-key",
    "A mapping has the same key twice",
    "kubectl keeps the last value and silently drops the earlier one. The usual cause is a missing `---` or wrong \
     indentation.",
);
static RESPELLED_KEY: Rule = Rule::warning(
    "input/respelled-key",
    "YAML reads an unquoted key as a boolean or a number",
    "kubectl reads YAML 1.1, where `y`, `n`, `on`, `off`, `yes` and `no` are booleans and `010` is a number, as keys \
     too. A property named `y` reaches the API server as `true`. Put the key in quotes.",
);
static IGNORED_CONTENT: Rule = Rule::warning(
    "input/ignored-content",
    "kubectl silently skips part of a file",
    "kubectl cuts a file at each `---` line and reads one YAML document from each piece. It drops whatever else a piece \
     holds: text after `...`, a second JSON object below a comment, or all later documents of a file whose lines end \
     in a bare carriage return.",
);

/// One object's findings. What was not looked at may hide an error, so reaching the limit is one.
pub fn closed(findings: Findings, is_cut_short: bool) -> impl Iterator<Item = Finding> {
    let limit = (is_cut_short || findings.is_full()).then(too_many_findings);
    findings.into_iter().chain(limit)
}

pub fn too_many_findings() -> Finding {
    Finding::new(&PAST_LIMIT, "", "there are too many findings, so crdgate stopped looking for more")
        .help("fix those that are shown, and check again")
}

pub fn past_budget() -> Finding {
    Finding::new(&PAST_LIMIT, "", "this input exceeds the limit on work and memory for one check, so the rest of it \
                                   was not checked")
        .help("simplify its patterns, rules, defaults and unions, or split it; the limit of `crdgate check` grows with its input")
}

pub fn check(faults: &[ReadError]) -> Vec<Finding> {
    findings(faults.iter())
}

/// Like `check`, but silent about a trap that the CRDs being updated had as often.
pub fn check_change(context: &Context<'_>) -> Vec<Finding> {
    let faults = &context.submitted.errors;
    if context.steps.applier.pending.is_some() {
        return faults.iter().map(in_release).collect();
    }
    let mut surplus: HashMap<&Cause, usize> = HashMap::new();
    for fault in faults {
        *surplus.entry(&fault.cause).or_default() += 1;
    }
    // The items of a List share their traps, which count once.
    let mut counted = HashSet::new();
    let old_traps = context.crds.iter().filter_map(|crd| context.previous(crd)).map(|old| old.document.traps());
    for cause in old_traps.filter(|traps| counted.insert(traps.as_ptr())).flatten() {
        surplus.entry(cause).and_modify(|count| *count = count.saturating_sub(1));
    }
    findings(faults.iter().filter(|fault| surplus.get(&fault.cause).is_some_and(|count| *count > 0)))
}

/// Helm has read the release already, so this only warns. It quotes nothing, as the text may be a Secret's.
fn in_release(fault: &ReadError) -> Finding {
    let finding = match describe(fault) {
        limit if matches!(fault.cause, Cause::PastLimit(_)) => limit,
        other => Finding { message: other.rule.summary.to_owned(), path: Default::default(), ..other }
            .help(format!("{} to see where", super::bundle::release::CHECK_BY_HAND)),
    };
    finding.advisory_if(true)
}

/// A template breaks each of its documents, which is one cause.
fn findings<'a>(faults: impl Iterator<Item = &'a ReadError>) -> Vec<Finding> {
    let mut templates = HashSet::new();
    let is_news = |finding: &Finding| {
        let file = finding.location.as_ref().map(|location| Arc::as_ptr(&location.source));
        !finding.is(&UNRENDERED_TEMPLATE) || templates.insert(file)
    };
    faults.map(|fault| Finding { location: fault.location.clone(), ..describe(fault) }).filter(is_news).collect()
}

fn describe(fault: &ReadError) -> Finding {
    let finding = |rule: &'static Rule, message: String| Finding::new(rule, fault.path.clone(), message);
    let is_secret =
        |key: &str| !is_well_known_key(key) && fault.location.as_ref().is_some_and(Location::may_show_a_secret);
    match &fault.cause {
        Cause::Syntax(reason) => describe_syntax(fault, reason),
        Cause::PastLimit(limit) => {
            finding(&PAST_LIMIT, format!("this input {limit}")).help("flatten it, or split it into several inputs")
        }
        Cause::NotAnObject(found) => finding(&NOT_AN_OBJECT, format!("this is {found}, not a Kubernetes object")).help(
            "write a mapping with `apiVersion` and `kind`; separate several objects with `---`, or put them in a \
             `kind: List`",
        ),
        Cause::ItemsNotAList(found) => finding(&NOT_AN_OBJECT, format!("the `items` of this List is {found}"))
            .help("write a list of objects, each after a `- `"),
        Cause::DuplicateKey(key) => {
            let key = if is_secret(key) { "this key".to_owned() } else { format!("the key {}", quoted(key)) };
            finding(&DUPLICATE_KEY, format!("{key} is written twice, and only the last value is kept"))
                .help("remove one of them, or put `---` between them if they belong to two objects")
        }
        Cause::IgnoredContent => {
            finding(&IGNORED_CONTENT, "kubectl ignores everything from here to the next `---` line".to_owned())
                .help("put a `---` line before each object, and end lines with LF or CRLF")
        }
        Cause::RespelledKey { written, .. } if is_secret(written) => {
            finding(&RESPELLED_KEY, "kubectl reads this unquoted key as a boolean or a number".to_owned())
                .help("write it in quotes")
        }
        Cause::RespelledKey { written, sent } => {
            finding(&RESPELLED_KEY, format!("kubectl sends the unquoted key {written} as {}", quoted(sent)))
                .help(format!("write {} in quotes", quoted(written)))
        }
    }
}

fn describe_syntax(fault: &ReadError, reason: &str) -> Finding {
    let unreadable = |cause: &str, help: &str| {
        Finding::new(&SYNTAX, fault.path.clone(), format!("this document cannot be read: {cause}")).help(help)
    };
    match fault.location.as_ref().and_then(Suspect::near) {
        Some(Suspect::Template) => {
            Finding::new(&UNRENDERED_TEMPLATE, fault.path.clone(), "this is a Helm template that has not been rendered")
                .help("render it first: `helm template CHART --include-crds | crdgate check -`")
        }
        Some(Suspect::Placeholder) => unreadable(
            "YAML reads a value that starts with `{{` as a mapping",
            "put the whole value in quotes, as in `\"{{args.name}}\"`",
        ),
        Some(Suspect::NoBreakSpace { line }) => unreadable(
            &format!("{reason}, and line {line} has a no-break space (U+00A0)"),
            "type a plain space in its place; text copied from a web page often has these",
        ),
        Some(Suspect::CodeFence { line }) => unreadable(
            &format!("{reason}, and line {line} is a Markdown code fence"),
            "remove the fences around the manifest",
        ),
        Some(Suspect::SlashComment { line }) => unreadable(
            &format!("{reason}, and line {line} has a `//` or `/*` comment"),
            "remove it: JSON has no comments, and those of YAML start with `#`",
        ),
        None => unreadable(
            reason,
            "fix the indentation, quotes or brackets here or just above; quote text that holds `: ` or ` #`",
        ),
    }
}

#[cfg(test)]
mod tests {
    use crdgate_common::kube_version::KubeVersion;
    use crdgate_model::manifest::Manifests;

    use super::*;

    fn traps_in_update(old: (&str, &str), new: &str) -> usize {
        let crd = |name: &str, spec: &str| {
            let crd = crate::test_crd::yaml(name, "v1", &format!("  extra: {spec}"));
            Manifests::read("in.yaml", crd)
        };
        check_change(&Context::new(&crd("a", new), &crd(old.0, old.1).documents, KubeVersion::CHECKED)).len()
    }

    #[test]
    fn accepts_only_the_traps_that_the_old_crd_had() {
        assert_eq!(traps_in_update(("a", "{y: 1}"), "{y: 2}"), 0);
        assert_eq!(traps_in_update(("a", "{y: 1}"), "{y: 2, n: 3}"), 1);
        assert_eq!(traps_in_update(("other", "{y: 1}"), "{y: 2}"), 1);
    }

    fn syntax_message(text: &str) -> String {
        check(&Manifests::read("in", text).errors).remove(0).message
    }

    #[test]
    fn names_what_was_pasted_or_typed_into_a_document_that_cannot_be_read() {
        for (text, cause) in [
            ("a:\u{a0}1\nb: 2\n", "line 1 has a no-break space"),
            ("a: 1\r\nb:\u{a0}2\r\nc: 3\r\n", "line 2 has a no-break space"),
            ("a:\n  b: 1\n\u{a0}\u{a0}c: 2\n  d: 3\n", "line 3 has a no-break space"),
            ("{\n\u{a0}\"a\": [}", "line 2 has a no-break space"),
            ("```yaml\na: 1\n```\n", "line 1 is a Markdown code fence"),
            ("a: 1\n```\n", "line 2 is a Markdown code fence"),
            ("// note\n{\n  \"a\": 1\n}", "line 1 has a `//`"),
            ("{\n  // note\n  \"a\": 1\n}", "line 2 has a `//`"),
            ("{\n  \"a\": 1, /* note */\n  \"b\": 2\n}", "line 2 has a `//`"),
        ] {
            assert!(syntax_message(text).contains(cause), "{text}: {}", syntax_message(text));
        }
    }

    #[test]
    fn blames_nothing_in_the_middle_of_a_text() {
        for text in ["a: 1\u{a0}km\nb: ]\n", "a: https://example.com\nb: ]\n", "a: see ```\nb: ]\n"] {
            assert!(!syntax_message(text).contains(", and line"), "{text}");
        }
    }

    #[test]
    fn tells_the_placeholders_of_other_tools_from_a_helm_template() {
        for text in ["a: {{args.x}}\n", "a: {{ inputs.parameters.x }}\n", "a:\n- {{item}}\n"] {
            assert!(syntax_message(text).contains("starts with `{{`"), "{text}");
        }
        assert!(!syntax_message("a: |\n  {{args.x}}\nb: ]\n").contains(['{', 'H']));
        for text in ["a: {{ .A }}\n", "a: {{ include \"a\" . }}\n", "{{- if $a }}\na: 1\n", "a: 1\n{{ end }}\n"] {
            assert!(syntax_message(text).contains("Helm"), "{text}");
        }
    }

    #[test]
    fn rejects_a_template_once() {
        let template = Manifests::read("in.yaml", b"a: {{ .A }}\n---\nb: {{ .B }}\n");
        assert_eq!((template.errors.len(), check(&template.errors).len()), (2, 1));
    }
}
