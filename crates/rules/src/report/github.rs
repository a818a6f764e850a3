//! A verdict as GitHub Actions workflow commands, which become annotations on a pull request.

use crdgate_common::words::printable;
use crdgate_model::finding::Severity;

use super::{ACCEPTANCE, Item, Summary, Verdict};
use crate::policy::Offer;

pub fn render(verdict: &Verdict, summary: &Summary) -> String {
    let items = verdict.shown_items();
    let offer =
        |offer: &Offer| format!("::notice title=To let this change through anyway::{}\n", escaped(&offer.command));
    let acceptance = verdict.acceptance.iter().map(|flags| format!("::notice::{ACCEPTANCE} {}\n", escaped(flags)));
    items
        .iter()
        .map(command)
        .chain(acceptance)
        .chain(verdict.shown_offers().iter().map(offer))
        .chain([summary.line(verdict, &items)])
        .collect()
}

fn command(item: &Item<'_>) -> String {
    let finding = item.finding;
    let level = match finding.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Info => "notice",
    };
    let place = finding.location.as_ref().map(|location| {
        let file = escaped(location.source.name.trim_start_matches("./")).replace(':', "%3A").replace(',', "%2C");
        format!("file={file},line={},col={},", location.line(), location.column())
    });
    let lines: Vec<String> = item.lines().map(|line| escaped(&line)).collect();
    format!("::{level} {}title={}::{}\n", place.unwrap_or_default(), finding.rule.id, lines.join("%0A"))
}

/// With no line break left in it, a user's text cannot start a command of its own.
fn escaped(text: &str) -> String {
    printable(text).replace('%', "%25")
}
