//! A write-up in Markdown, for a pull request or a job summary.

use super::finding;
use super::{Table, writeup};
use crate::base::clip;
use crate::base::markdown::fenced;
use crate::base::markdown::inline;
use crate::commands::Writeup;
use crate::review::ShownFinding;
use crate::rules::Status;

/// GitHub takes no longer a description of a pull request. A list that would pass it is cut, and says so.
const LONGEST: usize = 65_536;
const LONGEST_CELL: usize = 1000;

pub fn text(writeup: &Writeup) -> String {
    let opening = [writeup::verdict(writeup)]
        .into_iter()
        .chain(writeup::since(writeup));
    let mut text = format!("## git-redteam: {}\n", writeup::title(writeup));
    text.extend(opening.map(|words| format!("\n{}\n", inline(&words))));
    let rounds = Some(writeup::rounds(writeup)).filter(|table| !table.rows.is_empty());
    let tables = Vec::from_iter(
        writeup::findings(writeup)
            .into_iter()
            .chain(rounds)
            .chain(writeup::reviews(writeup)),
    );
    let room = (LONGEST * 9 / 10).saturating_sub(text.len()) / (tables.len() + 2);
    text.extend(tables.iter().map(|table| section(table, room)));
    let commands = Vec::from_iter(writeup.summary.findings.iter().filter_map(command));
    if !commands.is_empty() {
        text += &format!("\n### Commands\n{}", within(room, commands.into_iter()));
    }
    let (counts, unseen) = writeup::coverage(writeup);
    let unseen = within(
        room,
        unseen.iter().map(|line| format!("- {}\n", cell(line))),
    );
    format!("{text}\n### Coverage\n\n{counts}\n\n{unseen}")
        .trim_end()
        .to_owned()
        + "\n"
}

/// A table's cell would join a command's lines.
fn command(shown: &ShownFinding) -> Option<String> {
    let lines = Vec::from_iter(finding::repro(shown));
    let is_wanted = !lines.is_empty()
        && matches!(
            shown.status,
            Status::Open | Status::Fixed | Status::Accepted
        );
    is_wanted.then(|| {
        format!(
            "\n{}\n\n{}",
            cell(&writeup::named(shown)),
            fenced(&lines.join("\n"))
        )
    })
}

fn cell(text: &str) -> String {
    inline(&clip(text, LONGEST_CELL))
}

fn section(
    Table {
        heading,
        columns,
        rows,
    }: &Table,
    room: usize,
) -> String {
    let rows = rows.iter().map(|row| {
        format!(
            "| {} |\n",
            Vec::from_iter(row.iter().map(|text| cell(text))).join(" | ")
        )
    });
    format!(
        "\n### {heading}\n\n| {} |\n|{}\n{}",
        columns.join(" | "),
        "---|".repeat(columns.len()),
        within(room, rows)
    )
}

fn within(room: usize, mut lines: impl ExactSizeIterator<Item = String>) -> String {
    let mut text = String::new();
    while let Some(line) = lines.next() {
        if text.len() + line.len() > room {
            return format!(
                "{text}\n… and {} more, which `git redteam show --format html` has.\n",
                lines.len() + 1
            );
        }
        text += &line;
    }
    text
}
