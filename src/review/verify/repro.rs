//! Running a reviewer's repro. It was written blind, so it can confirm a finding and never close one.

use super::Verifier;
use super::recheck::Proof;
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
    /// Set where it fails on that tree and passes before the change.
    pub proof: Option<Proof>,
}

impl Verifier<'_> {
    /// Runs that decide nothing are recorded here, so that they are made once and a verifier's brief stays the same.
    pub fn try_repro(&self, judgement: &Judgement, state: &FindingState, tree: TreeId) -> Result<Evidence> {
        let history = &self.subject.gate.history;
        let Some(command) = &state.finding.repro else { return Ok(Evidence::default()) };
        for record in rulings_on(history, state.finding.id)? {
            if let Some(ruling) = record.ruling().filter(|ruling| ruling.is_evidence() && ruling.tree == tree)
                && ruling.runs.iter().all(|run| run.command == *command && run.exit.is_some())
            {
                return Ok(Evidence { runs: ruling.runs.clone(), proof: None });
            }
        }

        let mut runs = vec![self.run_repro(command, RunOn::Change, tree)?];
        // The shell's codes for a program that is missing or cannot be started are no failure.
        if runs[0].exit.is_some_and(|code| !matches!(code, 0 | 126 | 127)) {
            let base = history.tree_of(self.subject.gate.story_base(judgement)?)?;
            runs.push(self.run_repro(command, RunOn::Base, base)?);
        }
        // A repro that has lost its file fails, or passes, for that reason alone.
        let file = state.finding.path.as_ref().map(|path| history.entry(tree, path)).transpose()?;
        let has_moved = state.moved_from.is_some() || (state.finding.blob.is_some() && file == Some(None));
        let confirms = !has_moved && runs.get(1).is_some_and(|before| before.exit == Some(0));

        let (result, reason) = if confirms {
            (Decision::Confirmed, "it fails on the change, and passes before it")
        } else {
            (Decision::Unavailable, "it decides nothing, so a verifier is asked")
        };
        let proof = Proof { runs: runs.clone(), ..Proof::new(result, Judge::Repro, reason.into()) };
        if confirms {
            return Ok(Evidence { runs, proof: Some(proof) });
        }
        self.rule(state, proof, tree)?;
        Ok(Evidence { runs, proof: None })
    }

    fn run_repro(&self, command: &str, on: RunOn, tree: TreeId) -> Result<ReproRun> {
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
