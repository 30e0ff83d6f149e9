//! How a run of fixes ends.

use schemars::JsonSchema;
use serde::Serialize;

use crate::fix::findings::Choice;
use crate::fix::{Fixes, Workshop};
use crate::gate::next::{Actor, Next};
use crate::model::error::{Error, Kind, Result};
use crate::model::event::AttemptStatus;
use crate::review::Job;
use crate::review::summary::{Outcome, Summary};

#[derive(Serialize, JsonSchema)]
pub struct Fixed {
    #[serde(flatten)]
    pub summary: Summary,
    #[serde(flatten)]
    pub fixes: Fixes,
}

/// Fixes the chosen findings. The summary is `clean` when all are closed and only a review is lacking.
pub fn fix(job: &mut Job<'_>, choice: &Choice<'_>, dry_run: bool) -> Result<Fixed> {
    let before = job.judge()?;
    let mut fixes = Fixes::default();
    let nothing_to_do = matches!(choice, Choice::Blocking) && before.verdict.blocking().next().is_none();
    let worked = (!nothing_to_do).then(|| {
        let mut workshop = Workshop::new(job, dry_run)?;
        let worked = workshop.fix_findings(choice);
        fixes = workshop.fixes;
        worked
    });
    job.record_spend()?;
    let mut summary = job.summary_since(&before)?;
    if summary.outcome == Outcome::Blocked && !summary.has_blockers() {
        summary.outcome = Outcome::Clean;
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
