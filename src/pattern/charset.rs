//! Sets of characters: the named ones, case folding and negation.

use std::sync::{LazyLock, OnceLock};

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

pub(super) type CharSet = ClassUnicode;

const CATEGORIES: &str =
    "C Cc Cf Co Cs L Ll Lm Lo Lt Lu M Mc Me Mn N Nd Nl No P Pc Pd Pe Pf Pi Po Ps S Sc Sk Sm So Z Zl Zp Zs";

const SCRIPTS: &str = "\
    Adlam Ahom Anatolian_Hieroglyphs Arabic Armenian Avestan Balinese Bamum Bassa_Vah Batak Bengali Bhaiksuki \
    Bopomofo Brahmi Braille Buginese Buhid Canadian_Aboriginal Carian Caucasian_Albanian Chakma Cham Cherokee \
    Chorasmian Common Coptic Cuneiform Cypriot Cypro_Minoan Cyrillic Deseret Devanagari Dives_Akuru Dogra Duployan \
    Egyptian_Hieroglyphs Elbasan Elymaic Ethiopic Georgian Glagolitic Gothic Grantha Greek Gujarati Gunjala_Gondi \
    Gurmukhi Han Hangul Hanifi_Rohingya Hanunoo Hatran Hebrew Hiragana Imperial_Aramaic Inherited \
    Inscriptional_Pahlavi Inscriptional_Parthian Javanese Kaithi Kannada Katakana Kawi Kayah_Li Kharoshthi \
    Khitan_Small_Script Khmer Khojki Khudawadi Lao Latin Lepcha Limbu Linear_A Linear_B Lisu Lycian Lydian Mahajani \
    Makasar Malayalam Mandaic Manichaean Marchen Masaram_Gondi Medefaidrin Meetei_Mayek Mende_Kikakui \
    Meroitic_Cursive Meroitic_Hieroglyphs Miao Modi Mongolian Mro Multani Myanmar Nabataean Nag_Mundari Nandinagari \
    New_Tai_Lue Newa Nko Nushu Nyiakeng_Puachue_Hmong Ogham Ol_Chiki Old_Hungarian Old_Italic Old_North_Arabian \
    Old_Permic Old_Persian Old_Sogdian Old_South_Arabian Old_Turkic Old_Uyghur Oriya Osage Osmanya Pahawh_Hmong \
    Palmyrene Pau_Cin_Hau Phags_Pa Phoenician Psalter_Pahlavi Rejang Runic Samaritan Saurashtra Sharada Shavian \
    Siddham SignWriting Sinhala Sogdian Sora_Sompeng Soyombo Sundanese Syloti_Nagri Syriac Tagalog Tagbanwa Tai_Le \
    Tai_Tham Tai_Viet Takri Tamil Tangsa Tangut Telugu Thaana Thai Tibetan Tifinagh Tirhuta Toto Ugaritic Vai \
    Vithkuqi Wancho Warang_Citi Yezidi Yi Zanabazar_Square";

/// The server knows Unicode 15.0, and regex-syntax a later one.
static ASSIGNED: LazyLock<CharSet> = LazyLock::new(|| from_tables(r"[\p{Age=15.0}--\p{Cn}]"));

/// Characters that have another case. The three pairs left out were joined after Unicode 15.0.
static CASED: LazyLock<CharSet> = LazyLock::new(|| {
    from_tables(r"[\p{Changes_When_Casemapped}&&\p{Age=15.0}--[\u0390\u1FD3\u03B0\u1FE3\uFB05\uFB06]]")
});

static UNICODE_CLASSES: LazyLock<Vec<(&str, OnceLock<CharSet>)>> =
    LazyLock::new(|| CATEGORIES.split(' ').chain(SCRIPTS.split(' ')).map(|name| (name, OnceLock::new())).collect());

fn from_tables(expression: &str) -> CharSet {
    match regex_syntax::parse(expression).map(regex_syntax::hir::Hir::into_kind) {
        Ok(HirKind::Class(Class::Unicode(set))) => set,
        Ok(HirKind::Literal(literal)) => of(String::from_utf8_lossy(&literal.0).chars().map(|only| (only, only))),
        _ => CharSet::empty(),
    }
}

pub(super) fn of(ranges: impl IntoIterator<Item = (char, char)>) -> CharSet {
    CharSet::new(ranges.into_iter().map(|(first, last)| ClassUnicodeRange::new(first, last)))
}

