//! The board: where each worktree's story stands, from one walk of the history.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::published::Pushed;
use super::{Basis, Gate, NothingReviewed, Review, running};
use crate::base::{CommitId, Result};
use crate::rules::{Assurance, Verdict};
use crate::store::story;

#[derive(Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Published,
    SignedOff,
    Unreviewed,
    Blocked,
    NoCommits,
    /// Its folder was moved or deleted behind git's back.
    Missing,
}

#[derive(Serialize, JsonSchema)]
pub struct Row {
    pub story: String,
    pub path: PathBuf,
    pub branch: Option<String>,
    pub head: Option<CommitId>,
    pub verdict: State,
    /// Why the gate lets it through, where nothing was reviewed.
    pub nothing_reviewed: Option<NothingReviewed>,
    pub assurance: Option<Assurance>,
    pub open_findings: usize,
    pub open_gaps: usize,
    pub running: Vec<Review>,
}

impl State {
    fn of(verdict: &Verdict) -> Self {
        match verdict.is_signed_off() {
            true if verdict.range.commits.is_empty() => Self::Published,
            true => Self::SignedOff,
            false if verdict.is_blocked() => Self::Blocked,
            false => Self::Unreviewed,
        }
    }
}

impl Gate {
    /// A row for each worktree, the main one first.
    pub fn board(&mut self) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        for worktree in self.repo().worktrees()? {
            let repo = worktree.open();
            let folder = || Ok(worktree.path.file_name().unwrap_or_default().to_string_lossy().into_owned());
            rows.push(Row {
                story: repo.as_ref().map_or_else(folder, story::of_worktree)?,
                branch: repo.as_ref().and_then(|repo| repo.branch()),
                head: repo.as_ref().map(|repo| repo.try_resolve("HEAD")).transpose()?.flatten(),
                verdict: if repo.is_some() { State::NoCommits } else { State::Missing },
                path: worktree.path,
                nothing_reviewed: None,
                assurance: None,
                open_findings: 0,
                open_gaps: 0,
                running: Vec::new(),
            });
        }
        let running = running::all(self.repo());
        let mut heads = Vec::new();
        for (at, row) in rows.iter().enumerate() {
            let Some(head) = row.head else { continue };
            let to = row.branch.as_ref().and_then(|branch| self.implied_ref(Some(&format!("refs/heads/{branch}"))));
            heads.push((at, head, to.unwrap_or_default()));
        }
        let pushed: Vec<Pushed<'_>> =
            heads.iter().map(|(_, tip, name)| Pushed { name, local: name, tip: *tip, old: None }).collect();
        for (destination, members) in self.groups(&pushed) {
            self.destination = destination;
            let judgements = self.judge_all(members.iter().map(|&at| pushed[at].tip))?;
            for member in members {
                let (at, head, _) = heads[member];
                let row = &mut rows[at];
                let verdict = &judgements[&head].verdict;
                row.verdict = State::of(verdict);
                row.nothing_reviewed = self.basis(&judgements[&head])?.and_then(Basis::nothing_reviewed);
                row.assurance = verdict.assurance().filter(|_| verdict.is_signed_off());
                row.open_findings = verdict.blocking().count();
                row.open_gaps = verdict.open_gaps().count();
                row.running = running.iter().filter(|r| r.story == row.story || r.bears_on(verdict)).cloned().collect();
            }
        }
        Ok(rows)
    }
}
