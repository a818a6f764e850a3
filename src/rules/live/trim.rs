//! A user takes a version out of `status.storedVersions`.

use super::Question;
use crate::crd::Crd;
use crate::finding::{Finding, Rule};
use crate::rules::stored::Collection;
use crate::words::listed;

pub static RULES: &[&Rule] = &[&TRIMMED];

static TRIMMED: Rule = Rule::warning(
    "versions/stored-version-trimmed",
    "A version is taken out of status.storedVersions",
    "That list is all that stops the version's removal. If etcd still holds one object in it, every list of the kind \
     fails once it is removed. The API does not show which version an object is stored in, so this warns wherever \
     there are objects, and never denies.",
);

pub fn question(old: &Crd<'_>, new: &Crd<'_>) -> Option<Question> {
    let kept = new.stored_versions();
    let trimmed: Vec<&str> = old.stored_versions().into_iter().filter(|version| !kept.contains(version)).collect();
    let first = trimmed.first()?;
    let message = format!(
        "{} leaves storedVersions; removing it breaks every list unless all objects were rewritten",
        listed(&trimmed, "and")
    );
    let finding = Finding::new(&TRIMMED, "status.storedVersions", message)
        .version(*first)
        .help("pipe them from `kubectl get -A -o json` to `kubectl replace -f -`");
    let finding = new.document.place(finding);
    Some(Question::new(None, Collection::of(old), move |facts| match facts.count {
        Some(Ok(stored)) if stored.count == 0 => None,
        _ => Some(finding),
    }))
}
