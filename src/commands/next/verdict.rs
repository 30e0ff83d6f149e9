//! The one step that moves a commit towards its sign-off.

use super::{Next, anyone, owner, show};
use crate::agent::Agent;
use crate::base::{CommitId, Result, shell_word};
use crate::gate::{Address, Gate, Review};
use crate::rules::fixing::stop_for;
use crate::rules::{FindingState, History, Origin, Verdict};

/// Past this many commits, a rewrite is too much to advise.
const MOST_TO_REWRITE: usize = 200;

/// Nothing, for a commit that is signed off.
pub fn next(gate: &Gate, verdict: &Verdict, address: &Address) -> Result<Next> {
    let is_a_colleagues = address
        .head
        .as_deref()
        .is_some_and(|name| gate.repo().is_tracking(name));
    let secret_in = |commit| {
        verdict
            .blocking()
            .find(|state| state.finding.origin == Origin::Secret(commit))
    };
    let oldest_secret = verdict
        .range
        .commits
        .iter()
        .rev()
        .find_map(|&commit| Some((commit, secret_in(commit)?)));

    Ok(
        if is_a_colleagues && verdict.is_blocked() && !verdict.needs_a_review() {
            anyone(address.command("show --format markdown"))
        } else if let Some((commit, secret)) = oldest_secret {
            // Rewriting a secret out of the history is not ours to do.
            rewrite_from(gate, commit, verdict, address)?
                .map_or_else(|| owner(show(secret.finding.id, address)), anyone)
        } else if verdict.needs_a_review() {
            anyone(address.command("review"))
        } else if let Some(state) = verdict.blocking().find(|state| state.finding.architectural) {
            owner(show(state.finding.id, address))
        } else if let Some(state) = left_to_the_owner(gate, verdict)? {
            owner(show(state.finding.id, address))
        } else if let Some(state) = verdict.blocking().next() {
            let has_a_fixer = Agent::fixer(&gate.personal.settings).is_some();
            anyone(if has_a_fixer {
                address.command("loop")
            } else {
                show(state.finding.id, address)
            })
        } else {
            verdict
                .open_gaps()
                .next()
                .map(|gap| owner(show(gap.id, address)))
                .unwrap_or_default()
        },
    )
}

/// The finding to start with, where a loop would only stop again.
fn left_to_the_owner<'v>(gate: &Gate, verdict: &'v Verdict) -> Result<Option<&'v FindingState>> {
    let is_asked = |state: &FindingState| state.question().is_some();
    if !verdict.blocking().all(is_asked)
        && stop_for(&gate.store().records(verdict.head)?, verdict).is_none()
    {
        return Ok(None);
    }
    Ok(verdict.blocking().min_by_key(|state| !is_asked(state)))
}

/// The same for a ref, which may need an audit. Waiting takes the place of a second review of the same commit.
pub fn for_a_ref(
    gate: &Gate,
    verdict: &Verdict,
    address: &Address,
    unaudited: bool,
    running: &[Review],
) -> Result<Next> {
    if unaudited && !verdict.is_blocked() {
        return Ok(anyone(address.command("audit")));
    }
    if verdict.needs_a_review() && running.iter().any(|review| review.head == verdict.head) {
        return Ok(anyone(address.command("status --wait")));
    }
    next(gate, verdict, address)
}

fn rewrite_from(
    gate: &Gate,
    oldest: CommitId,
    verdict: &Verdict,
    address: &Address,
) -> Result<Option<String>> {
    let repo = gate.repo();
    let head = verdict.head;
    let parent = gate.history.commit(oldest)?.parents.first().copied();
    let rewritten = repo.some_unpublished(&[head], parent.as_slice(), usize::MAX)?;
    let own = Vec::from_iter(
        verdict
            .range
            .commits
            .iter()
            .filter_map(|&id| rewritten.get(id)),
    );
    if own.len() > MOST_TO_REWRITE {
        return Ok(None);
    }
    if own.iter().all(|commit| commit.parents.len() < 2) {
        let branch = address
            .head
            .as_deref()
            .map(|head| format!(" {}", shell_word(head)))
            .unwrap_or_default();
        let start = parent.map_or("--root".into(), |id| format!("{id:.12}"));
        return Ok(Some(format!("git rebase --interactive {start}{branch}")));
    }
    // A rebase drops what a merge commit has added. This stages the whole change on a new branch instead.
    let mut names = (1..).map(|n| format!("rewrite-{head:.7}-{n}"));
    let name = names
        .find(|name| !repo.has_ref(&format!("refs/heads/{name}")))
        .unwrap_or_default();
    Ok(Some(match gate.history.base_of(&verdict.range)? {
        Some(base) => {
            format!("git switch --create {name} {head:.12} && git reset --soft {base:.12}")
        }
        None => format!("git checkout --orphan {name} {head:.12}"),
    }))
}
