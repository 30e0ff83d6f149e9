//! Which code "before" is, for one finding.

use super::Turn;
use crate::base::{CommitId, Result};
use crate::rules::{Finding, FindingState, History};

/// How far back the commit that brought a finding's code is looked for.
const MOST_COMMITS: usize = 200;

#[derive(Clone, Copy)]
pub struct Before {
    /// The code before the change that brought the defect. `None` is the empty tree.
    pub commit: Option<CommitId>,
    /// That change, where it is a fixer's commit.
    pub fix: Option<CommitId>,
    /// Where the story starts.
    pub base: Option<CommitId>,
}

impl Turn<'_> {
    pub(super) fn before(&self, state: &FindingState) -> Result<Before> {
        let history = &self.subject.gate.history;
        let mut base = self.cx.story_base(self.subject, self.judgement)?;
        // It was raised on what is published, so only its pass knows where that change started.
        if base == Some(state.commit) {
            let records = history.records(state.commit)?;
            let mut passes = records.iter().filter_map(|record| record.pass());
            base = passes
                .find(|pass| state.reports.iter().any(|id| pass.reports.contains(id)))
                .and_then(|pass| pass.span.base);
            base = base.filter(|base| history.repo.has(base.as_bytes()));
        }
        Ok(match self.commit_that_brought(state, base)? {
            Some((commit, parent)) if self.subject.is_a_fix(commit)? => Before {
                commit: Some(parent),
                fix: Some(commit),
                base,
            },
            _ => Before {
                commit: base,
                fix: None,
                base,
            },
        })
    }

    /// The latest commit since `base` that changed how often the finding's file has its line, and its parent.
    fn commit_that_brought(
        &self,
        state: &FindingState,
        base: Option<CommitId>,
    ) -> Result<Option<(CommitId, CommitId)>> {
        let history = &self.subject.gate.history;
        let Finding {
            anchor: Some(anchor),
            quote,
            ..
        } = &state.finding
        else {
            return Ok(None);
        };
        let line = anchor.code_or(quote).text;
        let tip = self.tip()?;
        let count = |commit| {
            tip.code(history.entry(history.tree(commit)?, &anchor.path)?)
                .map(|code| code.count(&line))
        };
        let is_here = |commit: &CommitId| history.repo.has(commit.as_bytes());
        let mut commit = state.commit;
        for _ in 0..MOST_COMMITS {
            if Some(commit) == base || !is_here(&commit) {
                break;
            }
            let Some(parent) = history
                .commit(commit)?
                .parents
                .first()
                .copied()
                .filter(is_here)
            else {
                break;
            };
            if count(commit)? != count(parent)? {
                return Ok(Some((commit, parent)));
            }
            commit = parent;
        }
        Ok(None)
    }
}
