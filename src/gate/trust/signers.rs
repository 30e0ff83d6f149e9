//! The keys that may sign: OpenSSH's `allowed_signers` format, and a list of revoked keys.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::base::{Globs, decode_lossy};
use crate::rules::NAMESPACE;

/// The key type of a line whose key is the base64 of `gpg --export`.
pub const OPENPGP: &str = "openpgp";

#[derive(Default)]
pub struct Signers {
    pub allowed: Vec<Allowed>,
    /// Public keys, one a line, or an OpenSSH revocation list.
    pub revoked: Vec<u8>,
    /// Why the list may not be what its author meant.
    pub faults: Vec<String>,
}

#[derive(Default)]
pub struct Allowed {
    pub principals: Vec<String>,
    pub kind: String,
    /// In base64.
    pub key: String,
    valid_after: Option<Timestamp>,
    valid_before: Option<Timestamp>,
    /// Its `namespaces` leave ours out.
    is_for_others: bool,
}

/// `YYYYMMDD[HHMM[SS]][Z]`, always read as UTC so that every machine agrees.
fn timestamp(text: &str) -> Option<Timestamp> {
    let digits = text.trim_end_matches(['Z', 'z']);
    let time = DateTime::strptime("%Y%m%d%H%M%S", format!("{digits:0<14}")).ok();
    let time = time.filter(|_| matches!(digits.len(), 8 | 12 | 14))?;
    TimeZone::UTC.to_timestamp(time).ok()
}

/// Splits at `separator`, but not between double quotes.
fn split(text: &str, separator: fn(char) -> bool) -> Vec<&str> {
    let mut quoted = false;
    let pieces = text.split(|c| {
        quoted ^= c == '"';
        !quoted && separator(c)
    });
    pieces.filter(|piece| !piece.is_empty()).collect()
}

impl Allowed {
    /// A line that we do not fully understand allows nothing.
    fn parse(line: &str) -> Option<Self> {
        let is_kind = |word: &str| {
            word == OPENPGP
                || ["ssh-", "ecdsa-", "sk-"]
                    .iter()
                    .any(|start| word.starts_with(start))
        };
        let (principals, options, kind, key) = match *split(line, char::is_whitespace).as_slice() {
            [principals, kind, key, ..] if is_kind(kind) => (principals, "", kind, key),
            [principals, options, kind, key, ..] if is_kind(kind) => {
                (principals, options, kind, key)
            }
            _ => return None,
        };
        let principals = principals
            .trim_matches('"')
            .split(',')
            .map(str::to_owned)
            .collect();
        let mut allowed = Self {
            principals,
            kind: kind.into(),
            key: key.into(),
            ..Self::default()
        };
        for option in split(options, |c| c == ',') {
            let (name, value) = option.split_once('=')?;
            let value = value.trim_matches('"');
            match name.to_lowercase().as_str() {
                "valid-after" => allowed.valid_after = Some(timestamp(value)?),
                "valid-before" => allowed.valid_before = Some(timestamp(value)?),
                "namespaces" => {
                    let fits = |pattern: &str| Globs::builtin(pattern).matches_name(NAMESPACE);
                    let is_negated = value
                        .split(',')
                        .filter_map(|pattern| pattern.strip_prefix('!'))
                        .any(fits);
                    allowed.is_for_others = is_negated || !value.split(',').any(fits);
                }
                _ => return None,
            }
        }
        Some(allowed)
    }

    /// Why it does not hold `now`. A record's own time is only its signer's word, so it is not asked.
    pub fn lapse(&self, now: Timestamp) -> Option<String> {
        match (self.valid_after, self.valid_before) {
            (_, Some(end)) if now > end => Some(format!("expired on {}", end.strftime("%F"))),
            (Some(start), _) if now < start => {
                Some(format!("is not valid before {}", start.strftime("%F")))
            }
            _ => self
                .is_for_others
                .then(|| format!("is not allowed the namespace {NAMESPACE}")),
        }
    }
}

impl Signers {
    pub fn parse(name: &str, allowed: &[u8], revoked: Vec<u8>) -> Self {
        let mut signers = Self {
            revoked,
            ..Self::default()
        };
        for (at, line) in decode_lossy(allowed).lines().map(str::trim).enumerate() {
            match Allowed::parse(line) {
                _ if line.is_empty() || line.starts_with('#') => {}
                Some(allowed) => signers.allowed.push(allowed),
                None => signers.faults.push(format!(
                    "{name}:{} cannot be read, and allows nobody",
                    at + 1
                )),
            }
        }
        signers
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_limit_a_key_and_an_unknown_one_voids_it() {
        let text = "\u{feff}# team\r\na@x,b@x ssh-ed25519 AAAA a comment\r\n\r\nc@x namespaces=\"git,git-*\",VALID-BEFORE=\"20300101Z\" ssh-rsa BBBB\r\n\
                    d@x namespaces=\"git\" openpgp CCCC\ne@x cert-authority ssh-rsa DDDD\nf@x valid-after=\"2030\" ssh-rsa EEEE\n";
        let signers = Signers::parse("list", text.as_bytes(), Vec::new());
        let lapses = |now| {
            signers
                .allowed
                .iter()
                .map(|allowed| allowed.lapse(timestamp(now).unwrap()).is_some())
                .collect::<Vec<_>>()
        };
        assert_eq!(
            (lapses("20291231"), lapses("203001010001")),
            (vec![false, false, true], vec![false, true, true])
        );
        assert_eq!(
            (&signers.allowed[0].principals, signers.faults.len()),
            (&vec!["a@x".to_owned(), "b@x".into()], 2)
        );
    }
}
