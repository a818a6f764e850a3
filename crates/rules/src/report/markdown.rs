//! A verdict as a comment for a pull request.

use crdgate_common::words::{printable, shortened};

use super::cause::{self, Cause, Row};
use super::{ACCEPTANCE, Item, Summary, Verdict};
use crate::policy::Offer;

/// GitHub takes a comment of at most 65,536 characters.
const MOST_BYTES: usize = 60_000;
const LONGEST_LINE: usize = 1000;

pub fn render(verdict: &Verdict, summary: &Summary) -> String {
    let items = verdict.shown_items();
    let mut page = format!("### crdgate {}", summary.line(verdict, &items));
    let offer = |offer: &Offer| format!("\nTo let this change through anyway: {}\n", code(&line(&offer.command)));
    let acceptance = verdict.acceptance.iter().map(|flags| format!("\n{ACCEPTANCE} {}\n", code(&line(flags))));
    let mut blocks: Vec<String> = cause::group(&items).iter().flat_map(entries).collect();
    blocks.extend(acceptance.chain(verdict.shown_offers().iter().map(offer)));
    for (shown, block) in blocks.iter().enumerate() {
        if page.len() + block.len() > MOST_BYTES {
            let left_out = blocks.len() - shown;
            return page + &format!("\nThat is all that fits; `--output text` prints {left_out} more.\n");
        }
        page += block;
    }
    page
}

fn entries(cause: &Cause<'_>) -> Vec<String> {
    let bullets = cause.rows().into_iter().flat_map(|(depth, row)| {
        let texts = match row {
            Row::Heading(heading) => vec![prose(&heading)],
            Row::Place(place, subject) => vec![format!("{} {}", code(&line(&place)), prose(&subject))],
            Row::Fields(fields) => fields.iter().map(|field| code(&line(field))).collect(),
        };
        texts.into_iter().map(move |text| format!("{}- {text}\n", "  ".repeat(depth + 1)))
    });
    [entry(cause.first)].into_iter().chain(bullets).collect()
}

fn entry(item: &Item<'_>) -> String {
    let finding = item.finding;
    let mut entry = format!("\n- **{}** `{}`: {}\n", finding.severity, finding.rule.id, prose(&item.message()));
    if let Some(location) = &finding.location {
        entry += &format!("  - at: {}\n", code(&format!("{}:{}", line(&location.source.name), location.line())));
    }
    for (label, text) in item.details() {
        let is_json = text.starts_with('{');
        entry += &format!("  - {label}: {}\n", if is_json { code(&line(&text)) } else { prose(&text) });
    }
    entry
}

pub fn line(text: &str) -> String {
    printable(&shortened(text, LONGEST_LINE)).into_owned()
}

/// Backslashes do not stop a mention or a bare link, so all but ordinary words go into code spans.
pub fn prose(text: &str) -> String {
    let text = line(text);
    let mut runs: Vec<(bool, String)> = Vec::new();
    let mut add = |is_code: bool, piece: &str| match runs.last_mut() {
        _ if piece.is_empty() => {}
        Some((was_code, run)) if *was_code == is_code => run.push_str(piece),
        _ => runs.push((is_code, piece.to_owned())),
    };
    for (index, part) in text.split('`').enumerate() {
        if index % 2 == 1 {
            add(true, part);
            continue;
        }
        for piece in part.split_inclusive(' ') {
            let word = piece.trim_end_matches([' ', ',', ';', ':']);
            add(!is_ordinary(word), word);
            add(false, piece.strip_prefix(word).unwrap_or_default());
        }
    }
    runs.into_iter().map(|(is_code, run)| if is_code { code(&run) } else { run }).collect()
}

fn is_ordinary(word: &str) -> bool {
    word.chars().all(|character| character.is_alphanumeric() || matches!(character, '\'' | '-'))
        || word.parse::<f64>().is_ok()
}

pub fn code(text: &str) -> String {
    match text.split(|character| character != '`').map(str::len).max() {
        None | Some(0) => format!("`{text}`"),
        Some(longest_run) => format!("{0} {text} {0}", "`".repeat(longest_run + 1)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_markup_mentions_and_links_inside_code_spans() {
        for (text, want) in [
            ("v1 lacks .spec.a[*], so write `type: object`", "v1 lacks `.spec.a[*]`, so write `type: object`"),
            ("<img> @all #1 www.a.io :x: *b*", "`<img>` `@all` `#1` `www.a.io` `:x`: `*b*`"),
            ("a`<b>``<i>`<u> \\`<s>\n# c", "a`<b><i><u>` `\\<s>\\n# c`"),
        ] {
            assert_eq!(prose(text), want);
        }
        assert_eq!(code("a``<b>`"), "``` a``<b>` ```");
    }
}
