//! The cases of `eval`, and its figures.

use std::collections::BTreeSet;

use super::style::{WARY, labelled, table};
use crate::base::{clip, count, visible};
use crate::commands::Outcome;
use crate::commands::eval::cases::{Case, Label};
use crate::commands::eval::fixes::{FixEvaluation, FixRow};
use crate::commands::eval::score::{Rate, Stages};
use crate::commands::eval::{Evaluation, Row};

fn cells(case: &Case, middle: String) -> Vec<String> {
    vec![
        format!("{:.7}", case.commit),
        case.label.to_string(),
        middle,
        visible(&clip(&case.subject, 60)).into_owned(),
    ]
}

pub fn cases(cases: &[Case]) -> String {
    table(
        &cases
            .iter()
            .map(|case| cells(case, count(case.lines, "line")))
            .collect::<Vec<_>>(),
        "",
    )
}

fn result(row: &Row) -> &'static str {
    let Some(flagged) = &row.result.flagged else {
        return "unfinished";
    };
    match (
        row.case.label,
        flagged.before_verification,
        flagged.after_verification,
    ) {
        (Label::Planted, _, true) => "found",
        (Label::Planted, true, false) => "found, then refuted",
        (Label::Planted, false, false) => "missed",
        (Label::Sound, _, true) => "blocked",
        (Label::Sound, true, false) => "passed once verified",
        (Label::Sound, false, false) => "passed",
    }
}

fn cell(rate: Option<&Rate>) -> String {
    rate.map_or(
        "no cases".into(),
        |Rate {
             count,
             of,
             share,
             low,
             high,
         }| {
            format!(
                "{count} of {of}, {:.0}% ({:.0}-{:.0}%)",
                share * 100.0,
                low * 100.0,
                high * 100.0
            )
        },
    )
}

fn rates(name: &str, stages: &Stages<Option<Rate>>) -> Vec<String> {
    vec![
        name.into(),
        cell(stages.before_verification.as_ref()),
        cell(stages.after_verification.as_ref()),
    ]
}

pub fn text(evaluation: &Evaluation) -> String {
    let rows: Vec<_> = evaluation
        .cases
        .iter()
        .map(|row| cells(&row.case, result(row).into()))
        .collect();
    let mut figures = [
        vec![
            evaluation.reviewers.join(", "),
            "before verification".into(),
            "after verification".into(),
        ],
        rates("recall", &evaluation.recall),
        rates("false blocks", &evaluation.false_blocks),
    ];
    if let Some(baseline) = &evaluation.baseline {
        figures[0].push("plain prompt".into());
        figures[1].push(cell(baseline.recall.as_ref()));
        figures[2].push(cell(baseline.false_blocks.as_ref()));
    }
    let ran = evaluation
        .ran
        .as_ref()
        .map(|ran| {
            format!(
                "Blocking findings that a command has shown: {}.\n",
                cell(Some(ran))
            )
        })
        .unwrap_or_default();
    let errors = unfinished(
        evaluation
            .cases
            .iter()
            .filter_map(|row| row.result.error.as_ref()),
    );
    let rows = table(&rows, "");
    let figures = table(&figures, "");
    format!(
        "{rows}\n{figures}\n{ran}In brackets: 95% Wilson intervals. Cost: {}.\n{errors}",
        evaluation.cost
    )
}

fn unfinished<'a>(errors: impl Iterator<Item = &'a String>) -> String {
    let errors = BTreeSet::from_iter(errors).into_iter();
    errors
        .map(|error| labelled(WARY, "unfinished, so not counted", error))
        .collect()
}

fn fix_row(row: &FixRow) -> Vec<String> {
    let (bug, end) = match &row.result {
        None => ("unfinished", String::new()),
        Some(left) => (
            match (left.removed, left.broken_tests.is_empty()) {
                (true, true) => "removed",
                (true, false) => "removed, a test broke",
                (false, true) => "not removed",
                (false, false) => "not removed, a test broke",
            },
            match left.outcome {
                Outcome::SignedOff => "signed off".into(),
                _ if left.has_only_asked() => count(left.questions.len(), "question"),
                _ => format!(
                    "{} open",
                    count(left.open.len() + left.questions.len(), "finding")
                ),
            },
        ),
    };
    let case = &row.case.case;
    let subject = visible(&clip(&case.subject, 50)).into_owned();
    vec![
        format!("{:.7}", case.commit),
        bug.into(),
        end,
        count(row.cost.calls, "call"),
        subject,
    ]
}

pub fn of_fixes(evaluation: &FixEvaluation) -> String {
    let rows = table(&Vec::from_iter(evaluation.cases.iter().map(fix_row)), "");
    let figure = |name: &str, rate: &Option<Rate>| vec![name.to_owned(), cell(rate.as_ref())];
    let median = evaluation
        .median_calls
        .map_or("no cases".into(), |calls| calls.to_string());
    let figures = [
        figure("the bug was removed", &evaluation.removed),
        figure("a test broke", &evaluation.worse),
        figure("signed off", &evaluation.signed_off),
        figure("stopped only on questions", &evaluation.asked),
        vec!["calls, the median".into(), median],
    ];
    let errors = unfinished(evaluation.cases.iter().filter_map(|row| row.error.as_ref()));
    format!(
        "{rows}\n{}\nIn brackets: 95% Wilson intervals. Cost: {}.\n{errors}",
        table(&figures, ""),
        evaluation.cost
    )
}
