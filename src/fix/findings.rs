//! Fixing the findings of a review: drafted side by side, then proven and landed one after another.

use minijinja::{Value, context};

use super::drafting::UNCHANGED;
use super::{Draft, FixSession};
use crate::base::process::interrupt;
use crate::base::{Error, FindingId, Result};
use crate::gate::Judgement;
use crate::review::verify::{LONGEST_COMMAND, describe, describe_runs};
use crate::review::{Goal, Named};
use crate::rules::{AttemptStatus, Calls, Conclusion, Decision, FindingState, Judge, Status};
use crate::snapshot;

/// Which findings to fix.
pub enum Choice<'a> {
    Blocking,
    Minors,
    /// By the starts of their ids.
    Named(&'a [String]),
}

impl FixSession<'_> {
    pub fn fix_findings(&mut self, choice: &Choice<'_>, before: &Judgement) -> Result<()> {
        // What the author has mended by hand needs no fixer, and what nobody can confirm gets none.
        let judgement = self.verifier().settle(
            self.subject.gate.updated(before)?,
            Goal::all(Calls::Recheck),
        )?;
        let round = self.subject.rounds()?.made() + 1;
        let chosen = self.choose(choice, &judgement)?;
        let blocking = Vec::from_iter(
            judgement
                .verdict
                .blocking()
                .map(|own| own.finding.id)
                .filter(|id| chosen.contains(id)),
        );
        let judgement = self.verifier().settle(
            judgement,
            Goal {
                only: Some(&blocking),
                ..Goal::all(Calls::Arbitrate)
            },
        )?;
        let mut due = Vec::new();
        for state in chosen
            .iter()
            .filter_map(|&id| judgement.verdict.state_of(id))
            .filter(|own| own.status == Status::Open)
        {
            match reason_to_pass_over(state) {
                Some(why) => self
                    .fixes
                    .passed_over
                    .push(format!("{}: {why}", state.finding.id.short())),
                None => due.push(state),
            }
        }
        if due.is_empty() {
            return Ok(());
        }
        if self.subject.target.is_code() {
            self.check_tests(&Vec::from_iter(
                due.iter().flat_map(|state| state.finding.origin.tests()),
            ))?;
            self.check_formatter()?;
        }
        let defects = Vec::from_iter(
            due.iter()
                .map(|state| (state.finding.id.short(), defect_of(state))),
        );
        let mut drafts = Vec::new();
        // What was drafted before an agent failed has been paid for, and is still proven.
        let drafted = self.draft_all(&defects, &mut drafts);
        let landed = interrupt::check()
            .and_then(|()| self.land_each(&due, &mut drafts, round, drafted.is_ok()));
        let why = if self.fixes.waiting.is_some() {
            "an earlier fix waits to be taken"
        } else {
            "the run ended before its turn"
        };
        let kept = drafts
            .into_iter()
            .try_for_each(|draft| self.set_aside(draft, why));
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
            let Some(at) = drafts
                .iter()
                .position(|draft| draft.attempt.target == id.short())
            else {
                continue;
            };
            // The fix of another finding may have mended it too.
            let without_a_call = Goal {
                only: Some(&[id]),
                ..Goal::all(Calls::None)
            };
            let judgement = self
                .verifier()
                .settle(self.subject.judge_again()?, without_a_call)?;
            match judgement
                .verdict
                .state_of(id)
                .filter(|own| own.status == Status::Open)
            {
                Some(state) => self.fix_finding(state, drafts.remove(at), round, may_redraft)?,
                None => {
                    self.set_aside(drafts.remove(at), "an earlier fix has closed its finding")?
                }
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

    fn choose(&self, choice: &Choice<'_>, judgement: &Judgement) -> Result<Vec<FindingId>> {
        let open = || {
            judgement
                .verdict
                .findings
                .iter()
                .filter(|state| state.status == Status::Open)
                .map(|state| &state.finding)
        };
        match choice {
            Choice::Blocking => Ok(open()
                .filter(|finding| finding.blocks())
                .map(|finding| finding.id)
                .collect()),
            Choice::Minors if !judgement.verdict.is_signed_off() => Err(Error::usage(
                "minor findings are fixed after a sign-off, and this commit has none",
            )
            .hint("`git redteam status` says what it lacks")),
            Choice::Minors => Ok(open()
                .filter(|finding| finding.introduced)
                .map(|finding| finding.id)
                .collect()),
            Choice::Named(prefixes) => {
                let id = |prefix: &String| match self.subject.look_up(judgement, prefix, false)? {
                    Some((Named::Finding(named), _))
                        if open().any(|finding| finding.id == named.id) =>
                    {
                        Ok(named.id)
                    }
                    _ => Err(Error::usage(format!(
                        "no finding that is open here has an id that starts with `{prefix}`"
                    ))
                    .hint("`git redteam status` lists them")),
                };
                prefixes.iter().map(id).collect()
            }
        }
    }

    fn fix_finding(
        &mut self,
        state: &FindingState,
        mut draft: Draft,
        round: usize,
        may_redraft: bool,
    ) -> Result<()> {
        // A draft of an older tree may fail for that reason alone, so it uses up no patience.
        let mut redrafts =
            self.in_force.policy.fix.patience.get() - usize::from(draft.base == self.tree()?);
        self.prepare(&mut draft)?;
        loop {
            let fixed = self.prove(state, &mut draft)?;
            // A fixer that changed nothing has given its answer; so has one that asks for a person.
            let is_answer = draft.attempt.status != AttemptStatus::Discarded
                || draft.attempt.reason == UNCHANGED;
            self.conclude(draft, &format!("fix-{round}"), |verifier| {
                fixed.map_or(Ok(()), |fixed| verifier.record_fix(state, fixed))
            })?;
            if is_answer || redrafts == 0 || !may_redraft {
                return Ok(());
            }
            redrafts -= 1;
            draft = self.draft(&state.finding.id.short(), defect_of(state))?;
        }
    }

    /// Discards the draft unless it closes the finding. Returns the conclusion that it does.
    fn prove(&self, state: &FindingState, draft: &mut Draft) -> Result<Option<Conclusion>> {
        // The tests cost no model, so they go first.
        self.judge_by_tests(draft)?;
        if !draft.stands() {
            return Ok(None);
        }
        match self.verifier().try_draft(
            self.subject.judge_again()?,
            state.finding.id,
            draft.tree,
        )? {
            Some(
                fixed @ Conclusion {
                    result: Decision::Fixed,
                    ..
                },
            ) => {
                let seen = match fixed.by {
                    Judge::Repro => fixed.reason.clone(),
                    by => format!("the {by} finds it gone: {}", fixed.reason),
                };
                draft.attempt.evidence.insert(0, seen);
                return Ok(Some(fixed));
            }
            Some(Conclusion { result, by, reason }) => {
                draft.discard(format!("the {by} says {result}: {reason}"))
            }
            None => draft.discard("there is no verifier to prove it".into()),
        }
        Ok(None)
    }
}

fn reason_to_pass_over(state: &FindingState) -> Option<&'static str> {
    if state.finding.is_a_secret() {
        Some("a secret belongs to its commit, and rewriting that is yours to do")
    } else if state.finding.architectural {
        Some("it is architectural, so no local fix can mend it")
    } else if state
        .finding
        .path
        .as_ref()
        .is_some_and(|path| !snapshot::may_hold(path))
    {
        Some("its file instructs agents, so it is yours to fix")
    } else if state.blocks() && !state.is_confirmed() {
        Some("nobody could confirm it, so it is the owner's to fix or dismiss")
    } else {
        None
    }
}

/// What the fixer's brief is told of a finding.
fn defect_of(state: &FindingState) -> Value {
    let confirmations = state
        .rulings()
        .map(|(_, ruling)| ruling)
        .filter(|own| own.result.confirms() && own.by != Judge::Repro);
    let checked = confirmations
        .min_by_key(|ruling| ruling.tree != state.tree)
        .map(|ruling| &ruling.reason);
    context! {
        finding => describe(&state.finding),
        checked,
        repro => describe_runs(state.repro_runs(), LONGEST_COMMAND),
        is_shown => state.is_shown(),
        is_of_tests => !state.finding.origin.tests().is_empty(),
    }
}
