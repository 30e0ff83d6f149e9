//! A finding or a gap in the terminal, with its source.

use annotate_snippets::{AnnotationKind, Group, Level, Origin as Place, Renderer, Snippet};

use super::style;
use super::style::{BAD, DIM, WARY, indented, labelled, paint, width};
use crate::base::{FindingId, clip, clip_line, one_line, visible};
use crate::review::EvidenceKind;
use crate::review::{ShownFinding, ShownGap};
use crate::rules::{AttemptStatus, Finding, Judge, Origin, Ruling, Severity, Status};

/// With its scripts and what they printed.
pub fn in_full(shown: &ShownFinding) -> String {
    let remarks = state(shown).chain(shown.left_alone.iter().map(|note| left_alone(note)));
    // Not wrapped, so that they can be copied.
    let unwrapped = repro(shown).chain(next_steps(shown));
    let unwrapped = unwrapped.map(|text| format!("  {}\n", visible(&text).replace('\n', "\n    ")));
    with_source(shown, remarks) + &String::from_iter(unwrapped)
}

/// Its code, and how that fails.
pub fn in_short(shown: &ShownFinding) -> String {
    // A model's confirmation says the same again, at length.
    let adds_something =
        |own: &&Ruling| !own.result.confirms() || matches!(own.by, Judge::Check | Judge::Repro);
    let ruled = shown.ruling.as_ref().filter(adds_something).map(ruling);
    with_source(shown, nature(shown).into_iter().chain(ruled))
}

pub fn left_alone(note: &str) -> String {
    format!("Seen and left alone: {note}")
}

pub fn to_answer(id: FindingId) -> String {
    format!("To answer: git redteam fix {} --answer TEXT", id.short())
}

pub fn to_take(apply: &str) -> String {
    format!("To take it all the same: {}", one_line(apply))
}

fn next_steps(shown: &ShownFinding) -> impl Iterator<Item = String> {
    let apply = shown.unlanded.as_ref().and_then(|fix| fix.apply.as_deref());
    let answer = shown.question.as_ref().map(|_| to_answer(shown.finding.id));
    apply.map(to_take).into_iter().chain(answer)
}

/// A fixer's question, and how to answer it.
pub fn question(shown: &ShownFinding) -> Option<String> {
    let id = shown.finding.id;
    let label = paint(WARY, format_args!("question[{}]:", id.short()));
    let question = indented(shown.question.as_ref()?, "  ");
    Some(format!("{label}\n{question}  {}\n", to_answer(id)))
}

fn with_source(shown: &ShownFinding, more: impl Iterator<Item = String>) -> String {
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
    remarks.extend(more);
    let remarks: String = remarks
        .iter()
        .map(|remark| indented(remark, "  "))
        .collect();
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
    let unlanded = shown.unlanded.as_ref().map(|fix| match fix.status {
        AttemptStatus::BudgetExceeded => {
            format!("The fixer found it too large to fix: {}", fix.summary)
        }
        AttemptStatus::NeedsDecision => "A fix waits for the decision.".into(),
        status => format!("The fix \"{}\" was {status}: {}", fix.summary, fix.reason),
    });
    nature(shown)
        .into_iter()
        .chain(shown.ruling.as_ref().map(ruling))
        .chain(unlanded)
        .chain(
            shown
                .answer
                .as_ref()
                .map(|answer| format!("How it is to be fixed: {answer}")),
        )
        .chain(
            shown
                .question
                .as_ref()
                .map(|question| format!("The fixer asks: {question}")),
        )
}

fn nature(shown: &ShownFinding) -> Vec<String> {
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
    remarks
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
    let state = match status {
        Status::Open if !finding.introduced => format!("{}, not new", finding.severity),
        Status::Open => finding.severity.to_string(),
        _ => status.to_string(),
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
