//! The step after a command that has ended with a verdict.

use itertools::Itertools;

use super::{Actor, Next, Work, anyone, owner, show, tag_again, verdict};
use crate::base::{Reason, Result, shell_word};
use crate::commands::{Outcome, Summary};
use crate::fix::{Fixes, line};
use crate::gate::{Address, Destination};
use crate::review::{ReviewContext, Subject, Target};
use crate::rules::{Stage, Status};

pub fn next(subject: &Subject, summary: &Summary, work: Work<'_>) -> Result<Next> {
    let ended = Ended { subject, summary };
    let verdict = &summary.judgement.verdict;
    Ok(match (work, summary.reason()) {
        (Work::Revision(apply), _) => anyone(apply),
        (Work::Held, _) => Next::default(),
        (
            Work::Fix(Fixes {
                waiting: Some(waiting),
                ..
            }),
            _,
        ) => anyone(&waiting.take),
        (_, Some(Reason::Tests)) => owner("git redteam test"),
        (_, Some(Reason::NoReviewer | Reason::NoAuditor)) => owner("git redteam doctor"),

        (Work::Review(cx), _) => ended.after_a_review(cx)?,
        (Work::Audit { verb, stage }, _) => ended.after_an_audit(verb, stage)?,
        (Work::Fix(fixes), _) => ended.after_fixes(fixes)?,
        (Work::Line(tip), Some(Reason::Caller)) => {
            let on_the_line = Address {
                head: Some(format!("{tip:.12}")),
                ..subject.address.clone()
            };
            anyone(on_the_line.command("brief"))
        }
        (Work::Line(_), _) => owner(subject.address.command("loop")),
        (Work::Loop, _) => ended.first_open().map_or_else(|| ended.usual(), Ok)?,
        (Work::Status { tag: Some(tag), .. }, _) => tag_again(tag),
        (
            Work::Status {
                unaudited,
                running,
                tag: None,
            },
            _,
        ) => verdict::for_a_ref(&subject.gate, verdict, &subject.address, unaudited, running)?,
        // For the author, in their own clone, where the branch counts as published once it is pushed.
        (Work::Verify { base }, _) if verdict.needs_a_review() => anyone(format!(
            "git redteam review --remote none --since {base:.12} && git redteam sync"
        )),
        (Work::Verify { .. }, _) => ended
            .usual()?
            .map(|command| format!("{command} && git redteam sync")),
        (Work::VerifyAudit(reach), _) => {
            let elsewhere = Address {
                head: Some(format!("{:.12}", summary.head)),
                remote: Some(Destination::ELSEWHERE.into()),
                since: Vec::from_iter(reach.base),
                ..Address::default()
            };
            super::audit_back_to(reach, &elsewhere)
                .map(|command| format!("{command} && git redteam sync"))
        }
        (Work::None, _) => ended.usual()?,
    })
}

struct Ended<'a> {
    subject: &'a Subject,
    summary: &'a Summary,
}

