//! A finding or a gap in the terminal, with its source.

use annotate_snippets::{AnnotationKind, Group, Level, Origin as Place, Renderer, Snippet};

use super::style;
use super::style::{BAD, DIM, WARY, indented, labelled, paint, width};
use crate::base::{clip, clip_line, one_line, visible};
use crate::review::EvidenceKind;
use crate::review::{ShownFinding, ShownGap};
use crate::rules::{Finding, Origin, Ruling, Severity, Status};

pub fn in_full(shown: &ShownFinding) -> String {
    let finding = &shown.finding;
    let level = match finding.severity {
        Severity::Critical | Severity::Major if shown.blocks() => Level::ERROR,
        _ if shown.status == Status::Open => Level::WARNING,
        _ => Level::NOTE,
    };
    let (title, whole_title) = split_title(finding);
    let title = level
        .with_name(finding.severity.to_string())
        .primary_title(title)
        .id(finding.id.short());
    let mut group = Group::with_title(title);
    let path = finding.path.as_ref().map(style::path);
    let mut remarks = Vec::from_iter(whole_title);
    match (&shown.source, finding.line, path) {
        (Some((first, text)), Some(line), Some(path)) => {
            let lines: Vec<String> = text
                .split('\n')
                .map(|line| visible(&clip(line, 400)).into_owned())
                .collect();
            let at = (line.saturating_sub(*first) as usize).min(lines.len() - 1);
            let before: usize = lines[..at].iter().map(|line| line.len() + 1).sum();
            let own = &lines[at];
            let span = before + own.len() - own.trim_start().len()..before + own.len();
            let snippet = Snippet::source(lines.join("\n"))
                .path(path)
                .line_start(*first as usize)
                .fold(false);
            group = group.element(snippet.annotation(AnnotationKind::Primary.span(span)));
        }
        (_, line, path) => {
            let at_line = |place| {
                if let Some(line) = line {
                    Place::line(place, line as usize)
                } else {
                    place
                }
            };
            group = group.elements(path.map(Place::path).map(at_line));
            if !finding.quote.is_empty() {
                let lead = if finding.quote_found {
                    "The code"
                } else {
                    "The reviewer's quote is not in the code"
                };
                remarks.push(format!("{lead}: {}", finding.quote));
            }
        }
    }
    remarks.extend(state(shown));
    let remarks: String = remarks
        .iter()
        .map(|remark| indented(remark, "  "))
        .collect();
    // Not wrapped, so that it can be copied.
    let repro: String = repro(shown)
        .map(|text| format!("  {}\n", visible(&text).replace('\n', "\n    ")))
        .collect();
    let remarks = remarks + &repro;
    format!(
        "{}\n{remarks}",
        Renderer::styled().term_width(width()).render(&[group])
    )
}

/// What there is to say of it, beside its title and its code.
pub fn remarks(shown: &ShownFinding) -> impl Iterator<Item = String> {
    state(shown).chain(repro(shown))
}

/// The repro, and what it did. That it was not run is said too.
pub fn repro(shown: &ShownFinding) -> impl Iterator<Item = String> {
    let has_shown_it = shown.evidence_kind == EvidenceKind::Ran;
    let lead = |words: &str, command: &str| {
        format!(
            "{words}:{}{command}",
            if command.contains('\n') { "\n" } else { " " }
        )
    };
    let command = match shown.repro_runs.first() {
        Some(run) if has_shown_it => Some(lead(
            "Shown by this command, which a model wrote",
            &run.command,
        )),
        Some(run) => Some(lead(
            "Repro, as a model wrote it, which is no proof",
            &run.command,
        )),
        None => shown
            .finding
            .repro
            .as_ref()
            .map(|repro| lead("Repro, as a model wrote it, and not run", repro)),
    };
    let replay = shown
        .replay
        .as_ref()
        .map(|line| format!("To run it again: {line}"));
    command
        .into_iter()
        .chain(shown.repro_runs.iter().map(ToString::to_string))
        .chain(replay)
}

pub fn state(shown: &ShownFinding) -> impl Iterator<Item = String> {
    let finding = &shown.finding;
    let mut remarks = Vec::new();
    if !finding.scenario.is_empty() {
        remarks.push(finding.scenario.clone());
    }
    if shown.blocks()
        && let Origin::Secret(commit) = finding.origin
    {
        remarks.push(format!(
            "It is in commit {commit:.7}. A later commit that deletes it does not help."
        ));
    }
    if shown.blocks()
        && finding.origin == Origin::Reviewer
        && shown.evidence_kind == EvidenceKind::Read
    {
        remarks.push("It rests on reading the code: no command has shown it.".into());
    }
    if !finding.introduced {
        remarks.push("This change neither brings nor worsens it, so it does not block.".into());
    }
    if finding.advisory {
        remarks.push("It is advice, and does not block.".into());
    }
    remarks.into_iter().chain(shown.ruling.as_ref().map(ruling))
}

/// The heading, and the whole title again if the window cuts that short.
fn split_title(finding: &Finding) -> (String, Option<String>) {
    let title = one_line(&finding.title);
    let label = format!("{}[{}]: ", finding.severity, finding.id.short());
    let heading = clip(&title, style::window().unwrap_or(usize::MAX) - label.len()).into_owned();
    let whole = (heading != title).then_some(title);
    (heading, whole)
}

pub fn ruling(ruling: &Ruling) -> String {
    let by = ruling
        .owner
        .as_ref()
        .map_or(format!("the {}", ruling.by), ToString::to_string);
    format!("Ruled {} by {by}: {}", ruling.result, ruling.reason)
}

fn place(finding: &Finding) -> String {
    let line = finding
        .line
        .map(|line| format!(":{line}"))
        .unwrap_or_default();
    finding.path.as_ref().map_or_else(
        || finding.place().to_string(),
        |path| style::path(path) + &line,
    )
}

/// The cells of one row of a list.
pub fn row(finding: &Finding, status: Status) -> Vec<String> {
    let style = if status == Status::Open && finding.blocks() {
        BAD
    } else {
        DIM
    };
    let state = if status == Status::Open {
        finding.severity.to_string()
    } else {
        status.to_string()
    };
    vec![
        paint(style, state),
        finding.id.short(),
        place(finding),
        clip_line(&finding.title, 100),
    ]
}

pub fn gap(gap: &ShownGap) -> String {
    let state = if gap.status == Status::Open {
        String::new()
    } else {
        format!(" ({})", gap.status)
    };
    let ruled = gap
        .ruling
        .as_ref()
        .map(|decision| indented(&ruling(decision), "  "));
    labelled(
        WARY,
        &format!("gap[{}]", gap.id.short()),
        &format!("{}{state}", gap.text),
    ) + &ruled.unwrap_or_default()
}
