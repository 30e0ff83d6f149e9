//! The one driver: it does what is due for each finding, side by side, until nothing is.

mod before;
mod brief;
mod checks;
mod control;
mod dismissals;
mod questions;
mod recording;
mod runs;

use std::collections::HashSet;

pub use brief::{LONGEST_COMMAND, describe, describe_runs};

use super::{ReviewContext, Subject};
use crate::agent::Agent;
use crate::base::{Digest, FindingId, Result, TreeId};
use crate::gate::Judgement;
use crate::rules::findings::due::{Circumstances, due, shared_commands};
use crate::rules::{Calls, Conclusion, Decision, Due, FindingState, History, Job, Origin, Status};

/// Rules on the findings that apply to one commit.
#[derive(Clone, Copy)]
pub struct Verifier<'a> {
    pub cx: &'a ReviewContext<'a>,
    pub subject: &'a Subject,
}

/// Which findings to settle, and how far.
#[derive(Clone, Copy)]
pub struct Goal<'a> {
    pub calls: Calls,
    /// Without it, all that block, or would if their fix were undone.
    pub only: Option<&'a [FindingId]>,
    /// Who verifies a finding, in place of the configured verifier.
    pub examiner: Option<&'a dyn Fn(&FindingState) -> &'a Agent>,
}

impl Goal<'_> {
    pub fn all(calls: Calls) -> Self {
        Self {
            calls,
            only: None,
            examiner: None,
        }
    }

    /// What a review does under the policy in force.
    pub fn of_a_review(judgement: &Judgement) -> Self {
        Self::all(if judgement.in_force.policy.profile.verify {
            Calls::Verify
        } else {
            Calls::Recheck
        })
    }
}

/// One turn of the driver: the verdict that it works from, and the tree that it rules on.
#[derive(Clone, Copy)]
struct Turn<'a> {
    cx: &'a ReviewContext<'a>,
    subject: &'a Subject,
    judgement: &'a Judgement,
    tree: TreeId,
    /// The tree is that of a fix which is no commit yet.
    is_a_draft: bool,
}

/// Each with the finding that it is about.
type Conclusions<'s> = Vec<(&'s FindingState, Conclusion)>;

impl Verifier<'_> {
    /// Returns the verdict once nothing more is due.
    pub fn settle(&self, judgement: Judgement, goal: Goal<'_>) -> Result<Judgement> {
        Ok(self.drive(judgement, goal, None)?.0)
    }

    /// The last word on a finding, on the tree of a draft. A `fixed` is not recorded: it belongs on the fix's commit.
    pub fn try_draft(
        &self,
        judgement: Judgement,
        id: FindingId,
        tree: TreeId,
    ) -> Result<Option<Conclusion>> {
        let only = [id];
        let (judgement, fixed) = self.drive(
            judgement,
            Goal {
                only: Some(&only),
                ..Goal::all(Calls::Recheck)
            },
            Some(tree),
        )?;
        let state = judgement
            .verdict
            .state_of(id)
            .map(|state| state.on_draft(tree));
        Ok(fixed.or_else(|| {
            let state = state?;
            let ruling = state.rulings_here().last()?;
            let runs = state
                .repro_runs()
                .iter()
                .take(1)
                .filter(|_| ruling.result != Decision::Fixed);
            let runs = String::from_iter(runs.map(|run| format!(". {run}")));
            Some(Conclusion::new(
                ruling.result,
                ruling.by,
                ruling.reason.clone() + &runs,
            ))
        }))
    }

    /// Rulings cost nothing and runs no model, so both go first. Then all the questions are asked at once.
    fn drive(
        &self,
        mut judgement: Judgement,
        goal: Goal<'_>,
        draft: Option<TreeId>,
    ) -> Result<(Judgement, Option<Conclusion>)> {
        let Self { cx, subject } = *self;
        let tree = draft.map_or_else(|| subject.tree(), Ok)?;
        // A record that the policy does not count, such as one with the wrong signature, would be due for ever.
        let mut done = HashSet::new();
        loop {
            let turn = Turn {
                cx,
                subject,
                judgement: &judgement,
                tree,
                is_a_draft: draft.is_some(),
            };
            let states = turn.states(goal);
            let setup = turn.setup(&states)?;
            let mut dues = turn.dues(&states, goal, setup)?;
            dues.retain(|(state, due)| !done.contains(&(state.finding.id, due.clone(), setup)));
            let Some(first) = dues.iter().map(|(_, due)| urgency(due)).min() else {
                return Ok((judgement, None));
            };
            dues.retain(|(_, due)| urgency(due) == first);
            done.extend(
                dues.iter()
                    .map(|(state, due)| (state.finding.id, due.clone(), setup)),
            );

            if let Some(fixed) = turn.take(dues, goal)? {
                return Ok((judgement, Some(fixed)));
            }
            judgement = subject.gate.updated(&judgement)?;
        }
    }
}

