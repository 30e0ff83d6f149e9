//! How a command's reviews end: the outcome, its reason and the next step.

use std::collections::HashSet;

use super::Job;
use super::pass::FinishedPass;
use super::summary::{Outcome, Summary};
use crate::agent::dispatch::caller::AWAITED;
use crate::base::error::{Error, Kind, Result};
use crate::base::id::FindingId;
use crate::base::text::shell_word;
use crate::gate::Judgement;
use crate::gate::next::{Actor, Next};
use crate::rules::cost::Cost;

impl Job<'_> {
    /// The verdict now, with the findings that were open `before` and what the command has cost.
    pub fn summary_since(&self, before: &Judgement) -> Result<Summary> {
        self.summary_with(before, None)
    }

    pub fn summary_with(&self, before: &Judgement, finished: Option<FinishedPass>) -> Result<Summary> {
        let mut summary = Summary::of(&self.subject, self.judge()?)?;
        let was_open = before.verdict.blocking().map(|state| state.finding.id);
        let raised = finished.iter().flat_map(|pass| &pass.findings).map(|finding| finding.id);
        summary.keep_findings(&was_open.chain(raised).collect::<HashSet<FindingId>>());
        (summary.cycle, summary.cost) = (Some(self.cycle.clone()), Cost::from_iter(&self.dispatcher.calls()));
        finished.map_or(Ok(()), |finished| summary.add_pass(self.gate(), finished))?;
        Ok(summary)
    }

    /// `stop` is why the work ended early.
    pub(super) fn summarise(
        &self,
        before: &Judgement,
        finished: Option<FinishedPass>,
        stop: Option<Error>,
    ) -> Result<Summary> {
        let mut summary = self.summary_with(before, finished)?;
        if let Some(Error { kind: Kind::Escalated(reason), message, .. }) = stop {
            let (outcome, verb, actor) = if reason == AWAITED {
                (Outcome::Deferred, "brief", Actor::Anyone)
            } else {
                (Outcome::Escalated, "review", Actor::Owner)
            };
            (summary.outcome, summary.reason, summary.message) = (outcome, Some(reason), Some(message));
            let scope = self.options.scope.as_ref().map(|scope| {
                format!(
                    "{} --scope {}",
                    if reason == AWAITED { "" } else { " implementation" },
                    shell_word(&scope.to_string())
                )
            });
            summary.set_next(Some(Next {
                command: self.subject.address.command(&format!("{verb}{}", scope.unwrap_or_default())),
                actor,
            }));
            return Ok(summary);
        }

        let unchecked = summary.judgement.verdict.blocking().all(|state| state.recheck_due());
        if summary.outcome == Outcome::Blocked && !summary.has_blockers() {
            summary.outcome =
                if summary.pass.is_some() && self.options.scope.is_some() { Outcome::Clean } else { Outcome::Deferred };
        } else if summary.outcome == Outcome::Blocked && unchecked && self.verifier.is_none() && summary.gaps.is_empty()
        {
            self.notify.warn(
                "the code has changed since the open findings were raised, but there is no agent to check them again",
            );
        }
        if summary.outcome == Outcome::Deferred {
            summary.reason = Some(match (self.adversaries.is_empty(), summary.judgement.verdict.has_doubts) {
                (true, _) => "no-reviewer",
                (_, true) => "signature",
                _ => "assurance",
            });
            summary.set_next(Some(Next { command: self.subject.address.command("review"), actor: Actor::Owner }));
        }
        Ok(summary)
    }
}
