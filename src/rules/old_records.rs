//! All that reads what earlier releases recorded in another form. The rest of the rules see today's.

use itertools::Itertools;
use serde::Deserialize;

use super::compare::Fate;
use super::edits::{self, EditKind};
use super::{
    CommandRun, Decision, Fact, FixEdit, History, Judge, Match, Origin, Policy, Purpose, Raise,
    Record, ReproRun, Ruling, Tip,
};
use crate::base::Result;

/// The fields that a ruling no longer has.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Dropped {
    anchor_gone: bool,
    runs: Vec<ReproRun>,
    proof: bool,
}

/// The fact on this line. A run was once stored as a ruling by the repro.
pub fn upgraded(fact: Fact, line: &[u8]) -> Fact {
    let Fact::Ruling(mut ruling) = fact else {
        return fact;
    };
    let lacks_its_match = ruling.result == Decision::Fixed && ruling.matched.is_none();
    if !lacks_its_match && ruling.by != Judge::Repro {
        return Fact::Ruling(ruling);
    }
    let Dropped {
        anchor_gone,
        runs,
        proof,
    } = serde_json::from_slice(line).unwrap_or_default();
    if lacks_its_match {
        ruling.matched = Some(if anchor_gone {
            Match::Reformatted
        } else {
            Match::Exact
        });
    }
    let (purpose, fate) = match ruling.result {
        Decision::Confirmed if proof => (Purpose::Proof, Fate::Broken),
        Decision::Unavailable if ruling.by == Judge::Repro => (Purpose::Repro, Fate::NoResult),
        _ => {
            if let Some(first) = runs.first() {
                ruling.reason += &format!(". $ {}\n{}", first.command, runs.iter().join("\n"));
            }
            return Fact::Ruling(ruling);
        }
    };
    let command = runs
        .first()
        .map(|run| run.command.clone())
        .unwrap_or_default();
    Fact::Run(CommandRun {
        finding: ruling.finding,
        tree: ruling.tree,
        purpose,
        command,
        setup: None,
        fate,
        runs,
    })
}

/// What a fix did, for a ruling that does not say. It can be worked out only where every clone has both trees. It was
/// made when a fix could be rewritten unasked, so only the return of the old code undoes it.
pub fn edits_of(
    history: &dyn History,
    ruling: &Ruling,
    raise: &Raise,
    has_both_trees: bool,
) -> Result<Vec<FixEdit>> {
    if raise.finding.origin != Origin::Reviewer || !has_both_trees {
        return Ok(Vec::new());
    }
    let fixed = Tip::new(history, &Policy::default(), &[raise.tree], ruling.tree)?;
    let mut edits = edits::of_fix(&fixed, raise.tree, &raise.finding, false)?;
    let taken_away: Vec<_> = edits
        .extract_if(.., |edit| !matches!(edit.kind, EditKind::Added { .. }))
        .collect();
    Ok(if taken_away.is_empty() {
        edits
    } else {
        taken_away
    })
}

/// Those of a finding's raises that a dismissal is of. One that was made from another branch once named no report.
pub fn dismissed_by(dismissal: &Record, mut raises: Vec<Raise>) -> Vec<Raise> {
    let was_seen = |raise: &Raise| {
        raise
            .event
            .is_some_and(|event| dismissal.comes_after(event))
    };
    if raises.iter().any(was_seen) {
        raises.retain(was_seen);
    }
    raises
}

/// Before each event said so, only a pass told that its commit was our own.
pub fn is_on_scratch(pass: &super::Pass) -> bool {
    let is_of_documents = |scope: &str| scope.starts_with("file:") || scope.starts_with("specs:");
    pass.uncommitted || pass.scope.as_deref().is_some_and(is_of_documents)
}
