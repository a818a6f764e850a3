//! "Did you mean": the known word nearest to a mistyped one.

/// Longer words are not typos of anything, and would make the distance slow.
const LONGEST_WORD: usize = 100;

/// The candidate that differs from `word` by case or by a few edits, if there is one.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if word.len() > LONGEST_WORD {
        return None;
    }
    let word = word.to_lowercase();
    let allowed = word.chars().count().div_ceil(3).min(4);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= allowed)
        .map(|candidate| (strsim::osa_distance(&word, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn suggests_only_what_is_close() {
        let known = ["properties", "pattern", "maxLength"];
        assert_eq!(nearest("propertise", known), Some("properties"));
        assert_eq!(nearest("MAXLENGTH", known), Some("maxLength"));
        assert_eq!(nearest("colour", known), None);
    }
}
