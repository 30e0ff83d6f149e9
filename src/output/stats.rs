//! Each reviewer's track record, and the bugs that got past the gate.

use itertools::Itertools;

use super::style::{DIM, indented, paint, table};
use crate::base::{clip, count, one_line, visible};
use crate::commands::eval::escapes::{Escape, Escapes};
use crate::commands::stats::{Reviewer, Stats, WARM};
use crate::rules::escape::Cause;

/// How many escapes the text lists.
const LISTED: usize = 20;

fn block(reviewer: &Reviewer) -> String {
    let number = |value: Option<f64>| value.map_or("-".into(), |value| format!("{value:.1}"));
    let share =
        |value: Option<f64>| value.map_or("-".into(), |value| format!("{:.0}%", value * 100.0));
    let rows = [
        ("passes", reviewer.passes.to_string()),
        ("findings", reviewer.findings.to_string()),
        ("per 100 lines", number(reviewer.findings_per_100_lines)),
        ("refuted", share(reviewer.refuted_share)),
        ("dismissed", share(reviewer.dismissed_share)),
        (
            "divergence",
            format!(
                "{} of {} second opinions",
                reviewer.divergences, reviewer.second_opinions
            ),
        ),
        ("rounds per sign-off", number(reviewer.rounds_per_sign_off)),
        ("cost", reviewer.cost.to_string()),
    ];
    let warning = if reviewer.warming_up {
        format!(": warming up, with fewer than {WARM} passes")
    } else {
        String::new()
    };
    let rows = table(&rows.map(|(name, value)| vec![name.into(), value]), "  ");
    indented(
        &format!("{}{warning}", visible(&one_line(&reviewer.name))),
        "",
    ) + &rows
}

fn row(escape: &Escape) -> Vec<String> {
    let reviewers = escape.reviewers.join(" and ");
    let review = match escape.pass.zip(escape.cycle.as_ref()) {
        Some((number, cycle)) => format!("{reviewers}, pass {number} of cycle {cycle}"),
        None if reviewers.is_empty() => "-".into(),
        None => format!("vouched for by {reviewers}"),
    };
    let cause = match (escape.cause, escape.finding) {
        (Cause::Unreviewed, Some(finding)) => format!("unreviewed: {} was open", finding.short()),
        (cause, Some(finding)) => format!("{cause}: {}", finding.short()),
        (cause, None) => cause.to_string(),
    };
    let mark = if escape.guessed { "?" } else { "" };
    vec![
        format!("{:.7}{mark}", escape.commit),
        cause,
        visible(&one_line(&review)).into_owned(),
        format!(
            "{:.7} {}",
            escape.fixed_by,
            visible(&clip(&escape.subject, 50))
        ),
    ]
}

fn escapes(stats: &Stats) -> String {
    let Some(trunk) = &stats.trunk else {
        return indented(
            "No escapes are traced, since no remote's trunk has been fetched.",
            "",
        );
    };
    let Escapes {
        escapes,
        older_bugs,
    } = &stats.escaped;
    let causes = escapes.iter().counts_by(|escape| escape.cause.to_string());
    let causes = causes
        .into_iter()
        .sorted()
        .map(|(cause, n)| format!("{n} {cause}"));
    let mut text = if escapes.is_empty() {
        indented(
            &format!("No escapes: no fix on {trunk} leads back to a bug that got past the gate."),
            "",
        )
    } else {
        let heading = ["bug", "cause", "review", "fixed by"].map(|name| paint(DIM, name));
        let rows = escapes.iter().take(LISTED).map(row);
        let rows = Vec::from_iter([heading.into()].into_iter().chain(rows));
        let all = count(escapes.len(), "escape");
        indented(&format!("{all} on {trunk}: {}", causes.format(", ")), "") + &table(&rows, "  ")
    };
    let mut notes = Vec::new();
    if escapes.len() > LISTED {
        notes.push(format!(
            "These are the latest {LISTED}; --json lists them all."
        ));
    }
    if escapes.iter().take(LISTED).any(|escape| escape.guessed) {
        notes.push(
            "A commit with `?` is only blame's guess, since its fix does not name it.".into(),
        );
    }
    if *older_bugs > 0 {
        notes.push(format!(
            "Not counted: {} from before the first review.",
            count(*older_bugs, "fixed bug")
        ));
    }
    if !escapes.is_empty() {
        notes.push("`git redteam show ID` explains one, and `git redteam eval --kind escaped` replays them.".into());
    }
    text.extend(notes.iter().map(|note| indented(note, "  ")));
    text
}

pub fn text(stats: &Stats) -> String {
    if stats.reviewers.is_empty() && stats.escaped.escapes.is_empty() {
        return "Still warming up: no reviewer has made a pass here.\n".into();
    }
    stats
        .reviewers
        .iter()
        .map(block)
        .chain([escapes(stats)])
        .join("\n")
}
