//! Findings with one cause, read as one entry with a list of places.

use std::collections::HashMap;
use std::hash::Hash;

use super::item::{Item, after_version};
use crate::finding::Finding;
use crate::words::{counted, listed};

/// Fewer findings of one rule read well enough one by one.
const FEWEST_OF_A_RULE: usize = 4;

pub struct Cause<'a> {
    /// It is shown in full.
    pub first: &'a Item<'a>,
    /// Those that differ only in their field share a wording.
    pub others: Vec<(Option<String>, Vec<&'a Item<'a>>)>,
}

/// The worst first: by severity, and then breaks of a spec before those that are only in status or alpha versions.
pub fn group<'a>(items: &'a [Item<'a>]) -> Vec<Cause<'a>> {
    let mut items: Vec<&Item<'_>> = items.iter().collect();
    items.sort_by_key(|item| (item.finding.severity, item.reach().is_some()));
    let by_rule = partition(items, |item| (item.finding.severity, &item.finding.rule.id, &item.finding.help));
    let mut causes = Vec::new();
    for (_, items) in by_rule {
        if items.len() >= FEWEST_OF_A_RULE {
            causes.extend(Cause::of(items));
        } else {
            // One type that is embedded in several places changes in the same way in each.
            let embedded = partition(items.into_iter().enumerate(), |(index, item)| {
                let name = item.finding.field.as_deref().and_then(|field| field.rsplit('.').next());
                wording(item.finding).zip(name).ok_or(*index)
            });
            causes.extend(
                embedded
                    .into_iter()
                    .filter_map(|(_, items)| Cause::of(items.into_iter().map(|(_, item)| item).collect())),
            );
        }
    }
    causes.sort_by_key(|cause| (cause.first.finding.severity, cause.first.reach().is_some()));
    causes
}

impl<'a> Cause<'a> {
    fn of(items: Vec<&'a Item<'a>>) -> Option<Self> {
        let (first, others) = items.split_first()?;
        let mut others = partition(others.iter().copied(), |item| wording(item.finding));
        for (wording, items) in &mut others {
            wording.take_if(|_| items.len() == 1);
        }
        Some(Self { first, others })
    }

    pub fn heading(&self) -> Option<String> {
        let count: usize = self.others.iter().map(|(_, items)| items.len()).sum();
        (count > 0).then(|| format!("and in {}", counted(count, "more place")))
    }
}

/// In the order in which each key first comes.
fn partition<T, K: Clone + Eq + Hash>(all: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<(K, Vec<T>)> {
    let (mut parts, mut positions) = (Vec::<(K, Vec<T>)>::new(), HashMap::new());
    for one in all {
        let key = key(&one);
        let position = *positions.entry(key.clone()).or_insert(parts.len());
        match parts.get_mut(position) {
            Some((_, part)) => part.push(one),
            None => parts.push((key, vec![one])),
        }
    }
    parts
}

/// The message with no version and no field, where it names its field.
fn wording(finding: &Finding) -> Option<String> {
    let field = finding.field.as_deref().filter(|field| field.len() > 1)?;
    let (before, after) = after_version(finding).split_once(field)?;
    Some(format!("{before}the field{after}").trim_start().to_owned())
}

pub fn place(item: &Item<'_>) -> String {
    match (&item.finding.location, &item.finding.object) {
        (Some(location), _) => format!("{}:{}", location.source.name, location.line()),
        (None, object) => object.as_ref().map(ToString::to_string).unwrap_or_default(),
    }
}

/// What follows the place. Under a shared wording that is only the field.
pub fn subject(item: &Item<'_>, is_worded: bool) -> String {
    let subject = match (&item.finding.field, listed(item.versions(), "and")) {
        (Some(field), versions) if is_worded && !versions.is_empty() => format!("{field} of {versions}"),
        (Some(field), _) if is_worded => field.clone(),
        _ => item.message(),
    };
    let remarks =
        item.reach().map(str::to_owned).into_iter().chain(item.affected_names().map(|names| format!("harms {names}")));
    remarks.fold(subject, |subject, remark| format!("{subject}; {remark}"))
}
