//! The records that this clone has made unsigned, so that it can sign them once a policy asks.
//!
//! The journal cannot tell, since it holds others' records too. A line here is `1 COMMIT EVENT`.

use std::collections::HashSet;
use std::io::Write;

use super::journal::Journal;
use super::signing::Signer;
use super::{Store, files};
use crate::base::{CommitId, Context, EventId, Result, decode_lossy};
use crate::rules::Signature;

const FILE: &str = "unsigned";

impl Store {
    pub(super) fn note_unsigned(&self, commit: CommitId, events: &[EventId]) -> Result<()> {
        let lines: String = events
            .iter()
            .map(|event| format!("1 {commit} {event}\n"))
            .collect();
        files::append_to(&self.dir.join(FILE))?
            .write_all(lines.as_bytes())
            .cannot("write a record")
    }

    /// Signs those on `commits` that have no signature yet. Returns how many there were.
    pub fn sign_own(&self, commits: impl IntoIterator<Item = CommitId>) -> Result<usize> {
        let own = decode_lossy(&files::read(&self.dir.join(FILE))?.unwrap_or_default());
        let own: HashSet<&str> = own.lines().collect();
        let mut signatures = Vec::new();
        for commit in commits {
            let lines = self.lines(commit)?;
            let signed: HashSet<EventId> = lines
                .iter()
                .filter_map(|line| Some(Signature::parse(line)?.event))
                .collect();
            for line in &lines {
                let event = EventId::of(line);
                if own.contains(format!("1 {commit} {event}").as_str()) && !signed.contains(&event)
                {
                    signatures.push(
                        serde_json::to_vec(&Signer::of(&self.repo)?.sign(commit, line)?)
                            .cannot("write a record")?,
                    );
                }
            }
        }
        if !signatures.is_empty() {
            let _lock = files::lock(&self.dir.join("lock"))?;
            Journal::in_dir(&self.dir)
                .append(&Vec::from_iter(signatures.iter().map(Vec::as_slice)))?;
            self.reconcile(true)?;
        }
        Ok(signatures.len())
    }
}
