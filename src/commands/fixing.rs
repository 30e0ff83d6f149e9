//! How a run of fixes ends.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Ending, Summary};
use super::{next, review};
use crate::base::{Error, Kind, Reason, Result};
use crate::fix::{Choice, FixSession, Fixes, Handoff, HandoffOptions};
use crate::review::{ReviewContext, Subject};
use crate::rules::compare::Failure;
use crate::rules::{AttemptStatus, Status};
use crate::store::{patches, random_hex};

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

/// The summary is `clean` when all are closed and only a review is lacking. Its head is the last fix.
pub fn fix(
    cx: &ReviewContext<'_>,
    subject: &Subject,
    work: &Work<'_>,
    options: HandoffOptions,
    dry_run: bool,
) -> Result<Fixed> {
    let before = subject.judge_again()?;
    let reviews_too = options.pull_request;
    let handoff = Handoff::plan(subject, options)?;
    let folder = cx.cycle_dir().with_file_name("fixes").join(format!(
        "{:.7}-{}",
        subject.head(),
        random_hex(3)?
    ));
    let has_work = match work {
        Work::Findings(choice) => {
            !matches!(choice, Choice::Blocking) || before.verdict.blocking().next().is_some()
        }
        Work::Failures(failures) => !failures.is_empty(),
    };

    let mut subject = subject.clone();
    let mut fixes = Fixes::default();
    let mut result = Ok(());
    if has_work {
        result = FixSession::new(cx, &subject, &before, dry_run).and_then(|mut session| {
            if let Some(handoff) = &handoff {
                session.landing = handoff.landing();
            }
            let result = match work {
                Work::Findings(choice) => session.fix_findings(choice, &before),
                Work::Failures(failures) => session.fix_failures(failures, &folder),
            };
            subject = session.subject;
            fixes = session.fixes;
            result
        });
    }
    cx.record_spend(&subject)?;
    // The branch may have moved since they were set aside.
    for discarded in &mut fixes.discarded {
        discarded.apply = patches::command_to_apply(subject.gate.repo(), &discarded.patch);
    }

    if let Some(handoff) = &handoff {
        let say_where = |subject: &Subject| handoff.say_where(subject.head(), cx.notify);
        if let Ok(())
        | Err(Error {
            kind: Kind::Escalated(_),
            ..
        }) = &result
        {
            let on_branch = handoff.on_its_branch(&subject);
            let review = || {
                Ok(review::run(cx, &on_branch)?
                    .judgement
                    .verdict
                    .is_signed_off())
            };
            fixes.handoff = handoff
                .deliver(&subject, &fixes, &folder, review)
                .inspect_err(|_| say_where(&subject))?;
            subject = on_branch;
        } else {
            say_where(&subject);
        }
    }

    let mut summary = Summary::since(cx, &subject, &before, None)?;
    let stop = match result {
        Ok(()) => None,
        Err(Error {
            kind: Kind::Escalated(reason),
            message,
            hint,
        }) => Some(Ending::Escalated(
            reason,
            [message].into_iter().chain(hint).join("; "),
        )),
        Err(error) => {
            for attempt in fixes
                .attempts
                .iter()
                .filter(|attempt| attempt.status == AttemptStatus::Kept && handoff.is_none())
            {
                let commit = attempt
                    .fix
                    .map(|commit| format!("{commit:.7}"))
                    .unwrap_or_default();
                cx.notify.warn(&format!(
                    "the fix of {} was proven, and is committed as {commit}",
                    attempt.target
                ));
            }
            return Err(error);
        }
    };
    let ending = match stop
        .filter(|_| fixes.waiting.is_none())
        .or(needs_a_person(&fixes, &summary))
    {
        Some(escalation) => escalation,
        None if !fixes.residuals.is_empty() => Ending::Blocked(None),
        None if matches!(work, Work::Failures(_)) && !reviews_too => Ending::DoneApartFromFindings,
        None => Ending::Done,
    };
    summary.end(&subject, ending, next::Work::Fix(&fixes))?;
    Ok(Fixed { summary, fixes })
}

pub(super) fn needs_a_person(fixes: &Fixes, summary: &Summary) -> Option<Ending> {
    let verdict = &summary.judgement.verdict;
    let is_open = |id| {
        verdict
            .state_of(id)
            .is_some_and(|state| state.status == Status::Open)
    };
    let gave_up = |status| {
        let mut attempts = fixes.attempts.iter();
        attempts.find(|attempt| attempt.status == status && attempt.finding.is_none_or(is_open))
    };
    let tried = fixes.attempts.iter().filter_map(|attempt| attempt.finding);
    let mut asked = tried.chain(fixes.asked.iter().copied());
    let question = asked.find_map(|id| Some((id.short(), verdict.state_of(id)?.question()?)));
    let of_a_class =
        gave_up(AttemptStatus::NeedsDecision).map(|own| (own.target.clone(), &*own.summary));
    let (reason, message) = if let Some(waiting) = &fixes.waiting {
        (
            Reason::Waiting,
            format!(
                "a proven fix waits as {}, since {}",
                waiting.name, waiting.why
            ),
        )
    } else if let Some((target, question)) = question.or(of_a_class) {
        (
            Reason::NeedsDecision,
            format!("the fixer needs a decision on {target}: {question}"),
        )
    } else {
        let attempt = gave_up(AttemptStatus::BudgetExceeded)?;
        (
            Reason::BudgetExceeded,
            format!(
                "the fixer found {} too large to fix: {}",
                attempt.target, attempt.summary
            ),
        )
    };
    Some(Ending::Escalated(reason, message))
}
