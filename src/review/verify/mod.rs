//! The one driver: it does what is due for each finding, side by side, until nothing is.

mod before;
mod brief;
mod checks;
mod control;
mod dismissals;
mod questions;
mod recording;
mod runs;

use std::cell::RefCell;
use std::collections::HashSet;

use itertools::Itertools;

pub use brief::{LONGEST_COMMAND, describe, describe_runs};

use super::{ReviewContext, Subject};
use crate::agent::Agent;
use crate::base::{Digest, FindingId, Result, TreeId};
use crate::gate::Judgement;
use crate::rules::findings::due::{Circumstances, due, shared_commands};
use crate::rules::{Calls, Conclusion, Due, FindingState, History, Job, Origin, Status};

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
    /// Is called as each confirmation comes.
    pub on_confirmed: Option<&'a dyn Fn(FindingId) -> Result<()>>,
}

impl Goal<'_> {
    pub fn all(calls: Calls) -> Self {
        Self {
            calls,
            only: None,
            examiner: None,
            on_confirmed: None,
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

/// Findings, each with the tree of a fix that is no commit yet.
#[derive(Clone, Copy)]
pub struct Drafts<'a> {
    pub trees: &'a [(FindingId, TreeId)],
    /// Takes the conclusion that one fixes its finding. That is not recorded here: it belongs on the fix's commit.
    pub on_fixed: &'a dyn Fn(FindingId, Conclusion) -> Result<()>,
}

/// One turn of the driver: the verdict that it works from, and the tree that it rules on.
#[derive(Clone, Copy)]
struct Turn<'a> {
    cx: &'a ReviewContext<'a>,
    subject: &'a Subject,
    judgement: &'a Judgement,
    tree: TreeId,
    drafts: Option<Drafts<'a>>,
}

/// Each with the finding that it is about.
type Conclusions<'s> = Vec<(&'s FindingState, Conclusion)>;

