//! Finds tokens by the prefixes that their issuers give them.

use std::ops::{Range, RangeInclusive};
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use super::shape::{is_base64, is_placeholder, is_random, percent_in_words, run_len};
use super::{Evidence, Secret};

struct Format {
    title: &'static str,
    prefixes: &'static [&'static str],
    /// What the body may hold besides letters and digits.
    symbols: &'static str,
    len: RangeInclusive<usize>,
}

const fn format(
    title: &'static str,
    prefixes: &'static [&'static str],
    symbols: &'static str,
    len: RangeInclusive<usize>,
) -> Format {
    Format {
        title,
        prefixes,
        symbols,
        len,
    }
}

const AWS_KEY_ID: &str = "AWS access key id";

// Keep to 64 prefixes: with more, the search loses its vector instructions.
const FORMATS: &[Format] = &[
    format(
        "GitHub token",
        &["ghp_", "gho_", "ghs_", "ghu_", "ghr_"],
        "",
        30..=255,
    ),
    format("GitHub token", &["github_pat_"], "_", 50..=255),
    format(
        "GitLab token",
        &["glpat-", "gldt-", "glrt-", "glptt-"],
        "_-.",
        20..=400,
    ),
    format(AWS_KEY_ID, &["AKIA", "ASIA"], "", 16..=16),
    format(
        "Slack token",
        &["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xapp-"],
        "-",
        24..=255,
    ),
    format(
        "Slack webhook",
        &["hooks.slack.com/services/"],
        "/",
        40..=80,
    ),
    format("Stripe live key", &["sk_live_", "rk_live_"], "", 20..=255),
    format("Google API key", &["AIza"], "_-", 35..=35),
    format("Google client secret", &["GOCSPX-"], "_-", 28..=28),
    format("Anthropic API key", &["sk-ant-"], "_-", 32..=255),
    format(
        "OpenAI API key",
        &["sk-proj-", "sk-svcacct-", "sk-admin-"],
        "_-",
        32..=255,
    ),
    format("OpenRouter API key", &["sk-or-v1-"], "", 64..=64),
    format("OpenAI-style API key", &["sk-"], "", 32..=64),
    format("Groq API key", &["gsk_"], "", 52..=52),
    format("npm token", &["npm_"], "", 36..=36),
    format("PyPI token", &["pypi-Ag"], "_-", 50..=1000),
    format("crates.io token", &["cio"], "", 32..=32),
    format("RubyGems API key", &["rubygems_"], "", 48..=48),
    format("Hugging Face token", &["hf_"], "", 34..=40),
    format("SendGrid API key", &["SG."], "_-.", 60..=70),
    format("Docker Hub token", &["dckr_pat_"], "_-", 27..=64),
    format("DigitalOcean token", &["dop_v1_", "doo_v1_"], "", 64..=64),
    format("Shopify token", &["shpat_", "shpss_"], "", 32..=32),
    format("Vault token", &["hvs."], "_-", 24..=255),
    format("age secret key", &["AGE-SECRET-KEY-1"], "", 58..=58),
];

/// The search for the prefixes, and the index in [`FORMATS`] of each.
static PREFIXES: LazyLock<Option<(AhoCorasick, Vec<usize>)>> = LazyLock::new(|| {
    let (prefixes, formats): (Vec<&str>, Vec<usize>) = (FORMATS.iter().enumerate())
        .flat_map(|(index, format)| format.prefixes.iter().map(move |&prefix| (prefix, index)))
        .unzip();
    // The kind that is quickest to build, since the hook builds it on every push. Only far larger sets fail to build.
    let mut builder = AhoCorasick::builder();
    builder
        .kind(Some(AhoCorasickKind::NoncontiguousNFA))
        .match_kind(MatchKind::LeftmostLongest);
    Some((builder.build(prefixes).ok()?, formats))
});

pub fn scan(text: &[u8], found: &mut Vec<Secret>) {
    let Some((search, formats)) = &*PREFIXES else {
        return;
    };
    // How far each format has read, so that a prefix repeated without end is still read only once.
    let mut read = [0; FORMATS.len()];
    for prefix in search.find_iter(text) {
        let index = formats[prefix.pattern().as_usize()];
        if prefix.start() < read[index] || !starts_word(&text[..prefix.start()]) {
            continue;
        }
        let format = &FORMATS[index];
        let rest = &text[prefix.end()..];
        let len = run_len(rest, |byte| {
            byte.is_ascii_alphanumeric() || format.symbols.as_bytes().contains(&byte)
        });
        read[index] = prefix.end() + len;
        // A full stop at the end belongs to the sentence.
        let body = &rest[..rest[..len]
            .iter()
            .rposition(|&byte| byte != b'.')
            .map_or(0, |last| last + 1)];
        if !format.accepts(body) {
            continue;
        }
        let end = prefix.end() + body.len();
        found.push(Secret::new(
            format.title,
            Evidence::Format,
            prefix.start()..end,
        ));
        if format.title == AWS_KEY_ID {
            found.extend(
                aws_secret(text, end)
                    .map(|span| Secret::new("AWS secret key", Evidence::Format, span)),
            );
        }
    }
}

impl Format {
    fn accepts(&self, body: &[u8]) -> bool {
        // A key id is all capitals, which look like words too often to ask that.
        let plausible = || match self.title {
            AWS_KEY_ID => !body.iter().any(u8::is_ascii_lowercase),
            _ => percent_in_words(body) < 70,
        };
        self.len.contains(&body.len()) && plausible() && !is_placeholder(body)
    }
}

/// Whether a word can start after `before`. It can after an escape, though that ends in a letter or a digit.
fn starts_word(before: &[u8]) -> bool {
    matches!(
        before,
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', b'0'..=b'7', _]
    ) || !before.last().is_some_and(u8::is_ascii_alphanumeric)
}

/// An AWS secret key has no prefix, but it tends to follow its id.
fn aws_secret(text: &[u8], id_end: usize) -> Option<Range<usize>> {
    const LEN: usize = 40;
    (id_end + 1..text.len().min(id_end + 100))
        .filter(|&at| !is_base64(text[at - 1]))
        .find_map(|at| {
            let value = text.get(at..at + LEN)?;
            let whole = value.iter().all(|&byte| is_base64(byte))
                && !text.get(at + LEN).is_some_and(|&b| is_base64(b));
            (whole && !value.iter().all(u8::is_ascii_hexdigit) && is_random(value))
                .then_some(at..at + LEN)
        })
}
