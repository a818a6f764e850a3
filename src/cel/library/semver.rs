//! Semantic versions.

use std::cmp::Ordering;

use super::price::Price;
use super::{Call, Function, define};
use crate::cel::eval::{Fault, Outcome, Value};

pub const FUNCTIONS: &[Function] = &[
    define(&["semver(string) -> Semver", "semver(string, bool) -> Semver"], Price::Parse, |call| {
        read(call)?.map(|version| Value::Semver(version.into())).ok_or_else(|| Fault::not("a semantic version"))
    }),
    define(&["isSemver(string) -> bool", "isSemver(string, bool) -> bool"], Price::Parse, |call| {
        Ok(read(call)?.is_some().into())
    }),
    define(&["Semver.major() -> int"], Price::Step, |call| number(call, 0)),
    define(&["Semver.minor() -> int"], Price::Step, |call| number(call, 1)),
    define(&["Semver.patch() -> int"], Price::Step, |call| number(call, 2)),
    define(
        &["Semver.isLessThan|isGreaterThan(Semver) -> bool", "Semver.compareTo(Semver) -> int"],
        Price::Step,
        |call| Ok(call.ordered(version(call, 0)?.compare(version(call, 1)?))),
    ),
];

/// Build metadata is checked and dropped, since nothing depends on it.
pub struct Semver {
    numbers: [u64; 3],
    prerelease: Vec<Identifier>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Identifier {
    Number(u64),
    Word(String),
}

impl Semver {
    fn parse(text: &str) -> Option<Self> {
        let (text, build) = text.split_once('+').map_or((text, None), |(text, build)| (text, Some(build)));
        let (core, prerelease) = text.split_once('-').map_or((text, None), |(core, rest)| (core, Some(rest)));
        let numbers = core.split('.').map(parse_number).collect::<Option<Vec<_>>>()?.try_into().ok()?;
        let prerelease =
            prerelease.into_iter().flat_map(|text| text.split('.')).map(parse_identifier).collect::<Option<_>>()?;
        build.is_none_or(|build| build.split('.').all(is_word)).then_some(Self { numbers, prerelease })
    }

    /// A release comes after its prereleases.
    pub fn compare(&self, other: &Self) -> Ordering {
        let rank = |version: &Self| (version.numbers, version.prerelease.is_empty());
        rank(self).cmp(&rank(other)).then_with(|| self.prerelease.cmp(&other.prerelease))
    }
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

fn parse_number(digits: &str) -> Option<u64> {
    digits.parse().ok().filter(|number: &u64| number.to_string() == digits)
}

fn parse_identifier(text: &str) -> Option<Identifier> {
    if text.bytes().all(|byte| byte.is_ascii_digit()) {
        return parse_number(text).map(Identifier::Number);
    }
    is_word(text).then(|| Identifier::Word(text.to_owned()))
}

/// Drops a leading `v` and leading zeros, and fills in a missing minor or patch number.
fn normalize(text: &str) -> Option<String> {
    let without_zeros = |part: &str| match part.trim_start_matches('0') {
        rest if part.len() > 1 && !rest.starts_with(|c: char| c.is_ascii_digit()) => format!("0{rest}"),
        "" => part.to_owned(),
        rest => rest.to_owned(),
    };
    let mut parts: Vec<String> = text.strip_prefix('v').unwrap_or(text).splitn(3, '.').map(without_zeros).collect();
    if parts.len() < 3 && text.contains(['+', '-']) {
        return None;
    }
    parts.resize(3, "0".to_owned());
    Some(parts.join("."))
}

fn read(call: &Call<'_, '_>) -> Outcome<Option<Semver>> {
    let (text, is_lenient) = (call.text(0)?, call.args.get(1).map_or(Ok(false), Value::as_bool)?);
    Ok(if is_lenient { normalize(text).and_then(|text| Semver::parse(&text)) } else { Semver::parse(text) })
}

fn version<'c>(call: &Call<'_, 'c>, index: usize) -> Outcome<&'c Semver> {
    if let Value::Semver(version) = call.arg(index)? { Ok(version) } else { Err(Fault::WrongType) }
}

fn number<'a>(call: &Call<'a, '_>, place: usize) -> Outcome<Value<'a>> {
    Ok(Value::Int(version(call, 0)?.numbers[place].cast_signed()))
}
