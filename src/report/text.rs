//! A verdict for a terminal, with each offending line shown.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::{Item, Verdict};
use crate::finding::words::{counted, listed, printable, shortened};
use crate::finding::{Location, Severity};
use crate::release::Release;

/// Of a longer line, such as minified JSON, only the part around the finding is shown.
const WIDEST_CONTEXT: usize = 100;
const LONGEST_WITNESS: usize = 600;

/// What was judged, for the last line.
pub struct Summary {
    pub objects: usize,
    pub skipped_files: usize,
    pub target: Release,
}

/// The text holds colour codes, which the output stream drops where they are not wanted.
pub fn render(verdict: &Verdict, summary: &Summary) -> String {
    let items = verdict.items();
    let mut text: String = items.iter().map(|item| render_item(item) + "\n\n").collect();
    if !verdict.offers.is_empty() {
        text.push_str("To let this change through anyway, run this, or put the annotation on the new CRD:\n");
        text.extend(verdict.offers.iter().map(|offer| format!("  {}\n", offer.command)));
        text.push('\n');
    }
    text.push_str(&summary_line(verdict.allowed, &items, summary));
    text
}

pub fn summary_line(allowed: bool, items: &[Item<'_>], summary: &Summary) -> String {
    let counts: Vec<String> = [(Severity::Error, "error"), (Severity::Warning, "warning"), (Severity::Info, "note")]
        .into_iter()
        .map(|(severity, noun)| (super::count(items, severity), noun))
        .filter(|(count, _)| *count > 0)
        .map(|(count, noun)| counted(count, noun))
        .collect();
    let skipped = match summary.skipped_files {
        0 => String::new(),
        files => format!("; skipped {} with no manifest", counted(files, "file")),
    };
    format!(
        "{}: {} in {}, for Kubernetes {}{skipped}\n",
        if allowed { "allowed" } else { "denied" },
        if counts.is_empty() { "no findings".to_owned() } else { listed(counts, "and") },
        counted(summary.objects, "object"),
        summary.target,
    )
}

fn render_item(item: &Item<'_>) -> String {
    let finding = item.finding;
    let level = match finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Info => Level::INFO,
    };
    let clean = |text: &str| printable(text).into_owned();
    let mut group = Group::with_title(level.primary_title(clean(&item.message())).id(finding.rule.id));
    let label = item.scope().or_else(|| finding.object.as_ref().map(|object| format!("in {object}")));
    let mut correction = None;
    if let Some(location) = &finding.location {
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
    for (name, witness) in [("witness", &finding.witness), ("updated to", &finding.witness_update)] {
        if let Some(witness) = witness {
            group = group
                .element(Level::NOTE.with_name(name).message(clean(&shortened(&witness.to_string(), LONGEST_WITNESS))));
        }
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
