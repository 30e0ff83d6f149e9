//! The owner's reasons for dismissing findings like the one that a verifier is asked about.

use itertools::Itertools;

use crate::base::{Result, clip_line};
use crate::rules::{Decision, FindingState, History, Key, Origin, decisions_in_force, records_on};

/// How many of the latest commits with findings are looked through, for the same file and for any.
const COMMITS: usize = 100;
const MOST: usize = 3;

/// A line for each: those at the same spot first, then those in the same file.
pub fn like(history: &dyn History, state: &FindingState) -> Result<Vec<String>> {
    let finding = &state.finding;
    let at_its_spot = state
        .dismissals
        .iter()
        .map(|ruling| format!("On such a line: {}", clip_line(&ruling.reason, 500)));
    let mut lines: Vec<String> = at_its_spot.collect();
    let mut commits = Vec::new();
    for key in finding
        .path
        .iter()
        .map(Key::flagged)
        .chain([Key::any_finding()])
    {
        commits.extend(history.lookup(key, COMMITS)?);
    }
    let mut others = Vec::new();
    for commit in commits.into_iter().unique() {
        for report in history
            .records(commit)?
            .iter()
            .filter_map(|record| record.report())
        {
            others.extend(
                report
                    .findings
                    .iter()
                    .filter(|other| {
                        other.origin == Origin::Reviewer && other.is_described_like(finding)
                    })
                    .cloned(),
            );
        }
    }
    others.retain(|other| {
        state
            .dismissals
            .iter()
            .all(|ruling| ruling.finding != other.id)
    });
    for other in others
        .iter()
        .sorted_by_key(|other| (other.path != finding.path, other.id))
        .unique_by(|other| other.id)
    {
        let rulings = records_on(history, other.id)?;
        let mut decisions = decisions_in_force(&rulings, other.id).into_iter();
        if let Some((_, ruling)) =
            decisions.find(|(_, ruling)| ruling.result == Decision::Dismissed)
        {
            let title = clip_line(&other.title, 120);
            lines.push(format!(
                "On \"{title}\", at {}: {}",
                other.place(),
                clip_line(&ruling.reason, 500)
            ));
        }
    }
    lines.truncate(MOST);
    Ok(lines)
}
