//! A finding as it stands on one tree, with all that has been said and run for it.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::base::{CommitId, EventId, RepoPath, TreeId};
use crate::rules::compare::Fate;
use crate::rules::{
    Answer, Attempt, AttemptStatus, CommandRun, Decision, Finding, Judge, Origin, Purpose, Record,
    ReproRun, Ruling, Status,
};

#[derive(Clone, Debug)]
pub struct FindingState {
    /// With the path at which its line now is.
    pub finding: Finding,
    pub status: Status,
    /// Where it was raised.
    pub commit: CommitId,
    /// The path that it was raised at, where that is another.
    pub moved_from: Option<RepoPath>,
    /// The tree that it stands on.
    pub tree: TreeId,
    /// It is open and was raised on this very tree, so nothing can have fixed it.
    pub on_this_tree: bool,
    /// The ruling that closed it.
    pub closed_by: Option<Ruling>,
    /// The event of that ruling, if it is `fixed`.
    pub fixed_by: Option<EventId>,
    /// A change that was ruled to fix it is in this tree. The defect may have come back beside it.
    pub has_a_fix: bool,
    /// The reports that raise it.
    pub reports: Vec<EventId>,
    /// The reviewers who found it on its commit, each told nothing of the others' findings.
    pub finders: BTreeSet<String>,
    /// Its own rulings, runs, attempts and answers, on any tree. None stands before one that it comes after.
    pub records: Vec<Rc<Record>>,
    /// The dismissals at its spot. While it is open, they are of other defects.
    pub dismissals: Vec<Ruling>,
    /// The events that a new ruling or run comes after.
    pub events: Vec<EventId>,
}

impl FindingState {
    pub fn blocks(&self) -> bool {
        self.status == Status::Open && self.finding.blocks()
    }

    /// The code has changed since it was raised, and nobody has looked again.
    /// A secret is never re-checked: it belongs to its commit.
    pub fn recheck_due(&self) -> bool {
        self.blocks()
            && !self.on_this_tree
            && !self.finding.is_a_secret()
            && self.rulings_here().next().is_none()
    }

    /// The same, on the tree of a fix that is no commit yet.
    pub fn on_draft(&self, tree: TreeId) -> Self {
        Self {
            tree,
            on_this_tree: false,
            ..self.clone()
        }
    }

    /// The rulings that stand. A confirmation is void once the command that came with it, and failed, has passed on
    /// the same tree: the failure was the setup's.
    pub fn rulings(&self) -> impl Iterator<Item = (&Record, &Ruling)> {
        let all = self
            .records
            .iter()
            .filter_map(|record| Some((&**record, record.ruling()?)));
        all.filter(|(record, ruling)| {
            !ruling.result.confirms() || !self.came_of_the_setup(record, ruling)
        })
    }

    fn came_of_the_setup(&self, confirmation: &Record, ruling: &Ruling) -> bool {
        let later = self
            .runs()
            .filter(|(record, _)| record.comes_after(confirmation.id))
            .map(|(_, run)| run);
        let later = Vec::from_iter(
            later.filter(|run| (run.tree, run.purpose) == (ruling.tree, Purpose::Proof)),
        );
        let mut passes = later.iter().filter(|run| run.fate == Fate::Unchanged);
        passes.any(|pass| {
            later
                .iter()
                .any(|run| run.command == pass.command && run.has_failed())
        })
    }

    /// Those on this tree, the owner's aside. A `fixed` that has not seen every report settles nothing.
    pub fn rulings_here(&self) -> impl Iterator<Item = &Ruling> {
        let here = self
            .rulings()
            .filter(|(_, ruling)| ruling.tree == self.tree && ruling.by != Judge::Owner);
        let saw_all = |record: &Record| {
            self.reports
                .iter()
                .all(|&report| record.comes_after(report))
        };
        here.filter(move |(record, ruling)| ruling.result != Decision::Fixed || saw_all(record))
            .map(|(_, ruling)| ruling)
    }

    /// Whether a check raised it, or anyone besides its reviewer has found it to be real.
    pub fn is_confirmed(&self) -> bool {
        self.finding.origin != Origin::Reviewer
            || self.finders.len() > 1
            || self.rulings().any(|(_, ruling)| ruling.result.confirms())
    }

    pub fn attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.records.iter().filter_map(|record| record.attempt())
    }

    pub fn answers(&self) -> impl Iterator<Item = &Answer> {
        self.records.iter().filter_map(|record| record.answer())
    }

    /// A fixer's question that nobody has answered, while the finding is open.
    pub fn question(&self) -> Option<&str> {
        let is_answered = |asked: &Record| {
            let mut answers = self.records.iter().filter(|own| own.answer().is_some());
            answers.any(|answer| answer.comes_after(asked.id))
        };
        let unanswered = self.records.iter().filter(|record| !is_answered(record));
        let mut attempts = unanswered.filter_map(|record| record.attempt());
        let asked = attempts.rfind(|attempt| attempt.status == AttemptStatus::NeedsDecision)?;
        (self.status == Status::Open).then_some(&asked.summary)
    }

    pub fn runs(&self) -> impl Iterator<Item = (&Record, &CommandRun)> {
        self.records
            .iter()
            .filter_map(|record| Some((&**record, record.run()?)))
    }

    /// Those of the same command, on the same tree and for the same purpose, under any setup.
    pub fn runs_like<'a>(
        &'a self,
        run: &'a CommandRun,
    ) -> impl Iterator<Item = (&'a Record, &'a CommandRun)> {
        self.runs().filter(|(_, own)| {
            (own.tree, own.purpose, &own.command) == (run.tree, run.purpose, &run.command)
        })
    }

    /// The verifiers' commands that the change was seen to break, when they last gave a result.
    pub fn proofs(&self) -> impl Iterator<Item = &CommandRun> {
        self.runs().map(|(_, run)| run).filter(|run| {
            let with_a_result = self
                .runs_like(run)
                .filter(|(_, own)| own.fate != Fate::NoResult);
            (run.purpose, run.fate) == (Purpose::Proof, Fate::Broken)
                && with_a_result
                    .last()
                    .is_some_and(|(_, latest)| std::ptr::eq(latest, *run))
        })
    }

    /// A command has been seen to fail because of it.
    pub fn is_shown(&self) -> bool {
        self.finding.origin.is_broken_tests() || self.proofs().next().is_some()
    }

    /// What its proof did, or else another command: on this tree if it was run here, else where it last was.
    pub fn repro_runs(&self) -> &[ReproRun] {
        let is_a_proof = |run: &CommandRun| self.proofs().any(|proof| proof.command == run.command);
        let made = self
            .runs()
            .map(|(_, run)| run)
            .filter(|run| !run.runs.is_empty());
        let telling = made.max_by_key(|run| {
            let is_where_closed = self
                .closed_by
                .as_ref()
                .is_some_and(|ruling| ruling.tree == run.tree);
            (
                is_a_proof(run),
                run.tree == self.tree,
                is_where_closed,
                run.purpose != Purpose::Recheck,
            )
        });
        telling.map_or(&[], |run| &run.runs)
    }
}
