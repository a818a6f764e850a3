//! The values that a schema's own words name. A reviewer takes such a witness more seriously than the smallest one.

use crdgate_common::json::{items, text};
use serde_json::Value;

use crate::schema::Schema;

const MOST_VALUES: usize = 32;
const LONGEST_DESCRIPTION: usize = 4000;
/// The word after one of these is a value.
const INTRODUCTIONS: [&str; 8] =
    ["e.g. ", "e.g., ", "such as ", "for example ", "for example, ", "example: ", "defaults to ", "default is "];

/// The likeliest first. `written` are the old and the new node as they are written, and `new` is the latter as it is read.
pub fn values(written: [&Value; 2], new: &Schema) -> Vec<Value> {
    let given = written.iter().flat_map(|node| [&node["default"], &node["example"]]).filter(|value| !value.is_null());
    let mut values: Vec<Value> = given.cloned().collect();
    let known: Vec<&str> = new.r#enum.iter().chain(items(&written[0]["enum"])).filter_map(Value::as_str).collect();
    for node in written {
        let description = text(&node["description"]);
        let description = description.get(..description.floor_char_boundary(LONGEST_DESCRIPTION)).unwrap_or_default();
        for word in quoted(description).chain(listed_beside(description, &known)).chain(introduced(description)) {
            values.extend(word.parse::<serde_json::Number>().ok().map(Value::from).into_iter().chain([word.into()]));
        }
        let numbers = description.split_whitespace().filter_map(|word| bare(word).parse::<serde_json::Number>().ok());
        values.extend(numbers.map(Value::from));
    }
    values.truncate(MOST_VALUES);
    values
}

fn bare(word: &str) -> &str {
    word.trim_matches(['(', ')', '[', ']', '"', '\'', '`']).trim_end_matches(['.', ',', ';', ':', ')', '"', '\'', '`'])
}

fn quoted(description: &str) -> impl Iterator<Item = &str> {
    let between = move |quote: char| description.split(quote).skip(1).step_by(2);
    // An apostrophe is no quote, so single quotes count only around a whole word.
    let single = description.split_whitespace().filter(|word| word.trim_start_matches('(').starts_with('\'')).map(bare);
    ['"', '`']
        .into_iter()
        .flat_map(between)
        .chain(single)
        .filter(|word| !word.is_empty() && !word.contains(char::is_whitespace))
}

/// The other members of a list such as "a, b or c" that holds a `known` value.
fn listed_beside<'a>(description: &'a str, known: &[&str]) -> impl Iterator<Item = &'a str> {
    let (mut lists, mut continues) = (Vec::<Vec<&str>>::new(), false);
    for word in description.split_whitespace() {
        if matches!(word, "or" | "and" | "|" | "/") {
            continues = true;
            continue;
        }
        let members = word.split([',', ';', '|', '/']).map(bare).filter(|member| !member.is_empty());
        match lists.last_mut().filter(|_| continues) {
            Some(list) => list.extend(members),
            None => lists.push(members.collect()),
        }
        continues = word.ends_with([',', ';']);
    }
    lists.retain(|list| list.iter().any(|member| known.contains(member)));
    lists.into_iter().flatten()
}

fn introduced(description: &str) -> impl Iterator<Item = &str> {
    let lower = description.to_ascii_lowercase();
    let ends = INTRODUCTIONS.iter().flat_map(|words| lower.match_indices(words).map(|(start, _)| start + words.len()));
    let words = ends.filter_map(|end| description.get(end..)?.split_whitespace().next()).map(bare);
    let is_value = |word: &&str| !matches!(*word, "" | "a" | "an" | "the" | "if" | "when" | "to" | "in" | "for");
    words.filter(is_value).collect::<Vec<_>>().into_iter()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn finds_the_values_in_a_description_and_no_other_word() {
        let mut new = Schema::default();
        new.r#enum = vec!["daily".into()];
        for (description, want) in [
            ("One of hourly, daily or never. Be kind, rewind.", json!(["hourly", "daily", "never"])),
            ("It's the unit's name: `Gi` or \"Mi\".", json!(["Mi", "Gi"])),
            ("A duration, e.g. 90s. Defaults to the cluster's.", json!(["90s"])),
            ("Set it to -1 for no limit.", json!([-1])),
        ] {
            assert_eq!(json!(values([&json!({"description": description}), &Value::Null], &new)), want);
        }
    }
}
