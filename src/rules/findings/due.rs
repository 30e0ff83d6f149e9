//! What a finding needs next: a run, a question, a ruling, or nothing. It is read from the records, so a command that
//! was cut short is completed by the next.

use std::collections::HashSet;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::base::{Digest, display_as_json};
use crate::rules::compare::{Fate, way_of};
use crate::rules::{
    CommandRun, Decision, FindingState, Judge, Origin, Purpose, RunOn, Severity, Status,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Due {
    Nothing,
    Run(Job),
    Ask(Question),
    Rule(Conclusion),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Job {
    /// The check that raised it. Its answer is a ruling.
    Check,
    Tests,
    Command(Purpose, String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Question {
    /// Is a new finding real?
    Verify,
    /// Who is right about it?
    Arbitrate,
    /// Is it still there, now that the code has changed?
    Recheck,
}

display_as_json!(Question);

/// What was found out about one finding on one tree.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Conclusion {
    pub result: Decision,
    pub by: Judge,
    pub reason: String,
}

impl Conclusion {
    pub fn new(result: Decision, by: Judge, reason: impl Into<String>) -> Self {
        Self {
            result,
            by,
            reason: reason.into(),
        }
    }
}

/// How far models may be asked. Each takes in those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Calls {
    None,
    /// About a finding that the code has moved on from.
    Recheck,
    /// About a new one.
    Verify,
    /// About one that nobody has confirmed.
    Arbitrate,
}

/// What the records do not say.
pub struct Circumstances<'a> {
    pub calls: Calls,
    /// `None` where nothing can run.
    pub setup: Option<Digest>,
    /// The tree is a fixer's, and not the author's.
    pub is_a_fix: bool,
    /// The finding's file differs from the one that it was raised on.
    pub file_is_edited: bool,
    /// The commands that verifiers gave for more than one finding. None says which of them it is about.
    pub shared: &'a HashSet<String>,
}

pub fn due(state: &FindingState, now: &Circumstances<'_>) -> Due {
    let finding = Standing { state, now };
    match (&state.finding.origin, state.status) {
        (Origin::Check(_) | Origin::Analyser(_), Status::Open) => finding.of_a_check(),
        (Origin::BrokenTests(_) | Origin::HollowTests(_), Status::Open | Status::Refuted) => {
            finding.of_the_tests()
        }
        (Origin::Reviewer, Status::Open) => finding.while_open(),
        (Origin::Reviewer, Status::Fixed) => finding.once_fixed(),
        _ => Due::Nothing,
    }
}

/// The commands that verifiers gave for more than one of these.
pub fn shared_commands(states: &[FindingState]) -> HashSet<String> {
    let offered = |state: &FindingState| {
        let runs = state
            .runs()
            .filter(|(_, run)| run.purpose == Purpose::Proof);
        runs.map(|(_, run)| run.command.clone())
            .collect::<HashSet<_>>()
    };
    states.iter().flat_map(offered).duplicates().collect()
}

struct Standing<'a> {
    state: &'a FindingState,
    now: &'a Circumstances<'a>,
}

