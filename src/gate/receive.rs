//! A push, as a server's pre-receive hook is told of it. The same rules judge it as in a clone.

use super::{Actor, Address, Destination, Gate, InForce, Judgement, Push, Refs, Refusal, Update, short};
use crate::base::{Result, count};
use crate::config::Personal;
use crate::git::Repo;
use crate::rules::History;
use crate::store::NOTES_REF;

pub fn judge(repo: Repo, updates: &[Update]) -> Result<Push> {
    let (repo, _objects) = repo.with_quarantine()?;
    let personal = Personal::load(&repo.state_dir())?;
    let default_branch = repo.symbolic_target("HEAD").unwrap_or_default();
    let in_force =
        InForce::at(&repo, &personal, repo.commit_at(&default_branch)?, Some(short(&default_branch).into()))?;

    let mut push = Push::default();
    let mut gate = Gate::trusting(repo, personal, Some(in_force), Refs::Own)?;

    if let Some(update) = updates.iter().find(|update| update.remote_ref == NOTES_REF) {
        let new = gate.repo().commit_of(update.new)?;
        let store = gate.store();
        let difference = store.difference(store.notes_tip(), new)?;
        let Some(new) = new.filter(|_| difference.lost.is_empty()) else {
            let commits = count(difference.lost.len(), "commit");
            let why = format!("records are only added to, and it would drop lines from the notes of {commits}");
            push.refusals.push(Refusal::outright(NOTES_REF, why, "git redteam sync".into(), true));
            return Ok(push);
        };
        store.read_as_of(new, &difference.added)?;
    }

    let pushed = gate.commits_pushed(&Vec::from_iter(gate.gated(updates)), &mut push)?;
    for (destination, members) in gate.groups(&pushed) {
        gate.destination = destination;
        for (one, judgement, unaudited) in gate.not_passing(&pushed, &members)? {
            let address = in_the_pushers_clone(&gate, &judgement)?;
            let Some(mut next) = gate.next_for_ref(&judgement, unaudited, &address)? else { continue };
            // What is lacking here may be lying in the pusher's clone, and what blocks here, a new policy too, may be news there.
            let send = if next.actor == Actor::Anyone { " && git redteam sync" } else { "" };
            next.command = format!("git fetch --quiet && git redteam sync && {}{send}", next.command);
            push.refusals.push(Refusal::judged(one.name, judgement, unaudited, next));
        }
    }
    Ok(push)
}

/// That clone's tracking refs may be stale or another server's, so the command says itself what is published.
fn in_the_pushers_clone(gate: &Gate, judgement: &Judgement) -> Result<Address> {
    let verdict = &judgement.verdict;
    Ok(Address {
        head: Some(format!("{:.12}", verdict.head)),
        remote: Some(Destination::ELSEWHERE.into()),
        since: gate.history.independent(&verdict.range.boundary)?,
        ..Address::default()
    })
}
