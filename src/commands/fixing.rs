//! How a run of fixes ends.

use schemars::JsonSchema;
use serde::Serialize;

use crate::base::error::{Error, Kind, Result};
use crate::base::text::shell_word;
use crate::fix::failures::catalogue::Failure;
use crate::fix::findings::Choice;
use crate::fix::handoff::{Handoff, HandoffOptions};
use crate::fix::{FixSession, Fixes};
use crate::gate::next::{Actor, Next};
use crate::review::Job;
use crate::review::summary::{Outcome, Summary};
use crate::rules::event::AttemptStatus;
use crate::store::random_hex;

#[derive(Serialize, JsonSchema)]
pub struct Fixed {
    #[serde(flatten)]
    pub summary: Summary,
    #[serde(flatten)]
    pub fixes: Fixes,
}

/// What is to be fixed.
pub enum Work<'a> {
    Findings(Choice<'a>),
    Failures(&'a [Failure]),
}

/// The summary is `clean` when all are closed and only a review is lacking.
pub fn fix(job: &mut Job<'_>, work: &Work<'_>, options: HandoffOptions, dry_run: bool) -> Result<Fixed> {
    let before = job.judge()?;
    let mut fixes = Fixes::default();
    let (reviews_too, start) = (options.pull_request, job.subject.identity.head);
    let handoff = Handoff::plan(job, options)?;
    let folder = job.cycle_dir().with_file_name("fixes").join(format!("{start:.7}-{}", random_hex(3)?));
    let nothing_to_do = match work {
        Work::Findings(choice) => matches!(choice, Choice::Blocking) && before.verdict.blocking().next().is_none(),
        Work::Failures(failures) => failures.is_empty(),
    };
    let worked = (!nothing_to_do).then(|| {
        let mut session = FixSession::new(job, dry_run)?;
        if let Some(handoff) = &handoff {
            session.landing = handoff.landing();
        }
        let worked = match work {
            Work::Findings(choice) => session.fix_findings(choice),
            Work::Failures(failures) => session.fix_failures(failures, &folder),
        };
        fixes = session.fixes;
        worked
    });
    job.record_spend()?;
    match (&handoff, &worked) {
        (Some(handoff), Some(Ok(()) | Err(Error { kind: Kind::Escalated(_), .. }))) => {
            fixes.handoff = handoff.deliver(job, &fixes, &folder).inspect_err(|_| handoff.say_where(job))?;
        }
        (Some(handoff), _) => handoff.say_where(job),
        (None, _) => {}
    }
    let mut summary = job.summary_since(&before)?;
    if summary.outcome == Outcome::Blocked && !summary.has_blockers() {
        summary.outcome = Outcome::Clean;
    }
    if !fixes.residuals.is_empty() {
        summary.outcome = Outcome::Blocked;
        summary.set_next(None);
    } else if matches!(work, Work::Failures(_)) && summary.outcome == Outcome::Blocked && !reviews_too {
        // Findings of a review were not this command's to close.
        summary.outcome = Outcome::Clean;
    }
    if let Some(handed) = fixes.handoff.as_ref().filter(|handed| handed.branch.is_none()) {
        let files: String =
            handed.patches.iter().map(|path| format!(" {}", shell_word(&path.to_string_lossy()))).collect();
        let apply = Next { command: format!("git am --keep-cr{files}"), actor: Actor::Anyone };
        summary.set_next(job.subject.address.head.is_none().then_some(apply));
    }
    let gave_up = |status| fixes.attempts.iter().find(|attempt| attempt.status == status);
    match worked {
        Some(Err(Error { kind: Kind::Escalated(reason), message, hint })) => {
            summary.escalate(reason, hint.map_or(message.clone(), |hint| format!("{message}; {hint}")))
        }
        Some(Err(error)) => return Err(error),
        _ => {}
    }
    if let Some(waiting) = &fixes.waiting {
        summary.escalate("waiting", format!("a proven fix waits as {}, since {}", waiting.name, waiting.why));
        summary.set_next(Some(Next { command: waiting.next.clone(), actor: Actor::Anyone }));
    } else if let Some(attempt) = gave_up(AttemptStatus::NeedsDecision) {
        summary.escalate(
            "needs-decision",
            format!("the fixer needs a decision on {}: {}", attempt.target, attempt.summary),
        );
    } else if let Some(attempt) = gave_up(AttemptStatus::BudgetExceeded) {
        summary.escalate(
            "budget-exceeded",
            format!("the fixer found {} too large to fix: {}", attempt.target, attempt.summary),
        );
    }
    Ok(Fixed { summary, fixes })
}
