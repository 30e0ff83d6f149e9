//! `loop`: review and fix until the commit is signed off, or a person must decide. All its state is in the
//! records and on its line, so a loop that was interrupted goes on where it was.

use schemars::JsonSchema;
use serde::Serialize;

use super::fixing::{Fixed, Work};
use super::{Ending, Outcome, Summary};
use super::{fixing, ledger, next, review};
use crate::base::{Error, FindingId, Kind, Notify, Reason, Result, Stop, count};
use crate::fix::line::Line;
use crate::fix::{Choice, Fixes, HandoffOptions, early, revisions};
use crate::gate::Judgement;
use crate::review::{Documents, ReviewContext, Subject, Target};
use crate::rules::fixing::stop_for;
use crate::rules::{Attempt, AttemptStatus, Fact, Finding, FindingState, Round, Rounds, Step};

#[derive(Serialize, JsonSchema)]
pub struct Looped {
    #[serde(flatten)]
    pub fixed: Fixed,
    /// The story's passes since its sign-off before this one.
    pub rounds: Vec<Round>,
}

pub fn run(cx: &ReviewContext<'_>, start: &Subject) -> Result<Looped> {
    let looped = match &start.target {
        Target::Documents(documents) => revise(cx, start, documents)?,
        Target::Commit | Target::Uncommitted => on_a_line(cx, start)?,
    };
    ledger::append_run(&start.identity, &looped, cx.notify);
    Ok(looped)
}

/// A loop, as far as it has got.
struct Run<'a> {
    cx: &'a ReviewContext<'a>,
    /// The last fix, else the commit that the loop began with.
    subject: Subject,
    fixes: Fixes,
    /// No record counts the rounds of documents, so they are counted here.
    revisions: Option<Rounds>,
    made_a_pass: bool,
}

impl<'a> Run<'a> {
    fn at(cx: &'a ReviewContext<'a>, subject: Subject) -> Self {
        Self {
            cx,
            revisions: (!subject.target.is_code()).then(Rounds::default),
            subject,
            fixes: Fixes::default(),
            made_a_pass: false,
        }
    }

