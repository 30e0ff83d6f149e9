//! Attempts at fixes, and the rounds of a loop.

use super::style::{BAD, GOOD, WARY, fitted, indented, labelled, next_line, paint, table};
use super::{Detail, finding, summary};
use crate::base::{clip, clip_line, clip_words, count, one_line, visible};
use crate::commands::fixing::Fixed;
use crate::commands::looping::Looped;
use crate::commands::{Outcome, Reviewed, Summary};
use crate::fix::Fixes;
use crate::rules::fixing::left_alone;
use crate::rules::{Attempt, AttemptStatus, FindingState, Round, Status};

/// Every attempt, with what was seen of it.
fn attempts(Fixed { summary, fixes }: &Fixed) -> String {
    let mut text: String = fixes
        .patches
        .iter()
        .map(|patch| format!("{}\n\n", visible(patch)))
        .collect();
    text.extend((0..fixes.attempts.len()).map(|at| attempt(fixes, at, true)));
    text += &the_rest(fixes, summary);
    if text.is_empty() { text } else { text + "\n" }
}

fn attempt(fixes: &Fixes, at: usize, with_evidence: bool) -> String {
    let attempt = &fixes.attempts[at];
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
    // A question on a finding stands at the end, in full.
    let mut text = match (attempt.status, attempt.finding) {
        (AttemptStatus::NeedsDecision, Some(_)) => format!("{status} {target}\n"),
        _ => fitted(&format!(
            "{status} {target}{commit}: {}",
            clip(&attempt.summary, 200)
        )),
    };
    let details = match attempt.status {
        AttemptStatus::Discarded | AttemptStatus::Withheld => std::slice::from_ref(&attempt.reason),
        _ if with_evidence => &attempt.evidence[..],
        _ => &[],
    };
    let most = if with_evidence { 900 } else { 280 };
    text.extend(
        details
            .iter()
            .map(|detail| indented(&clip_words(detail, most), "  ")),
    );
    // Not wrapped, so that it can be copied.
    for discarded in fixes
        .discarded
        .iter()
        .filter(|discarded| discarded.attempt == at)
    {
        text += &format!("  {}\n", finding::to_take(&discarded.apply));
    }
    text
}

/// What got no fixer, and what the fixers left alone.
fn the_rest(fixes: &Fixes, summary: &Summary) -> String {
    const MOST_NOTES: usize = 3;
    let not_tried =
        |why: &String| fitted(&format!("{} {}", paint(WARY, "not tried"), one_line(why)));
    let mut text = String::from_iter(fixes.passed_over.iter().map(not_tried));
    let notes = left_alone(fixes.attempts.iter(), &summary.judgement.verdict);
    let most = if summary::is_verbose() || fixes.ledger.is_some() {
        usize::MAX
    } else {
        MOST_NOTES
    };
    for note in notes.iter().take(most) {
        text += &indented(
            &finding::left_alone(&clip_words(note, most.saturating_mul(60))),
            "  ",
        );
    }
    if notes.len() > most {
        text += &format!(
            "  `git redteam show` has all {} that were left alone.\n",
            notes.len()
        );
    }
    text
}

pub fn fixed(fixed: &Fixed) -> String {
    attempts(fixed) + &handed(&fixed.fixes) + &summary::text(&fixed.summary, Detail::Rows)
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
pub fn closed(fixed: &Fixed, listed: usize) -> String {
    let Fixed { summary, fixes } = fixed;
    let mut text = attempts(fixed) + &handed(fixes);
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
        text += &indented(&summary::cost_line(summary), "  ");
    }
    if let Some(path) = &fixes.ledger {
        text += &format!("  Ledger: {}\n", one_line(&path.to_string_lossy()));
    }
    if !only_shown && summary.next.command().is_some() {
        text += &format!("\n{}", next_line(&summary.next));
    }
    text
}

/// One screen: what was fixed, what was not and why, how the commit stands, and what waits for the person.
pub fn looped(looped: &Looped) -> String {
    let Fixed { summary, fixes } = &looped.fixed;
    let rounds = &looped.rounds;
    let scores: Vec<String> = rounds.iter().map(|round| round.score.to_string()).collect();
    let history = match rounds.as_slice() {
        [.., before, last] if summary.outcome() == Outcome::Escalated && summary::is_verbose() => {
            side_by_side(before, last)
        }
        // The scores are those of the line.
        _ if fixes
            .attempts
            .iter()
            .any(|own| own.status == AttemptStatus::Withheld) =>
        {
            String::new()
        }
        [_, _, ..] => format!("Score by pass: {}\n", scores.join(" → ")),
        _ => String::new(),
    };
    if summary::is_verbose() {
        return attempts(&looped.fixed) + &history + "\n" + &summary::text(summary, Detail::Open);
    }

    let mut rows = Vec::new();
    let mut told = Vec::new();
    let mut others = String::new();
    for (at, own) in fixes.attempts.iter().enumerate() {
        let state = own
            .finding
            .and_then(|id| summary.judgement.verdict.state_of(id));
        let has_a_patch = |attempt: &Attempt| {
            attempt.status != AttemptStatus::NeedsDecision || attempt.patch.is_some()
        };
        let is_the_last = !fixes.attempts[at + 1..]
            .iter()
            .any(|later| later.target == own.target && has_a_patch(later));
        match (own.status, own.fix, state) {
            (AttemptStatus::Kept, Some(commit), Some(state)) if state.status != Status::Open => {
                let finding = &state.finding;
                told.push(finding.id);
                let title = clip_line(&finding.title, 100);
                let mut row = vec![paint(GOOD, "fixed"), finding.id.short(), title];
                // A document's revision may be no commit of the person's.
                if matches!(summary.of, Reviewed::Commit) {
                    row.insert(2, format!("in {commit:.7}"));
                }
                rows.push(row);
            }
            (
                AttemptStatus::Kept
                | AttemptStatus::Waiting
                | AttemptStatus::Withheld
                | AttemptStatus::Proven,
                ..,
            ) => others += &attempt(fixes, at, false),
            (.., Some(state))
                if is_the_last && state.status == Status::Open && has_a_patch(own) =>
            {
                others += &attempt(fixes, at, false);
            }
            _ => {}
        }
    }
    // What came with a fix, and went with it or with its follow-up, was never on the branch.
    let verdict = &summary.judgement.verdict;
    let was_ours = |state: &&FindingState| {
        state.status == Status::Fixed && !verdict.range.commits.contains(&state.commit)
    };
    told.extend(
        verdict
            .findings
            .iter()
            .filter(was_ours)
            .map(|state| state.finding.id),
    );
    let mut blocks = vec![
        table(&rows, "") + &others + &the_rest(fixes, summary),
        history,
        summary::text_without(&told, summary, Detail::Rows, String::new()),
    ];
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n")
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
