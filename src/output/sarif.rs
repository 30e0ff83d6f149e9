//! Findings and gaps as SARIF 2.1.0, with every property that GitHub's code scanning requires.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

use super::finding;
use crate::base::markdown::inline;
use crate::base::{FindingId, RepoPath, one_line};
use crate::commands::Summary;
use crate::review::{ShownFinding, ShownGap};
use crate::rules::{Ruling, Severity, Status, policy};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const NOT_IN_A_URI: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_')
    .remove(b'~');
const HELP: &str = "Read it with `git redteam show ID`. Fix it, commit and run `git redteam review`; or, as the owner, \
    run `git redteam accept ID` or `git redteam dismiss ID`.";

/// A finding or a gap.
struct Alert<'a> {
    id: FindingId,
    /// A reviewer's class for a finding may differ from pass to pass, and a rule must not.
    rule: String,
    level: &'static str,
    text: String,
    path: Option<&'a RepoPath>,
    line: u32,
    /// The length of that line, in UTF-16 code units.
    columns: usize,
    status: Status,
    ruling: Option<&'a Ruling>,
    severity: Option<Severity>,
}

fn of_finding(shown: &ShownFinding) -> Alert<'_> {
    let found = &shown.finding;
    let line = shown.finding.line.unwrap_or(1);
    let code = shown
        .source
        .as_ref()
        .and_then(|(first, text)| text.lines().nth(line.checked_sub(*first)? as usize));
    let title = format!("{}.", found.title.trim_end_matches('.'));
    Alert {
        id: found.id,
        rule: found.origin.check().unwrap_or_else(|| "finding".into()),
        level: match found.severity {
            _ if found.blocks() => "error",
            Severity::Minor => "note",
            _ => "warning",
        },
        text: Vec::from_iter([title].into_iter().chain(finding::remarks(shown))).join(" "),
        path: found
            .path
            .as_ref()
            .or(found.anchor.as_ref().map(|anchor| &anchor.path)),
        line,
        columns: code.map_or(0, |code| code.encode_utf16().count()),
        status: shown.status,
        ruling: shown.ruling.as_ref(),
        severity: Some(found.severity),
    }
}

fn of_gap(
    ShownGap {
        id,
        text,
        path,
        status,
        ruling,
    }: &ShownGap,
) -> Alert<'_> {
    Alert {
        id: *id,
        rule: "gap".into(),
        level: "error",
        text: format!("{text}."),
        path: path.as_ref(),
        line: 1,
        columns: 0,
        status: *status,
        ruling: ruling.as_ref(),
        severity: None,
    }
}

/// In a message, brackets make a link and braces a placeholder.
fn message(text: &str) -> Value {
    let doubled = |text: String| text.replace('{', "{{").replace('}', "}}");
    let plain = one_line(text)
        .replace('\\', r"\\")
        .replace('[', r"\[")
        .replace(']', r"\]");
    json!({"text": doubled(plain), "markdown": doubled(inline(text))})
}

fn rule(id: &str) -> Value {
    let (short, full, precision) = match id {
        "finding" => (
            "Defect found in review".into(),
            "A reviewer attacked the change, and reports this defect.",
            "medium",
        ),
        "gap" => (
            "Not shown to a reviewer".into(),
            "This part of the change could not be shown to a reviewer.",
            "very-high",
        ),
        check => (
            format!("Check: {}", one_line(check)),
            "A check that needs no model fired on the change.",
            "high",
        ),
    };
    json!({
        "id": id,
        "shortDescription": {"text": short},
        "fullDescription": {"text": full},
        "help": {"text": HELP, "markdown": HELP},
        "properties": {"precision": precision},
    })
}

pub fn log(summary: &Summary) -> Value {
    let alerts = summary
        .findings
        .iter()
        .map(of_finding)
        .chain(summary.gaps.iter().map(of_gap));
    let mut rules = BTreeMap::new();
    let mut results = Vec::new();
    let nowhere = RepoPath::new(policy::FILE);
    // An alert closes when its result is no longer in the log.
    for alert in alerts.filter(|alert| alert.status != Status::Fixed) {
        rules
            .entry(alert.rule.clone())
            .or_insert_with(|| rule(&alert.rule));
        // A result with no place is not shown at all.
        let path = alert
            .path
            .or(summary.coverage.reviewed.first())
            .unwrap_or(&nowhere);
        let place = json!({
            "artifactLocation": {"uri": percent_encode(path.as_bytes(), NOT_IN_A_URI).to_string(), "uriBaseId": "%SRCROOT%"},
            "region": {"startLine": alert.line, "startColumn": 1, "endLine": alert.line, "endColumn": alert.columns + 1},
        });
        let suppression = alert.ruling.filter(|_| alert.status != Status::Open).map(|ruling| {
            json!({"kind": "external", "status": "accepted", "justification": one_line(&finding::ruling(ruling))})
        });
        results.push(json!({
            "ruleId": alert.rule,
            "level": alert.level,
            "message": message(&alert.text),
            "locations": [{"physicalLocation": place}],
            "partialFingerprints": {"primaryLocationLineHash": format!("{}:1", alert.id)},
            "suppressions": Vec::from_iter(suppression),
            "properties": {"id": alert.id, "severity": alert.severity, "status": alert.status},
        }));
    }
    let driver = json!({"name": "git-redteam", "semanticVersion": env!("CARGO_PKG_VERSION"), "rules": Vec::from_iter(rules.into_values())});
    let verdict =
        json!({"outcome": summary.outcome(), "assurance": summary.assurance, "head": summary.head});
    let run = json!({"tool": {"driver": driver}, "columnKind": "utf16CodeUnits", "results": results, "properties": verdict});
    json!({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]})
}