    /// `before` is the verdict so far. Returns how the last commit stands.
    fn go(&mut self, mut before: Judgement) -> Result<Summary> {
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

    fn rounds(&self) -> Result<Rounds> {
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

pub(super) fn on_a_line(cx: &ReviewContext<'_>, start: &Subject) -> Result<Looped> {
    let line = Line::open(start)?;
    let at_start = review::begin(cx, start)?;
    let mut run = Run::at(cx, line.tip()?);
    let before = run.subject.judge()?;
    let note_the_line = |tip: Result<Subject>| {
        if tip.is_ok_and(|tip| tip.is_on_a_line()) {
            cx.notify.warn("your branch is as it was; the fixes so far are kept, and the next loop goes on from them");
        }
    };
    let on_the_line = run.go(before).inspect_err(|_| note_the_line(line.tip()))?;
    let tip = run.subject.clone();
    let rounds = tip.rounds()?.recent(run.made_a_pass).to_vec();

    let mut last_pass = on_the_line.last_pass();
    let review = |subject: &Subject| {
        let summary = review::run_from(cx, subject, &subject.judge_again()?, None, None)?;
        is_cut_short(&summary).map_or(Ok(()), Err)?;
        last_pass = summary.last_pass().or(last_pass.take());
        Ok(summary.judgement)
    };
    let delivered = match is_cut_short(&on_the_line).filter(|_| tip.is_on_a_line()) {
        Some(error) => Err(error),
        None => line.deliver(cx, &tip, review),
    };
    let (subject, mut ending) = match delivered {
        Ok(delivery) => {
            run.settle(delivery.attempts);
            run.fixes.waiting = delivery.waiting;
            (delivery.subject, on_the_line.ending.clone())
        }
        Err(error) => {
            note_the_line(Ok(tip.clone()));
            let Kind::Escalated(reason) = error.kind else {
                return Err(error);
            };
            let mut summary = Summary::since(cx, start, &at_start, None)?;
            let ending = match reason {
                Reason::Caller => Ending::Deferred(reason, Some(error.message)),
                _ => Ending::Escalated(reason, error.message),
            };
            summary.end(start, ending, next::Work::Line(tip.head()))?;
            return Ok(Looped::of(summary, run.fixes, rounds));
        }
    };

    let mut summary = if tip.is_on_a_line() {
        let mut summary = Summary::since(cx, &subject, &at_start, None)?;
        summary.add_news(&subject, &at_start, last_pass)?;
        summary.unchecked = on_the_line.unchecked;
        summary
    } else {
        on_the_line
    };
    let is_stopped = matches!(
        ending,
        Ending::Escalated(
            Reason::Loop(_) | Reason::NeedsDecision | Reason::BudgetExceeded,
            _
        )
    );
    let has_withheld = run
        .fixes
        .attempts
        .iter()
        .any(|attempt| attempt.status == AttemptStatus::Withheld);
    let is_blocked = summary.judgement.verdict.is_blocked();
    if (is_blocked && (is_stopped || has_withheld)) || run.fixes.waiting.is_some() {
        let stop = match ending {
            Ending::Escalated(Reason::Loop(stop), _) => stop,
            _ => Stop::Unfixed,
        };
        let verdict = &summary.judgement.verdict;
        let has_no_question = |state: &&FindingState| state.question().is_none();
        let open: Vec<FindingId> = verdict
            .blocking()
            .filter(has_no_question)
            .map(|own| own.finding.id)
            .collect();
        let records = subject.gate.store().records(subject.head())?;
        if !open.is_empty()
            && run.fixes.waiting.is_none()
            && stop_for(&records, verdict) != Some(stop)
        {
            subject.give_up(stop, open)?;
        }
        run.fixes
            .asked
            .extend(verdict.blocking().map(|state| state.finding.id));
        ending = fixing::needs_a_person(&run.fixes, &summary).unwrap_or(escalation(stop));
        let work = match run.fixes.waiting {
            Some(_) => next::Work::Fix(&run.fixes),
            None => next::Work::Loop,
        };
        summary.end(&subject, ending, work)?;
    } else if tip.is_on_a_line() {
        let ending = if is_stopped { Ending::Verdict } else { ending };
        summary.end(&subject, ending, next::Work::Review(cx))?;
    }
    Ok(Looped::of(summary, run.fixes, rounds))
}

/// The error that kept a review from its end, or the fixes from theirs. Until then, nothing on the line is known to be sound.
fn is_cut_short(summary: &Summary) -> Option<Error> {
    let reason = summary.reason()?;
    let is_unreviewed = summary.judgement.verdict.needs_a_review() && summary.pass.is_none();
    let is_cut_short = match reason {
        Reason::Budget | Reason::Caller => true,
        Reason::Tests | Reason::Loop(Stop::RoundCap) => is_unreviewed,
        _ => false,
    };
    is_cut_short.then(|| Error::escalated(reason, summary.message.clone().unwrap_or_default()))
}

impl Run<'_> {
    /// Puts what became of the line in place of the attempts on it.
    fn settle(&mut self, outcomes: Vec<Attempt>) {
        self.fixes.discarded.clear();
        let mut attempts = std::mem::take(&mut self.fixes.attempts);
        attempts.retain(|attempt| attempt.status != AttemptStatus::Proven);
        for attempt in attempts.into_iter().chain(outcomes) {
            self.fixes.add(self.subject.gate.repo(), attempt);
        }
    }
}

fn revise(cx: &ReviewContext<'_>, start: &Subject, documents: &Documents) -> Result<Looped> {
    let landing = revisions::landing(start, documents)?;
    let before = review::begin(cx, start)?;
    let mut run = Run::at(cx, start.clone());
    let mut summary = run.go(before)?;
    let rounds = run.rounds()?.passes;
    let was_open = |id: &FindingId| rounds.first().is_some_and(|first| first.open.contains(id));
    let is_sound = summary
        .judgement
        .verdict
        .blocking()
        .all(|state| was_open(&state.finding.id));
    let landing = Some(&landing).filter(|_| is_sound);
    if let Some(apply) = revisions::deliver(start, documents, landing, &mut run.fixes)? {
        let waits = match is_sound {
            true => {
                "the fixes wait as a patch, and your file is as it was: only a committed, unchanged UTF-8 file \
                with no secret in it gets commits"
            }
            false => {
                "the fixes wait as a patch, and your file is as it was, since their review found a new defect"
            }
        };
        let ending = if summary.outcome() == Outcome::Clean {
            Ending::Escalated(Reason::Waiting, waits.into())
        } else {
            cx.notify.warn(waits);
            summary.ending.clone()
        };
        summary.end(&run.subject, ending, next::Work::Revision(&apply))?;
    }
    Ok(Looped::of(summary, run.fixes, rounds))
}

impl Looped {
    fn of(summary: Summary, fixes: Fixes, rounds: Vec<Round>) -> Self {
        Self {
            fixed: Fixed { summary, fixes },
            rounds,
        }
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
