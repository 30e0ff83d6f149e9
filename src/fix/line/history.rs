//! What a fixer is told of the fixes that led to its finding.

use super::blame::Blame;
use super::{LineFix, fixes_on};
use crate::base::{FindingId, Result, clip, visible};
use crate::checks::mask;
use crate::fix::FixSession;
use crate::review::verify::describe;
use crate::rules::line::chains;
use crate::rules::{FindingState, Verdict};
use crate::trial::trees::{FileEdit, edits};

/// How much is shown of each fix's patch.
const LONGEST_PATCH: usize = 6000;

impl FixSession<'_> {
    /// The fixes on the line that may have brought the finding, or that were for it, with all that they follow up.
    fn fixes_behind(&self, id: FindingId, verdict: &Verdict) -> Result<Vec<LineFix>> {
        let fixes = fixes_on(&self.subject)?;
        let blame = Blame {
            cx: self.cx,
            subject: &self.subject,
            verdict,
            fixes: &fixes,
        };
        let targets = Vec::from_iter(fixes.iter().map(|fix| fix.finding));
        let chains = chains(&targets, &blame.brought()?, &[id]);
        let at_fault = chains.iter().filter(|chain| !chain.withheld_for.is_empty());
        Ok(at_fault
            .flat_map(|chain| &chain.fixes)
            .map(|&at| fixes[at].clone())
            .collect())
    }

    /// The edits that a fix of this finding may redo.
    pub(in crate::fix) fn edits_behind(&self, id: FindingId) -> Result<Vec<FileEdit>> {
        let mut all = Vec::new();
        for fix in self.fixes_behind(id, &self.subject.judge()?.verdict)? {
            all.extend(edits(self.subject.gate.repo(), fix.base, fix.tree)?);
        }
        Ok(all)
    }

    pub(in crate::fix) fn history_of(
        &self,
        state: &FindingState,
        verdict: &Verdict,
    ) -> Result<String> {
        let mut told = Vec::new();
        for fix in self.fixes_behind(state.finding.id, verdict)? {
            let finding = verdict
                .state_of(fix.finding)
                .map(|state| describe(&state.finding));
            let patch = self.subject.gate.repo().patch(fix.base, fix.tree)?;
            told.push(format!(
                "The finding\n{}\nwas fixed with \"{}\":\n{}",
                finding.unwrap_or_default(),
                fix.attempt.summary,
                visible(&clip(&mask(&patch), LONGEST_PATCH))
            ));
        }
        Ok(told.join("\n\n"))
    }
}
