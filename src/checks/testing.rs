//! Helpers for the tests of the checks. Secrets are made at run time, so that these sources hold none.

use super::{FileText, Hit, inspect};

pub const BLOCKS: Option<bool> = Some(true);
pub const MINOR: Option<bool> = Some(false);
pub const QUIET: Option<bool> = None;

/// The gravest of `hits`, as one of the constants above.
pub fn gravest(hits: &[Hit]) -> Option<bool> {
    hits.iter().map(|hit| hit.blocking).max()
}

/// Inspects a change as a diff would show it that kept no line.
pub fn inspect_change(path: &str, old: &str, new: &str) -> Vec<Hit> {
    inspect(&FileText {
        path,
        old,
        new,
        added: std::slice::from_ref(&(0..u32::MAX)),
    })
}

/// Checks what `inspect` makes of each new file, with either line ending.
pub fn assert_inspects(cases: &[(Option<bool>, &str, &str)]) {
    for &(expected, path, text) in cases {
        for text in [text.to_owned(), text.replace('\n', "\r\n")] {
            assert_eq!(
                gravest(&inspect_change(path, "", &text)),
                expected,
                "{path}: {text:?}"
            );
        }
    }
}

/// Letters and digits.
pub fn random(seed: u64, len: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| rng.alphanumeric()).collect()
}

pub fn github_token(seed: u64) -> String {
    format!("ghp_{}", random(seed, 36))
}

/// The lines of a private key. As with real keys of one type, the first line of the body is always the same.
pub fn key_lines(seed: u64, label: &str) -> Vec<String> {
    vec![
        format!("-----BEGIN {label}-----"),
        random(0, 64),
        format!("{}+/{}", random(seed, 30), random(seed + 100, 32)),
        format!("{}==", random(seed + 200, 10)),
        format!("-----END {label}-----"),
    ]
}
