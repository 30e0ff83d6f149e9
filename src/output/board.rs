//! The board of stories, and reviews that are under way.

use super::style::{BAD, DIM, GOOD, WARY, indented, paint, table};
use crate::base::{count, one_line};
use crate::commands::board::{Row, State};
use crate::commands::stories::stacked::parents_first;
use crate::gate::Review;

pub fn text(rows: &[Row]) -> String {
    let heading = [
        "story", "head", "state", "verdict", "open", "review", "calls", "worktree",
    ]
    .map(|word| paint(DIM, word))
    .to_vec();
    let board = table(
        &[heading]
            .into_iter()
            .chain(rows.iter().map(cells))
            .collect::<Vec<_>>(),
        "",
    );
    let mut steps = String::new();
    for row in parents_first(rows).into_iter().map(|at| &rows[at]) {
        let story = one_line(&row.story);
        for asked in &row.questions {
            steps += &format!("{story}, a question on {}:\n", asked.finding.short());
            steps += &indented(&asked.question, "  ");
        }
        steps.extend(
            row.next
                .command()
                .map(|next| format!("{story}: {}\n", one_line(next))),
        );
        steps.extend(row.vouched.iter().map(|own| {
            format!(
                "{}, vouched for and never reviewed: {}\n",
                one_line(&own.story),
                own.review
            )
        }));
    }
    if steps.is_empty() {
        board
    } else {
        format!("{board}\n{}\n{steps}", paint(DIM, "Next steps"))
    }
}

fn cells(row: &Row) -> Vec<String> {
    let verdict = match row.verdict {
        _ if let Some(operation) = row.detour => paint(WARY, format!("in a {operation}")),
        _ if let Some(State::SignedOff) = row.uncommitted => {
            paint(GOOD, "signed off, once committed")
        }
        _ if let Some(State::Blocked) = row.uncommitted => paint(BAD, "blocked, before the commit"),
        State::Published if row.nothing_reviewed.is_some() => {
            paint(WARY, "published, nothing was reviewed")
        }
        State::SignedOff if row.nothing_reviewed.is_some() => {
            paint(WARY, "nothing to read, nothing was reviewed")
        }
        State::Published => paint(GOOD, "published"),
        State::SignedOff => {
            paint(GOOD, "signed off")
                + &row.assurance.map(|a| format!(" ({a})")).unwrap_or_default()
        }
        State::Unreviewed if row.untested => paint(WARY, "reviewed, not tested"),
        State::Unreviewed => paint(WARY, "unreviewed"),
        State::Blocked => paint(BAD, "blocked"),
        State::NoCommits => "no commits".into(),
        State::Missing => paint(WARY, "folder missing"),
    };
    let open = [(row.open_findings, "finding"), (row.open_gaps, "gap")];
    let open: Vec<String> = open
        .iter()
        .filter(|(n, _)| *n > 0)
        .map(|(n, what)| count(*n, what))
        .collect();
    let built_on = row.built_on.as_ref().map(|on| {
        let word = if on.behind { "behind" } else { "on" };
        format!(" ({word} {})", on.story)
    });
    vec![
        one_line(&(row.story.clone() + &built_on.unwrap_or_default())),
        row.head.map_or("-".into(), |head| format!("{head:.7}")),
        row.state.map_or("-".into(), |state| state.to_string()),
        verdict,
        if open.is_empty() {
            "-".into()
        } else {
            open.join(", ")
        },
        match (row.running.is_empty(), &row.died) {
            (false, _) => "running",
            (true, Some(_)) => "died",
            (true, None) if row.awaits_report.is_some() => "awaits a report",
            (true, None) => "-",
        }
        .into(),
        row.cost.calls.to_string(),
        one_line(&row.path.to_string_lossy()),
    ]
}

pub fn running(reviews: &[Review]) -> String {
    let line = |review: &Review| {
        let log = review
            .log
            .as_ref()
            .map(|log| format!(" Its log: {}", log.display()))
            .unwrap_or_default();
        indented(
            &format!("A review of {:.7} is running.{log}", review.head),
            "  ",
        )
    };
    reviews.iter().map(line).collect()
}
