//! The case, summary and risks files: an audit, for people to read.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use super::part::digest;
use crate::base::Result;
use crate::base::markdown::{fenced, inline};
use crate::commands::Summary;
use crate::review::{ShownFinding, ShownGap};
use crate::rules::{ReviewReport, Ruling, Status};
use crate::store::files;

#[derive(Serialize, JsonSchema)]
pub struct AuditFiles {
    /// Every report and ruling.
    pub case_file: PathBuf,
    /// The result, and what is open.
    pub summary_file: PathBuf,
    /// What would ship unmended or unseen.
    pub risks_file: PathBuf,
}

fn section(title: &str, body: String) -> String {
    format!(
        "\n## {title}\n\n{}",
        if body.is_empty() { "None.\n" } else { &body }
    )
}

fn ruled(ruling: Option<&Ruling>) -> String {
    ruling
        .map(|r| format!(" ({} by the {}: {})", r.result, r.by, inline(&r.reason)))
        .unwrap_or_default()
}

/// They are drawn from the records, so a later run brings them up to date with the owner's decisions.
pub fn write(
    pass_file: &Path,
    summary: &Summary,
    shipped: bool,
    reports: &[&ReviewReport],
) -> Result<AuditFiles> {
    let findings = |wanted: &dyn Fn(&ShownFinding) -> bool| -> String {
        let row = |shown: &ShownFinding| {
            let finding = &shown.finding;
            let ruling = ruled(shown.ruling.as_ref());
            let what = inline(&format!("{}, at {}", finding.title, finding.place()));
            format!(
                "- `{}` {}, {}: {what}{ruling}\n",
                finding.id.short(),
                finding.severity,
                shown.status
            )
        };
        summary
            .findings
            .iter()
            .filter(|shown| wanted(shown))
            .map(row)
            .collect()
    };
    let gaps = |open_only: bool| -> String {
        let gaps = summary
            .gaps
            .iter()
            .filter(|gap| !open_only || gap.status == Status::Open);
        let row = |gap: &ShownGap| {
            format!(
                "- `{}` {}: {}",
                gap.id.short(),
                gap.status,
                inline(&gap.text)
            )
        };
        gaps.map(|gap| row(gap) + &ruled(gap.ruling.as_ref()) + "\n")
            .collect()
    };
    let base = summary
        .base
        .map_or("the empty tree".into(), |base| base.to_string());
    let result = if shipped {
        "It ships".into()
    } else {
        inline(summary.message.as_deref().unwrap_or_default())
    };
    let paper = |name: &str, sections: [String; 2]| {
        let path = pass_file.with_file_name(format!(
            "audit-{}-{name}.md",
            summary.pass.unwrap_or_default()
        ));
        let text = format!(
            "# Audit {name}\n\nFrom {base} to {}.\n\nResult: {result}.\n",
            summary.head
        );
        files::replace(&path, (text + &sections.concat()).as_bytes()).map(|()| path)
    };
    let said = reports
        .iter()
        .map(|report| fenced(&digest(report)))
        .collect::<Vec<_>>()
        .join("\n");
    let unmended = findings(&|shown| matches!(shown.status, Status::Open | Status::Accepted));
    let open = [
        section("Closing list", findings(&ShownFinding::blocks)),
        section("Gaps to accept", gaps(true)),
    ];
    Ok(AuditFiles {
        case_file: paper(
            "case",
            [
                section("Reports", said),
                section("Findings", findings(&|_| true)),
            ],
        )?,
        summary_file: paper("summary", open)?,
        risks_file: paper(
            "risks",
            [
                section("Findings not mended", unmended),
                section("Gaps", gaps(false)),
            ],
        )?,
    })
}
