//! One file's diff, with each finding under its line.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};

use super::card;
use crate::base::visible;
use crate::commands::Summary;
use crate::review::findings::locate::find_quote;
use crate::review::{ChangedFile, ShownFinding, describe};

const CONTEXT: usize = 3;
/// A longer diff starts folded, unless it has a finding.
const UNFOLDED: usize = 300;

struct Row<'a> {
    /// Counted from 1.
    old: Option<usize>,
    new: Option<usize>,
    text: &'a str,
}

/// Every line of both sides, in the order of a diff.
fn rows(file: &ChangedFile) -> Vec<Row<'_>> {
    let old: Vec<&str> = file.old.lines().collect();
    let new: Vec<&str> = file.new.lines().collect();
    let mut rows = Vec::new();
    let mut old_at = 0;
    let mut new_at = 0;
    let hunks = file.hunks.iter().map(|hunk| {
        (
            hunk.old.len(),
            hunk.new.start as usize..hunk.new.end as usize,
        )
    });
    for (removed, added) in hunks.chain([(0, new.len()..new.len())]) {
        for (at, text) in (new_at..).zip(&new[new_at..added.start]) {
            old_at += 1;
            rows.push(Row {
                old: Some(old_at),
                new: Some(at + 1),
                text,
            });
        }
        rows.extend((old_at..old_at + removed).map(|at| Row {
            old: Some(at + 1),
            new: None,
            text: old[at],
        }));
        old_at += removed;
        new_at = added.end;
        rows.extend(added.map(|at| Row {
            old: None,
            new: Some(at + 1),
            text: new[at],
        }));
    }
    rows
}

pub fn file(file: &ChangedFile, summary: &Summary) -> Markup {
    let rows = rows(file);
    // A finding whose code is on neither side, as after its fix, has no row.
    let row_of = |ShownFinding { finding, .. }: &ShownFinding| {
        let line_in = |text: &str| {
            find_quote(text, &finding.quote, finding.line).map(|(line, _)| line as usize)
        };
        match (line_in(&file.new), line_in(&file.old)) {
            (Some(line), _) => rows.iter().position(|row| row.new == Some(line)),
            (None, line) => rows
                .iter()
                .position(|row| row.new.is_none() && row.old == line),
        }
    };
    let mut findings: BTreeMap<Option<usize>, Vec<&ShownFinding>> = BTreeMap::new();
    for shown in summary
        .findings
        .iter()
        .filter(|shown| shown.finding.path.as_ref() == Some(file.path()))
    {
        findings.entry(row_of(shown)).or_default().push(shown);
    }
    let changed = (0..rows.len()).filter(|&at| rows[at].old.is_none() || rows[at].new.is_none());
    let near = |at: usize| at.saturating_sub(CONTEXT)..(at + CONTEXT + 1).min(rows.len());
    let shown: BTreeSet<usize> = changed
        .chain(findings.keys().flatten().copied())
        .flat_map(near)
        .collect();
    let is_unreviewed = summary.judgement.unreviewed_paths.contains(file.path());
    let at = |row| findings.get(&row).into_iter().flatten();
    html! {
        details.file open[shown.len() <= UNFOLDED || !findings.is_empty()] {
            summary {
                code { (file.path().to_string()) } " " span.muted { (describe(file)) }
                @if is_unreviewed { " " span.badge.bad { "not reviewed as it is" } }
            }
            @for finding in at(None) { (card(finding, false)) }
            table.diff {
                @for &index in &shown {
                    @let Row { old, new, text } = &rows[index];
                    @if index > 0 && !shown.contains(&(index - 1)) { tr.fold { td {} td {} td {} td { "⋯" } } }
                    tr.added[old.is_none()].removed[new.is_none()] {
                        td { @if let Some(line) = old { (line) } }
                        td { @if let Some(line) = new { (line) } }
                        td { @if old.is_none() { "+" } @else if new.is_none() { "−" } }
                        td { (visible(text)) }
                    }
                    @for finding in at(Some(index)) { tr.note { td {} td {} td {} td { (card(finding, true)) } } }
                }
            }
        }
    }
}
