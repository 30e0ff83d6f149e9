//! The board of stories, and reviews that are under way.

use super::style::{BAD, DIM, GOOD, WARY, indented, paint, table};
use crate::base::{count, one_line};
use crate::gate::board::State;
use crate::gate::{Review, Row};

pub fn text(rows: &[Row]) -> String {
    let heading = ["story", "head", "verdict", "open", "review", "worktree"].map(|word| paint(DIM, word)).to_vec();
    table(&[heading].into_iter().chain(rows.iter().map(cells)).collect::<Vec<_>>(), "")
}

fn cells(row: &Row) -> Vec<String> {
    let verdict = match row.verdict {
        State::Published if row.nothing_reviewed.is_some() => paint(WARY, "published, nothing was reviewed"),
        State::SignedOff if row.nothing_reviewed.is_some() => paint(WARY, "nothing to read, nothing was reviewed"),
        State::Published => paint(GOOD, "published"),
        State::SignedOff => paint(GOOD, "signed off") + &row.assurance.map(|a| format!(" ({a})")).unwrap_or_default(),
        State::Unreviewed => paint(WARY, "unreviewed"),
        State::Blocked => paint(BAD, "blocked"),
        State::NoCommits => "no commits".into(),
        State::Missing => paint(WARY, "folder missing"),
    };
    let open = [(row.open_findings, "finding"), (row.open_gaps, "gap")];
    let open: Vec<String> = open.iter().filter(|(n, _)| *n > 0).map(|(n, what)| count(*n, what)).collect();
    vec![
        one_line(&row.story),
        row.head.map_or("-".into(), |head| format!("{head:.7}")),
        verdict,
        if open.is_empty() { "-".into() } else { open.join(", ") },
        if row.running.is_empty() { "-" } else { "running" }.into(),
        one_line(&row.path.to_string_lossy()),
    ]
}

pub fn running(reviews: &[Review]) -> String {
    let line = |review: &Review| {
        let log = review.log.as_ref().map(|log| format!(" Its log: {}", log.display())).unwrap_or_default();
        indented(&format!("A review of {:.7} is running.{log}", review.head), "  ")
    };
    reviews.iter().map(line).collect()
}
