//! A standing allowance for some findings.

use jiff::Timestamp;

use super::{Requester, is_refused_anyway};
use crate::finding::Finding;
use crate::pattern::Pattern;

/// It covers a finding that matches one entry of each list that is not empty.
#[derive(Debug, Default)]
pub struct Exception {
    pub reason: String,
    pub expires: Option<Timestamp>,
    pub crds: Vec<Wildcard>,
    pub versions: Vec<Wildcard>,
    pub fields: Vec<String>,
    /// Rule ids and families.
    pub rules: Vec<String>,
    pub users: Vec<Wildcard>,
    pub groups: Vec<Wildcard>,
}

/// A name in which `*` stands for any run of characters.
#[derive(Debug)]
pub struct Wildcard(Pattern);

impl Wildcard {
    pub fn new(text: &str) -> Option<Self> {
        let parts: Vec<String> = text.split('*').map(Pattern::quote).collect();
        Pattern::parse(&format!("(?s)^{}$", parts.join(".*"))).ok().map(Self)
    }
}

impl Exception {
    pub fn covers(&self, finding: &Finding, requester: &Requester<'_>) -> bool {
        let crd = finding.crd_name();
        let groups = requester.user.iter().flat_map(|user| user.groups).map(String::as_str);
        // Letting through what the server refuses is never what a broad exception means.
        let covers_rule = match self.rules.is_empty() {
            true => !is_refused_anyway(finding),
            false => self.rules.iter().any(|rule| *rule == finding.rule.id || rule == finding.rule.family()),
        };
        covers_rule
            && self.expires.is_none_or(|expires| requester.now < expires)
            && any_matches(&self.crds, crd)
            && any_matches(&self.versions, finding.version.as_deref())
            && any_matches(&self.users, requester.user.map(|user| user.name))
            && any_matches(&self.groups, groups)
            && (self.fields.is_empty()
                || self
                    .fields
                    .iter()
                    .any(|field| finding.field.as_deref().is_some_and(|found| is_within(found, field))))
    }
}

fn any_matches<'a>(wildcards: &[Wildcard], names: impl IntoIterator<Item = &'a str>) -> bool {
    wildcards.is_empty() || names.into_iter().any(|name| wildcards.iter().any(|wildcard| wildcard.0.is_match(name)))
}

/// `.spec.a` holds `.spec.a.b` and `.spec.a[*]`, but not `.spec.ab`.
fn is_within(field: &str, parent: &str) -> bool {
    parent == "." || field.strip_prefix(parent).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}
