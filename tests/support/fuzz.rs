//! Seeded mutation of samples, for the parsers that crdgate has written itself. The library's unit tests include it.
//!
//! `FUZZ_CASES` and `FUZZ_SEED` make a longer or another run. The input that ends one is left in a file `fuzz-*` in
//! the temporary folder, even if the process is killed.

use std::{env, fs};

use fastrand::Rng;

const LARGEST_INPUT: usize = 16 << 10;

/// Runs `read` on `cases` inputs. `pieces` are the grammar's own, and are parted by spaces.
pub fn fuzz(cases: u64, samples: &[&str], pieces: &str, read: impl Fn(&[u8])) {
    let setting = |name| env::var(name).ok().map(|number| number.parse().unwrap());
    let mut random = Rng::with_seed(setting("FUZZ_SEED").unwrap_or(1));
    let pieces: Vec<&str> = pieces.split(' ').chain([" ", "\n", "\t", "\r", "\0", "é", "\u{10ffff}"]).collect();
    let (_, file) = tempfile::NamedTempFile::with_prefix("fuzz-").unwrap().keep().unwrap();
    for _ in 0..setting("FUZZ_CASES").unwrap_or(cases) {
        let mut input = random.choice(samples).unwrap().as_bytes().to_vec();
        for _ in 0..random.usize(1..6) {
            let span = stretch(&mut random, input.len());
            let inserted = match random.u8(..32) {
                0 => input[span.clone()].repeat(random.usize(2..2000)),
                1 => vec![random.u8(..)],
                2..6 => Vec::new(),
                6..14 => {
                    let other = random.choice(samples).unwrap().as_bytes();
                    other[stretch(&mut random, other.len())].to_vec()
                }
                _ => random.choice(&pieces).unwrap().as_bytes().to_vec(),
            };
            input.splice(span.start..if random.bool() { span.start } else { span.end }, inserted);
            input.truncate(LARGEST_INPUT);
        }
        fs::write(&file, &input).unwrap();
        read(&input);
    }
    fs::remove_file(file).unwrap();
}

/// Most are short.
fn stretch(random: &mut Rng, length: usize) -> std::ops::Range<usize> {
    let (start, longest) = (random.usize(..=length), 1 << random.u8(..6));
    start..length.min(start + random.usize(..=longest))
}