/// The characters between two codes. A pattern may name surrogates, which no string holds.
pub(super) fn between(first: u32, last: u32) -> Option<(char, char)> {
    let first = char::from_u32(first).unwrap_or('\u{E000}');
    let last = char::from_u32(last).unwrap_or('\u{D7FF}');
    (first <= last).then_some((first, last))
}

pub(super) fn contains(set: &CharSet, character: char) -> bool {
    let ranges = set.ranges();
    let candidate = ranges.partition_point(|range| range.end() < character);
    ranges.get(candidate).is_some_and(|range| range.start() <= character)
}

pub(super) fn negated(mut set: CharSet) -> CharSet {
    // regex-syntax would take the surrogates between two ranges for a gap.
    if contains(&set, '\u{D7FF}') && contains(&set, '\u{E000}') {
        set.push(ClassUnicodeRange::new('\u{D7FF}', '\u{E000}'));
    }
    set.negate();
    set
}

/// The set with the other cases of its characters.
pub(super) fn folded(mut set: CharSet) -> CharSet {
    if set.is_ascii() {
        set.case_fold_simple();
        return set;
    }
    let mut cased = of(set.iter().map(|range| (range.start(), range.end())));
    cased.intersect(&CASED);
    cased.case_fold_simple();
    cased.intersect(&CASED);
    set.union(&cased);
    set
}

pub(super) fn any() -> CharSet {
    of([('\0', char::MAX)])
}

pub(super) fn any_but_newline() -> CharSet {
    of([('\0', '\t'), ('\x0B', char::MAX)])
}

pub(super) fn word() -> CharSet {
    of(WORD.iter().copied())
}

const WORD: &[(char, char)] = &[('0', '9'), ('A', 'Z'), ('_', '_'), ('a', 'z')];

/// `\d`, `\s` or `\w`, which are ASCII only.
pub(super) fn perl(letter: char) -> Option<CharSet> {
    match letter {
        'd' => posix("digit"),
        's' => Some(of([('\t', '\n'), ('\x0C', '\r'), (' ', ' ')])),
        'w' => Some(word()),
        _ => None,
    }
}

/// The set in `[:name:]`.
pub(super) fn posix(name: &str) -> Option<CharSet> {
    let ranges: &[(char, char)] = match name {
        "alnum" => &[('0', '9'), ('A', 'Z'), ('a', 'z')],
        "alpha" => &[('A', 'Z'), ('a', 'z')],
        "ascii" => &[('\0', '\x7F')],
        "blank" => &[('\t', '\t'), (' ', ' ')],
        "cntrl" => &[('\0', '\x1F'), ('\x7F', '\x7F')],
        "digit" => &[('0', '9')],
        "graph" => &[('!', '~')],
        "lower" => &[('a', 'z')],
        "print" => &[(' ', '~')],
        "punct" => &[('!', '/'), (':', '@'), ('[', '`'), ('{', '~')],
        "space" => &[('\t', '\r'), (' ', ' ')],
        "upper" => &[('A', 'Z')],
        "word" => WORD,
        "xdigit" => &[('0', '9'), ('A', 'F'), ('a', 'f')],
        _ => return None,
    };
    Some(of(ranges.iter().copied()))
}

/// The set in `\p{name}`. Names are case-sensitive and have no aliases.
pub(super) fn unicode(name: &str) -> Option<CharSet> {
    if name == "Any" {
        return Some(any());
    }
    let (_, set) = UNICODE_CLASSES.iter().find(|(known, _)| *known == name)?;
    let load = || {
        let mut set = from_tables(&format!(r"\p{{{name}}}"));
        set.intersect(&ASSIGNED);
        set
    };
    Some(set.get_or_init(load).clone())
}

/// The server's name for a class that other dialects call `Letter`, `greek` or `Script=Han`.
pub(super) fn known_spelling(name: &str) -> Option<&'static str> {
    if !name.chars().all(|character| character.is_ascii_alphanumeric() || "_=- ".contains(character)) {
        return None;
    }
    let meant = from_tables(&format!(r"\p{{{name}}}"));
    let mut known = UNICODE_CLASSES.iter().map(|(known, _)| *known);
    known.find(|known| !meant.ranges().is_empty() && from_tables(&format!(r"\p{{{known}}}")) == meant)
}
