//! `loop`: review and fix until the commit is signed off, or a person must decide. All its state is in the
//! records, so a loop that was interrupted goes on where it was.

use schemars::JsonSchema;
use serde::Serialize;

use super::fixing::{self, Fixed, Work};
use super::ledger;
use crate::base::error::Result;
use crate::base::text::count;
use crate::fix::Fixes;
use crate::fix::findings::Choice;
use crate::fix::handoff::HandoffOptions;
use crate::review::Job;
use crate::review::summary::{Outcome, Summary};
use crate::rules::finding::Finding;
use crate::rules::rounds::{Round, Step};

#[derive(Serialize, JsonSchema)]
pub struct Looped {
    #[serde(flatten)]
    pub fixed: Fixed,
    /// The story's passes since its sign-off before this one.
    pub rounds: Vec<Round>,
}

pub fn run(job: &mut Job<'_>) -> Result<Looped> {
    let (mut fixes, mut made_a_pass) = (Fixes::default(), false);
    let summary = loop {
        let mut summary = job.review()?;
        job.next_pass_takes_the_next_number();
        made_a_pass |= summary.pass.is_some();
        let (rounds, verdict) = (job.rounds()?, &summary.judgement.verdict);
        let open: Vec<&Finding> = verdict.blocking().map(|state| &state.finding).collect();
        let step =
            if open.is_empty() { Step::GoOn } else { rounds.step(&summary.judgement.rules.policy.profile, &open) };
        ledger::write_round(job, &rounds, &step, summary.pass);
        // No fixer can mend a gap, and whatever it commits would sit on top of a secret.
        if summary.outcome != Outcome::Blocked
            || open.is_empty()
            || open.iter().any(|finding| finding.in_commit.is_some())
        {
            break summary;
        }
        if let Some(reason) = reason_to_stop(job, &step, rounds.made()) {
            summary.escalate(reason, explain(reason).into());
            break summary;
        }

        let (head, Fixed { summary: mut after, fixes: more }) =
            (summary.head, fixing::fix(job, &Work::Findings(Choice::Blocking), HandoffOptions::default(), false)?);
        fixes.attempts.extend(more.attempts);
        (fixes.passed_over, fixes.waiting) = (more.passed_over, more.waiting);
        let closed_some = after.judgement.verdict.blocking().count() < open.len();
        if after.outcome == Outcome::Blocked && after.head == head && !closed_some {
            after.escalate("unfixed", explain("unfixed").into());
        }
        if after.outcome == Outcome::Escalated {
            break after;
        }
    };
    finish(job, summary, fixes, made_a_pass)
}

fn reason_to_stop(job: &Job<'_>, step: &Step, made: usize) -> Option<&'static str> {
    let signals = match step {
        Step::GoOn => return None,
        Step::Stop(reason) => return Some(reason),
        Step::Ask(signals) => signals.iter().map(|signal| explain(signal)).collect::<Vec<_>>().join(", and "),
    };
    let question = format!("After {}: {signals}.", count(made, "round"));
    let answer = job.notify.ask(&format!("{question} Go on?"));
    if answer.is_none() {
        job.notify.warn(&format!("{question} There is no terminal to ask at, so the loop goes on"));
    }
    (answer == Some(false)).then_some("stopped")
}

fn explain(reason: &str) -> &'static str {
    match reason {
        "architectural" => "a finding is architectural, so no local fix can mend it",
        "stagnation" => "the last round did not lower the score",
        "regression" => "the last pass left more findings than the one before",
        "contested" => "a finding keeps coming back after it was fixed",
        "round-cap" => "the profile allows no more rounds",
        "unfixed" => "no fix could be proven for what is open",
        "cost-cap" => "each further round costs a review of the whole range",
        "diminishing-returns" => "the last round brought few new findings",
        _ => "you stopped the loop",
    }
}

fn finish(job: &Job<'_>, summary: Summary, fixes: Fixes, made_a_pass: bool) -> Result<Looped> {
    let rounds = job.rounds()?.recent(made_a_pass).to_vec();
    let looped = Looped { fixed: Fixed { summary, fixes }, rounds };
    ledger::append_run(job, &looped);
    Ok(looped)
}
