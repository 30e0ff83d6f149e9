//! The board: where each worktree's story stands, from one walk of the history.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::next::{Next, Situation};
use super::stories::stacked::{self, BuiltOn};
use crate::base::{CommitId, FindingId, Result};
use crate::base::{display_as_json, factory, threads};
use crate::gate::vouched::Vouched;
use crate::gate::{Basis, Gate, NothingReviewed, Pushed, Review, running, short, uncommitted};
use crate::git::Repo;
use crate::rules::Cost;
use crate::rules::{Assurance, FindingState, Verdict};
use crate::store::{Ticket, story};

const AT_ONCE: usize = 4;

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

/// Where a story's work is.
#[derive(Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Progress {
    Dirty,
    Conflicted,
    Unpushed,
    Pushed,
    Merged,
    Empty,
}
display_as_json!(Progress);

#[derive(Serialize, JsonSchema)]
pub struct Row {
    pub story: String,
    pub path: PathBuf,
    pub branch: Option<String>,
    pub head: Option<CommitId>,
    pub verdict: State,
    /// Null where its folder is missing.
    pub state: Option<Progress>,
    /// The verdict on its uncommitted work, if that has not changed since `review --uncommitted`.
    pub uncommitted: Option<State>,
    /// The commit whose brief was handed to a caller, who has not answered yet.
    pub awaits_report: Option<CommitId>,
    /// Why the gate lets it through, where nothing was reviewed.
    pub nothing_reviewed: Option<NothingReviewed>,
    pub assurance: Option<Assurance>,
    /// Its review was carried, and only a run of the tests is lacking. The verdict is then `unreviewed`.
    pub untested: bool,
    /// The story that it is stacked on.
    pub built_on: Option<BuiltOn>,
    /// The rows whose commits it has.
    #[serde(skip)]
    pub after: Vec<usize>,
    /// A rebase or a bisection, during which its HEAD is not its work.
    #[serde(skip)]
    pub detour: Option<&'static str>,
    pub open_findings: usize,
    pub open_gaps: usize,
    /// What fixers have asked, and nobody has answered.
    pub questions: Vec<Asked>,
    pub running: Vec<Review>,
    /// The log of a review in the background that died.
    pub died: Option<PathBuf>,
    /// What the owner has vouched for, and no reviewer has seen. The first row also has that of stories which are gone.
    pub vouched: Vec<Vouched>,
    pub cost: Cost,
    #[serde(flatten)]
    pub next: Next,
}

#[derive(Serialize, JsonSchema)]
pub struct Asked {
    pub finding: FindingId,
    pub question: String,
}

impl Asked {
    fn in_verdict(verdict: &Verdict) -> Vec<Self> {
        let of = |state: &FindingState| {
            Some(Self {
                finding: state.finding.id,
                question: state.question()?.to_owned(),
            })
        };
        verdict.findings.iter().filter_map(of).collect()
    }
}

impl State {
    pub fn lacks_a_sign_off(self) -> bool {
        matches!(self, Self::Unreviewed | Self::Blocked)
    }

    fn of(verdict: &Verdict) -> Self {
        match verdict.is_signed_off() {
            true if verdict.range.commits.is_empty() => Self::Published,
            true => Self::SignedOff,
            false if verdict.is_blocked() => Self::Blocked,
            false => Self::Unreviewed,
        }
    }
}

/// Where a worktree has work that is not committed.
fn unfinished(worktree: &Repo) -> Result<Option<Progress>> {
    if worktree.has_conflicts()? {
        return Ok(Some(Progress::Conflicted));
    }
    Ok(worktree
        .uncommitted()?
        .iter()
        .any(|path| !factory::holds(path))
        .then_some(Progress::Dirty))
}

impl Gate {
    /// With no records of its own, a story whose head the trunk has is taken not to have begun.
    fn progress(&self, worktree: &Repo, verdict: &Verdict, has_records: bool) -> Result<Progress> {
        let is_on_the_trunk = worktree
            .branch()
            .is_some_and(|branch| branch == short(&self.trunk_ref()));
        // The verdict may have counted less as published than is.
        let is_pushed = self
            .unpublished(
                &[verdict.head],
                self.policy(),
                self.destination.to.as_deref(),
            )?
            .0
            .is_empty();
        Ok(match self.trunk_without(verdict.head)? {
            None if is_pushed && !is_on_the_trunk && self.trunk().is_some() => {
                if has_records {
                    Progress::Merged
                } else {
                    Progress::Empty
                }
            }
            Some(trunk)
                if verdict.is_reviewed() && worktree.was_squashed_into(verdict.head, trunk)? =>
            {
                Progress::Merged
            }
            _ if is_pushed => Progress::Pushed,
            _ => Progress::Unpushed,
        })
    }

