//! The five parts of an audit, and what each is told.

use minijinja::context;

use crate::backend::report;
use crate::base::{clip, one_line};
use crate::review::{Briefing, render};
use crate::rules::{Part, ReviewReport};

const TEMPLATE: &str = include_str!("prompt.md");

/// A review's briefing with the part's own prompt, and with `reports` in about `room` bytes.
pub fn briefing(part: Part, review: &Briefing, reports: &[&ReviewReport], room: usize) -> Briefing {
    let mut briefing = Briefing {
        part: report::Part::Audit(part),
        ..review.clone()
    };
    briefing.audit = render(TEMPLATE, context! { part => part.to_string() });
    let checks = briefing
        .audit
        .lines()
        .filter_map(|line| line.strip_prefix("CHECK ")?.split(' ').next());
    briefing.rubric.extend(checks.map(str::to_owned));
    if !reports.is_empty() {
        let each = reports
            .iter()
            .map(|report| clip(&digest(report), room / reports.len()).into_owned());
        briefing.reports = each.collect::<Vec<_>>().join("\n");
        briefing.primed = true;
    }
    briefing
}

/// A report in plain text.
pub fn digest(report: &ReviewReport) -> String {
    let Some(audited) = &report.audited else {
        return String::new();
    };
    let mut lines = vec![format!(
        "{}, by {}: {}",
        audited.part, report.agent, report.summary
    )];
    lines.extend(
        report
            .findings
            .iter()
            .map(|f| format!("- {} finding at {}: {}", f.severity, f.place(), f.title)),
    );
    lines.extend(
        report
            .invariants
            .iter()
            .map(|text| format!("- invariant: {text}")),
    );
    lines.extend(
        report
            .unchecked
            .iter()
            .map(|text| format!("- unchecked: {text}")),
    );
    lines.extend(
        audited
            .answers
            .iter()
            .map(|answer| format!("- {}: {}. {}", answer.id, answer.status, answer.note)),
    );
    lines.iter().map(|line| one_line(line) + "\n").collect()
}
