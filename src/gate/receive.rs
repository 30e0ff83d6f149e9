//! A push, as a server's pre-receive hook is told of it. The same rules judge it as in a clone.

use super::next::{Actor, Address, Next};
use super::published::Pushed;
use super::push::{Push, Refusal, short};
use super::update::Update;
use super::{Destination, Gate, Judgement, Refs, Rules};
use crate::base::error::Result;
use crate::base::id::{CommitId, ObjectId};
use crate::base::text::count;
use crate::config::Personal;
use crate::git::Repo;
use crate::rules::history::History;
use crate::rules::policy::GateMode;
use crate::store::NOTES_REF;

pub fn judge(repo: Repo, updates: &[Update]) -> Result<Push> {
    let (repo, _objects) = repo.with_quarantine()?;
    let personal = Personal::load(&repo.state_dir())?;
    let default_branch = repo.symbolic_target("HEAD").unwrap_or_default();
    let rules = Rules::at(&repo, &personal, repo.commit_at(&default_branch)?, Some(short(&default_branch).into()))?;
    let policy = rules.policy.gate.clone();
    let mut push = Push::default();
    let mut gate = Gate::trusting(repo, personal, rules, Refs::Own)?;
    let commit = |gate: &Gate, id: Option<ObjectId>| {
        Ok(id.map(|id| gate.repo().peel(id)).transpose()?.and_then(|peeled| peeled.commit()))
    };

    if let Some(update) = updates.iter().find(|update| update.remote_ref == NOTES_REF) {
        let new: Result<Option<CommitId>> = commit(&gate, update.new);
        let new = new?;
        let store = gate.store();
        let difference = store.difference(store.notes_tip(), new)?;
        let Some(new) = new.filter(|_| difference.lost.is_empty()) else {
            let why = format!(
                "records are only added to, and it would drop lines from the notes of {}",
                count(difference.lost.len(), "commit")
            );
            push.refusals.push(Refusal::outright(NOTES_REF, why, "git redteam sync".into(), true));
            return Ok(push);
        };
        store.read_as_of(new, &difference.added)?;
    }

    let mut pushed = Vec::new();
    let is_gated = |update: &&Update| {
        update.new.is_some()
            && !update.remote_ref.starts_with("refs/notes/")
            && !policy.exempt_refs.matches_name(&update.remote_ref)
    };
    for update in updates.iter().filter(is_gated) {
        push.refusals.extend(gate.refuse_tag(update)?);
        match commit(&gate, update.new)? {
            Some(tip) => pushed.push(Pushed { name: &update.remote_ref, tip, old: commit(&gate, update.old)? }),
            None => push.warnings.push(format!("{} is not a commit, and goes through unreviewed", update.remote_ref)),
        }
    }
    for (destination, members) in gate.groups(&pushed) {
        gate.destination = destination;
        let judgements = gate.judge_all(members.iter().map(|&at| pushed[at].tip))?;
        for at in members {
            let Pushed { name, tip, .. } = pushed[at];
            let judgement = &judgements[&tip];
            let unaudited = gate.lacks_an_audit(judgement, name)?;
            if judgement.verdict.is_signed_off() && !unaudited {
                continue;
            }
            let address = in_the_pushers_clone(&gate, judgement)?;
            let Some(Next { command, actor }) = gate.next_for_ref(judgement, unaudited, &address)? else { continue };
            // What is lacking here may be lying in the pusher's clone, and what blocks here may be news there.
            let command = if actor == Actor::Anyone {
                format!("git redteam sync && {command} && git redteam sync")
            } else {
                format!("git redteam sync && {command}")
            };
            push.refusals.push(Refusal {
                judgement: Some(judgement.clone()),
                unaudited,
                next: Next { command, actor },
                ..Refusal::outright(short(name), String::new(), String::new(), policy.mode == GateMode::Block)
            });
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
