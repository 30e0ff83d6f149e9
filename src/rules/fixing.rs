//! Which findings get a fixer, and when.

use std::rc::Rc;

use itertools::Itertools;

use super::{Attempt, Fact, Finding, FindingState, GaveUp, Origin, Record, Verdict};
use crate::base::{EventId, Stop};

/// Findings this many lines apart, or fewer, are taken to be in one piece of code.
const NEAR: u32 = 12;

/// Whether one edit may well mend both. A wrong yes only makes one of them wait for the other's fix.
pub fn may_share_a_cause(one: &Finding, other: &Finding) -> bool {
    let is_near = one.path.is_some()
        && one.path == other.path
        && one
            .line
            .zip(other.line)
            .is_some_and(|(own, theirs)| own.abs_diff(theirs) <= NEAR);
    match (&one.origin, &other.origin) {
        (Origin::BrokenTests(_), _) | (_, Origin::BrokenTests(_)) => true,
        (Origin::Reviewer, Origin::Reviewer) => is_near || one.is_described_like(other),
        _ => is_near,
    }
}

/// Those whose fixers can work side by side: no two of them may share a cause. Broken tests say least about their
/// cause, so they wait for the rest.
pub fn first_in_turn<'a>(due: &[&'a FindingState]) -> Vec<&'a FindingState> {
    let mut in_order = due.to_vec();
    in_order.sort_by_key(|state| matches!(state.finding.origin, Origin::BrokenTests(_)));
    let mut first: Vec<&FindingState> = Vec::new();
    for state in in_order {
        let waits = |earlier: &&FindingState| may_share_a_cause(&earlier.finding, &state.finding);
        if !first.iter().any(waits) {
            first.push(state);
        }
    }
    first
}

/// What these attempts saw and left alone, less what a finding tells of.
pub fn left_alone<'a>(
    attempts: impl Iterator<Item = &'a Attempt>,
    verdict: &Verdict,
) -> Vec<String> {
    let is_known = |note: &str| {
        verdict
            .findings
            .iter()
            .any(|state| restates(note, &state.finding))
    };
    let notes = attempts.flat_map(|attempt| &attempt.out_of_scope).unique();
    notes.filter(|note| !is_known(note)).cloned().collect()
}

/// Whether a fixer's note of another defect only tells of this finding again.
pub fn restates(note: &str, finding: &Finding) -> bool {
    let words = |text: &str| -> Vec<String> {
        let all = text.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
        all.filter(|word| word.len() > 3)
            .map(str::to_lowercase)
            .collect()
    };
    let noted = words(note);
    let title = words(&finding.title);
    let shared = title.iter().filter(|word| noted.contains(word)).count();
    let names_its_file = finding
        .path
        .as_ref()
        .is_some_and(|path| note.contains(&*path.file_name()));
    note.contains(&finding.id.short())
        || (shared > 0 && shared == title.len())
        || (names_its_file && shared > 0 && 2 * shared >= title.len())
}

/// Among one commit's records, the stops of loops that no grant has lifted since.
pub fn stops_in_force(records: &[Rc<Record>]) -> Vec<(EventId, &GaveUp)> {
    let is_lifted = |stop: &Record| {
        records.iter().any(|later| {
            matches!(later.event.fact, Fact::Grant(_) | Fact::GaveUp(_))
                && later.comes_after(stop.id)
        })
    };
    let mut stops = Vec::new();
    for record in records {
        if let Fact::GaveUp(stop) = &record.event.fact
            && !is_lifted(record)
        {
            stops.push((record.id, stop));
        }
    }
    stops
}

/// Why a loop has stopped at this commit, if all that blocks now was open then or waits for an answer.
pub fn stop_for(records: &[Rc<Record>], verdict: &Verdict) -> Option<Stop> {
    let mut to_fix = verdict
        .blocking()
        .filter(|state| state.question().is_none())
        .peekable();
    to_fix.peek()?;
    let to_fix = Vec::from_iter(to_fix.map(|state| state.finding.id));
    let mut stops = stops_in_force(records).into_iter().map(|(_, stop)| stop);
    let stop = stops.find(|stop| to_fix.iter().all(|id| stop.open.contains(id)))?;
    Some(stop.why)
}
