//! Running a reviewer's repro. It was written blind, so it can confirm a finding and never close one.

use super::Verifier;
use super::recheck::Conclusion;
use crate::base::{Result, TreeId, decode_lossy};
use crate::gate::Judgement;
use crate::review::Scrubber;
use crate::rules::{Decision, FindingState, History, Judge, ReproRun, RunOn, rulings_on};

/// How much is kept of what a repro prints: its last lines, within this many characters.
const OUTPUT: (usize, usize) = (12, 1200);

/// What a repro has shown on one tree.
#[derive(Default)]
pub struct Evidence {
    pub runs: Vec<ReproRun>,
    /// Set where the runs decide.
    pub proof: Option<Conclusion>,
}

impl Evidence {
    pub(super) fn of(conclusion: Conclusion, runs: Vec<ReproRun>) -> Self {
        Self { proof: Some(Conclusion { runs: runs.clone(), ..conclusion }), runs }
    }
}

impl Verifier<'_> {
    /// Runs that decide nothing are recorded here, so that they are made once and a verifier's brief stays the same.
    pub fn try_repro(&self, judgement: &Judgement, state: &FindingState, tree: TreeId) -> Result<Evidence> {
        let Some(command) = &state.finding.repro else { return Ok(Evidence::default()) };
        if let Some(runs) = self.earlier_evidence(state, tree, |run| run.command == *command)? {
            return Ok(Evidence { runs, proof: None });
        }
        let runs = self.run_on_both(judgement, command, tree)?;
        let confirms = !self.has_moved(state, tree)? && runs.get(1).is_some_and(|before| before.exit == Some(0));
        let (result, reason) = if confirms {
            (Decision::Confirmed, "it fails on the change, and passes before it")
        } else {
            (Decision::Unavailable, "it decides nothing, so a verifier is asked")
        };
        let proof = Conclusion { runs: runs.clone(), ..Conclusion::new(result, Judge::Repro, reason.into()) };
        if confirms {
            return Ok(Evidence { runs, proof: Some(proof) });
        }
        self.rule(state, proof, tree)?;
        Ok(Evidence { runs, proof: None })
    }

    /// The runs on this tree that decided nothing, if `is_wanted` picks them.
    pub(super) fn earlier_evidence(
        &self,
        state: &FindingState,
        tree: TreeId,
        is_wanted: impl Fn(&ReproRun) -> bool,
    ) -> Result<Option<Vec<ReproRun>>> {
        let records = rulings_on(&self.subject.gate.history, state.finding.id)?;
        let evidence = records
            .iter()
            .filter_map(|record| record.ruling())
            .filter(|ruling| ruling.is_evidence() && ruling.tree == tree);
        Ok(evidence
            .map(|ruling| &ruling.runs)
            .find(|runs| runs.iter().all(|run| is_wanted(run) && run.exit.is_some()))
            .cloned())
    }

    /// On `tree`, and before the change too if it fails there.
    pub(super) fn run_on_both(&self, judgement: &Judgement, command: &str, tree: TreeId) -> Result<Vec<ReproRun>> {
        let gate = &self.subject.gate;
        let mut runs = vec![self.run_repro(command, RunOn::Change, tree)?];
        if runs[0].fails() {
            let before = gate.history.tree_of(self.cx.story_base(self.subject, judgement)?)?;
            runs.push(self.run_repro(command, RunOn::Base, before)?);
        }
        Ok(runs)
    }

    /// A command that has lost its file fails, or passes, for that reason alone.
    pub(super) fn has_moved(&self, state: &FindingState, tree: TreeId) -> Result<bool> {
        let file = self.subject.gate.history.entry_of(tree, &state.finding)?;
        Ok(state.moved_from.is_some() || (state.finding.blob.is_some() && file.is_none()))
    }

    pub(super) fn run_repro(&self, command: &str, on: RunOn, tree: TreeId) -> Result<ReproRun> {
        let _working = self.cx.notify.working("running a repro");
        let identity = &self.subject.identity;
        let (exit, output) = match self.cx.sandbox(self.subject)?.run_repro(tree, command)? {
            Ok(ran) => {
                let printed = decode_lossy(&ran.stdout) + &decode_lossy(&ran.stderr);
                let printed =
                    Scrubber::new(identity, &ran.dir.to_string_lossy()).and_home().scrub(&printed, usize::MAX);
                (Some(ran.code), end_of(&printed))
            }
            Err(why) => {
                self.cx.notify.warn(&format!("a repro was not run: {why}"));
                (None, Scrubber::new(identity, "").scrub(&why, OUTPUT.1))
            }
        };
        Ok(ReproRun { command: command.to_owned(), on, exit, output })
    }
}

fn end_of(output: &str) -> String {
    let (most_lines, most_bytes) = OUTPUT;
    let lines: Vec<&str> = output.lines().collect();
    let end = lines[lines.len().saturating_sub(most_lines)..].join("\n");
    let start = end.ceil_char_boundary(end.len().saturating_sub(most_bytes));
    if start == 0 && lines.len() <= most_lines { end } else { format!("…\n{}", &end[start..]) }
}
