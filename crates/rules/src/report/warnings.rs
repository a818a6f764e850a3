//! The warnings of an admission response. Helm prints those of every review, so each gives only a few, and whole ones.

use std::collections::HashMap;

use crdgate_common::words::printable;
use crdgate_model::finding::{Family, Finding, StoredObjects};

use super::Item;
use super::admission::{LONGEST_WARNING, left_out, line, unsaid_scope};

const MOST_WARNINGS: usize = 5;

/// One line stands for all the items of one kind. `command` lists them all.
pub fn lines(items: &[&Item<'_>], command: Option<&str>) -> Vec<String> {
    let (mut groups, mut positions): (Vec<(&Item<'_>, usize)>, HashMap<&str, usize>) = Default::default();
    for item in items {
        let position =
            *positions.entry(reason_for_passing(item.finding).unwrap_or(&item.finding.rule.id)).or_insert(groups.len());
        match groups.get_mut(position) {
            Some((_, others)) => *others += 1,
            None => groups.push((item, 0)),
        }
    }
    let rest: usize = groups.iter().skip(MOST_WARNINGS).map(|(_, others)| 1 + others).sum();
    let shown = groups.iter().take(MOST_WARNINGS).flat_map(|(first, others)| {
        let text = warning(first, *others);
        let help = first.finding.help.as_ref().filter(|help| is_worth_a_line(first.finding) && !text.contains(*help));
        [text].into_iter().chain(help.map(|help| line(&format!("[{}] {help}", first.finding.rule.id), LONGEST_WARNING)))
    });
    shown.chain((rest > 0).then(|| left_out(rest, "warning", command))).collect()
}

/// Whether the help is a command that the reader is expected to run.
fn is_worth_a_line(finding: &Finding) -> bool {
    finding.rule.family() == Family::Apply && finding.evidence.has_help_for_anyone
}

/// Breaks that pass for one reason are alike, whatever their rules.
fn reason_for_passing(finding: &Finding) -> Option<&'static str> {
    match finding.evidence {
        _ if finding.would_deny => None,
        evidence if evidence.is_overridden => Some("overridden"),
        evidence if evidence.stored_objects == StoredObjects::Unharmed => Some("harmless to stored objects"),
        evidence if evidence.stored_objects == StoredObjects::WrittenAgain => Some("written again by a controller"),
        _ => None,
    }
}

/// The fullest form that fits. It names the object, since kubectl prints the warnings of many together.
fn warning(item: &Item<'_>, others: usize) -> String {
    let (finding, reason) = (item.finding, reason_for_passing(item.finding));
    let object =
        finding.object.as_ref().map(|object| object.crd_name().map_or_else(|| object.to_string(), str::to_owned));
    let head = format!("[{}]{}", finding.rule.id, object.map(|object| format!(" {object}:")).unwrap_or_default());
    let in_brackets = |scope: Option<String>| scope.map(|scope| format!(" ({scope})")).unwrap_or_default();
    let more = in_brackets((others > 0).then(|| {
        format!("and {others} more{}", reason.map_or(" like it".to_owned(), |reason| format!(", also {reason}")))
    }));
    let message = item.message() + &in_brackets(unsaid_scope(item));
    let outcome = if finding.would_deny { Some("would be denied") } else { reason };
    let summary =
        format!("{}{}", finding.rule.summary, outcome.map(|outcome| format!("; {outcome}")).unwrap_or_default());
    // What to do about a break that passes is no longer a question.
    let with_help = finding.help.as_ref().filter(|_| reason.is_none()).map(|help| format!("{message}; {help}"));
    // The summary of such a rule does not say what to change, and the start of its message does.
    let room = LONGEST_WARNING.saturating_sub(head.len() + more.len() + 1).max(40);
    let cut = (finding.rule.family() == Family::Apply).then(|| line(&message, room));
    let forms = with_help.into_iter().chain([message]).chain(cut).chain([summary.clone() + &in_brackets(item.scope())]);
    let mut lines = forms.map(|form| printable(&format!("{head} {form}{more}")).into_owned());
    lines
        .find(|text| text.len() <= LONGEST_WARNING)
        .unwrap_or_else(|| line(&format!("{head} {summary}{more}"), LONGEST_WARNING))
}
