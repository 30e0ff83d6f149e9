//! Grouping a flood of a check's hits, so that one record stays small and one decision deals with them all.

use itertools::Itertools;

use crate::base::RepoPath;
use crate::rules::{Finding, Origin, Severity};

/// Up to this many hits of one check in one file are a finding each.
const PER_FILE: usize = 10;
/// Past this many findings of one check, its files are grouped too.
const PER_CHECK: usize = 1000;

type Kind = (Origin, Severity);

fn kind(finding: &Finding) -> Kind {
    (finding.origin.clone(), finding.severity)
}

/// One finding for them all. Its id has their number and the first of them, so a decision on it holds for no other flood.
fn group(hits: &[Finding], path: Option<RepoPath>) -> Finding {
    let first = &hits[0];
    let number: usize = hits.iter().map(|hit| hit.stands_for.max(1)).sum();
    let places = hits.iter().take(5).map(Finding::place).join(", ");
    let title = format!("{number} hits like this one: {}", first.title);
    let named = Finding::new(first.severity, &title, path.clone(), &first.quote);
    let scenario = format!("{} The first are at {places}.", first.scenario);
    let line = first.line.filter(|_| path.is_some());
    Finding {
        id: named.id,
        title,
        path,
        line,
        scenario,
        quote: String::new(),
        stands_for: number,
        ..first.clone()
    }
}

/// The order is kept. Grouping again changes nothing.
pub fn grouped(findings: Vec<Finding>) -> Vec<Finding> {
    let in_files = merge(findings, PER_FILE, |finding| finding.path.clone());
    merge(in_files, PER_CHECK, |_| None)
}

fn merge(
    findings: Vec<Finding>,
    most: usize,
    place: fn(&Finding) -> Option<RepoPath>,
) -> Vec<Finding> {
    let key = |finding: &Finding| (kind(finding), place(finding));
    let order = findings.iter().map(key).unique().collect_vec();
    let mut by_key = findings.into_iter().into_group_map_by(key);
    let mut merged = Vec::new();
    for key in order {
        let hits = by_key.remove(&key).unwrap_or_default();
        if hits.len() > most {
            merged.push(group(&hits, key.1));
        } else {
            merged.extend(hits);
        }
    }
    merged
}