impl Standing<'_> {
    fn of_a_check(&self) -> Due {
        let is_due = !self.state.on_this_tree && self.state.rulings_here().next().is_none();
        if is_due {
            Due::Run(Job::Check)
        } else {
            Due::Nothing
        }
    }

    /// The tests decide, under each setup anew. But a fixer may have bent them in a way that we cannot see, so
    /// without the control a verifier has the last word on a fix.
    fn of_the_tests(&self) -> Due {
        let state = self.state;
        let is_open = state.status == Status::Open;
        if state
            .closed_by
            .as_ref()
            .is_some_and(|ruling| ruling.tree != state.tree)
        {
            return Due::Nothing;
        }
        let Some(run) = self.runs_here(Purpose::Tests).last() else {
            return Due::Run(Job::Tests);
        };
        let is_news = !state.on_this_tree && state.rulings_here().next().is_none();
        let rule = |result, reason| Due::Rule(Conclusion::new(result, Judge::Check, reason));
        match run.fate {
            Fate::Broken | Fate::Skipped | Fate::Hollow if is_news || !is_open => rule(
                Decision::Confirmed,
                "the tests that it names are still at fault, or are skipped",
            ),
            Fate::NoResult if is_news => rule(Decision::Unavailable, "the tests give no result"),
            Fate::Broken | Fate::Skipped | Fate::Hollow | Fate::NoResult => Due::Nothing,
            _ if !is_open => Due::Nothing,
            _ if state.on_this_tree => rule(
                Decision::Refuted,
                "the tests that it names are not at fault under this setup",
            ),
            fate if fate == Fate::Mended || !self.now.is_a_fix => rule(
                Decision::Fixed,
                "the tests that it names are no longer at fault",
            ),
            _ => self.ask_once(Question::Recheck),
        }
    }

    fn while_open(&self) -> Due {
        let state = self.state;
        let mut offered = state
            .runs()
            .filter(|(_, run)| run.purpose == Purpose::Proof && run.tree == state.tree);
        if let Some(due) =
            offered.find_map(|(_, run)| self.run_of(Purpose::Proof, &run.command).err())
        {
            return due;
        }
        if self.answers().any(|(_, result)| result.confirms()) {
            return Due::Nothing;
        }
        if !state.on_this_tree
            && let Some(due) = self.by_its_proofs()
        {
            return due;
        }
        if self.answers().next().is_some() {
            return self.for_the_arbiter();
        }

        // A finding beside a dismissed one is verified in every profile, since the owner's reason may hold for it too.
        let is_plainly_new = state.on_this_tree && state.dismissals.is_empty();
        if self.now.calls
            < if is_plainly_new {
                Calls::Verify
            } else {
                Calls::Recheck
            }
        {
            return Due::Nothing;
        }
        if is_plainly_new && state.finders.len() > 1 {
            let reason = format!("{} each found it", state.finders.iter().join(" and "));
            return Due::Rule(Conclusion::new(Decision::Confirmed, Judge::Panel, reason));
        }
        let repro = state
            .finding
            .repro
            .as_ref()
            .filter(|_| state.proofs().next().is_none());
        if let Some(due) = repro.and_then(|repro| self.run_of(Purpose::Repro, repro).err()) {
            return due;
        }
        Due::Ask(if state.on_this_tree {
            Question::Verify
        } else {
            Question::Recheck
        })
    }

    /// `None` where they decide nothing.
    fn by_its_proofs(&self) -> Option<Due> {
        let mut controls = Vec::new();
        for proof in self.state.proofs() {
            let run = match self.run_of(Purpose::Recheck, &proof.command) {
                Ok(run) => run,
                Err(due) => return Some(due),
            };
            let is_its_own = !self.now.shared.contains(&proof.command);
            if is_its_own && self.still_fails(proof, run) && !self.owner_has_chosen() {
                let still = Conclusion::new(
                    Decision::Confirmed,
                    Judge::Repro,
                    "the command that showed it still fails",
                );
                let is_ruled = self
                    .state
                    .rulings_here()
                    .any(|ruling| ruling.by == Judge::Repro);
                return Some(if is_ruled {
                    Due::Nothing
                } else {
                    Due::Rule(still)
                });
            }
            controls.push(
                is_its_own
                    && run.fate == Fate::Mended
                    && fails_as_it_did(proof, run, RunOn::Control),
            );
        }
        let reason =
            "the command that showed it now passes, and fails again with the flagged code put back";
        let is_fixed = !controls.contains(&false)
            && self.state.proofs().any(|proof| self.is_up_to_date(proof));
        is_fixed.then(|| Due::Rule(Conclusion::new(Decision::Fixed, Judge::Repro, reason)))
    }

    /// A failure does not outweigh an edit of the flawed file where it may have another cause. A command that has
    /// never been seen to pass may be unable to. One that says nothing may fail for a defect that the author has
    /// written since; a fixer's tree has only the fix.
    fn still_fails(&self, proof: &CommandRun, run: &CommandRun) -> bool {
        let can_pass = proof.runs.iter().any(|run| run.exit == Some(0));
        let says_why = run
            .on(RunOn::Change)
            .is_some_and(|run| !way_of(&run.output).is_empty());
        let has_no_other_cause = can_pass && (says_why || self.now.is_a_fix);
        run.fate != Fate::NoResult
            && fails_as_it_did(proof, run, RunOn::Change)
            && (has_no_other_cause || !self.now.file_is_edited)
    }

    /// A proof asks for the outcome that its verifier took to be right, and the owner may want another.
    fn owner_has_chosen(&self) -> bool {
        self.now.is_a_fix && self.state.answers().any(|answer| answer.owner.is_some())
    }

    /// Whether it was given in the knowledge of every report of the finding, and of every scenario that a model found.
    fn is_up_to_date(&self, proof: &CommandRun) -> bool {
        let state = self.state;
        let confirmations = state
            .rulings()
            .filter(|(_, ruling)| ruling.result.confirms() && ruling.by != Judge::Repro);
        let mut news = state
            .reports
            .iter()
            .copied()
            .chain(confirmations.map(|(record, _)| record.id));
        state
            .runs_like(proof)
            .next()
            .is_some_and(|(given, _)| news.all(|id| given.comes_after(id)))
    }

    /// A later change can bring a defect back and leave its fix in place. A proof that failed though a verifier found
    /// the defect gone no longer fits the code.
    fn once_fixed(&self) -> Due {
        let state = self.state;
        let was_overruled = |run: &CommandRun| {
            run.has_failed()
                && state
                    .rulings()
                    .any(|(_, ruling)| ruling.result == Decision::Fixed && ruling.tree == run.tree)
        };
        let fits = |proof: &&CommandRun| {
            !state.runs().any(|(_, run)| {
                run.purpose == Purpose::Recheck
                    && run.command == proof.command
                    && was_overruled(run)
            })
        };
        if self.now.calls == Calls::None || self.answers().next().is_some() {
            return Due::Nothing;
        }
        for proof in state.proofs().filter(fits) {
            match self.run_of(Purpose::Recheck, &proof.command) {
                Ok(run) if run.has_failed() => return Due::Ask(Question::Recheck),
                Ok(_) => {}
                Err(due) => return due,
            }
        }
        Due::Nothing
    }

    /// One opinion does not refute a critical, and what nobody has confirmed gets no fix.
    fn for_the_arbiter(&self) -> Due {
        let is_disputed = self.state.finding.severity == Severity::Critical
            && self
                .answers()
                .any(|(_, result)| result == Decision::Refuted);
        let needed = if is_disputed {
            Calls::Recheck
        } else {
            Calls::Arbitrate
        };
        let has_ruled = self.answers().any(|(by, _)| by == Judge::Arbiter);
        let is_due =
            self.now.calls >= needed && !has_ruled && (is_disputed || !self.state.is_confirmed());
        if is_due {
            Due::Ask(Question::Arbitrate)
        } else {
            Due::Nothing
        }
    }

    fn ask_once(&self, question: Question) -> Due {
        let is_due = self.now.calls > Calls::None && self.answers().next().is_none();
        if is_due {
            Due::Ask(question)
        } else {
            Due::Nothing
        }
    }

    /// What models have said of it on this tree. Each is asked once.
    fn answers(&self) -> impl Iterator<Item = (Judge, Decision)> {
        let rulings = self
            .state
            .rulings_here()
            .map(|ruling| (ruling.by, ruling.result));
        rulings.filter(|(by, _)| matches!(by, Judge::Panel | Judge::Verifier | Judge::Arbiter))
    }

    /// A run counts only under the setup that it was made under.
    fn runs_here(&self, purpose: Purpose) -> impl Iterator<Item = &CommandRun> {
        let all = self.state.runs().map(|(_, run)| run);
        all.filter(move |run| {
            (run.tree, run.setup, run.purpose) == (self.state.tree, self.now.setup, purpose)
        })
    }

    /// The command's run on this tree, else the making of it.
    fn run_of(&self, purpose: Purpose, command: &str) -> Result<&CommandRun, Due> {
        let made = self
            .runs_here(purpose)
            .filter(|run| run.command == command)
            .last();
        made.ok_or_else(|| Due::Run(Job::Command(purpose, command.to_owned())))
    }
}

fn fails_as_it_did(proof: &CommandRun, run: &CommandRun, side: RunOn) -> bool {
    run.on(side)
        .zip(proof.on(RunOn::Change))
        .is_some_and(|(now, then)| now.ends_like(then))
}
