//! A finding or a gap in the terminal, with its source.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::style::{DIM, WARY, indented, labelled, paint, width};
use crate::model::event::Ruling;
use crate::model::finding::{Finding, Severity, Status};
use crate::model::text::{clip, one_line, visible};
use crate::review::summary::{ShownFinding, ShownGap};

pub fn in_full(shown: &ShownFinding) -> String {
    let finding = &shown.finding;
    let level = match finding.severity {
        Severity::Critical | Severity::Major if shown.blocks() => Level::ERROR,
        _ if shown.status == Status::Open => Level::WARNING,
        _ => Level::NOTE,
    };
    let title =
        level.with_name(finding.severity.to_string()).primary_title(one_line(&finding.title)).id(finding.id.short());
    let (mut group, path) = (Group::with_title(title), finding.path.as_ref().map(ToString::to_string));
    let mut remarks = Vec::new();
    match (&shown.source, finding.line, path) {
        (Some((first, text)), Some(line), Some(path)) => {
            let lines: Vec<String> = text.split('\n').map(|line| visible(&clip(line, 400)).into_owned()).collect();
            let at = (line.saturating_sub(*first) as usize).min(lines.len() - 1);
            let (before, own): (usize, &str) = (lines[..at].iter().map(|line| line.len() + 1).sum(), &lines[at]);
            let span = before + own.len() - own.trim_start().len()..before + own.len();
            let snippet = Snippet::source(lines.join("\n")).path(path).line_start(*first as usize).fold(false);
            group = group.element(snippet.annotation(AnnotationKind::Primary.span(span)));
        }
        (_, line, path) => {
            let origin = path
                .map(Origin::path)
                .map(|origin| if let Some(line) = line { origin.line(line as usize) } else { origin });
            group = group.elements(origin);
            remarks.extend((!finding.quote.is_empty()).then(|| match finding.quote_found {
                true => format!("The code: {}", finding.quote),
                false => format!("The reviewer's quote is not in the code: {}", finding.quote),
            }));
        }
    }
    remarks.extend(Some(finding.scenario.clone()).filter(|scenario| !scenario.is_empty()));

    remarks.extend(
        finding
            .in_commit
            .filter(|_| shown.blocks())
            .map(|commit| format!("It is in commit {commit:.7}. A later commit that deletes it does not help.")),
    );
    remarks.extend(
        (!finding.introduced).then(|| "This change neither brings nor worsens it, so it does not block.".into()),
    );
    remarks.extend(finding.advisory.then(|| "It is advice, and does not block.".into()));
    remarks.extend(shown.ruling.as_ref().map(ruling));
    let remarks: String = remarks.iter().map(|remark| indented(remark, "  ")).collect();
    // Not wrapped, so that it can be copied.
    let repro = finding
        .repro
        .as_ref()
        .map(|repro| format!("  Repro, as a model wrote it: {}\n", visible(repro).replace('\n', "\n    ")));
    let remarks = remarks + &repro.unwrap_or_default();
    format!("{}\n{remarks}", Renderer::styled().term_width(width()).render(&[group]))
}

pub fn ruling(ruling: &Ruling) -> String {
    let by = match &ruling.owner {
        Some(owner) => format!("{}{}", owner.name, if owner.unattended { ", unattended" } else { "" }),
        None => format!("the {}", ruling.by),
    };
    format!("Ruled {} by {by}: {}", ruling.result, ruling.reason)
}

/// The cells of one row of a list.
pub fn row(finding: &Finding, status: Status) -> Vec<String> {
    let style = if status == Status::Open && finding.blocks() { super::style::BAD } else { DIM };
    let state = if status == Status::Open { finding.severity.to_string() } else { status.to_string() };
    vec![
        paint(style, state),
        finding.id.short(),
        finding.place().to_string(),
        clip(&one_line(&finding.title), 100).into_owned(),
    ]
}

pub fn gap(gap: &ShownGap) -> String {
    let state = if gap.status == Status::Open { String::new() } else { format!(" ({})", gap.status) };
    let ruled = gap.ruling.as_ref().map(|decision| indented(&ruling(decision), "  "));
    labelled(WARY, &format!("gap[{}]", gap.id.short()), &format!("{}{state}", gap.text)) + &ruled.unwrap_or_default()
}
