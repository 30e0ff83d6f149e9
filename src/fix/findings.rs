//! Fixing the findings of a review: drafted side by side, then proven and landed one after another.

use minijinja::{Value, context};

use super::drafting::UNCHANGED;
use super::{Draft, FixSession};
use crate::base::process::interrupt;
use crate::base::{Error, FindingId, Result};
use crate::review::verify::is_confirmed;
use crate::review::verify::verifier::{LONGEST_COMMAND, describe, describe_runs};
use crate::review::{Conclusion, Named};
use crate::rules::{AttemptStatus, Decision, FindingState, Judge, Status};
use crate::snapshot;
use crate::trial::change::{fails, with_tests_of};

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
        let judgement = self.subject.judge_again()?;
        let mut due = Vec::new();
        for state in
            chosen.iter().filter_map(|&id| judgement.verdict.state_of(id)).filter(|own| own.status == Status::Open)
        {
            match self.reason_to_pass_over(state)? {
                Some(why) => self.fixes.passed_over.push(format!("{}: {why}", state.finding.id.short())),
                None => due.push(state),
            }
        }
        if due.is_empty() {
            return Ok(());
        }
        if self.subject.documents.is_none() {
            self.check_tests(&Vec::from_iter(due.iter().flat_map(|state| &state.finding.tests)))?;
            self.check_formatter()?;
        }
        let defects = Vec::from_iter(due.iter().map(|state| (state.finding.id.short(), defect_of(state))));
        let mut drafts = Vec::new();
        // What was drafted before an agent failed has been paid for, and is still proven.
        let drafted = self.draft_all(&defects, &mut drafts);
        let landed = interrupt::check().and_then(|()| self.land_each(&due, &mut drafts, round, drafted.is_ok()));
        let why = if self.fixes.waiting.is_some() {
            "an earlier fix waits to be taken"
        } else {
            "the run ended before its turn"
        };
        let kept = drafts.into_iter().try_for_each(|draft| self.set_aside(draft, why));
        drafted.and(landed).and(kept)
    }

    /// Takes each finding's draft out of `drafts` when its turn comes.
    fn land_each(
        &mut self,
        due: &[&FindingState],
        drafts: &mut Vec<Draft>,
        round: usize,
        may_redraft: bool,
    ) -> Result<()> {
        for id in due.iter().map(|state| state.finding.id) {
            let Some(at) = drafts.iter().position(|draft| draft.attempt.target == id.short()) else { continue };
            let judgement = self.subject.judge_again()?;
            match judgement.verdict.state_of(id).filter(|own| own.status == Status::Open) {
                Some(state) if !self.verifier().close_without_a_call(&judgement, state)? => {
                    self.fix_finding(state, drafts.remove(at), round, may_redraft)?;
                }
                _ => self.set_aside(drafts.remove(at), "an earlier fix has closed its finding")?,
            }
            if self.fixes.waiting.is_some() {
                break;
            }
        }
        Ok(())
    }

    fn set_aside(&mut self, mut draft: Draft, why: &str) -> Result<()> {
        if draft.stands() {
            draft.discard(why.into());
        }
        self.conclude(draft, "", |_| Ok(())).map(drop)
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

    fn fix_finding(&mut self, state: &FindingState, mut draft: Draft, round: usize, may_redraft: bool) -> Result<()> {
        // A draft of an older tree may fail for that reason alone, so it uses up no patience.
        let mut redrafts = self.in_force.policy.fix.patience.get() - usize::from(draft.base == self.tree()?);
        self.prepare(&mut draft)?;
        loop {
            let proof = self.prove(state, &mut draft)?;
            // A fixer that changed nothing has given its answer; so has one that asks for a person.
            let is_answer = draft.attempt.status != AttemptStatus::Discarded || draft.attempt.reason == UNCHANGED;
            self.conclude(draft, &format!("fix-{round}"), |verifier| {
                proof.map_or(Ok(()), |proof| verifier.record_fixed(state, proof))
            })?;
            if is_answer || redrafts == 0 || !may_redraft {
                return Ok(());
            }
            redrafts -= 1;
            draft = self.draft(&state.finding.id.short(), defect_of(state))?;
        }
    }

    /// Whether a broken test or the change is right is the owner's to say.
    fn ask_before_rewriting_tests(&self, state: &FindingState, draft: &mut Draft) -> Result<()> {
        let Some(suite) = self.suite.as_ref().filter(|_| draft.stands() && !state.finding.tests.is_empty()) else {
            return Ok(());
        };
        let with_old_tests = with_tests_of(self.subject.gate.repo(), draft.tree, draft.base)?;
        if with_old_tests != draft.tree {
            let run = suite.run(self.sandbox()?, with_old_tests)?;
            if state.finding.tests.iter().any(|test| fails(&run, test)) {
                draft.attempt.status = AttemptStatus::NeedsDecision;
                draft.attempt.summary = format!(
                    "it rewrites the tests that the change breaks ({}); take its patch if the new behaviour is meant",
                    draft.attempt.summary
                );
            }
        }
        Ok(())
    }

    /// Discards the draft unless it closes the finding.
    fn prove(&self, state: &FindingState, draft: &mut Draft) -> Result<Option<Conclusion>> {
        // The tests cost no model, so they go first.
        self.run_suite(draft)?;
        self.ask_before_rewriting_tests(state, draft)?;

        if !draft.stands() {
            return Ok(None);
        }
        let proof = self.verifier().prove(state, draft.tree)?;
        match &proof {
            Some(Conclusion { result: Decision::Fixed, by: Judge::Repro, reason, .. }) => {
                draft.attempt.proof.insert(0, reason.clone())
            }
            Some(Conclusion { result: Decision::Fixed, by, reason, .. }) => {
                draft.attempt.proof.insert(0, format!("the {by} finds it gone: {reason}"));
            }
            Some(Conclusion { result, by, reason, runs, .. }) => {
                let runs: String = runs.iter().take(1).map(|run| format!(". {run}")).collect();
                draft.discard(format!("the {by} says {result}: {reason}{runs}"));
            }
            None => draft.discard("there is no verifier to prove it".into()),
        }
        Ok(proof)
    }
}

/// What the fixer's brief is told of a finding.
fn defect_of(state: &FindingState) -> Value {
    let checked = state.rulings_here.iter().rfind(|ruling| ruling.by != Judge::Repro).map(|ruling| &ruling.reason);
    context! {
        finding => describe(&state.finding),
        checked,
        repro => describe_runs(&state.runs, LONGEST_COMMAND),
        is_shown => state.was_run,
        is_of_tests => !state.finding.tests.is_empty(),
    }
}
