//! The plan of a review that is not run.

use super::style::table;
use super::summary::range;
use crate::base::text::{count, one_line, some_of};
use crate::review::preview::Preview;

pub fn text(preview: &Preview) -> String {
    let mut rows: Vec<Vec<String>> = Vec::new();
    let mut row =
        |name: &str, value: String| rows.extend((!value.is_empty()).then(|| vec![name.into(), one_line(&value)]));
    if let Some(head) = preview.head.filter(|_| preview.needs_a_pass) {
        row("range", range(preview.base, head));
        row(
            "reviewer",
            if preview.reviewers.is_empty() {
                "none; only the built-in checks would run".into()
            } else {
                preview.reviewers.join(", ")
            },
        );
        row("shown", count(preview.coverage.reviewed.len(), "file"));
    }
    row("skipped", some_of(&preview.coverage.skipped.iter().map(|file| file.path.to_string()).collect::<Vec<_>>(), 8));
    preview.gaps.iter().for_each(|gap| row("gap", gap.text.clone()));
    if !preview.briefs.is_empty() {
        let kilobytes = preview.briefs.iter().sum::<usize>().div_ceil(1000);
        row(
            "sent",
            format!(
                "{}, {kilobytes} kB, about {} tokens",
                count(preview.briefs.len(), "brief"),
                preview.estimated_tokens
            ),
        );
    }
    if preview.rechecks > 0 {
        row("checked again", count(preview.rechecks, "open finding"));
    }
    row("limit", preview.over_limit.map(|limit| format!("it would stop at limits.{limit}")).unwrap_or_default());
    if rows.is_empty() {
        return "There is nothing to review.\n".into();
    }
    format!(
        "A review would make {}, if it finds nothing. None was made.\n\n{}",
        count(preview.calls, "call"),
        table(&rows, "  ")
    )
}
