//! Attempts at fixes, and the rounds of a loop.

use super::style::{BAD, GOOD, WARY, fitted, indented, labelled, next_line, paint, table};
use super::{Detail, summary};
use crate::base::{clip, clip_words, count, one_line, visible};
use crate::commands::Outcome;
use crate::commands::fixing::Fixed;
use crate::commands::looping::Looped;
use crate::fix::Fixes;
use crate::rules::{AttemptStatus, Round};

pub fn attempts(fixes: &Fixes) -> String {
    let mut text: String = fixes
        .patches
        .iter()
        .map(|patch| format!("{}\n\n", visible(patch)))
        .collect();
    for (at, attempt) in fixes.attempts.iter().enumerate() {
        let style = match attempt.status {
            AttemptStatus::Kept | AttemptStatus::Shown => GOOD,
            AttemptStatus::Discarded => BAD,
            _ => WARY,
        };
        let commit = attempt
            .fix
            .map(|commit| format!(" as {commit:.7}"))
            .unwrap_or_default();
        let status = paint(style, attempt.status);
        let target = one_line(&attempt.target);
        text += &fitted(&format!(
            "{status} {target}{commit}: {}",
            clip(&attempt.summary, 200)
        ));
        let is_discarded = attempt.status == AttemptStatus::Discarded;
        let details = if is_discarded {
            std::slice::from_ref(&attempt.reason)
        } else {
            &attempt.evidence
        };
        text.extend(
            details
                .iter()
                .map(|detail| indented(&clip_words(detail, 900), "  ")),
        );
        // Not wrapped, so that it can be copied.
        for discarded in fixes
            .discarded
            .iter()
            .filter(|discarded| discarded.attempt == at)
        {
            text += &format!(
                "  To take it all the same: {}\n",
                one_line(&discarded.apply)
            );
        }
        text.extend(
            attempt
                .out_of_scope
                .iter()
                .map(|other| indented(&format!("Seen and left alone: {other}"), "  ")),
        );
    }
    text.extend(
        fixes
            .passed_over
            .iter()
            .map(|why| fitted(&format!("{} {}", paint(WARY, "not tried"), one_line(why)))),
    );
    if text.is_empty() { text } else { text + "\n" }
}

pub fn fixed(fixed: &Fixed) -> String {
    attempts(&fixed.fixes) + &handed(&fixed.fixes) + &summary::text(&fixed.summary, Detail::Rows)
}

fn handed(fixes: &Fixes) -> String {
    let Some(handed) = &fixes.handoff else {
        return String::new();
    };
    let folder = handed.patches.first().and_then(|path| path.parent());
    let lines = [
        handed
            .branch
            .as_ref()
            .map(|branch| format!("The fixes are on the branch {branch}.")),
        handed
            .pull_request
            .as_ref()
            .map(|address| format!("Pull request: {address}")),
        handed
            .fallback
            .as_ref()
            .map(|why| format!("No pull request was opened: {why}")),
        folder.map(|folder| format!("Patches: {}", folder.display())),
    ];
    lines
        .iter()
        .flatten()
        .map(|line| one_line(line) + "\n")
        .collect::<String>()
        + "\n"
}

/// The end of `fix --from`, which began with `listed` failures.
pub fn closed(Fixed { summary, fixes }: &Fixed, listed: usize) -> String {
    let mut text = attempts(fixes) + &handed(fixes);
    let left: usize = fixes
        .residuals
        .iter()
        .map(|residual| residual.failures.len())
        .sum();
    let only_shown = fixes
        .attempts
        .iter()
        .any(|attempt| attempt.status == AttemptStatus::Shown);
    let all = count(listed, "failure");
    let (style, word, rest) = match summary.outcome() {
        Outcome::Escalated => (
            WARY,
            "escalated",
            one_line(summary.message.as_deref().unwrap_or_default()),
        ),
        _ if listed == 0 => (GOOD, "nothing to fix", "the file lists no failure".into()),
        _ if left > 0 => (BAD, "blocked", format!("{left} of {all} left")),
        _ if only_shown => (
            GOOD,
            "dry run",
            format!("these patches close {all}; nothing was committed"),
        ),
        Outcome::Blocked => (
            BAD,
            "blocked",
            format!(
                "{all} closed, but {}",
                summary::why(&summary.judgement.verdict)
            ),
        ),
        _ => (GOOD, "closed", format!("{listed} of {all}")),
    };
    text += &labelled(style, word, &rest);
    for residual in &fixes.residuals {
        let size = count(residual.failures.len(), "failure");
        text += &indented(
            &format!(
                "{} ({size}): {}",
                one_line(&residual.class),
                clip_words(&residual.why, 300)
            ),
            "  ",
        );
    }
    if summary.cost.calls > 0 {
        text += &indented(&format!("Cost: {}.", summary.cost), "  ");
    }
    if let Some(path) = &fixes.ledger {
        text += &format!("  Ledger: {}\n", one_line(&path.to_string_lossy()));
    }
    if !only_shown && summary.next.command().is_some() {
        text += &format!("\n{}", next_line(&summary.next));
    }
    text
}

pub fn looped(looped: &Looped) -> String {
    let summary = &looped.fixed.summary;
    let rounds = &looped.rounds;
    let scores: Vec<String> = rounds.iter().map(|round| round.score.to_string()).collect();
    let history = match rounds.as_slice() {
        [.., before, last] if summary.outcome() == Outcome::Escalated => {
            side_by_side(before, last) + "\n"
        }
        [_, _, ..] => format!("Score by pass: {}\n\n", scores.join(" → ")),
        _ => String::new(),
    };
    attempts(&looped.fixed.fixes) + &history + &summary::text(summary, Detail::Open)
}

/// The last two rounds, a column each, with a row for each finding that was open in either.
fn side_by_side(before: &Round, last: &Round) -> String {
    let row = |name: String, cell: &dyn Fn(&Round) -> String| vec![name, cell(before), cell(last)];
    let mut rows = vec![
        row(String::new(), &|round| format!("pass {}", round.pass)),
        row("commit".into(), &|round| format!("{:.7}", round.head)),
        row("score".into(), &|round| round.score.to_string()),
        row("new findings".into(), &|round| round.new.to_string()),
    ];
    for id in before
        .open
        .iter()
        .chain(last.open.iter().filter(|id| !before.open.contains(id)))
    {
        let finding = before
            .raised
            .iter()
            .chain(&last.raised)
            .find(|finding| finding.id == *id);
        let title = finding.map(|finding| one_line(&finding.title));
        let name = format!("{} {}", id.short(), clip(&title.unwrap_or_default(), 48));
        rows.push(row(name, &|round| {
            if round.open.contains(id) { "open" } else { "-" }.into()
        }));
    }
    table(&rows, "  ")
}
