//! The results in an analyser's SARIF 2.1 log.

use std::ops::RangeInclusive;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::base::RepoPath;
use crate::rules::Severity;

pub struct Remark {
    pub rule: String,
    pub message: String,
    pub severity: Severity,
    pub path: RepoPath,
    /// From 1. `None` is the whole file.
    pub lines: Option<RangeInclusive<u32>>,
}

/// Why an analyser's log tells nothing.
#[derive(Debug, derive_more::Display)]
pub enum Useless {
    #[display("printed no SARIF")]
    NoSarif,
    #[display("printed SARIF with no run")]
    NoRun,
    #[display("printed SARIF with no `results`")]
    NoResults,
    #[display("says that its run failed")]
    Failed,
}

/// `root` is the folder that the analyser ran in.
pub fn remarks(log: &str, root: &str) -> Result<Vec<Remark>, Useless> {
    let log: Value = serde_json::from_str(log).map_err(|_| Useless::NoSarif)?;
    let mut remarks = Vec::new();
    for run in log["runs"]
        .as_array()
        .filter(|runs| !runs.is_empty())
        .ok_or(Useless::NoRun)?
    {
        if list(&run["invocations"]).any(|invocation| invocation["executionSuccessful"] == false) {
            return Err(Useless::Failed);
        }
        let results = run["results"].as_array().ok_or(Useless::NoResults)?;
        remarks.extend(
            results
                .iter()
                .filter_map(|result| remark(run, result, root)),
        );
    }
    Ok(remarks)
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn remark(run: &Value, result: &Value, root: &str) -> Option<Remark> {
    let suppressed = list(&result["suppressions"])
        .any(|own| own["status"].as_str().is_none_or(|s| s == "accepted"));
    if suppressed || result["kind"].as_str().is_some_and(|kind| kind != "fail") {
        return None;
    }
    let indexed = |list: &'_ Value, index: &Value| {
        index.as_u64().and_then(|at| list.get(at as usize)).cloned()
    };
    let rules = &run["tool"]["driver"]["rules"];
    let rule = indexed(rules, &result["ruleIndex"])
        .or_else(|| {
            list(rules)
                .find(|rule| rule["id"] == result["ruleId"])
                .cloned()
        })
        .unwrap_or_default();
    let level = result["level"]
        .as_str()
        .or(rule["defaultConfiguration"]["level"].as_str());

    let place = &result["locations"][0]["physicalLocation"];
    let listed =
        indexed(&run["artifacts"], &place["artifactLocation"]["index"]).unwrap_or_default();
    let file = if place["artifactLocation"]["uri"].is_string() {
        &place["artifactLocation"]
    } else {
        &listed["location"]
    };
    let base = file["uriBaseId"]
        .as_str()
        .and_then(|id| run["originalUriBaseIds"][id]["uri"].as_str());
    let uri = file["uri"].as_str()?;
    let base = base
        .filter(|_| !uri.starts_with("file:") && !uri.starts_with('/'))
        .unwrap_or_default();
    let line = |key: &str| {
        place["region"][key]
            .as_u64()
            .and_then(|line| u32::try_from(line).ok())
    };
    Some(Remark {
        rule: result["ruleId"]
            .as_str()
            .or(rule["id"].as_str())
            .unwrap_or("result")
            .into(),
        message: result["message"]["text"]
            .as_str()
            .unwrap_or_default()
            .into(),
        severity: if level == Some("error") {
            Severity::Major
        } else {
            Severity::Minor
        },
        path: path_of(&format!("{base}{uri}"), root),
        lines: line("startLine").map(|start| start..=line("endLine").unwrap_or(start).max(start)),
    })
}

fn path_of(uri: &str, root: &str) -> RepoPath {
    let bytes = Vec::from_iter(percent_decode_str(
        uri.trim_start_matches("file://")
            .trim_start_matches("file:"),
    ));
    let path = bytes
        .strip_prefix(format!("{root}/").as_bytes())
        .unwrap_or(&bytes);
    RepoPath::new(path.strip_prefix(b"./").unwrap_or(path))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(run: &Value) -> Result<Vec<Remark>, Useless> {
        remarks(&json!({"runs": [run]}).to_string(), "/root")
    }

    /// The remark for one result in `/root/a b`, whose rule `strict` is an error unless the result says otherwise.
    fn one(mut result: Value) -> Option<Remark> {
        let base = json!({"uri": "file:///root/a%20b", "uriBaseId": "ELSEWHERE"});
        result["locations"] =
            json!([{"physicalLocation": {"artifactLocation": base, "region": {"startLine": 2}}}]);
        let rules =
            json!([{"id": "mild"}, {"id": "strict", "defaultConfiguration": {"level": "error"}}]);
        let bases = json!({"ELSEWHERE": {"uri": "file:///elsewhere/"}});
        read(&json!({"tool": {"driver": {"rules": rules}}, "originalUriBaseIds": bases, "results": [result]}))
            .unwrap()
            .pop()
    }

    #[test]
    fn a_log_that_tells_nothing_is_not_clean() {
        assert!(remarks(r#"{"runs": []}"#, "").is_err() && read(&json!({})).is_err());
        for succeeded in [true, false] {
            let run = json!({"invocations": [{"executionSuccessful": succeeded}], "results": []});
            assert_eq!(read(&run).is_ok(), succeeded);
        }
    }

    #[test]
    fn only_an_accepted_suppression_or_another_kind_drops_a_result() {
        for (result, kept) in [
            (json!({"kind": "fail"}), true),
            (json!({"kind": "pass"}), false),
            (json!({"suppressions": [{"status": "rejected"}]}), true),
            (json!({"suppressions": [{"status": "accepted"}]}), false),
            (json!({"suppressions": [{}]}), false),
        ] {
            assert_eq!(one(result.clone()).is_some(), kept, "{result}");
        }
    }

    #[test]
    fn an_error_is_major_by_its_own_level_or_its_rules() {
        for (result, severity) in [
            (json!({"level": "error"}), Severity::Major),
            (json!({"ruleId": "strict"}), Severity::Major),
            (
                json!({"ruleId": "strict", "level": "note"}),
                Severity::Minor,
            ),
            (json!({"ruleId": "mild"}), Severity::Minor),
        ] {
            let remark = one(result).unwrap();
            assert_eq!(
                (remark.severity, remark.path, remark.lines),
                (severity, RepoPath::new("a b"), Some(2..=2))
            );
        }
    }

    #[test]
    fn a_file_may_be_named_by_its_index() {
        let result =
            json!({"locations": [{"physicalLocation": {"artifactLocation": {"index": 0}}}]});
        let remarks =
            read(&json!({"artifacts": [{"location": {"uri": "./a"}}], "results": [result]}))
                .unwrap();
        assert_eq!(remarks[0].path, RepoPath::new("a"));
    }
}
