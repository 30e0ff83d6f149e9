//! Identifiers, each a type of its own.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use sha2::{Digest as _, Sha256};

use super::{Error, Result};

/// SHA-256 of several fields. Each is prefixed by its length, so that no two lists collide.
pub fn digest(fields: &[&[u8]]) -> [u8; 32] {
    let mut hasher = Sha256::new();
    for field in fields {
        hasher.update((field.len() as u64).to_le_bytes());
        hasher.update(field);
    }
    hasher.finalize().into()
}

macro_rules! hash_types {
    ($($(#[$doc:meta])* $name:ident: $lengths:pat,)+) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name {
            bytes: [u8; 32],
            len: u8,
        }

        impl $name {
            /// Keeps at most 32 bytes.
            pub fn from_bytes(raw: &[u8]) -> Self {
                let mut bytes = [0; 32];
                let len = raw.len().min(32);
                bytes[..len].copy_from_slice(&raw[..len]);
                Self { bytes, len: len as u8 }
            }

            pub fn parse(text: &str) -> Option<Self> {
                let mut buffer = [0; 32];
                let bytes = base16ct::mixed::decode(text, &mut buffer).ok()?;
                matches!(bytes.len(), $lengths).then(|| Self::from_bytes(bytes))
            }

            pub fn as_bytes(&self) -> &[u8] {
                &self.bytes[..usize::from(self.len)]
            }
        }

        impl fmt::Display for $name {
            /// A precision shortens it: `{id:.7}`.
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&base16ct::lower::encode_string(self.as_bytes()))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{self:.8}")
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Self::parse(&String::deserialize(deserializer)?).ok_or_else(|| de::Error::custom("not a hex id"))
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({"type": "string", "pattern": "^[0-9a-f]+$"})
            }
        }
    )+};
}

// Each with its lengths in bytes.
hash_types! {
    CommitId: 20 | 32,
    TreeId: 20 | 32,
    /// A blob, or any object whose kind is not known yet.
    ObjectId: 20 | 32,
    /// The SHA-256 of an event's line.
    EventId: 32,
    /// Names a finding or a gap.
    FindingId: 16,
    /// A hash of some content, which names nothing.
    Digest: 16,
}

impl Digest {
    pub fn of(fields: &[&[u8]]) -> Self {
        Self::from_bytes(&digest(fields)[..16])
    }
}

impl EventId {
    pub fn of(line: &[u8]) -> Self {
        Self::from_bytes(&Sha256::digest(line))
    }
}

impl FindingId {
    pub fn of(fields: &[&[u8]]) -> Self {
        Self::from_bytes(Digest::of(fields).as_bytes())
    }

    /// The prefix that is shown and typed.
    pub fn short(&self) -> String {
        format!("{self:.8}")
    }
}

/// The name of a series of passes. It is always safe as one component of a path.
#[derive(
    Clone,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    derive_more::Display,
)]
#[serde(try_from = "String")]
pub struct CycleName(String);

impl CycleName {
    const LONGEST: usize = 120;

    fn allows(c: char) -> bool {
        c.is_alphanumeric() || matches!(c, '.' | '_' | '-' | '+')
    }

    /// The cycle that a story has when none is named: `story/S-1` gives `story-S-1`.
    pub fn of_story(story: &str) -> Self {
        let name: String = story
            .chars()
            .map(|c| if Self::allows(c) { c } else { '-' })
            .collect();
        let name = name.trim_start_matches(['.', '-']);
        let name = &name[..name.floor_char_boundary(Self::LONGEST)];
        Self(if name.is_empty() { "default" } else { name }.to_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for CycleName {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        if (1..=Self::LONGEST).contains(&name.len())
            && name.chars().all(Self::allows)
            && !name.starts_with(['.', '-'])
        {
            return Ok(Self(name));
        }
        Err(Error::usage(format!("{name:?} is not a cycle name"))
            .hint("use up to 120 letters, digits, `.`, `_`, `+` and `-`, and start with a letter or digit"))
    }
}
