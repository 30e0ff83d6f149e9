//! The rounds of a loop: review, decide whether to go on, fix.

use crate::base::{Notify, Reason, Result, Stop, count};
use crate::commands::fixing::{self, Fixed, Work};
use crate::commands::{Ending, Outcome, Summary, ledger, next, review};
use crate::fix::{Choice, Fixes, HandoffOptions, early};
use crate::gate::Judgement;
use crate::review::{ReviewContext, Subject};
use crate::rules::fixing::stop_for;
use crate::rules::{AttemptStatus, Finding, Rounds, Step};

/// A loop, as far as it has got.
pub(super) struct Run<'a> {
    cx: &'a ReviewContext<'a>,
    /// The last fix, else the commit that the loop began with.
    pub subject: Subject,
    pub fixes: Fixes,
    /// No record counts the rounds of documents, so they are counted here.
    revisions: Option<Rounds>,
    pub made_a_pass: bool,
}

impl<'a> Run<'a> {
    pub fn at(cx: &'a ReviewContext<'a>, subject: Subject) -> Self {
        Self {
            cx,
            revisions: (!subject.target.is_code()).then(Rounds::default),
            subject,
            fixes: Fixes::default(),
            made_a_pass: false,
        }
    }

    /// `before` is the verdict so far. Returns how the last commit stands.
    pub fn go(&mut self, mut before: Judgement) -> Result<Summary> {
        let cx = self.cx;
        let mut number = cx.options.pass;
        loop {
            // 1. Review.
            let subject = self.subject.clone();
            let goes_on = |subject: &Subject, now: &Judgement| self.is_sure_to_fix(subject, now);
            let mut summary = early::beside(cx, &subject, &goes_on, |on_confirmed| {
                review::run_from(cx, &subject, &before, number.take(), on_confirmed)
            })?;
            self.made_a_pass |= summary.pass.is_some();

            // 2. Decide whether to go on.
            self.count_a_revision(&summary)?;
            let rounds = self.rounds()?;
            let open = open_in(&summary.judgement);
            let step = self.step(&rounds, &summary.judgement)?;
            ledger::write_round(cx, &rounds, &step, summary.pass);
            if summary.outcome() != Outcome::Blocked || !can_be_fixed(&open) {
                return Ok(summary);
            }
            if let Some(stop) = stop_at(&step, rounds.made(), cx.notify) {
                summary.end(&subject, escalation(stop), next::Work::Loop)?;
                return Ok(summary);
            }

            // 3. Fix.
            let work = Work::Findings(Choice::Blocking);
            let Fixed {
                summary: mut after,
                fixes,
            } = fixing::fix(cx, &subject, &work, HandoffOptions::default(), false)?;
            self.add(fixes);
            self.subject = subject.at(after.head);
            // A question holds up no other finding.
            let has_got_further =
                after.head != subject.head() || open_in(&after.judgement).len() < open.len();
            if !has_got_further || self.fixes.waiting.is_some() {
                if after.outcome() == Outcome::Blocked {
                    let ending = fixing::needs_a_person(&self.fixes, &after)
                        .unwrap_or(escalation(Stop::Unfixed));
                    after.end(&subject, ending, next::Work::Loop)?;
                }
                return Ok(after);
            }
            before = after.judgement;
        }
    }

    fn add(&mut self, more: Fixes) {
        for attempt in more.attempts {
            self.fixes.add(self.subject.gate.repo(), attempt);
        }
        self.fixes.asked.extend(more.asked);
        self.fixes.passed_over = more.passed_over;
        self.fixes.waiting = more.waiting;
    }

    pub fn rounds(&self) -> Result<Rounds> {
        self.revisions
            .clone()
            .map_or_else(|| self.subject.rounds(), Ok)
    }

    fn count_a_revision(&mut self, summary: &Summary) -> Result<()> {
        if let (Some(revisions), Some(pass)) = (&mut self.revisions, summary.pass) {
            let raised = summary
                .findings
                .iter()
                .map(|shown| shown.finding.clone())
                .collect();
            push_pass(revisions, pass, &self.subject, &summary.judgement, raised)?;
        }
        Ok(())
    }

    fn step(&self, rounds: &Rounds, now: &Judgement) -> Result<Step> {
        let open = open_in(now);
        if open.is_empty() {
            return Ok(Step::GoOn);
        }
        // The rounds that made an earlier loop stop here are no longer counted if their fixes were withheld.
        let records = self.subject.gate.store().records(self.subject.head())?;
        if let Some(stop) = stop_for(&records, &now.verdict).filter(|stop| stop.needs_a_grant()) {
            return Ok(Step::Stop(stop));
        }
        let step = rounds.step(&now.in_force.policy.profile, &open);
        let is_a_fresh_start = step == Step::Stop(Stop::Stagnation)
            && self.fixes.attempts.is_empty()
            && is_all_new(&self.subject, rounds)?;
        Ok(if is_a_fresh_start { Step::GoOn } else { step })
    }

    /// Whether fixes would follow the pass that is under way, even if all its findings were confirmed.
    fn is_sure_to_fix(&self, subject: &Subject, now: &Judgement) -> Result<bool> {
        let open = open_in(now);
        let mut rounds = self.rounds()?;
        push_pass(
            &mut rounds,
            0,
            subject,
            now,
            open.iter().copied().cloned().collect(),
        )?;
        Ok(can_be_fixed(&open) && self.step(&rounds, now)? == Step::GoOn)
    }
}

fn open_in(judgement: &Judgement) -> Vec<&Finding> {
    judgement
        .verdict
        .blocking()
        .map(|state| &state.finding)
        .collect()
}

/// No fixer can mend a gap, and whatever it commits would sit on top of a secret.
fn can_be_fixed(open: &[&Finding]) -> bool {
    !open.is_empty() && open.iter().all(|finding| !finding.is_a_secret())
}

fn push_pass(
    rounds: &mut Rounds,
    number: u32,
    subject: &Subject,
    after: &Judgement,
    raised: Vec<Finding>,
) -> Result<()> {
    let open = Vec::from_iter(
        open_in(after)
            .iter()
            .map(|finding| (finding.id, finding.severity)),
    );
    rounds.push(
        number,
        subject.head(),
        subject.tree()?,
        &open,
        raised,
        false,
    );
    Ok(())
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
    let mut attempts = records.iter().filter_map(|record| record.attempt());
    let has_had_a_fixer =
        subject.is_on_a_line() || attempts.any(|own| own.status == AttemptStatus::Kept);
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

pub(super) fn escalation(stop: Stop) -> Ending {
    Ending::Escalated(Reason::Loop(stop), stop.explanation().into())
}
