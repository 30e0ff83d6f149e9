//! `--dry-run`: what a review would send, with nothing sent and nothing recorded.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Briefing, Panel, Plan, ReviewContext, Subject};
use crate::agent::dispatch::TICKET_ROOM;
use crate::base::{CommitId, Result};
use crate::gate::Judgement;
use crate::rules::{Coverage, Gap, Origin, estimated_tokens};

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

impl Preview {
    pub fn of(cx: &ReviewContext<'_>, subject: &Subject, before: &Judgement) -> Result<Self> {
        let roles = &cx.roles;
        let due = before
            .verdict
            .blocking()
            .filter(|state| state.recheck_due() && state.finding.origin == Origin::Reviewer);
        let rechecks = if roles.verifier.is_some() {
            due.count()
        } else {
            0
        };
        let reviewers = roles
            .adversaries
            .iter()
            .chain(&roles.advisers)
            .map(|agent| agent.name.clone())
            .collect();
        let mut preview = Preview {
            outcome: "planned",
            head: Some(before.verdict.head),
            reviewers,
            rechecks,
            ..Preview::default()
        };
        if let Some(plan) = Plan::due(&subject.gate, before, cx.options.scope.as_ref())? {
            let briefing = Briefing::new(cx, subject, before, &plan)?;
            let panel = Panel {
                cx,
                subject,
                before,
                plan: &plan,
            };
            for agents in [&roles.adversaries, &roles.advisers] {
                preview.briefs.extend(
                    panel
                        .asks(&briefing, agents)?
                        .iter()
                        .map(|ask| ask.brief.len() + TICKET_ROOM),
                );
            }
            if let Some(warning) = plan.change.outsize_file() {
                cx.notify.warn(&warning);
            }
            preview.needs_a_pass = true;
            preview.base = plan.start.base;
            preview.coverage = plan.change.coverage();
            preview.gaps = plan.change.gaps;
        }
        preview.calls = preview.briefs.len() + rechecks;
        preview.estimated_tokens = estimated_tokens(preview.briefs.iter().sum());
        let limits = &subject.gate.personal.settings.limits;
        let too_many_tokens = limits
            .max_tokens
            .is_some_and(|most| preview.estimated_tokens > most);
        preview.over_limit = (preview.calls > limits.max_calls)
            .then_some("max_calls")
            .or(too_many_tokens.then_some("max_tokens"));
        Ok(preview)
    }
}
