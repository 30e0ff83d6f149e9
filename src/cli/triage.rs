//! `show --triage`: the owner goes through what is open. Decisions are recorded at once; fixes are made at the end.

use std::io::{IsTerminal, stderr, stdin};

use super::CommandOutput;
use crate::agent::Agent;
use crate::base::{Error, FindingId, Reason, Result};
use crate::commands::Summary;
use crate::commands::decide::OwnerInput;
use crate::commands::fixing;
use crate::commands::fixing::Work;
use crate::fix::{Choice, HandoffOptions};
use crate::output::style::{DIM, paint};
use crate::output::{Console, Detail, finding, fixes, summary};
use crate::review::{Options, ReviewContext, Subject};
use crate::rules::{Decision, Severity, Status};

#[derive(Clone, Copy)]
enum Step {
    Fix,
    /// The same, once a fixer's question is answered.
    Answer,
    Decide(Decision),
    Skip,
    Quit,
}

/// An open finding or gap, and what can be done about it.
struct Open {
    id: FindingId,
    text: String,
    steps: Vec<(&'static str, Step)>,
}

fn open(subject: &Subject) -> Result<Vec<Open>> {
    let summary = Summary::of(subject, subject.judge()?)?;
    let has_fixer = Agent::fixer(&subject.gate.personal.settings).is_some();
    let steps = |fix: Option<Step>, accept: bool, dismiss: bool| {
        let all = [
            (fix.is_some(), "fix", fix.unwrap_or(Step::Fix)),
            (accept, "accept", Step::Decide(Decision::Accepted)),
            (dismiss, "dismiss", Step::Decide(Decision::Dismissed)),
            (true, "skip", Step::Skip),
            (true, "quit", Step::Quit),
        ];
        all.into_iter()
            .filter_map(|(applies, word, step)| applies.then_some((word, step)))
            .collect()
    };
    let findings = summary
        .findings
        .iter()
        .filter(|shown| shown.status == Status::Open)
        .map(|shown| {
            let found = &shown.finding;
            let is_fixable = has_fixer && !found.is_a_secret() && !found.architectural;
            let fix = if shown.question.is_some() {
                Step::Answer
            } else {
                Step::Fix
            };
            let steps = steps(
                is_fixable.then_some(fix),
                found.severity < Severity::Critical,
                true,
            );
            Open {
                id: found.id,
                text: finding::in_full(shown),
                steps,
            }
        });
    let gaps = summary.gaps.iter().filter(|gap| gap.status == Status::Open);
    let gaps = gaps.map(|gap| Open {
        id: gap.id,
        text: finding::gap(gap),
        steps: steps(None, true, false),
    });
    Ok(findings.chain(gaps).collect())
}

/// Asks until it has a step, with its reason or its answer if it needs one. The end of the input is `Quit`.
fn ask(open: &Open, console: &Console) -> (Step, String) {
    let choices = Vec::from_iter(
        open.steps
            .iter()
            .map(|(word, _)| format!("[{}]{}", &word[..1], &word[1..])),
    )
    .join(", ");
    while let Some(typed) = console
        .read_line(&format!("{choices}? "))
        .map(|typed| typed.to_lowercase())
    {
        match open
            .steps
            .iter()
            .find(|(word, _)| !typed.is_empty() && word.starts_with(&typed))
        {
            Some((_, step @ (Step::Decide(_) | Step::Answer))) => {
                let asks = if let Step::Answer = step {
                    "Your answer to the fixer?"
                } else {
                    "Why?"
                };
                match console.read_line(&format!("{asks} (nothing, to go back) ")) {
                    Some(reason) if reason.is_empty() => {}
                    Some(reason) => return (*step, reason),
                    None => break,
                }
            }
            Some((_, step)) => return (*step, String::new()),
            None => {}
        }
    }
    (Step::Quit, String::new())
}

pub fn run(subject: Subject, console: &Console) -> Result<CommandOutput> {
    if !stdin().is_terminal() || !stderr().is_terminal() {
        return Err(Error::escalated(
            Reason::Owner,
            "--triage asks questions, and there is no terminal to ask at",
        )
        .hint("`git redteam show` lists what is open, and `git redteam fix` has it fixed"));
    }
    let ids = Vec::from_iter(open(&subject)?.iter().map(|open| open.id));
    let mut to_fix = Vec::new();
    for (at, id) in ids.iter().enumerate() {
        // One dismissal can settle other findings on the same line.
        let Some(open) = open(&subject)?.into_iter().find(|open| open.id == *id) else {
            continue;
        };
        console.err(&format!(
            "{}\n{}\n",
            paint(DIM, format_args!("{} of {}", at + 1, ids.len())),
            open.text
        ));
        match ask(&open, console) {
            (Step::Fix, _) => to_fix.push(id.to_string()),
            (Step::Answer, answer) => {
                subject.answer(&[id.to_string()], &answer, true)?;
                to_fix.push(id.to_string());
            }
            (Step::Decide(decision), reason) => {
                let input = OwnerInput {
                    reason: &reason,
                    at_a_terminal: true,
                };
                subject.decide(&[id.to_string()], decision, false, &input)?;
            }
            (Step::Skip, _) => {}
            (Step::Quit, _) => break,
        }
        console.err("\n");
    }
    let left = open(&subject)?;
    to_fix.retain(|id| left.iter().any(|open| open.id.to_string() == *id));
    if to_fix.is_empty() {
        let summary = Summary::of(&subject, subject.judge()?)?;
        return CommandOutput::new(
            summary.outcome().exit_code(),
            &summary,
            summary::text(&summary, Detail::Rows),
        );
    }
    let cx = ReviewContext::new(&subject, Options::default(), console)?;
    let fixed = fixing::fix(
        &cx,
        &subject,
        &Work::Findings(Choice::Named(&to_fix)),
        HandoffOptions::default(),
        false,
    )?;
    CommandOutput::new(
        fixed.summary.outcome().exit_code(),
        &fixed,
        fixes::fixed(&fixed),
    )
}
