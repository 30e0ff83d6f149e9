//! A write-up as one page that needs no network and runs no script.

mod chart;
mod diff;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Table, finding, writeup};
use crate::base::{one_line, visible};
use crate::commands::Writeup;
use crate::gate::Basis;
use crate::review::{Change, ShownFinding};
use crate::rules::Status;

/// Should text ever get past the escaping, it could still run nothing and fetch nothing.
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";

pub fn page(writeup: &Writeup, change: &Change) -> String {
    let summary = &writeup.summary;
    let title = writeup::title(writeup);
    let story = one_line(&summary.story);
    let is_good = matches!(summary.basis, Some(Basis::Reviewed(_)));
    let (counts, unseen) = writeup::coverage(writeup);
    let in_no_file = |shown: &&ShownFinding| {
        shown
            .finding
            .path
            .as_ref()
            .is_none_or(|path| change.file(path).is_none())
    };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { (story) ": " (title) " · git-redteam" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                header {
                    nav aria-label="Sections" {
                        a href="#findings" { "Findings" }
                        a href="#change" { "The change" }
                        a href="#coverage" { "Coverage" }
                        fieldset aria-label="Colours" {
                            @for theme in ["auto", "light", "dark"] {
                                label { input type="radio" name="theme" id=(theme) checked[theme == "auto"]; (theme) }
                            }
                        }
                    }
                    h1 { (story) " " span.badge.good[is_good].bad[!is_good] { (title) } }
                    p { (writeup::verdict(writeup)) @if let Some(since) = writeup::since(writeup) { " " (visible(&since)) } }
                }
                main {
                    div.overview {
                        section #findings {
                            h2 { "Findings" }
                            (index(writeup))
                        }
                        @if !writeup.rounds.is_empty() {
                            section { h2 { "Score by round" } (chart::scores(&writeup.rounds)) }
                        }
                    }
                    section #change {
                        h2 { "The change" }
                        @for shown in summary.findings.iter().filter(in_no_file) { (card(shown, false)) }
                        @for file in &change.files { (diff::file(file, summary)) }
                        @if change.files.is_empty() { p.muted { "It changes no file that a reviewer reads." } }
                    }
                    section #coverage {
                        h2 { "Coverage" }
                        p { (counts) }
                        ul { @for line in unseen { li { (visible(&line)) } } }
                        @for own in writeup::reviews(writeup) { (table(&own)) }
                        @if !writeup.rounds.is_empty() { (table(&writeup::rounds(writeup))) }
                    }
                    section {
                        h2 { "Proofs and reasons" }
                        @let settled = Vec::from_iter(writeup::findings(writeup).into_iter().filter(|own| own.heading != writeup::OPEN));
                        @for own in &settled { (table(own)) }
                        @if settled.is_empty() { p.muted { "Nothing was fixed, accepted or found to be false." } }
                    }
                }
            }
        }
    };
    page.into_string() + "\n"
}

/// A line for each finding, which leads to its place, and for each gap.
fn index(Writeup { summary, .. }: &Writeup) -> Markup {
    let gaps = Vec::from_iter(
        summary
            .gaps
            .iter()
            .filter(|gap| gap.status != Status::Fixed),
    );
    html! {
        @if summary.findings.is_empty() && gaps.is_empty() { p.muted { "None." } }
        ul.index {
            @for shown in &summary.findings {
                li {
                    (badge(shown))
                    span { a href={ "#f-" (shown.finding.id) } { (one_line(&shown.finding.title)) } " " code.muted { (shown.finding.place().to_string()) } }
                }
            }
            @for gap in gaps {
                li { span.badge.bad[gap.status == Status::Open] { "gap, " (gap.status) } span { (one_line(&gap.text)) } }
            }
        }
    }
}

fn badge(shown: &ShownFinding) -> Markup {
    let is_gone = shown.status == Status::Fixed;
    html! { span.badge.bad[shown.blocks()].good[is_gone] { (shown.finding.severity) ", " (shown.status) } }
}

/// Unless it stands `under_its_line`, it quotes that.
fn card(shown: &ShownFinding, under_its_line: bool) -> Markup {
    let found = &shown.finding;
    html! {
        article.finding.blocks[shown.blocks()] id={ "f-" (found.id) } tabindex="-1" {
            h3 { (badge(shown)) " " (one_line(&found.title)) " " code.muted { (found.id.short()) } }
            @if !under_its_line && !found.quote.is_empty() { pre { (visible(&found.quote)) } }
            @for remark in finding::state(shown) { p { (visible(&remark)) } }
            @for text in finding::repro(shown) { pre { (visible(&text)) } }
        }
    }
}

fn table(
    Table {
        heading,
        columns,
        rows,
    }: &Table,
) -> Markup {
    html! {
        div.scrolls tabindex="0" role="region" aria-label=(heading) {
            table.facts {
                caption { (heading) }
                thead { tr { @for column in *columns { th scope="col" { (column) } } } }
                tbody { @for row in rows { tr { @for cell in row { td { (visible(cell)) } } } } }
            }
        }
    }
}
