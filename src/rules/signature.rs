//! A signature: a line of its own in a note, over the exact bytes of one event.

use serde::{Deserialize, Serialize};

use super::VERSION;
use crate::base::{CommitId, EventId};

/// Keeps a signature that was made for anything else, such as a commit, from passing for ours.
pub const NAMESPACE: &str = "git-redteam";
/// OpenPGP has no namespaces, so there it is the value of this notation.
pub const NOTATION: &str = "namespace@git-redteam.invalid";

const KIND: &str = "signature";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Ssh,
    Openpgp,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Signature {
    v: u32,
    pub commit: CommitId,
    kind: String,
    pub event: EventId,
    pub format: Format,
    /// Armoured.
    pub signature: String,
}

impl Signature {
    pub fn new(commit: CommitId, event: EventId, format: Format, signature: String) -> Self {
        Self {
            v: VERSION,
            commit,
            kind: KIND.into(),
            event,
            format,
            signature,
        }
    }

    pub fn parse(line: &[u8]) -> Option<Self> {
        serde_json::from_slice(line)
            .ok()
            .filter(|own: &Self| own.v == VERSION && own.kind == KIND)
    }
}
