//! A loop's own line of commits. Fixes are made and reviewed there, and the branch gets only the sound ones.

mod blame;
mod delivery;
mod history;

use std::fs::File;

pub use delivery::Delivery;

use super::Landing;
use super::paid::Paid;
use crate::base::{CommitId, Digest, Error, FindingId, Result, TreeId};
use crate::review::Subject;
use crate::rules::{Attempt, AttemptStatus, FindingState};
use crate::store::files;

pub struct Line {
    /// The user's commit.
    pub start: Subject,
    /// Where that was when the loop began. The person may switch branches meanwhile.
    landing: Landing,
    _lock: File,
}

/// One commit of a line.
#[derive(Clone)]
struct LineFix {
    commit: CommitId,
    parent: CommitId,
    base: TreeId,
    tree: TreeId,
    finding: FindingId,
    attempt: Attempt,
}

fn story_of(subject: &Subject) -> String {
    format!(
        "{:.16}",
        Digest::of(&[subject.identity.story.as_bytes()]).to_string()
    )
}

fn refs_of(subject: &Subject) -> String {
    format!("refs/redteam/lines/{}/", story_of(subject))
}

pub fn ref_of(subject: &Subject, start: CommitId) -> String {
    format!("{}{start}", refs_of(subject))
}

/// Whether the commit is on a loop's line that has not ended, though the subject may have been named by its id.
pub fn holds(subject: &Subject) -> Result<bool> {
    let gate = &subject.gate;
    if gate.repo().references(&refs_of(subject))?.is_empty() {
        return Ok(false);
    }
    let records = gate
        .store()
        .on_commits(gate.repo().commit(subject.head())?.parents.first().copied())?;
    let made_it = records
        .iter()
        .filter_map(|record| record.attempt())
        .filter(|own| own.fix == Some(subject.head()));
    let statuses = Vec::from_iter(made_it.map(|attempt| attempt.status));
    Ok(!statuses.is_empty()
        && statuses
            .iter()
            .all(|status| *status == AttemptStatus::Proven))
}

/// Where it is kept, until the line ends, that a finding has had all its tries. `None` off a line.
pub(super) fn tries(subject: &Subject, state: &FindingState) -> Result<Option<Paid>> {
    let on = |start| {
        Ok(Paid::tries(
            subject.gate.repo(),
            state,
            subject.at(start).tree()?,
        ))
    };
    subject.line_from.map(on).transpose()
}

impl Line {
    /// A line that the story has from another commit is dropped: its fixes were for other code.
    pub fn open(start: &Subject) -> Result<Self> {
        let repo = start.gate.repo();
        let lock = files::try_lock(&repo.state_dir().join(format!("lines/{}", story_of(start))))?;
        let lock = lock.ok_or_else(|| {
            Error::usage(format!(
                "another loop is at work on {}",
                start.identity.story
            ))
            .hint("wait for it to end; `git redteam status` then says how the story stands")
        })?;
        for (name, _) in repo.references(&refs_of(start))? {
            if name != ref_of(start, start.head()) {
                repo.drop_ref(&name)?;
            }
        }
        Ok(Self {
            start: start.clone(),
            landing: Landing::of(start)?,
            _lock: lock,
        })
    }

    /// Where an earlier loop from the same commit got to.
    pub fn tip(&self) -> Result<Subject> {
        let tip = self.start.gate.repo().commit_at(&self.name())?;
        Ok(self.at(tip.unwrap_or(self.start.head())))
    }

    fn at(&self, commit: CommitId) -> Subject {
        Subject {
            line_from: Some(self.start.head()),
            ..self.start.at(commit)
        }
    }

    fn name(&self) -> String {
        ref_of(&self.start, self.start.head())
    }
}

/// The line that ends at the subject's commit, the oldest first.
fn fixes_on(subject: &Subject) -> Result<Vec<LineFix>> {
    let gate = &subject.gate;
    let mut fixes = Vec::new();
    let mut commit = subject.head();
    while subject.line_from.is_some_and(|start| start != commit) {
        let own = gate.repo().commit(commit)?;
        let records = gate.store().on_commits(own.parents.first().copied())?;
        let mut attempts = records
            .iter()
            .filter_map(|record| Some((record.commit(), record.attempt()?)));
        let made = attempts
            .find(|(_, own)| (own.status, own.fix) == (AttemptStatus::Proven, Some(commit)));
        let Some((parent, attempt, finding)) =
            made.and_then(|(parent, own)| Some((parent, own, own.finding?)))
        else {
            let name = ref_of(subject, subject.line_from.unwrap_or(commit));
            return Err(Error::usage(format!(
                "{name} has {commit:.7}, which no loop is recorded to have made"
            ))
            .hint(format!(
                "`git update-ref -d {name}` lets the loop start afresh"
            )));
        };
        fixes.push(LineFix {
            commit,
            parent,
            base: gate.repo().commit(parent)?.tree,
            tree: own.tree,
            finding,
            attempt: attempt.clone(),
        });
        commit = parent;
    }
    fixes.reverse();
    Ok(fixes)
}
