//! What the adversaries of one pass are told, beside the change itself.

use super::rubric::{self, Item};
use super::{brief, threat};
use crate::backend::report::Part;
use crate::base::error::Result;
use crate::gate::Judgement;
use crate::review::ReviewContext;
use crate::review::change::documents;
use crate::review::identity::Subject;
use crate::review::plan::Plan;
use crate::rules::profile::Memory;

const INSTRUCTIONS: &str = include_str!("templates/adversary.md");
const IMPLEMENTATION: &str = include_str!("templates/implementation.md");

/// Two passes in a row with nothing to say are either sound work or nobody reading.
const SAY_WHAT_WAS_READ: &str =
    "\nIf you find nothing at all, name in `summary` each file and function that you read, and what you tried.\n";

#[derive(Clone)]
pub struct Briefing {
    pub part: Part,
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

impl Briefing {
    pub fn new(cx: &ReviewContext<'_>, subject: &Subject, before: &Judgement, plan: &Plan<'_>) -> Result<Self> {
        let memory = before.rules.policy.profile.memory;
        let rounds = subject.rounds()?;
        let most = cx.roles.adversaries.iter().map(|agent| agent.max_input_bytes()).min().unwrap_or(0) / 10;
        let mut particular = brief::memory(memory, &rounds, most);
        if rounds.passes.last().is_some_and(|last| last.raised.is_empty()) {
            particular += SAY_WHAT_WAS_READ;
        }
        let specs = cx.specs(subject)?;
        if let (Some(digest), None) = (specs.tree, &subject.documents) {
            particular +=
                &format!("\nThe project's specs are in your folder, under {} (digest {digest}).\n", specs.folders());
        }
        if cx.options.implementation {
            particular += IMPLEMENTATION;
        }
        particular += &threat::threats_and_intent(&subject.gate, &cx.options, before, &plan.change)?;

        let instructions =
            if subject.documents.is_some() { documents::instructions(INSTRUCTIONS) } else { INSTRUCTIONS.into() };
        let items = rubric::items(subject, before, cx.notify)?;
        Ok(Self {
            part: Part::Adversary,
            stable: instructions + &rubric::section(&items),
            particular,
            rubric: items.iter().map(|item| item.id.clone()).collect(),
            items,
            primed: memory == Memory::Titles && !rounds.passes.is_empty(),
        })
    }
}
