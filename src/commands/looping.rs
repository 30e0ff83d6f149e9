//! `loop`: review and fix until the commit is signed off, or a person must decide. All its state is in the
//! records, so a loop that was interrupted goes on where it was.

use schemars::JsonSchema;
use serde::Serialize;

use super::fixing::{Fixed, Work};
use super::{Ending, Outcome};
use super::{fixing, ledger, next, review};
use crate::base::{Notify, Reason, Result, Stop, count};
use crate::fix::revisions;
use crate::fix::{Choice, Discarded, Fixes, HandoffOptions};
use crate::review::{ReviewContext, Subject, Target};
use crate::rules::Fact;
use crate::rules::Rounds;
use crate::rules::{Finding, Round, Step};

#[derive(Serialize, JsonSchema)]
pub struct Looped {
    #[serde(flatten)]
    pub fixed: Fixed,
    /// The story's passes since its sign-off before this one.
    pub rounds: Vec<Round>,
}

pub fn run(cx: &ReviewContext<'_>, start: &Subject) -> Result<Looped> {
    let mut subject = start.clone();
    let revised = match &start.target {
        Target::Documents(documents) => Some((documents, revisions::landing(start, documents)?)),
        Target::Commit | Target::Uncommitted => None,
    };

    let mut before = review::begin(cx, &subject)?;
    let mut number = cx.options.pass;
    let mut fixes = Fixes::default();
    let mut made_a_pass = false;
    // No record counts the rounds of documents, so they are counted here.
    let mut revisions = Rounds::default();
    let mut summary = loop {
        // 1. Review.
        let mut summary = review::run_from(cx, &subject, &before, number.take())?;
        made_a_pass |= summary.pass.is_some();

        // 2. Decide whether to go on.
        let open: Vec<&Finding> = summary
            .judgement
            .verdict
            .blocking()
            .map(|state| &state.finding)
            .collect();
        if let Some(pass) = summary.pass.filter(|_| revised.is_some()) {
            let listed = Vec::from_iter(open.iter().map(|finding| (finding.id, finding.severity)));
            let raised = summary
                .findings
                .iter()
                .map(|shown| shown.finding.clone())
                .collect();
            revisions.push(
                pass,
                subject.head(),
                subject.tree()?,
                &listed,
                raised,
                false,
            );
        }
        let rounds = if revised.is_some() {
            revisions.clone()
        } else {
            subject.rounds()?
        };
        let mut step = if open.is_empty() {
            Step::GoOn
        } else {
            rounds.step(&summary.judgement.in_force.policy.profile, &open)
        };
        if step == Step::Stop(Stop::Stagnation)
            && fixes.attempts.is_empty()
            && is_all_new(&subject, &rounds)?
        {
            step = Step::GoOn;
        }
        ledger::write_round(cx, &rounds, &step, summary.pass);
        // No fixer can mend a gap, and whatever it commits would sit on top of a secret.
        let can_be_fixed = !open.is_empty() && open.iter().all(|finding| !finding.is_a_secret());
        if summary.outcome() != Outcome::Blocked || !can_be_fixed {
            break summary;
        }
        if let Some(stop) = stop_at(&step, rounds.made(), cx.notify) {
            summary.end(&subject, escalation(stop), next::Work::Loop)?;
            break summary;
        }

        // 3. Fix.
        let Fixed {
            summary: mut after,
            fixes: more,
        } = fixing::fix(
            cx,
            &subject,
            &Work::Findings(Choice::Blocking),
            HandoffOptions::default(),
            false,
        )?;
        let earlier = fixes.attempts.len();
        fixes
            .discarded
            .extend(more.discarded.into_iter().map(|own| Discarded {
                attempt: earlier + own.attempt,
                ..own
            }));
        fixes.attempts.extend(more.attempts);
        fixes.passed_over = more.passed_over;
        fixes.waiting = more.waiting;
        let closed_some = after.judgement.verdict.blocking().count() < open.len();
        if after.outcome() == Outcome::Blocked && after.head == subject.head() && !closed_some {
            after.end(&subject, escalation(Stop::Unfixed), next::Work::Loop)?;
        }
        subject = subject.at(after.head);
        if after.outcome() == Outcome::Escalated {
            break after;
        }
        before = after.judgement;
    };

    let mut rounds = subject.rounds()?.recent(made_a_pass).to_vec();
    if let Some((documents, landing)) = revised {
        rounds = revisions.passes;
        if let Some(apply) = revisions::deliver(start, documents, &landing, &mut fixes)? {
            let waits = "the fixes wait as a patch, and your file is as it was: only a committed, unchanged UTF-8 file \
                with no secret in it gets commits";
            let ending = if summary.outcome() == Outcome::Clean {
                Ending::Escalated(Reason::Waiting, waits.into())
            } else {
                cx.notify.warn(waits);
                summary.ending.clone()
            };
            summary.end(&subject, ending, next::Work::Revision(&apply))?;
        }
    }
    let looped = Looped {
        fixed: Fixed { summary, fixes },
        rounds,
    };
    ledger::append_run(&subject.identity, &looped, cx.notify);
    Ok(looped)
}

/// Whether the author has mended all that was open, by hand, and what is open now has had no try.
fn is_all_new(subject: &Subject, rounds: &Rounds) -> Result<bool> {
    let [.., before, last] = &rounds.passes[..] else {
        return Ok(false);
    };
    let records = subject
        .gate
        .store()
        .on_commits(rounds.passes.iter().map(|pass| pass.head))?;
    let has_had_a_fixer = records
        .iter()
        .any(|record| matches!(record.event.fact, Fact::Attempt(_)));
    Ok(!has_had_a_fixer && last.open.iter().all(|id| !before.open.contains(id)))
}

/// Where the rules leave it to the person, they are asked.
fn stop_at(step: &Step, rounds: usize, notify: &dyn Notify) -> Option<Stop> {
    let signals: Vec<&str> = match step {
        Step::GoOn => return None,
        Step::Stop(stop) => return Some(*stop),
        Step::Ask(signals) => signals.iter().map(|signal| signal.explanation()).collect(),
    };
    let question = format!(
        "After {}: {}.",
        count(rounds, "round"),
        signals.join(", and ")
    );
    let answer = notify.ask(&format!("{question} Go on?"));
    if answer.is_none() {
        notify.warn(&format!(
            "{question} There is no terminal to ask at, so the loop goes on"
        ));
    }
    (answer == Some(false)).then_some(Stop::ByUser)
}

fn escalation(stop: Stop) -> Ending {
    Ending::Escalated(Reason::Loop(stop), stop.explanation().into())
}
