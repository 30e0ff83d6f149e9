//! Which findings of a review get a fixer.

use super::stack::Stack;
use super::{FixSession, line};
use crate::base::{Error, FindingId, Result};
use crate::gate::Judgement;
use crate::review::Goal;
use crate::rules::{Calls, FindingState, Status};
use crate::snapshot;

/// Which findings to fix.
pub enum Choice<'a> {
    Blocking,
    Minors,
    /// By the starts of their ids.
    Named(&'a [String]),
}

impl FixSession<'_> {
    pub fn fix_findings(&mut self, choice: &Choice<'_>, before: &Judgement) -> Result<()> {
        // What the author has mended by hand needs no fixer, and what nobody can confirm gets none.
        let judgement = self.verifier().settle(
            self.subject.gate.updated(before)?,
            Goal::all(Calls::Recheck),
        )?;
        let chosen = self.choose(choice, &judgement)?;
        let blocking = Vec::from_iter(
            judgement
                .verdict
                .blocking()
                .map(|own| own.finding.id)
                .filter(|id| chosen.contains(id)),
        );
        let judgement = self.verifier().settle(
            judgement,
            Goal {
                only: Some(&blocking),
                ..Goal::all(Calls::Arbitrate)
            },
        )?;
        let mut due = Vec::new();
        for state in chosen
            .iter()
            .filter_map(|&id| judgement.verdict.state_of(id))
            .filter(|own| own.status == Status::Open)
        {
            match reason_to_pass_over(state) {
                Some(why) => self
                    .fixes
                    .passed_over
                    .push(format!("{}: {why}", state.finding.id.short())),
                None if state.question().is_some() => self.fixes.asked.push(state.finding.id),
                None if line::tries(&self.subject, state)?
                    .is_some_and(|all| all.read() == Some(true)) => {}
                None => due.push(state),
            }
        }
        if due.is_empty() {
            return Ok(());
        }
        self.check_ground(&due)?;
        Stack::on(self)?.fix(due.iter().map(|state| state.finding.id).collect())
    }

    fn choose(&self, choice: &Choice<'_>, judgement: &Judgement) -> Result<Vec<FindingId>> {
        let open = || {
            judgement
                .verdict
                .findings
                .iter()
                .filter(|state| state.status == Status::Open)
                .map(|state| &state.finding)
        };
        match choice {
            Choice::Blocking => Ok(open()
                .filter(|finding| finding.blocks())
                .map(|finding| finding.id)
                .collect()),
            Choice::Minors if !judgement.verdict.is_signed_off() => Err(Error::usage(
                "minor findings are fixed after a sign-off, and this commit has none",
            )
            .hint("`git redteam status` says what it lacks")),
            Choice::Minors => Ok(open()
                .filter(|finding| finding.introduced)
                .map(|finding| finding.id)
                .collect()),
            Choice::Named(prefixes) => {
                let id =
                    |prefix: &String| Ok(self.subject.open_finding(judgement, prefix)?.finding.id);
                prefixes.iter().map(id).collect()
            }
        }
    }
}

pub(super) fn reason_to_pass_over(state: &FindingState) -> Option<&'static str> {
    if state.finding.is_a_secret() {
        Some("a secret belongs to its commit, and rewriting that is yours to do")
    } else if state.finding.architectural {
        Some("it is architectural, so no local fix can mend it")
    } else if state
        .finding
        .path
        .as_ref()
        .is_some_and(|path| !snapshot::may_hold(path))
    {
        Some("its file instructs agents, so it is yours to fix")
    } else if state.blocks() && !state.is_confirmed() {
        Some("nobody could confirm it, so it is the owner's to fix or dismiss")
    } else {
        None
    }
}
