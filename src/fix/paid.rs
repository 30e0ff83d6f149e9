//! Models' answers that no record holds yet, kept so that a run which was cut short pays for none of them again.

use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::{Context, Digest, Result, TreeId};
use crate::git::Repo;
use crate::rules::FindingState;
use crate::store::files;

/// Part of every key, so that an entry in another form is never read.
const VERSION: &[u8] = b"1";

pub struct Paid(PathBuf);

impl Paid {
    /// A fixer's draft for the finding, on `base`.
    pub fn draft(repo: &Repo, state: &FindingState, base: TreeId) -> Self {
        Self::of(repo, "draft", state, base, &[])
    }

    /// A verifier's word that the finding, as all its reports have it, is gone from `tree`.
    pub fn closure(repo: &Repo, state: &FindingState, tree: TreeId) -> Self {
        let reports = Vec::from_iter(state.reports.iter().map(|report| report.as_bytes()));
        Self::of(repo, "closure", state, tree, &reports)
    }

    /// That the finding's fixers have had all their tries, on the line that starts at `start`.
    pub fn tries(repo: &Repo, state: &FindingState, start: TreeId) -> Self {
        Self::of(repo, "tries", state, start, &[])
    }

    fn of(repo: &Repo, kind: &str, state: &FindingState, tree: TreeId, more: &[&[u8]]) -> Self {
        let mut parts = vec![
            VERSION,
            kind.as_bytes(),
            state.finding.id.as_bytes(),
            tree.as_bytes(),
        ];
        parts.extend(more);
        parts.extend(state.answers().map(|answer| answer.text.as_bytes()));
        Self(
            repo.state_dir()
                .join(format!("drafts/{}.json", Digest::of(&parts))),
        )
    }

    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        files::read_json(&self.0)
    }

    pub fn write(&self, answer: &impl Serialize) -> Result<()> {
        files::replace(&self.0, &serde_json::to_vec(answer).cannot("keep a draft")?)
    }

    /// Once a record holds it.
    pub fn forget(&self) {
        let _ = std::fs::remove_file(&self.0);
    }
}
