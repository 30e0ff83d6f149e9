//! A push, as a server's pre-receive hook is told of it. The same rules judge it as in a clone.

use std::rc::Rc;

use super::{
    Address, Cause, Destination, Gate, InForce, Judged, Judgement, Push, Refs, Refusal, Update,
};
use crate::base::Result;
use crate::config::Personal;
use crate::git::Repo;
use crate::rules::History;
use crate::store::NOTES_REF;

pub fn judge(repo: Repo, updates: &[Update]) -> Result<Push> {
    let (repo, quarantine) = repo.with_quarantine()?;
    let personal = Personal::load(&repo.state_dir())?;
    let in_force = InForce::of_server(&repo, &personal)?;

    let mut push = Push {
        _quarantine: quarantine,
        ..Push::default()
    };
    let mut gate = Gate::trusting(repo, personal, Some(in_force), Refs::Own)?;

    if let Some(update) = updates.iter().find(|update| update.remote_ref == NOTES_REF) {
        let new = gate.repo().commit_of(update.new)?;
        let store = gate.store();
        let difference = store.difference(store.notes_tip(), new)?;
        let Some(new) = new.filter(|_| difference.lost.is_empty()) else {
            let cause = Cause::LostRecords {
                commits: difference.lost.len(),
            };
            push.refusals.push(Refusal {
                name: NOTES_REF.into(),
                cause,
                enforced: true,
            });
            return Ok(push);
        };
        store.read_as_of(new, &difference.added)?;
    }

    let pushed = gate.commits_pushed(&Vec::from_iter(gate.gated(updates)), &mut push)?;
    for (destination, members) in gate.groups(&pushed) {
        gate.destination = destination;
        for (one, judgement, unaudited) in gate.not_passing(&pushed, &members, &mut push)? {
            let judged = Judged {
                gate: Rc::new(gate.clone()),
                address: in_the_pushers_clone(&gate, &judgement)?,
                running: Vec::new(),
                fix_beyond_its_tag: None,
                is_on_a_server: true,
                judgement,
                unaudited,
            };
            push.refusals.push(Refusal::judged(one.name, judged));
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
