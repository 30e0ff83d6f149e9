//! A push, as the pre-push hook is told of it: each ref is judged on its own.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::next::{Address, Next};
use super::published::Pushed;
use super::running::{self, Review};
use super::update::Update;
use super::{Destination, Gate, Judgement, Refs};
use crate::base::error::{Error, Result};
use crate::base::id::{CommitId, ObjectId};
use crate::base::text::shell_word;
use crate::git::{Peeled, Repo};
use crate::rules::policy::GateMode;

pub struct Refusal {
    pub name: String,
    /// Why, for a ref that is refused with no judgement.
    pub why: String,
    /// What the person can do about that.
    pub advice: String,
    pub judgement: Option<Rc<Judgement>>,
    /// The ref needs an audit, and has none that ships.
    pub unaudited: bool,
    pub next: Next,
    pub running: Vec<Review>,
    /// False under `gate.mode = "warn"`.
    pub enforced: bool,
}

#[derive(Default)]
pub struct Push {
    pub refusals: Vec<Refusal>,
    pub warnings: Vec<String>,
    /// Under `gate.sync`: the commits whose records are to go ahead of them.
    pub to_sync: Vec<CommitId>,
}

pub fn judge(repo: Repo, remote: &str, url: Option<String>, updates: &[Update]) -> Result<Push> {
    let mut push = Push::default();
    let updates: Vec<&Update> =
        updates.iter().filter(|u| u.new.is_some() && !u.remote_ref.starts_with("refs/notes/")).collect();
    if updates.is_empty() {
        return Ok(push);
    }
    let mut gate = Gate::open(repo, Destination { remote: Some(remote.into()), url, ..Destination::default() })?;
    let policy = gate.policy().clone();

    let mut gated = Vec::new();
    let mut pushed = Vec::new();
    for update in updates.into_iter().filter(|update| !policy.gate.exempt_refs.matches_name(&update.remote_ref)) {
        let peel = |id: Option<ObjectId>| id.map_or(Ok(Peeled::Missing), |id| gate.repo().peel(id));
        push.refusals.extend(gate.refuse_tag(update)?);
        match peel(update.new)? {
            _ if update.local.starts_with("refs/redteam/") => {
                push.refusals.push(own_ref(update, remote, policy.gate.mode))
            }
            Peeled::Commit(tip) => {
                gated.push(update);
                pushed.push(Pushed { name: &update.remote_ref, tip, old: peel(update.old)?.commit() });
            }
            Peeled::Other => {
                push.warnings.push(format!("{} is not a commit, and goes through unreviewed", update.remote_ref))
            }
            Peeled::Missing => return Err(Error::usage(format!("cannot find what {} points at", update.local))),
        }
    }
    if policy.gate.sync {
        push.to_sync.extend(pushed.iter().map(|one| one.tip).collect::<BTreeSet<_>>());
    }

    let mut has_warned = false;
    for (destination, members) in gate.groups(&pushed) {
        gate.destination = destination;
        let judgements = gate.judge_all(members.iter().map(|&at| pushed[at].tip))?;
        let mut here = None;
        for at in members {
            let Pushed { name, tip, old } = pushed[at];
            let judgement = &judgements[&tip];
            let rules = &judgement.rules.policy.gate;
            let unaudited = gate.lacks_an_audit(judgement, name)?;
            if judgement.verdict.is_signed_off() && !unaudited {
                continue;
            }
            if !std::mem::replace(&mut has_warned, true) {
                push.warnings.extend(judgement.rules.warnings(gate.repo()));
            }
            let here = match &mut here {
                Some(here) => here,
                empty => empty.insert(Here::of(&gate, judgement)?),
            };
            let address = here.address(&gate, gated[at], judgement, old)?;
            let next = gate.next_for_ref(judgement, unaudited, &address)?;
            if let Some(next) = next.filter(|_| !rules.exempt_refs.matches_name(name)) {
                let running = running::bearing_on(gate.repo(), &judgement.verdict);
                push.refusals.push(Refusal {
                    name: short(name).to_owned(),
                    why: String::new(),
                    advice: String::new(),
                    judgement: Some(judgement.clone()),
                    unaudited,
                    next: running::or_wait(next, &running, tip, &address),
                    running,
                    enforced: rules.mode == GateMode::Block,
                });
            }
        }
    }
    Ok(push)
}

