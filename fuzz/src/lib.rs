//! Mutates StableHLO token by token, so that most results still parse and reach the importer.

use std::ops::Range;

/// Numbers at which sizes, axes and indices go wrong.
const EDGES: &str = "0 1 2 3 5 -1 -2 64 65 2147483647 2147483648 4294967296 1099511627776 \
                     4611686018427387904 9223372036854775807 -9223372036854775808";

const ELEMENT_TYPES: &str = "i1 i4 i8 i32 i64 ui8 ui32 ui64 f8E4M3FN bf16 f32 f64 complex<f32>";

/// The body of a `fuzz_mutator!` for StableHLO text.
pub fn mutate(data: &mut [u8], size: usize, most: usize, seed: u32) -> usize {
    let mut random = Random(seed.into());
    let text = str::from_utf8(&data[..size]).ok().filter(|_| random.below(4) > 0);
    match text.and_then(|text| mutate_token(text, &mut random)) {
        Some(text) if text.len() <= most => {
            data[..text.len()].copy_from_slice(text.as_bytes());
            text.len()
        }
        _ => libfuzzer_sys::fuzzer_mutate(data, size, most),
    }
}

fn mutate_token(text: &str, random: &mut Random) -> Option<String> {
    let numbers = runs(text, |c| c.is_ascii_digit());
    let words = runs(text, |c| c.is_ascii_alphanumeric() || "_.%@".contains(c));
    let (edge, element_type) = (random.word(EDGES), random.word(ELEMENT_TYPES));
    let replace = |at: &Range<usize>, new: &str| [&text[..at.start], new, &text[at.end..]].concat();
    let (number, word) = (random.pick(&numbers)?, random.pick(&words)?);
    Some(match random.below(7) {
        0 | 1 => replace(number, edge),
        // A type must change at its definition and all of its uses.
        2 => text.replace(&format!("{}x", &text[number.clone()]), &format!("{edge}x")),
        3 => text.replace(&format!("{}>", random.word(ELEMENT_TYPES)), &format!("{element_type}>")),
        4 => text.replace(&format!("<{}x", &text[number.clone()]), random.word("< <1x2x <0x1x")),
        5 => {
            // An item of a list is dropped or repeated.
            let item = format!("{}, ", &text[word.clone()]);
            let items: Vec<_> = text.match_indices(&item).collect();
            let start = random.pick(&items)?.0;
            replace(&(start..start + item.len()), &item.repeat(2 * random.below(2)))
        }
        _ => {
            let is_alike =
                |other: &&Range<usize>| text[other.start..].starts_with(&text[word.start..][..1]);
            let alike: Vec<_> = words.iter().filter(is_alike).cloned().collect();
            replace(word, &text[random.pick(&alike)?.clone()])
        }
    })
}

/// Where `text` has runs of the ASCII characters that `belongs` accepts.
fn runs(text: &str, belongs: impl Fn(char) -> bool) -> Vec<Range<usize>> {
    let place = |run: &str| run.as_ptr().addr() - text.as_ptr().addr();
    let runs = text.split(|c| !belongs(c)).filter(|run| !run.is_empty());
    runs.map(|run| place(run)..place(run) + run.len()).collect()
}

struct Random(u64);

impl Random {
    fn below(&mut self, count: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % count.max(1)
    }

    fn pick<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.below(items.len()))
    }

    fn word(&mut self, words: &'static str) -> &'static str {
        self.pick(&Vec::from_iter(words.split(' '))).expect("there is a word")
    }
}
