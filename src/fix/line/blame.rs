//! Gathering what tells which fix on a line brought a finding.

use itertools::Itertools;

use super::LineFix;
use crate::base::{FindingId, RepoPath, Result};
use crate::review::findings::locate::find_quote;
use crate::review::{ReviewContext, Subject};
use crate::rules::compare::Fate;
use crate::rules::line::{Brought, Clues, Places, suspects};
use crate::rules::{FindingState, Status, Verdict};
use crate::trial::trees::{FileEdit, edits, span};
use crate::trial::{Probe, Trees};

pub(super) struct Blame<'a> {
    pub cx: &'a ReviewContext<'a>,
    /// The end of the line, and its verdict.
    pub subject: &'a Subject,
    pub verdict: &'a Verdict,
    pub fixes: &'a [LineFix],
}

impl Blame<'_> {
    /// The findings and gaps that block, or that a fix was for, and that did not block where the line starts.
    pub fn brought(&self) -> Result<Vec<Brought>> {
        let Some(first) = self.fixes.first() else {
            return Ok(Vec::new());
        };
        let start = self.subject.at(first.parent).judge()?.verdict;
        let mut at_start = open_in(&start);
        // What was raised on the line applies there too if the code is alike, until somebody has looked.
        at_start.retain(|&id| !start.state_of(id).is_some_and(FindingState::recheck_due));
        let is_waived =
            |state: &&FindingState| matches!(state.status, Status::Accepted | Status::Dismissed);
        at_start.extend(
            start
                .findings
                .iter()
                .filter(is_waived)
                .map(|state| state.finding.id),
        );
        let repo = self.subject.gate.repo();
        let changes: Vec<Vec<FileEdit>> = self
            .fixes
            .iter()
            .map(|fix| edits(repo, fix.base, fix.tree))
            .try_collect()?;
        let targets = self.fixes.iter().map(|fix| fix.finding);
        let mut brought = Vec::new();
        for id in open_in(self.verdict).into_iter().chain(targets).unique() {
            if at_start.contains(&id) {
                continue;
            }
            let clues = match self.verdict.state_of(id) {
                Some(state) => self.clues(state, &changes)?,
                None => {
                    let gap = self.verdict.open_gaps().find(|gap| gap.id == id);
                    Clues {
                        present: (0..changes.len()).collect(),
                        touched_the_file: those_with(
                            &changes,
                            gap.and_then(|gap| gap.path.as_ref()),
                            |_| true,
                        ),
                        ..Clues::default()
                    }
                }
            };
            let suspects = suspects(&clues);
            brought.push(Brought { id, suspects });
        }
        for state in self.verdict.blocking() {
            brought.extend(self.undone(state, &changes)?);
        }
        Ok(brought)
    }

    /// For an open finding that had a fix: the later fixes that may have undone that.
    fn undone(&self, state: &FindingState, changes: &[Vec<FileEdit>]) -> Result<Option<Brought>> {
        let id = state.finding.id;
        let Some(own) = self.fixes.iter().rposition(|fix| fix.finding == id) else {
            return Ok(None);
        };
        let mut suspects =
            those_with(changes, state.finding.path.as_ref(), |_| true).split_off(&(own + 1));
        if let Some(proof) = state.proofs().next() {
            let trials = self.cx.trials(self.subject)?;
            let passes =
                |fix: &LineFix| trials.passes(&Probe::Repro(proof.command.clone()), fix.tree);
            let passed: Vec<bool> = self.fixes[own..].iter().map(passes).try_collect()?;
            if let Some(last) = passed
                .iter()
                .rposition(|&passes| passes)
                .filter(|last| last + 1 < passed.len())
            {
                suspects = [own + last + 1].into();
            }
        }
        Ok((!suspects.is_empty()).then_some(Brought { id, suspects }))
    }

    fn clues(&self, state: &FindingState, changes: &[Vec<FileEdit>]) -> Result<Clues> {
        let finding = &state.finding;
        let raised_at = self.fixes.iter().position(|fix| fix.commit == state.commit);
        let present = &self.fixes[..raised_at.map_or(self.fixes.len(), |at| at + 1)];
        let changes = &changes[..present.len()];
        let has_the_quote = |file: &FileEdit| {
            let [old, new] = [&file.old, &file.new].map(|text| text.lines().collect_vec());
            file.hunks().iter().any(|hunk| {
                let lines = [&old[span(&hunk.old)], &new[span(&hunk.new)]]
                    .concat()
                    .join("\n");
                !finding.quote.is_empty() && find_quote(&lines, &finding.quote, None).is_some()
            })
        };
        let is_of_the_line = |base| self.fixes.iter().any(|fix| Some(fix.parent) == base);
        let records = self.subject.gate.store().records(state.commit)?;
        let mut passes = records.iter().filter_map(|record| record.pass());
        Ok(Clues {
            present: (0..present.len()).collect(),
            wrote_the_line: those_with(changes, finding.path.as_ref(), has_the_quote),
            touched_the_file: those_with(changes, finding.path.as_ref(), |_| true),
            proof_fails: self.proof_fails(state, present)?,
            saw_the_story: finding.path.is_some()
                && raised_at.is_some()
                && passes.any(|pass| !is_of_the_line(pass.span.base)),
        })
    }

    fn proof_fails(&self, state: &FindingState, present: &[LineFix]) -> Result<Vec<bool>> {
        let (Some(proof), Some(first)) = (state.proofs().next(), present.first()) else {
            return Ok(Vec::new());
        };
        let trials = self.cx.trials(self.subject)?;
        let probe = Probe::Repro(proof.command.clone());
        let fails = |tree| {
            let compared = trials.compare(&probe, Trees::of(tree, proof.tree), &[Fate::New])?;
            Ok(tree == proof.tree || compared.command == Fate::AlreadyFailing)
        };
        let trees = [first.base]
            .into_iter()
            .chain(present.iter().map(|fix| fix.tree));
        trees.map(fails).collect()
    }
}

/// The findings and gaps that block.
pub(super) fn open_in(verdict: &Verdict) -> Vec<FindingId> {
    let findings = verdict.blocking().map(|state| state.finding.id);
    findings
        .chain(verdict.open_gaps().map(|gap| gap.id))
        .collect()
}

/// The fixes whose edit of `path` passes the test.
fn those_with(
    changes: &[Vec<FileEdit>],
    path: Option<&RepoPath>,
    test: impl Fn(&FileEdit) -> bool,
) -> Places {
    let has_it = |files: &Vec<FileEdit>| {
        files
            .iter()
            .any(|file| Some(file.path()) == path && test(file))
    };
    changes.iter().positions(has_it).collect()
}
