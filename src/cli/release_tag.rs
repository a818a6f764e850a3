//! The revision `@release`: the tag of the latest release, which is what a project has promised its users.

use std::path::Path;

use semver::Version;

use super::{Error, git};

const NAME: &str = "@release";

/// Any other revision is returned as it is. `@release=PREFIX` looks only at the tags that start with the prefix.
pub fn resolve(revision: &str) -> Result<String, Error> {
    let prefix = revision.strip_prefix(NAME).and_then(|rest| rest.strip_prefix('=').or(rest.is_empty().then_some("")));
    let Some(prefix) = prefix else { return Ok(revision.to_owned()) };
    let tags = git::output(Path::new("."), &["for-each-ref", "--format=%(refname:strip=2)", "refs/tags"]);
    let help = "run `git fetch --tags`; for tags such as api/v1.2.3, write @release=api/";
    let missing = || format!("git has no release tag such as {prefix}v1.2.3; {help}");
    Ok(latest(&tags.unwrap_or_default(), prefix).ok_or_else(missing)?.to_owned())
}

/// A release candidate or any other pre-release promises nothing.
fn latest<'a>(tags: &'a str, prefix: &str) -> Option<&'a str> {
    // The prefix may reach into the version, as `v1.2.` does.
    let name = prefix.trim_end_matches(|last: char| last.is_ascii_digit() || last == '.');
    let version = |tag: &str| {
        let number = tag.strip_prefix(name).filter(|_| tag.starts_with(prefix))?.trim_start_matches('v');
        Version::parse(number).or_else(|_| Version::parse(&format!("{number}.0"))).ok().filter(|it| it.pre.is_empty())
    };
    tags.lines().filter_map(|tag| Some((version(tag)?, tag))).max().map(|(_, tag)| tag)
}

#[cfg(test)]
mod tests {
    #[test]
    fn takes_the_highest_version_that_is_no_pre_release() {
        let tags = "api/v3.0.0\nchart-9.0.0\nnightly\nv1.10.0\nv1.2\nv1.9.3\nv1.9.12\nv2.0.0-rc.1\n";
        for (prefix, want) in [("", "v1.10.0"), ("api/", "api/v3.0.0"), ("chart-", "chart-9.0.0"), ("v1.9.", "v1.9.12")]
        {
            assert_eq!(super::latest(tags, prefix), Some(want));
        }
        assert_eq!(super::latest(tags, "v2"), None);
    }
}