impl Ended<'_> {
    /// What the verdict asks for.
    fn usual(&self) -> Result<Next> {
        let Self { subject, summary } = self;
        let next = match (&subject.target, self.first_open()) {
            // No fix can land on what is not committed.
            (Target::Uncommitted, Some(show)) => show.by(Actor::Anyone),
            _ => verdict::next(&subject.gate, &summary.judgement.verdict, &subject.address)?,
        };
        Ok(self.for_whoever_may_go_on(next))
    }

    fn for_whoever_may_go_on(&self, next: Next) -> Next {
        if self.summary.outcome() == Outcome::Escalated {
            next.by(Actor::Owner)
        } else {
            next
        }
    }

    /// Where a person must decide, the same command would only stop again.
    fn first_open(&self) -> Option<Next> {
        let findings = self
            .summary
            .findings
            .iter()
            .filter(|shown| shown.blocks() || shown.question.is_some())
            .sorted_by_key(|shown| shown.question.is_none())
            .map(|shown| shown.finding.id);
        let gaps = self
            .summary
            .gaps
            .iter()
            .filter(|gap| gap.status == Status::Open)
            .map(|gap| gap.id);
        findings
            .chain(gaps)
            .next()
            .map(|id| owner(show(id, &self.subject.address)))
    }

    fn after_a_review(&self, cx: &ReviewContext<'_>) -> Result<Next> {
        let Self { subject, summary } = self;
        if let Target::Documents(documents) = &subject.target {
            return Ok(match (summary.outcome(), summary.reason()) {
                (Outcome::Clean, _) => Next::default(),
                (_, Some(Reason::Caller)) => anyone(documents.again.replacen(
                    "redteam review",
                    "redteam brief",
                    1,
                )),
                (_, Some(_)) => owner(&documents.again),
                (_, None) => anyone(&documents.again),
            });
        }
        let scope = cx
            .options
            .scope
            .as_ref()
            .map(|scope| format!(" --scope {}", shell_word(&scope.to_string())));
        let with_scope = |verb: &str| {
            subject
                .address
                .command(&format!("{verb}{}", scope.as_deref().unwrap_or_default()))
        };
        let again = || {
            owner(with_scope(if scope.is_some() {
                "review implementation"
            } else {
                "review"
            }))
        };
        let needs_a_review = summary.judgement.verdict.needs_a_review();
        Ok(match (summary.reason(), self.first_open()) {
            (Some(Reason::Caller), _) if cx.options.implementation => {
                anyone(with_scope("brief implementation"))
            }
            (Some(Reason::Caller), _) => anyone(with_scope("brief")),
            (Some(Reason::Signature | Reason::Assurance), _) => {
                owner(subject.address.command("review"))
            }
            (Some(Reason::Loop(_)), Some(show)) => show,
            // The limit allows not even one call, so another run would get no further.
            (Some(Reason::Budget), _) if summary.cost.calls == 0 => Next::default(),
            (Some(_), _) => again(),
            // A caller has reviewed a loop's fixes, and only the loop can land them.
            (None, _) if subject.address.head.is_some() && line::holds(subject)? => {
                let of_the_story = Address {
                    head: None,
                    ..subject.address.clone()
                };
                anyone(of_the_story.command("loop"))
            }
            // With no reviewer, the review that the gate asks for is the one that has just ended.
            (None, Some(show)) if cx.roles.adversaries.is_empty() && needs_a_review => {
                show.by(Actor::Anyone)
            }
            (None, _) => self.usual()?,
        })
    }

    fn after_an_audit(&self, verb: &str, stage: Option<Stage>) -> Result<Next> {
        let Self { subject, summary } = self;
        let again = owner(subject.address.command(verb));
        let can_be_mended =
            summary.reason().is_none() && summary.findings.iter().any(|shown| shown.blocks());
        Ok(match (summary.outcome(), stage) {
            (Outcome::Clean, _) if !subject.target.is_code() => Next::default(),
            (Outcome::Clean | Outcome::SignedOff, _) => self.usual()?,
            (_, None | Some(Stage::Rejected)) => again,
            _ => self.first_open().unwrap_or(again).by(if can_be_mended {
                Actor::Anyone
            } else {
                Actor::Owner
            }),
        })
    }

    fn after_fixes(&self, fixes: &Fixes) -> Result<Next> {
        let patches = fixes
            .handoff
            .as_ref()
            .filter(|handed| handed.branch.is_none())
            .map(|handed| &handed.patches);
        Ok(match (self.summary.reason(), self.first_open(), patches) {
            (
                Some(Reason::NeedsDecision | Reason::BudgetExceeded | Reason::NoFixer),
                Some(show),
                _,
            ) => show,
            (_, _, Some(patches)) if self.subject.address.head.is_none() => {
                let files = patches
                    .iter()
                    .map(|path| format!(" {}", shell_word(&path.to_string_lossy())));
                self.for_whoever_may_go_on(anyone(format!(
                    "git am --keep-cr{}",
                    String::from_iter(files)
                )))
            }
            (_, _, Some(_)) => Next::default(),
            _ if !fixes.residuals.is_empty() => Next::default(),
            _ => self.usual()?,
        })
    }
}
