//! A verdict as a SARIF 2.1.0 log, for code scanning.

use std::collections::BTreeMap;

use crdgate_common::location::Location;
use crdgate_common::words::printable;
use crdgate_model::finding::{Finding, ObjectRef, Rule, Severity};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Item, Verdict};

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

pub fn log(verdict: &Verdict) -> Value {
    let rules: BTreeMap<&str, &Rule> =
        verdict.findings.iter().map(|finding| (&*finding.rule.id, &*finding.rule)).collect();
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "crdgate",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": rules.into_values().map(descriptor).collect::<Value>(),
            }},
            "columnKind": "unicodeCodePoints",
            "results": verdict.shown_items().iter().map(result).collect::<Value>(),
        }],
    })
}

fn descriptor(rule: &Rule) -> Value {
    json!({
        "id": rule.id,
        "shortDescription": {"text": plain(rule.summary)},
        "fullDescription": {"text": plain(rule.explanation)},
        "help": {"text": plain(rule.explanation)},
        "defaultConfiguration": {"level": level(rule.severity)},
    })
}

fn result(item: &Item<'_>) -> Value {
    let lines: Vec<String> = item.lines().map(|line| plain(&line)).collect();
    json!({
        "ruleId": item.finding.rule.id,
        "level": level(item.finding.severity),
        "message": {"text": lines.join("\n")},
        "locations": locations(item.finding),
    })
}

/// An object that is only in a cluster has a name and no file.
fn locations(finding: &Finding) -> Value {
    let logical = |object: &ObjectRef| json!({"logicalLocations": [{"fullyQualifiedName": printable(&object.to_string()), "kind": "resource"}]});
    finding.location.as_ref().map(location).or(finding.object.as_ref().map(logical)).into_iter().collect()
}

/// Even in plain text, SARIF reads `[text](target)` as a link, and `{0}` as a placeholder.
fn plain(text: &str) -> String {
    printable(text).replace("](", "]\\(").replace('{', "{{").replace('}', "}}")
}

fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Info => "note",
    }
}

fn location(location: &Location) -> Value {
    let width = location.text().lines().next().unwrap_or_default().chars().count();
    json!({"physicalLocation": {
        "artifactLocation": {"uri": uri(&location.source.name)},
        "region": {
            "startLine": location.line(),
            "startColumn": location.column(),
            "endColumn": location.column() + width,
        },
    }})
}

fn uri(path: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    format!("{scheme}{}", utf8_percent_encode(path.trim_start_matches("./"), ESCAPED))
}
