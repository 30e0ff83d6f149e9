//! `--dry-run`: what a review would send, with nothing sent and nothing recorded.

use schemars::JsonSchema;
use serde::Serialize;

use super::Job;
use crate::agent::dispatch::TICKET_ROOM;
use crate::base::error::Result;
use crate::base::id::CommitId;
use crate::rules::cost::estimated_tokens;
use crate::rules::event::Coverage;
use crate::rules::finding::Gap;

#[derive(Default, Serialize, JsonSchema)]
pub struct Preview {
    /// Always `planned`.
    pub outcome: &'static str,
    pub head: Option<CommitId>,
    pub base: Option<CommitId>,
    /// Whether a pass is needed at all.
    pub needs_a_pass: bool,
    pub reviewers: Vec<String>,
    /// The most bytes of each brief.
    pub briefs: Vec<usize>,
    /// Open findings that would be checked again, a call each.
    pub rechecks: usize,
    /// The calls, if every report is valid and finds nothing.
    pub calls: usize,
    /// Of the briefs alone, at four bytes each. What an agent reads in the snapshot comes on top.
    pub estimated_tokens: u64,
    /// The limit that would stop it.
    pub over_limit: Option<&'static str>,
    pub coverage: Coverage,
    pub gaps: Vec<Gap>,
}

impl Job<'_> {
    pub fn preview(&self) -> Result<Preview> {
        let before = self.begin()?;
        let due = before.verdict.blocking().filter(|state| state.recheck_due() && state.finding.check.is_none());
        let rechecks = if self.verifier.is_some() { due.count() } else { 0 };
        let reviewers = self.adversaries.iter().chain(&self.advisers).map(|agent| agent.name.clone()).collect();
        let mut preview =
            Preview { outcome: "planned", head: Some(before.verdict.head), reviewers, rechecks, ..Preview::default() };
        if let Some(plan) = self.plan(&before)? {
            let briefing = self.briefing(&before, &plan)?;
            for agents in [&self.adversaries, &self.advisers] {
                preview.briefs.extend(
                    self.asks(&before, &plan, &briefing, agents)?.iter().map(|ask| ask.brief.len() + TICKET_ROOM),
                );
            }
            (preview.needs_a_pass, preview.base, preview.coverage) = (true, plan.start.base, plan.change.coverage());
            preview.gaps = plan.change.gaps;
        }
        preview.calls = preview.briefs.len() + rechecks;
        preview.estimated_tokens = estimated_tokens(preview.briefs.iter().sum());
        let limits = &self.gate().personal.settings.limits;
        let too_many_tokens = limits.max_tokens.is_some_and(|most| preview.estimated_tokens > most);
        preview.over_limit =
            (preview.calls > limits.max_calls).then_some("max_calls").or(too_many_tokens.then_some("max_tokens"));
        Ok(preview)
    }
}