    /// A row for each worktree, the main one first.
    pub fn board(&mut self) -> Result<Vec<Row>> {
        let worktrees = self.repo().worktrees()?;
        // Most of the time goes to `git status`, once for each.
        let opened = threads::map(
            AT_ONCE.min(worktrees.len()),
            &(),
            worktrees.iter(),
            |(), worktree| {
                let repo = worktree.open();
                let unfinished = repo.as_ref().map(unfinished).transpose()?.flatten();
                Ok((repo, unfinished))
            },
        )?;
        let mut rows = Vec::new();
        for (worktree, (repo, _)) in worktrees.into_iter().zip(&opened) {
            let folder = || {
                Ok(worktree
                    .path
                    .file_name()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into_owned())
            };
            rows.push(Row {
                story: repo.as_ref().map_or_else(folder, story::of_worktree)?,
                branch: repo.as_ref().and_then(|repo| repo.branch()),
                head: repo
                    .as_ref()
                    .map(|repo| repo.try_resolve("HEAD"))
                    .transpose()?
                    .flatten(),
                verdict: if repo.is_some() {
                    State::NoCommits
                } else {
                    State::Missing
                },
                path: worktree.path,
                nothing_reviewed: None,
                assurance: None,
                untested: false,
                built_on: None,
                after: Vec::new(),
                detour: repo.as_ref().and_then(Repo::detour),
                open_findings: 0,
                open_gaps: 0,
                questions: Vec::new(),
                running: Vec::new(),
                state: repo.as_ref().map(|_| Progress::Empty),
                uncommitted: None,
                awaits_report: None,
                died: None,
                vouched: Vec::new(),
                cost: Cost::default(),
                next: Next::default(),
            });
        }
        let running = running::all(self.repo());
        for own in self.vouched_for()? {
            let at = rows.iter().position(|row| row.story == own.story);
            if let Some(row) = rows.get_mut(at.unwrap_or(0)) {
                row.vouched.push(own);
            }
        }
        let tickets = Ticket::all(&self.repo().state_dir());
        let mut heads = Vec::new();
        for (at, row) in rows.iter().enumerate() {
            let Some(head) = row.head else { continue };
            let to = row
                .branch
                .as_ref()
                .and_then(|branch| self.implied_ref(Some(&format!("refs/heads/{branch}"))));
            heads.push((at, head, to.unwrap_or_default()));
        }
        let pushed: Vec<Pushed<'_>> = heads
            .iter()
            .map(|(_, tip, name)| Pushed {
                name,
                local: name,
                tip: *tip,
                old: None,
            })
            .collect();
        for (destination, members) in self.groups(&pushed) {
            self.destination = destination;
            let judgements = self.judge_all(members.iter().map(|&at| pushed[at].tip))?;
            for member in members {
                let (at, head, _) = heads[member];
                let row = &mut rows[at];
                let verdict = &judgements[&head].verdict;
                row.verdict = State::of(verdict);
                row.nothing_reviewed = self
                    .basis(&judgements[&head])?
                    .and_then(Basis::nothing_reviewed);
                row.assurance = verdict.assurance().filter(|_| verdict.is_signed_off());
                row.untested = verdict.lacks_only_tests();
                row.open_findings = verdict.blocking().count();
                row.questions = Asked::in_verdict(verdict);
                row.open_gaps = verdict.open_gaps().count();
                row.running = running
                    .iter()
                    .filter(|r| r.story == row.story || r.bears_on(verdict))
                    .cloned()
                    .collect();
                row.died = running::died(self.repo(), &row.story)
                    .filter(|_| row.running.is_empty() && !verdict.is_signed_off());
                let records = self.store().of_story(&row.story)?;
                row.cost = records.iter().flat_map(|record| record.calls()).collect();
                let (Some(worktree), unfinished) = &opened[at] else {
                    continue;
                };
                let state = match unfinished {
                    Some(state) => *state,
                    None => self.progress(worktree, verdict, !records.is_empty())?,
                };
                let work = uncommitted::as_reviewed(worktree, head)?
                    .map(|id| self.judge(id))
                    .transpose()?;
                row.uncommitted = work.as_ref().map(|work| State::of(&work.verdict));
                let latest = work.as_ref().map_or(verdict, |work| &work.verdict);
                let was_briefed = tickets
                    .iter()
                    .any(|it| it.request.head == latest.head && it.request.documents.is_none());
                row.awaits_report = (was_briefed && !latest.is_signed_off()).then_some(latest.head);
                row.state = Some(state);
                let is_linked = worktree.git_dir() != worktree.common_dir();
                row.next = Next::of(Situation::OnTheBoard {
                    gate: self,
                    row,
                    verdict,
                    is_linked,
                })?;
            }
        }
        stacked::place(self, &mut rows)?;
        for at in stacked::parents_first(&rows) {
            if let Some(on) = &rows[at].built_on {
                rows[at].next = Next::of(Situation::Stacked {
                    row: &rows[at],
                    on,
                    parent: &rows[on.row],
                })?;
            }
        }
        Ok(rows)
    }
}
