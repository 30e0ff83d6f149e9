//! A loop over code: its rounds are made on a line, which is then delivered to the branch.

use super::Looped;
use super::rounds::{Run, escalation};
use crate::base::{Error, Kind, Reason, Result, Stop};
use crate::commands::next::Work;
use crate::commands::{Ending, Summary, fixing, review};
use crate::fix::Fixes;
use crate::fix::line::{Delivery, Line};
use crate::git::Repo;
use crate::review::{ReviewContext, Subject};
use crate::rules::fixing::stop_for;
use crate::rules::{AttemptStatus, Verdict};

pub fn run(cx: &ReviewContext<'_>, start: &Subject) -> Result<Looped> {
    let line = Line::open(start)?;
    let at_start = review::begin(cx, start)?;
    let say_it_is_kept = || {
        if line.tip().is_ok_and(|tip| tip.is_on_a_line()) {
            cx.notify.warn("your branch is as it was; the fixes so far are kept, and the next loop goes on from them");
        }
    };

    // 1. The rounds.
    let mut run = Run::at(cx, line.tip()?);
    let at_the_tip = run
        .go(run.subject.judge()?)
        .inspect_err(|_| say_it_is_kept())?;
    let rounds = run.rounds()?.recent(run.made_a_pass).to_vec();
    let Run {
        subject: tip,
        mut fixes,
        ..
    } = run;

    // 2. The delivery.
    let mut last_pass = at_the_tip.last_pass();
    let review = |subject: &Subject| {
        let summary = review::run_from(cx, subject, &subject.judge_again()?, None, None)?;
        check_finished(&summary)?;
        last_pass = summary.last_pass().or(last_pass.take());
        Ok(summary.judgement)
    };
    let finished = if tip.is_on_a_line() {
        check_finished(&at_the_tip)
    } else {
        Ok(())
    };
    let delivered = finished.and_then(|()| line.deliver(cx, &tip, review));
    let delivery = match delivered.inspect_err(|_| say_it_is_kept()) {
        Ok(delivery) => delivery,
        Err(Error {
            kind: Kind::Escalated(reason),
            message,
            ..
        }) => {
            let ending = match reason {
                Reason::Caller => Ending::Deferred(reason, Some(message)),
                _ => Ending::Escalated(reason, message),
            };
            let mut summary = Summary::since(cx, start, &at_start, None)?;
            summary.end(start, ending, Work::Line(tip.head()))?;
            return Ok(Looped::of(summary, fixes, rounds));
        }
        Err(error) => return Err(error),
    };

    // 3. How the branch stands.
    let subject = delivery.subject.clone();
    take_in(&mut fixes, delivery, subject.gate.repo());
    let ending = at_the_tip.ending.clone();
    let mut summary = at_the_tip;
    if tip.is_on_a_line() {
        let unchecked = summary.unchecked;
        summary = Summary::since(cx, &subject, &at_start, None)?;
        summary.add_news(&subject, &at_start, last_pass)?;
        summary.unchecked = unchecked;
    }
    let has_withheld = fixes
        .attempts
        .iter()
        .any(|own| own.status == AttemptStatus::Withheld);
    let stop = match ending {
        Ending::Escalated(Reason::Loop(stop), _) => Some(stop),
        Ending::Escalated(Reason::NeedsDecision | Reason::BudgetExceeded, _) => Some(Stop::Unfixed),
        _ => has_withheld.then_some(Stop::Unfixed),
    };
    let verdict = &summary.judgement.verdict;
    fixes
        .asked
        .extend(verdict.blocking().map(|state| state.finding.id));
    match (fixing::needs_a_person(&fixes, &summary), stop) {
        (Some(waits), _) if fixes.waiting.is_some() => {
            summary.end(&subject, waits, Work::Fix(&fixes))?
        }
        (asks, Some(stop)) if verdict.is_blocked() => {
            give_up(&subject, verdict, stop)?;
            summary.end(&subject, asks.unwrap_or(escalation(stop)), Work::Loop)?;
        }
        _ if !tip.is_on_a_line() => {}
        (_, Some(_)) => summary.end(&subject, Ending::Verdict, Work::Review(cx))?,
        (_, None) => summary.end(&subject, ending, Work::Review(cx))?,
    }
    Ok(Looped::of(summary, fixes, rounds))
}

/// Fails if a review or the fixes were kept from their end. Until then, nothing on the line is known to be sound.
fn check_finished(summary: &Summary) -> Result<()> {
    let is_unreviewed = summary.judgement.verdict.needs_a_review() && summary.pass.is_none();
    let cut_short = |reason| {
        Err(Error::escalated(
            reason,
            summary.message.clone().unwrap_or_default(),
        ))
    };
    match summary.reason() {
        Some(reason @ (Reason::Budget | Reason::Caller)) => cut_short(reason),
        Some(reason @ (Reason::Tests | Reason::Loop(Stop::RoundCap))) if is_unreviewed => {
            cut_short(reason)
        }
        _ => Ok(()),
    }
}

/// Puts what became of the line in place of the attempts on it.
fn take_in(fixes: &mut Fixes, delivery: Delivery, repo: &Repo) {
    let mut attempts = std::mem::take(&mut fixes.attempts);
    attempts.retain(|attempt| attempt.status != AttemptStatus::Proven);
    fixes.discarded.clear();
    for attempt in attempts.into_iter().chain(delivery.attempts) {
        fixes.add(repo, attempt);
    }
    fixes.waiting = delivery.waiting;
}

/// A finding with a question is left out, so that its answer lets a loop go on.
fn give_up(subject: &Subject, verdict: &Verdict, stop: Stop) -> Result<()> {
    let open = verdict
        .blocking()
        .filter(|state| state.question().is_none());
    let open = Vec::from_iter(open.map(|state| state.finding.id));
    let records = subject.gate.store().records(subject.head())?;
    if open.is_empty() || stop_for(&records, verdict) == Some(stop) {
        return Ok(());
    }
    subject.give_up(stop, open)
}
