//! Making and recording the runs that are due.

use std::num::NonZeroUsize;

use super::Turn;
use super::questions::stage;
use crate::base::{CommitId, Digest, Result, TreeId, threads};
use crate::review::Scrubber;
use crate::review::findings::tests::TestJob;
use crate::rules::compare::{Comparison, Fate, NoResult, Results, Run};
use crate::rules::{
    CommandRun, Fact, FindingState, History, Purpose, Question, ReproRun, RunOn, Status,
};
use crate::trial::{Probe, Trees, Trials};

/// How many bytes are kept of why a command could not run.
const LONGEST_REASON: usize = 1200;

/// What a command's run on the turn's tree is compared with.
#[derive(Clone, Copy)]
struct Other {
    on: RunOn,
    commit: Option<CommitId>,
    tree: TreeId,
}

/// One command, ready to be run on any thread.
struct Planned {
    probe: Probe,
    tree: TreeId,
    seeks: &'static [Fate],
    /// A later one is tried only if the command fails alike on the one before it.
    others: Vec<Other>,
}

impl Planned {
    fn run(&self, trials: &Trials) -> Result<(Comparison, Option<Other>)> {
        let mut others = self.others.iter().copied().peekable();
        loop {
            let other = others.next();
            let comparison = trials.compare(
                &self.probe,
                Trees::of(other.map(|other| other.tree), self.tree),
                self.seeks,
            )?;
            if comparison.command != Fate::AlreadyFailing || others.peek().is_none() {
                return Ok((comparison, other));
            }
        }
    }
}

impl Turn<'_> {
    pub(super) fn run_commands(&self, due: Vec<(&FindingState, Purpose, String)>) -> Result<()> {
        if due.is_empty() {
            return Ok(());
        }
        let trials = self.cx.trials(self.subject)?;
        let planned = due
            .iter()
            .map(|(state, purpose, command)| self.on(state).plan(state, *purpose, command));
        let planned = planned.collect::<Result<Vec<_>>>()?;
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let most = self
            .subject
            .gate
            .personal
            .settings
            .limits
            .max_parallel
            .get()
            .min(cores);
        let at_once = if trials.sandbox.is_for_one_at_a_time() {
            1
        } else {
            most.min(due.len())
        };

        for (state, purpose, _) in &due {
            match purpose {
                Purpose::Repro if state.on_this_tree => self.tell(state, stage(Question::Verify)),
                Purpose::Repro | Purpose::Recheck if state.status == Status::Open => {
                    self.tell(state, stage(Question::Recheck));
                }
                _ => {}
            }
        }
        let busy = self.cx.notify.busy();
        let compared = threads::map(at_once, trials, planned.iter(), |trials, planned| {
            planned.run(trials)
        })?;
        drop(busy);

        let mut entries = Vec::new();
        for ((state, purpose, command), (comparison, other)) in due.into_iter().zip(compared) {
            let own = comparison
                .runs
                .after
                .first()
                .map(|run| self.repro_run(&command, run, RunOn::Change, None));
            let compared_with = comparison.runs.before.first().zip(other);
            let other = compared_with
                .map(|(run, other)| self.repro_run(&command, run, other.on, other.commit));
            let runs = own.into_iter().chain(other).collect();
            let run = CommandRun {
                runs,
                ..self.run_of(state, purpose, command, comparison.command, trials.setup())
            };
            entries.push((Fact::Run(run), state.events.clone()));
        }
        self.subject
            .gate
            .history
            .record_all(self.subject.head(), entries)
            .map(drop)
    }

    fn plan(&self, state: &FindingState, purpose: Purpose, command: &str) -> Result<Planned> {
        let probe = Probe::Repro(command.to_owned());
        if purpose == Purpose::Recheck {
            let control = if state.status == Status::Open {
                self.control(state)?
            } else {
                None
            };
            let others = Vec::from_iter(control.map(|tree| Other {
                on: RunOn::Control,
                commit: None,
                tree,
            }));
            return Ok(Planned {
                probe,
                tree: self.tree,
                seeks: &[Fate::Mended],
                others,
            });
        }
        // A defect on a line that a fix touched may be the story's all the same.
        let before = self.before(state)?;
        let commits = [before.commit]
            .into_iter()
            .chain(before.fix.map(|_| before.base));
        let other = |commit| {
            Ok(Other {
                on: RunOn::Base,
                commit,
                tree: self.subject.gate.history.tree_of(commit)?,
            })
        };
        Ok(Planned {
            probe,
            tree: self.tree,
            seeks: &[Fate::Broken],
            others: commits.map(other).collect::<Result<_>>()?,
        })
    }

    fn repro_run(&self, command: &str, run: &Run, on: RunOn, commit: Option<CommitId>) -> ReproRun {
        let scrubber = Scrubber::new(&self.subject.identity, "").and_home();
        let (exit, output) = match run {
            Ok(Results { exit, .. }) | Err(NoResult::NotStarted(exit)) => {
                (Some(exit.code), scrubber.scrub(&exit.output, usize::MAX))
            }
            Err(why) => {
                if on == RunOn::Change {
                    self.cx.notify.warn(&format!("a repro was not run: {why}"));
                }
                (None, scrubber.scrub(&why.to_string(), LONGEST_REASON))
            }
        };
        ReproRun {
            command: command.to_owned(),
            on,
            commit,
            exit,
            output,
        }
    }

    pub(super) fn run_tests(&self, state: &FindingState) -> Result<()> {
        let job = TestJob::of(
            self.cx,
            self.subject,
            self.judgement,
            self.tree,
            Some(&state.finding),
        )?;
        let _working = job
            .as_ref()
            .map(|_| self.cx.notify.working("running the tests"));
        let flawed = self.drafts.map(|_| self.subject.tree()).transpose()?;
        let fate = job.as_ref().map_or(Ok(Fate::NoResult), |job| {
            job.fate_of(&state.finding, flawed)
        })?;
        let command = job.map(|job| job.command(self.subject)).unwrap_or_default();
        let run = self.run_of(
            state,
            Purpose::Tests,
            command,
            fate,
            self.cx.trials(self.subject)?.setup(),
        );
        self.subject
            .record(Fact::Run(run), state.events.clone())
            .map(drop)
    }

    fn run_of(
        &self,
        state: &FindingState,
        purpose: Purpose,
        command: String,
        fate: Fate,
        setup: Option<Digest>,
    ) -> CommandRun {
        CommandRun {
            finding: state.finding.id,
            tree: state.tree,
            purpose,
            command,
            setup,
            fate,
            runs: Vec::new(),
        }
    }
}
