//! What the records hold of an audit, and which of it are gaps.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Finding, Gap, ReviewReport, RubricAnswer};
use crate::base::{TreeId, display_as_json};

/// In the order in which they run.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Part {
    Factcheck,
    Empiric,
    Invariant,
    Redteam,
    Meta,
}

display_as_json!(Part);

/// How far an audit came. Only the pass of a complete one can be a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    /// Factcheck stopped it.
    Stale,
    /// Findings were open after empiric and invariant.
    Probed,
    /// Meta failed the reports.
    Rejected,
    Complete,
}

/// What a part of an audit adds to its report.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Audited {
    pub part: Part,
    pub answers: Vec<RubricAnswer>,
}

impl Audited {
    /// A word that we do not know is a failure.
    pub fn failures(&self, tree: TreeId) -> Vec<Gap> {
        let holds = |status: &str| matches!(status.trim().to_lowercase().as_str(), "pass" | "n/a");
        let text = |answer: &RubricAnswer| {
            format!("{} failed `{}`: {}", self.part, answer.id, answer.note)
        };
        let failed = self.answers.iter().filter(|answer| !holds(&answer.status));
        failed
            .map(|answer| Gap::new(text(answer), None, tree.as_bytes()))
            .collect()
    }
}

/// What a part could not check, and the checks that it failed with no finding to show for them.
pub fn gaps_of(report: &ReviewReport) -> Vec<Gap> {
    let Some(audited) = &report.audited else {
        return Vec::new();
    };
    let unchecked = report
        .unchecked
        .iter()
        .map(|text| format!("{} could not check: {text}", audited.part));
    let mut gaps: Vec<Gap> = unchecked
        .map(|text| Gap::new(text, None, report.tree.as_bytes()))
        .collect();
    if matches!(audited.part, Part::Factcheck | Part::Meta)
        || !report.findings.iter().any(Finding::blocks)
    {
        gaps.extend(audited.failures(report.tree));
    }
    gaps
}
