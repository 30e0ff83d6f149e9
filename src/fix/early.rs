//! Fixers that start as soon as their findings are confirmed, while others are still being verified.
//! Their drafts wait for the round of fixes that follows the review.

use std::cell::{Cell, RefCell};
use std::thread::{self, Scope, ScopedJoinHandle};

use super::findings::reason_to_pass_over;
use super::paid::Paid;
use super::{Draft, FixSession, session};
use crate::agent::Agent;
use crate::base::{Error, FindingId, Kind, Result};
use crate::gate::Judgement;
use crate::review::{OnConfirmed, ReviewContext, Subject};
use crate::rules::fixing::may_share_a_cause;
use crate::rules::{Calls, Finding, Origin};

/// Whether the loop would go on to fix, with these findings open.
pub type GoesOn<'a> = &'a dyn Fn(&Subject, &Judgement) -> Result<bool>;

/// Runs `review`, and returns once the fixers that it has started are done.
pub fn beside<T>(
    cx: &ReviewContext<'_>,
    subject: &Subject,
    goes_on: GoesOn<'_>,
    review: impl FnOnce(Option<OnConfirmed<'_>>) -> Result<T>,
) -> Result<T> {
    let Ok(fixer) = session::fixer(cx, subject) else {
        return review(None);
    };
    thread::scope(|scope| {
        let early = Early {
            cx,
            fixer: &fixer,
            scope,
            started: RefCell::default(),
        };
        let is_held_up = Cell::new(false);
        let on_confirmed = |subject: &Subject, judgement: &Judgement, id| {
            if is_held_up.get() || !goes_on(subject, judgement)? {
                return Ok(());
            }
            let started = early.start(subject, judgement, id);
            is_held_up.set(started.is_err());
            later_if_escalated(started)
        };
        let reviewed = review(Some(&on_confirmed));
        let mut drafted = Ok(());
        let mut started = early.started.into_inner();
        while !started.is_empty() {
            let done = started.iter().position(|(_, fixer)| fixer.is_finished());
            let (finding, fixer) = started.remove(done.unwrap_or(0));
            let mut result = fixer
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            if result.is_ok() {
                cx.tell(&finding, "fix drafted");
                if reviewed.is_ok() && started.iter().any(|(_, fixer)| !fixer.is_finished()) {
                    result = run_its_proofs(cx, subject, finding.id);
                }
            }
            drafted = drafted.and(later_if_escalated(result));
        }
        let reviewed = reviewed?;
        drafted.map(|()| reviewed)
    })
}

/// While other fixers are still at work. The round of fixes then finds the runs on record.
fn run_its_proofs(cx: &ReviewContext<'_>, subject: &Subject, id: FindingId) -> Result<()> {
    let judgement = subject.judge_again()?;
    let Some(state) = judgement
        .verdict
        .state_of(id)
        .filter(|state| state.is_shown())
    else {
        return Ok(());
    };
    let Some(mut draft) = Paid::draft(subject.gate.repo(), state, subject.tree()?).read::<Draft>()
    else {
        return Ok(());
    };
    let session = FixSession::new(cx, subject, &judgement, false)?;
    session.prepare(&mut draft)?;
    if draft.stands() {
        session.close(&[(state, draft.tree)], Calls::None)?;
    }
    Ok(())
}

/// Whatever needs a person comes up again in the round of fixes, which says so.
fn later_if_escalated(result: Result<()>) -> Result<()> {
    match result {
        Err(Error {
            kind: Kind::Escalated(_),
            ..
        }) => Ok(()),
        other => other,
    }
}

struct Early<'s, 'e, 'a> {
    cx: &'e ReviewContext<'a>,
    fixer: &'e Agent,
    scope: &'s Scope<'s, 'e>,
    started: RefCell<Vec<(Finding, ScopedJoinHandle<'s, Result<()>>)>>,
}

impl Early<'_, '_, '_> {
    fn start(&self, subject: &Subject, judgement: &Judgement, id: FindingId) -> Result<()> {
        let verdict = &judgement.verdict;
        let Some(state) = verdict.state_of(id).filter(|state| state.blocks()) else {
            return Ok(());
        };
        let finding = &state.finding;
        let shares_a_cause =
            |(other, _): &(Finding, _)| other.id == id || may_share_a_cause(other, finding);
        // The round itself decides on a finding that has a past, and on what a check or the tests have raised.
        if finding.origin != Origin::Reviewer
            || reason_to_pass_over(state).is_some()
            || state.attempts().next().is_some()
            || self.started.borrow().iter().any(shares_a_cause)
        {
            return Ok(());
        }
        let paid = Paid::draft(subject.gate.repo(), state, subject.tree()?);
        if paid.read::<Draft>().is_some() {
            return Ok(());
        }
        let mut session = FixSession::new(self.cx, subject, judgement, false)?;
        session.check_ground(&Vec::from_iter(verdict.blocking()))?;
        let order = session.order(id, subject.tree()?);
        let task = session.task(self.fixer, &order, session.brief_for(state, verdict)?)?;
        self.cx.tell(finding, "fixing");
        let take = move |repo: &_, answer| paid.write(&order.draft(repo, answer)?);
        let fixer = self.cx.dispatcher.start(self.scope, task, take);
        self.started.borrow_mut().push((finding.clone(), fixer));
        Ok(())
    }
}
