//! Tells a generated value from one that a person typed.

/// Whether `value` only stands in for a secret.
pub fn is_placeholder(value: &[u8]) -> bool {
    const WORDS: &[&str] = &[
        "example",
        "sample",
        "dummy",
        "placeholder",
        "redacted",
        "changeme",
        "your_",
        "your-",
        "xxxxx",
        "...",
    ];
    let mut seen = [false; 256];
    for &byte in value {
        seen[usize::from(byte)] = true;
    }
    let distinct = seen.iter().filter(|&&seen| seen).count();
    // Repeating and counting, as in `0000` and `abcd`.
    let steps = value
        .windows(2)
        .filter(|pair| pair[1].wrapping_sub(pair[0]) <= 1)
        .count();
    distinct < (value.len() * 2 / 5).min(10)
        || steps * 5 > value.len() * 3
        || contains_any(value, WORDS)
}

/// Whether `value` looks generated, with nothing else to vouch for it.
pub fn is_random(value: &[u8]) -> bool {
    let has = |class: fn(&u8) -> bool| value.iter().any(class);
    let mixed = if has(u8::is_ascii_digit) {
        has(u8::is_ascii_alphabetic)
    } else {
        value.len() >= 32 && has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase)
    };
    mixed && percent_in_words(value) < 50 && !is_placeholder(value)
}

/// How much of `value` could be words. Entropy alone would not do: a long identifier has as much as a short token.
pub fn percent_in_words(value: &[u8]) -> usize {
    let same_case = |a: &u8, b: &u8| {
        (a.is_ascii_lowercase() && b.is_ascii_lowercase())
            || (a.is_ascii_uppercase() && b.is_ascii_uppercase())
    };
    let is_word = |run: &&[u8]| {
        let vowels = run
            .iter()
            .filter(|byte| b"aeiouy".contains(&byte.to_ascii_lowercase()))
            .count();
        // Hexadecimal spells many a word.
        run.len() >= 4 && vowels * 5 >= run.len() && !run.iter().all(u8::is_ascii_hexdigit)
    };
    let in_words: usize = value
        .chunk_by(same_case)
        .filter(is_word)
        .map(<[u8]>::len)
        .sum();
    in_words * 100
        / value
            .iter()
            .filter(|byte| byte.is_ascii_alphanumeric())
            .count()
            .max(1)
}

/// Ignores letter case.
pub fn contains_any(text: &[u8], words: &[&str]) -> bool {
    words.iter().any(|word| {
        text.windows(word.len())
            .any(|window| window.eq_ignore_ascii_case(word.as_bytes()))
    })
}

/// How many bytes at the start of `text` pass `test`.
pub fn run_len(text: &[u8], test: impl Fn(u8) -> bool) -> usize {
    text.iter()
        .position(|&byte| !test(byte))
        .unwrap_or(text.len())
}

pub fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/')
}