fn urgency(due: &Due) -> u8 {
    match due {
        Due::Rule(_) => 0,
        Due::Run(_) => 1,
        Due::Ask(_) | Due::Nothing => 2,
    }
}

impl Turn<'_> {
    fn states(&self, goal: Goal<'_>) -> Vec<FindingState> {
        let verdict = &self.judgement.verdict;
        let is_wanted = |state: &&FindingState| match goal.only {
            Some(ids) => ids.contains(&state.finding.id),
            // Nothing is watched over in a commit that is published.
            None => {
                state.finding.blocks()
                    && (state.status == Status::Open || !verdict.range.commits.is_empty())
            }
        };
        let on_the_tree = |state: &FindingState| {
            if self.is_a_draft {
                state.on_draft(self.tree)
            } else {
                state.clone()
            }
        };
        verdict
            .findings
            .iter()
            .filter(is_wanted)
            .map(on_the_tree)
            .collect()
    }

    /// The sandbox is not looked for unless there is something to run.
    fn setup(&self, states: &[FindingState]) -> Result<Option<Digest>> {
        let has_a_command = |state: &FindingState| {
            state.finding.repro.is_some()
                || !state.finding.origin.tests().is_empty()
                || state.runs().next().is_some()
        };
        if states.iter().any(has_a_command) {
            Ok(self.cx.trials(self.subject)?.setup())
        } else {
            Ok(None)
        }
    }

    fn dues<'s>(
        &self,
        states: &'s [FindingState],
        goal: Goal<'_>,
        setup: Option<Digest>,
    ) -> Result<Vec<(&'s FindingState, Due)>> {
        let shared = shared_commands(&self.judgement.verdict.findings);
        let has_a_verifier = goal.examiner.is_some() || self.cx.roles.verifier.is_some();
        let calls = if has_a_verifier {
            goal.calls
        } else {
            Calls::None
        };
        let mut dues = Vec::new();
        for state in states {
            let file_is_edited = state.finding.origin == Origin::Reviewer
                && self
                    .subject
                    .gate
                    .history
                    .entry_of(self.tree, &state.finding)?
                    .map(|file| file.id)
                    != state.finding.blob;
            match due(
                state,
                &Circumstances {
                    calls,
                    setup,
                    is_a_fix: self.is_a_draft,
                    file_is_edited,
                    shared: &shared,
                },
            ) {
                Due::Nothing => {}
                due => dues.push((state, due)),
            }
        }
        Ok(dues)
    }

    /// Does and records what is due. Returns the conclusion that a draft fixes its finding.
    fn take(&self, dues: Vec<(&FindingState, Due)>, goal: Goal<'_>) -> Result<Option<Conclusion>> {
        let mut conclusions = Conclusions::new();
        let mut checks = Vec::new();
        let mut commands = Vec::new();
        let mut questions = Vec::new();
        for (state, due) in dues {
            match due {
                Due::Nothing => {}
                Due::Rule(conclusion) => conclusions.push((state, conclusion)),
                Due::Run(Job::Check) => checks.push(state),
                Due::Run(Job::Tests) => self.run_tests(state)?,
                Due::Run(Job::Command(purpose, command)) => {
                    commands.push((state, purpose, command))
                }
                Due::Ask(question) => questions.push((state, question)),
            }
        }
        self.run_commands(commands)?;
        conclusions.extend(self.run_checks(&checks)?);
        // A check can close a thousand findings at once, so these are recorded together.
        let mut fixed = self.record(conclusions)?;
        self.ask(&questions, goal, |state, conclusion, command| {
            fixed = self
                .record_answer(state, conclusion, command)?
                .or(fixed.take());
            Ok(())
        })?;
        Ok(fixed)
    }
}
