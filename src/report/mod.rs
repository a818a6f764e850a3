//! A verdict as text, as JSON, in the formats of CI systems, or as an admission response.

pub mod admission;
mod details;
pub mod github;
mod item;
pub mod markdown;
pub mod sarif;
pub mod text;

use std::borrow::Cow;

use serde::Serialize;

use crate::finding::{Finding, Severity};
use crate::policy::{Decision, Offer, Waiver};
pub use item::Item;

/// What `--output json` prints.
#[derive(Debug, Serialize)]
pub struct Verdict {
    pub allowed: bool,
    pub findings: Vec<Finding>,
    /// The annotations that would lift the denial.
    #[serde(rename = "overrides", skip_serializing_if = "Vec::is_empty")]
    pub offers: Vec<Offer>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waivers: Vec<Waiver>,
}

impl From<Decision> for Verdict {
    fn from(Decision { findings, offers, waivers }: Decision) -> Self {
        Self { allowed: !findings.iter().any(Finding::is_error), findings, offers, waivers }
    }
}

impl Verdict {
    /// The findings as a person reads them: worst first, and once where versions share one.
    pub fn items(&self) -> Vec<Item<'_>> {
        let mut items = item::group(&self.findings);
        items.sort_by_key(|item| item.finding.severity);
        items
    }
}

pub fn count(items: &[Item<'_>], severity: Severity) -> usize {
    items.iter().filter(|item| item.finding.severity == severity).count()
}

/// Escapes what could move a cursor, break a line or reorder text, so that users' text stays text.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_active = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_active) {
        return text.into();
    }
    let mut escaped = String::new();
    for character in text.chars() {
        if is_active(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped.into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn escapes_terminal_codes_and_line_breaks() {
        assert_eq!(super::printable("é\u{1b}[2J\n\u{202e}"), "é\\u{1b}[2J\\n\\u{202e}");
    }
}
