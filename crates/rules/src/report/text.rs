//! A verdict for a terminal, with each offending line shown.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use crdgate_common::location::Location;
use crdgate_common::words::{printable, shortened};
use crdgate_model::finding::Severity;
use rayon::prelude::*;

use super::cause::{self, Cause, Row};
use super::{ACCEPTANCE, Item, Summary, Verdict, override_advice};

/// Of a longer line, such as minified JSON, only the part around the finding is shown.
const WIDEST_CONTEXT: usize = 100;
const WIDEST_LIST: usize = 180;
const FEWEST_FOR_A_CORE: usize = 16;

/// The text holds colour codes, which the output stream drops where they are not wanted.
pub fn render(verdict: &Verdict, summary: &Summary) -> String {
    let items = verdict.shown_items();
    let causes = cause::group(&items);
    let mut text: String = causes.par_iter().with_min_len(FEWEST_FOR_A_CORE).map(render_cause).collect();
    text.extend(verdict.acceptance.iter().map(|flags| format!("{ACCEPTANCE}:\n  {}\n\n", printable(flags))));
    if !verdict.shown_offers().is_empty() {
        text.push_str(&override_advice(verdict.shown_offers()));
        text.extend(verdict.shown_offers().iter().map(|offer| format!("  {}\n", offer.command)));
        text.push('\n');
    }
    text.push_str(&summary.line(verdict, &items));
    text
}

fn render_cause(cause: &Cause<'_>) -> String {
    let mut text = render_item(cause.first) + "\n";
    for (depth, row) in cause.rows() {
        let lines = match row {
            Row::Heading(heading) => vec![heading],
            Row::Place(place, subject) => vec![format!("{place} {subject}")],
            Row::Fields(fields) => filled(fields),
        };
        text.extend(lines.iter().map(|line| format!("{}{}\n", "  ".repeat(depth + 1), printable(line))));
    }
    text + "\n"
}

fn filled(words: Vec<String>) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        match lines.last_mut().filter(|line| line.len() + word.len() < WIDEST_LIST) {
            Some(line) => line.extend(["  ", &word]),
            None => lines.push(word),
        }
    }
    lines
}

fn render_item(item: &Item<'_>) -> String {
    let finding = item.finding;
    let level = match finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Info => Level::INFO,
    };
    let clean = |text: &str| printable(text).into_owned();
    let mut group = Group::with_title(level.primary_title(clean(&item.message())).id(&*finding.rule.id));
    let label = item.scope().or_else(|| finding.object.as_ref().map(|object| format!("in {object}")));
    let mut correction = None;
    if let Some(location) = finding.location.as_ref().filter(|location| location.may_show_a_secret()) {
        let origin = Origin::path(clean(&location.source.name)).line(location.line()).char_column(location.column());
        group = group.element(origin).elements(label.map(|label| Level::NOTE.no_name().message(clean(&label))));
    } else if let Some(location) = &finding.location {
        let (line, span) = excerpt(location);
        let file = clean(&location.source.name);
        // The renderer counts the column in the excerpt, which may have been cut or escaped.
        let place = |column: usize| format!("{file}:{}:{column}", location.line());
        let shown_column = line.get(..span.start).unwrap_or_default().chars().count() + 1;
        correction = Some((place(shown_column), place(location.column())));
        let mark = AnnotationKind::Primary.span(span).label(label.as_deref().map(clean));
        group = group.element(Snippet::source(line).path(file).line_start(location.line()).annotation(mark));
    } else if let Some(object) = &finding.object {
        group = group.element(Origin::path(clean(format!("{object} {}", finding.path).trim_end())));
    }
    group = group.elements(item.reach().map(|reach| Level::NOTE.message(format!("this breaking change is {reach}"))));
    for (label, witness) in item.witnesses() {
        group = group.element(Level::NOTE.with_name(label).message(clean(&witness)));
    }
    if let Some(names) = item.affected_names() {
        group = group.element(Level::NOTE.with_name("objects").message(clean(&names)));
    }
    if let Some(help) = &finding.help {
        group = group.element(Level::HELP.message(clean(help)));
    }
    let text = Renderer::styled().term_width(4 * WIDEST_CONTEXT).render(&[group]);
    match correction {
        Some((shown, real)) => text.replacen(&shown, &real, 1),
        None => text,
    }
}

/// The location's first line, made printable, and the span in it.
fn excerpt(location: &Location) -> (String, Range<usize>) {
    let before = location.before();
    let before = match before.char_indices().rev().nth(WIDEST_CONTEXT).and_then(|(start, _)| before.get(start..)) {
        Some(end) => format!("…{end}"),
        None => before.to_owned(),
    };
    let rest = location.rest_of_line();
    let (marked, after) = rest.split_at_checked(location.span.len()).unwrap_or((rest, ""));
    let clean = |text: &str| printable(&text.replace('\t', " ")).into_owned();
    let (before, marked) = (clean(&before), clean(&shortened(marked, WIDEST_CONTEXT)));
    let span = before.len()..before.len() + marked.len();
    (before + &marked + &clean(&shortened(after, WIDEST_CONTEXT)), span)
}