pub fn short(name: &str) -> &str {
    name.strip_prefix("refs/heads/").or(name.strip_prefix("refs/")).unwrap_or(name)
}

/// A ref's name as `--to` takes it.
pub fn as_typed(name: &str) -> String {
    name.strip_prefix("refs/heads/").filter(|branch| !branch.starts_with('-')).unwrap_or(name).to_owned()
}

/// Pins hold commits that were rewritten away, secrets among them.
fn own_ref(update: &Update, remote: &str, mode: GateMode) -> Refusal {
    let command = format!("git push {} 'refs/heads/*:refs/heads/*' 'refs/tags/*:refs/tags/*'", shell_word(remote));
    let why = "it is this clone's own, and may hold commits that were rewritten away".into();
    Refusal::outright(&update.local, why, command, mode == GateMode::Block)
}

impl Gate {
    /// Judged again, since `judge_all` may count less as published than `audit` does.
    pub fn lacks_an_audit(&self, judgement: &Judgement, name: &str) -> Result<bool> {
        Ok(judgement.rules.policy.gate.audit_refs.matches_name(name)
            && !self.is_audited(&self.judge(judgement.verdict.head)?)?)
    }

    pub fn next_for_ref(&self, judgement: &Judgement, unaudited: bool, address: &Address) -> Result<Option<Next>> {
        let audit = Next { command: address.command("audit"), actor: super::next::Actor::Anyone };
        if unaudited && !judgement.verdict.is_blocked() {
            Ok(Some(audit))
        } else {
            self.next(&judgement.verdict, address)
        }
    }
}

impl Refusal {
    pub fn outright(name: &str, why: String, command: String, enforced: bool) -> Self {
        let next = Next { command, actor: super::next::Actor::Anyone };
        Self {
            name: name.into(),
            why,
            advice: String::new(),
            unaudited: false,
            judgement: None,
            next,
            running: Vec::new(),
            enforced,
        }
    }
}

/// What a command typed in this folder would assume.
struct Here {
    head: Option<CommitId>,
    /// The `--remote` that it needs.
    remote: Option<String>,
    published: BTreeSet<CommitId>,
}

impl Here {
    fn of(gate: &Gate, judgement: &Judgement) -> Result<Self> {
        let repo = gate.repo();
        let usual = repo.push_remote(repo.branch().as_deref());
        // An address may hold a password, and is no more than "not one of your remotes" to a review.
        let named =
            gate.remote.clone().filter(|remote| gate.refs == Refs::Tracking || repo.pushes_elsewhere(remote, None));
        let remote = (named != usual).then(|| named.unwrap_or_else(|| Destination::ELSEWHERE.into()));
        let published = gate.published_tips(&judgement.rules.policy, gate.destination.to.as_deref())?;
        Ok(Self { head: repo.try_resolve("HEAD")?, remote, published })
    }

    fn address(&self, gate: &Gate, update: &Update, judgement: &Judgement, old: Option<CommitId>) -> Result<Address> {
        let tip = judgement.verdict.head;
        let branch = update.local.strip_prefix("refs/heads/");
        let names_it =
            |name: &&str| !name.starts_with('-') && gate.repo().try_resolve(name).is_ok_and(|id| id == Some(tip));
        let head = (self.head != Some(tip))
            .then(|| branch.filter(names_it).map_or_else(|| format!("{tip:.12}"), str::to_owned));

        // The ref is named only where a command that assumed another would count other commits as published.
        let implied = gate.implied_ref(head.as_deref());
        let mut to = None;
        if gate.protected(implied.as_deref()) != gate.destination.to.as_deref() {
            let assumed = gate.unpublished(&[tip], &judgement.rules.policy, implied.as_deref())?;
            if assumed.between(&[], tip).commits != judgement.verdict.range.commits {
                to = Some(as_typed(&update.remote_ref));
            }
        }
        let since = old.filter(|old| !self.published.contains(old)).into_iter().collect();
        Ok(Address { story: None, head, remote: self.remote.clone(), to, since })
    }
}
