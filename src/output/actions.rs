//! Annotations for GitHub Actions.

use super::summary::why;
use crate::base::{one_line, visible};
use crate::commands::Summary;
use crate::rules::Status;

fn message(text: &str) -> String {
    visible(text).replace('%', "%25").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    message(&one_line(text))
        .replace(':', "%3A")
        .replace(',', "%2C")
}

pub fn annotations(summary: &Summary) -> String {
    let mut text = String::new();
    for shown in summary
        .findings
        .iter()
        .filter(|shown| shown.status == Status::Open)
    {
        let finding = &shown.finding;
        let level = if shown.blocks() { "error" } else { "warning" };
        let place = match &finding.path {
            Some(path) => format!(
                "file={},line={},",
                property(&path.to_string()),
                finding.line.unwrap_or(1)
            ),
            None => String::new(),
        };
        let said = Vec::from_iter(
            [finding.scenario.clone()]
                .into_iter()
                .chain(super::finding::repro(shown)),
        );
        text += &format!(
            "::{level} {place}title={}::{}\n",
            property(&finding.title),
            message(&said.join("\n"))
        );
    }
    let verdict = &summary.judgement.verdict;
    if !verdict.is_signed_off() {
        text += &format!("::error title=git-redteam::{}\n", message(&why(verdict)));
    }
    text
}

/// The runner obeys commands that it finds in any output, and a finding's title could hold one.
pub fn inert(text: &str, token: &str) -> String {
    format!("::stop-commands::{token}\n{text}::{token}::\n")
}
