//! What the adversaries of one pass are told, beside the change itself.

use super::brief;
use super::rubric::{self, Item};
use crate::base::error::Result;
use crate::gate::Judgement;
use crate::review::Job;
use crate::review::pass::Plan;

const INSTRUCTIONS: &str = include_str!("templates/adversary.md");

/// Two passes in a row with nothing to say are either sound work or nobody reading.
const SAY_WHAT_WAS_READ: &str =
    "\nIf you find nothing at all, name in `summary` each file and function that you read, and what you tried.\n";

#[derive(Clone)]
pub struct Briefing {
    /// The value of `REDTEAM_PART`.
    pub part: &'static str,
    /// The same for every change in this repository, so it comes first, where a prompt cache can keep it.
    pub stable: String,
    /// For this pass.
    pub particular: String,
    /// The ids that a report's `rubric` must answer.
    pub rubric: Vec<String>,
    /// The policies and minor checks among them.
    pub items: Vec<Item>,
    /// It tells of other reviewers' findings, so agreeing with them verifies nothing.
    pub primed: bool,
}

impl Job<'_> {
    fn instructions(&self) -> String {
        if self.subject.documents.is_some() {
            crate::review::change::documents::instructions(INSTRUCTIONS)
        } else {
            INSTRUCTIONS.into()
        }
    }

    pub fn briefing(&self, before: &Judgement, plan: &Plan<'_>) -> Result<Briefing> {
        let (memory, rounds) = (before.rules.policy.profile.memory, self.rounds()?);
        let most = self.adversaries.iter().map(|agent| agent.max_input_bytes()).min().unwrap_or(0) / 10;
        let mut particular = brief::memory(memory, &rounds, most);
        particular.extend(rounds.passes.last().is_some_and(|last| last.raised.is_empty()).then_some(SAY_WHAT_WAS_READ));
        particular.push_str(&self.about_specs()?);
        particular.push_str(&self.threats_and_intent(before, &plan.change)?);
        let items = self.rubric(before)?;
        let rubric = items.iter().map(|item| item.id.clone()).collect();
        let primed = memory == crate::rules::profile::Memory::Titles && !rounds.passes.is_empty();
        Ok(Briefing {
            part: "adversary",
            stable: self.instructions() + &rubric::section(&items),
            particular,
            rubric,
            items,
            primed,
        })
    }
}
