//! A verdict in Markdown, for a pull request or a job summary.

use std::fmt::Write;

use super::summary::{range, sentence, why};
use crate::model::finding::Status;
use crate::model::markdown::inline;
use crate::model::text::count;
use crate::review::summary::Summary;

pub fn verdict(summary: &Summary) -> String {
    let (verdict, head) = (&summary.judgement.verdict, summary.head);
    let mut text = match (verdict.is_signed_off(), summary.assurance) {
        (true, Some(assurance)) => {
            format!("## git-redteam: signed off\n\n{head:.7} is signed off, with the assurance **{assurance}**.\n")
        }
        (true, None) => format!("## git-redteam: signed off\n\n{head:.7} is published already.\n"),
        (false, _) => format!("## git-redteam: blocked\n\nAt {head:.7}, {}.\n", why(verdict)),
    };
    let link = |link: &crate::review::summary::ShownLink| {
        [
            range(link.base, link.head),
            link.commits.to_string(),
            link.kind.into(),
            link.assurance.map(|a| a.to_string()).unwrap_or_default(),
            link.reviews.join("; "),
        ]
    };
    table(
        &mut text,
        "Reviews",
        ["range", "commits", "covered by", "assurance", "reviewer"],
        summary.chain.iter().map(link),
    );
    let findings = summary.findings.iter().map(|shown| {
        let (finding, ruling) = (&shown.finding, shown.ruling.as_ref().filter(|_| shown.status != Status::Open));
        let state = format!("{}, {}", finding.severity, shown.status);
        [
            finding.id.short(),
            state,
            finding.place().to_string(),
            finding.title.clone(),
            ruling.map_or(finding.scenario.clone(), super::finding::ruling),
        ]
    });
    table(&mut text, "Findings", ["id", "state", "place", "title", "scenario or ruling"], findings);
    let gaps = summary.gaps.iter().map(|gap| {
        [
            gap.id.short(),
            gap.status.to_string(),
            gap.text.clone(),
            gap.ruling.as_ref().map(super::finding::ruling).unwrap_or_default(),
        ]
    });
    table(&mut text, "Gaps", ["id", "state", "what was not shown", "ruling"], gaps);
    table(
        &mut text,
        "Records that do not count",
        ["why"],
        summary.objections.iter().map(|objection| [sentence(objection)]),
    );
    let _ = writeln!(text, "\n### Coverage\n\n{} reviewed.", count(summary.coverage.reviewed.len(), "file"));
    text.extend(
        summary
            .coverage
            .skipped
            .iter()
            .map(|file| format!("\n- Skipped: {} ({})", inline(&file.path.to_string()), file.reason)),
    );
    text.trim_end().to_owned() + "\n"
}

/// Nothing, where there are no rows.
fn table<const N: usize>(
    text: &mut String,
    heading: &str,
    columns: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) {
    let rows: String = rows.map(|cells| format!("| {} |\n", cells.map(|cell| inline(&cell)).join(" | "))).collect();
    if !rows.is_empty() {
        let _ = write!(text, "\n### {heading}\n\n| {} |\n|{}\n{rows}", columns.join(" | "), "---|".repeat(N));
    }
}