impl Verifier<'_> {
    /// Returns the verdict once nothing more is due.
    pub fn settle(&self, judgement: Judgement, goal: Goal<'_>) -> Result<Judgement> {
        self.drive(judgement, goal, None)
    }

    /// For each finding of broken tests, whose last run may have failed for a service that was down.
    pub fn run_tests_again(&self, judgement: &Judgement) -> Result<()> {
        let turn = Turn {
            cx: self.cx,
            subject: self.subject,
            judgement,
            tree: self.subject.tree()?,
            drafts: None,
        };
        for state in judgement.verdict.broken_tests() {
            turn.run_tests(state)?;
        }
        Ok(())
    }

    /// Settles findings on the trees of drafts.
    pub fn try_drafts(&self, drafts: Drafts<'_>, calls: Calls) -> Result<Judgement> {
        let closed = RefCell::new(HashSet::new());
        let on_fixed = |id, conclusion| {
            closed.borrow_mut().insert(id);
            (drafts.on_fixed)(id, conclusion)
        };
        let drafts = Drafts {
            on_fixed: &on_fixed,
            ..drafts
        };
        let judgement = self.subject.judge_again()?;
        self.drive(judgement, Goal::all(calls), Some((drafts, &closed)))
    }

    /// Rulings cost nothing and runs no model, so both go first. Then all the questions are asked at once.
    fn drive(
        &self,
        mut judgement: Judgement,
        goal: Goal<'_>,
        drafts: Option<(Drafts<'_>, &RefCell<HashSet<FindingId>>)>,
    ) -> Result<Judgement> {
        let Self { cx, subject } = *self;
        let (drafts, closed) = drafts.unzip();
        let tree = subject.tree()?;
        // A record that the policy does not count, such as one with the wrong signature, would be due for ever.
        let mut done = HashSet::new();
        loop {
            let turn = Turn {
                cx,
                subject,
                judgement: &judgement,
                tree,
                drafts,
            };
            let mut states = turn.states(goal);
            if let Some(closed) = closed {
                states.retain(|state| !closed.borrow().contains(&state.finding.id));
            }
            let setup = turn.setup(&states)?;
            let mut dues = turn.dues(&states, goal, setup)?;
            dues.retain(|(state, due)| !done.contains(&(state.finding.id, due.clone(), setup)));
            let Some(first) = dues.iter().map(|(_, due)| urgency(due)).min() else {
                return Ok(judgement);
            };
            dues.retain(|(_, due)| urgency(due) == first);
            done.extend(
                dues.iter()
                    .map(|(state, due)| (state.finding.id, due.clone(), setup)),
            );

            turn.take(dues, goal)?;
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
    /// The same turn, on the tree that a finding stands on.
    fn on(&self, state: &FindingState) -> Self {
        Self {
            tree: state.tree,
            ..*self
        }
    }

    /// What happens to a draft is told by whoever has made it.
    fn tell(&self, state: &FindingState, stage: &str) {
        if self.drafts.is_none() {
            self.cx.tell(&state.finding, stage);
        }
    }

    fn states(&self, goal: Goal<'_>) -> Vec<FindingState> {
        let verdict = &self.judgement.verdict;
        if let Some(drafts) = self.drafts {
            let on_its_draft = |&(id, tree)| Some(verdict.state_of(id)?.on_draft(tree));
            return drafts.trees.iter().filter_map(on_its_draft).collect();
        }
        // Nothing is watched over in a commit that is published. And what breaks the tests may fail the proofs of old
        // fixes too, so those wait for the pass over its cure.
        let watches = !verdict.range.commits.is_empty() && !verdict.is_broken_by_a_carry();
        let is_wanted = |state: &&FindingState| match goal.only {
            Some(ids) => ids.contains(&state.finding.id),
            None => state.finding.blocks() && (state.status == Status::Open || watches),
        };
        let left_alone = &self.cx.options.left_alone;
        let wanted = verdict.findings.iter().filter(is_wanted);
        wanted
            .filter(|state| !left_alone.contains(&state.finding.id))
            .cloned()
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
                    .entry_of(state.tree, &state.finding)?
                    .map(|file| file.id)
                    != state.finding.blob;
            match due(
                state,
                &Circumstances {
                    calls,
                    setup,
                    is_a_fix: self.drafts.is_some(),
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

    /// Does and records what is due.
    fn take(&self, dues: Vec<(&FindingState, Due)>, goal: Goal<'_>) -> Result<()> {
        let mut conclusions = Conclusions::new();
        let mut checks = Vec::new();
        let mut commands = Vec::new();
        let mut questions = Vec::new();
        for (state, due) in dues {
            match due {
                Due::Nothing => {}
                Due::Rule(conclusion) => {
                    self.tell(state, &conclusion.result.to_string());
                    conclusions.push((state, conclusion));
                }
                Due::Run(Job::Check) => checks.push(state),
                Due::Run(Job::Tests) => self.on(state).run_tests(state)?,
                Due::Run(Job::Command(purpose, command)) => {
                    commands.push((state, purpose, command))
                }
                Due::Ask(question) => questions.push((state, question)),
            }
        }
        self.run_commands(commands)?;
        for on_one_tree in checks
            .into_iter()
            .into_group_map_by(|state| state.tree)
            .values()
        {
            conclusions.extend(self.on(on_one_tree[0]).run_checks(on_one_tree)?);
        }
        // A check can close a thousand findings at once, so these are recorded together.
        self.record(conclusions)?;
        self.ask(&questions, goal, |state, conclusion, command| {
            let result = conclusion.result;
            self.record_answer(state, conclusion, command)?;
            self.tell(state, &result.to_string());
            match goal.on_confirmed {
                Some(on_confirmed) if result.confirms() => on_confirmed(state.finding.id),
                _ => Ok(()),
            }
        })
    }
}
