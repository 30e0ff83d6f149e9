//! Fixing the findings of a review, one at a time.

use minijinja::context;

use super::FixSession;
use super::session::UNCHANGED;
use crate::base::{Error, FindingId, Result};
use crate::review::verify::is_confirmed;
use crate::review::verify::verifier::{describe, describe_runs};
use crate::review::{Named, Proof};
use crate::rules::{AttemptStatus, Decision, FindingState, Status};
use crate::snapshot;

/// Which findings to fix.
pub enum Choice<'a> {
    Blocking,
    Minors,
    /// By the starts of their ids.
    Named(&'a [String]),
}

impl FixSession<'_> {
    pub fn fix_findings(&mut self, choice: &Choice<'_>) -> Result<()> {
        // What the author has mended by hand needs no fixer.
        self.verifier().recheck(&self.subject.judge_again()?)?;
        let round = self.subject.rounds()?.made() + 1;
        let chosen = self.choose(choice)?;
        let judgement = self.subject.judge_again()?;
        let mut doubtful = Vec::new();
        for state in judgement.verdict.blocking().filter(|state| chosen.contains(&state.finding.id)) {
            if !is_confirmed(&self.subject.gate, state)? {
                doubtful.push(state);
            }
        }
        self.verifier().arbitrate(&judgement, &doubtful)?;
        let mut is_checked = false;
        for id in chosen {
            let judgement = self.subject.judge_again()?;
            let Some(state) = judgement.verdict.state_of(id).filter(|own| own.status == Status::Open) else { continue };
            match self.reason_to_pass_over(state)? {
                Some(why) => self.fixes.passed_over.push(format!("{}: {why}", id.short())),
                None => {
                    if !std::mem::replace(&mut is_checked, true) {
                        self.check_tests()?;
                        self.check_formatter()?;
                    }
                    self.fix_finding(state, round)?;
                }
            }
            if self.fixes.waiting.is_some() {
                break;
            }
        }
        Ok(())
    }

    fn choose(&self, choice: &Choice<'_>) -> Result<Vec<FindingId>> {
        let judgement = self.subject.judge_again()?;
        let open = || {
            judgement.verdict.findings.iter().filter(|state| state.status == Status::Open).map(|state| &state.finding)
        };
        match choice {
            Choice::Blocking => Ok(open().filter(|finding| finding.blocks()).map(|finding| finding.id).collect()),
            Choice::Minors if !judgement.verdict.is_signed_off() => {
                Err(Error::usage("minor findings are fixed after a sign-off, and this commit has none")
                    .hint("`git redteam status` says what it lacks"))
            }
            Choice::Minors => Ok(open().filter(|finding| finding.introduced).map(|finding| finding.id).collect()),
            Choice::Named(prefixes) => {
                let id = |prefix: &String| match self.subject.look_up(&judgement, prefix, false)? {
                    Some((Named::Finding(named), _)) if open().any(|finding| finding.id == named.id) => Ok(named.id),
                    _ => {
                        Err(Error::usage(format!("no finding that is open here has an id that starts with `{prefix}`"))
                            .hint("`git redteam status` lists them"))
                    }
                };
                prefixes.iter().map(id).collect()
            }
        }
    }

    fn reason_to_pass_over(&self, state: &FindingState) -> Result<Option<&'static str>> {
        Ok(if state.finding.in_commit.is_some() {
            Some("a secret belongs to its commit, and rewriting that is yours to do")
        } else if state.finding.architectural {
            Some("it is architectural, so no local fix can mend it")
        } else if state.finding.path.as_ref().is_some_and(|path| !snapshot::may_hold(path)) {
            Some("its file instructs agents, so it is yours to fix")
        } else if state.blocks() && !is_confirmed(&self.subject.gate, state)? {
            Some("nobody could confirm it, so it is the owner's to fix or dismiss")
        } else {
            None
        })
    }

    fn fix_finding(&mut self, state: &FindingState, round: usize) -> Result<()> {
        let id = state.finding.id;
        let checked = state.rulings_here.last().map(|ruling| &ruling.reason);
        let defect = context! { finding => describe(&state.finding), checked, repro => describe_runs(&state.runs) };
        for _ in 0..self.rules.policy.fix.patience.get() {
            let mut draft = self.draft(&id.short(), defect.clone())?;
            // The tests cost no model, so they go first.
            self.run_suite(&mut draft)?;
            let mut proof: Option<Proof> = None;
            if draft.stands() {
                proof = self.verifier().prove(state, draft.tree)?;
                match &proof {
                    Some(proof) if proof.result == Decision::Fixed => {
                        draft.attempt.proof.insert(0, format!("the {} finds it gone: {}", proof.by, proof.reason))
                    }
                    Some(proof) => {
                        let runs: String = proof.runs.iter().take(1).map(|run| format!(". {run}")).collect();
                        draft.discard(format!("the {} says {}: {}{runs}", proof.by, proof.result, proof.reason))
                    }
                    None => draft.discard("there is no verifier to prove it".into()),
                }
            }
            let status = draft.attempt.status;
            let unchanged = draft.attempt.reason == UNCHANGED;
            self.conclude(draft, &format!("fix-{round}"), |verifier| {
                proof.map_or(Ok(()), |proof| verifier.record_fixed(state, proof))
            })?;
            // A fixer that changed nothing has given its answer; so has one that asks for a person.
            if status != AttemptStatus::Discarded || unchanged {
                break;
            }
        }
        Ok(())
    }
}
