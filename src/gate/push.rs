//! A push, as the pre-push hook is told of it: each ref is judged on its own.

use std::collections::BTreeSet;
use std::collections::HashSet;
use std::rc::Rc;

use itertools::Itertools;

use super::published::Pushed;
use super::{
    Address, Cause, Destination, Gate, Judged, Judgement, LostTrunk, Refs, Refusal, Unaudited,
    Update, running,
};
use crate::base::{CommitId, Error, Result};
use crate::git::{Peeled, Repo};
use crate::rules::GateMode;
use crate::rules::{AttemptStatus, History, Key};

/// A ref, its judgement, and why it lacks an audit.
type NotPassing<'a> = (Pushed<'a>, Rc<Judgement>, Option<Unaudited>);

#[derive(Default)]
pub struct Push {
    pub refusals: Vec<Refusal>,
    pub warnings: Vec<String>,
    /// Under `gate.sync`: the commits whose records are to go ahead of them.
    pub to_sync: Vec<CommitId>,
    /// On a server, a refusal reads the pushed objects through this folder.
    pub _quarantine: Option<tempfile::TempDir>,
}

pub fn judge(repo: Repo, remote: &str, url: Option<String>, updates: &[Update]) -> Result<Push> {
    let mut push = Push::default();
    if !updates.iter().any(Update::brings_code) {
        return Ok(push);
    }
    let mut gate = Gate::open(
        repo,
        Destination {
            remote: Some(remote.into()),
            url,
            ..Destination::default()
        },
    )?;
    if let Some(lost) = &gate.lost_trunk {
        push.refusals.extend(gate.refuse_for(lost, updates)?);
        return Ok(push);
    }
    let policy = gate.policy().gate.clone();
    let (own_refs, updates): (Vec<_>, Vec<_>) = gate
        .gated(updates)
        .partition(|update| update.local.starts_with("refs/redteam/"));

    let pushed = gate.commits_pushed(&updates, &mut push)?;
    if policy.sync {
        push.to_sync
            .extend(pushed.iter().map(|one| one.tip).sorted().dedup());
    }

    let mut has_warned = false;
    for (destination, members) in gate.groups(&pushed) {
        gate.destination = destination;
        let mut here = None;
        for (one, judgement, unaudited) in gate.not_passing(&pushed, &members, &mut push)? {
            if !std::mem::replace(&mut has_warned, true) {
                push.warnings
                    .extend(judgement.in_force.warnings(gate.repo()));
            }
            if judgement
                .in_force
                .policy
                .gate
                .exempt_refs
                .matches_name(one.name)
            {
                continue;
            }
            let (here, shared) = match &mut here {
                Some(here) => here,
                empty => empty.insert((Here::of(&gate, &judgement)?, Rc::new(gate.clone()))),
            };
            let is_a_flawed_tag =
                one.name.starts_with("refs/tags/") && judgement.verdict.blocking().next().is_some();
            let judged = Judged {
                gate: shared.clone(),
                address: here.address(&gate, one, &judgement)?,
                running: running::bearing_on(gate.repo(), &judgement.verdict),
                fix_beyond_its_tag: if is_a_flawed_tag {
                    gate.fix_on(one.tip)?
                } else {
                    None
                },
                is_on_a_server: false,
                judgement,
                unaudited,
            };
            push.refusals.push(Refusal::judged(one.name, judged));
        }
    }
    // Last, since its command is a push of all that the others let through.
    push.refusals.extend(
        own_refs
            .first()
            .map(|update| own_ref(gate.repo(), update, remote, policy.mode)),
    );
    Ok(push)
}

pub fn short(name: &str) -> &str {
    name.strip_prefix("refs/heads/")
        .or(name.strip_prefix("refs/"))
        .unwrap_or(name)
}

/// A ref's name as `--to` takes it.
pub fn as_typed(name: &str) -> String {
    name.strip_prefix("refs/heads/")
        .filter(|branch| !branch.starts_with('-'))
        .unwrap_or(name)
        .to_owned()
}

fn own_ref(repo: &Repo, update: &Update, remote: &str, mode: GateMode) -> Refusal {
    let is_a_mirror = repo.config(&format!("remote.{remote}.mirror")).is_some();
    let cause = Cause::OwnRef {
        remote: remote.into(),
        is_a_mirror,
    };
    Refusal {
        name: update.local.clone(),
        cause,
        enforced: mode == GateMode::Block,
    }
}

impl Gate {
    /// One refusal stands for the whole push, since one command cures it.
    fn refuse_for(&self, lost: &Rc<LostTrunk>, updates: &[Update]) -> Result<Option<Refusal>> {
        let policies = self.possible_policies(lost)?;
        let is_exempt = |name: &str| {
            policies
                .iter()
                .all(|own| own.exempt_refs.matches_name(name))
        };
        let gated = updates
            .iter()
            .find(|one| one.brings_code() && !is_exempt(&one.remote_ref));
        Ok(gated.map(|update| Refusal {
            name: short(&update.remote_ref).into(),
            cause: Cause::LostTrunk(lost.clone()),
            enforced: policies.iter().any(|own| own.mode == GateMode::Block),
        }))
    }

    /// The updates that the policy does not exempt.
    pub(super) fn gated<'a>(&self, updates: &'a [Update]) -> impl Iterator<Item = &'a Update> {
        updates.iter().filter(|one| {
            one.brings_code() && !self.policy().gate.exempt_refs.matches_name(&one.remote_ref)
        })
    }

    /// The updates that lead to a commit. What there is to say of the others, and of tags, goes into `push`.
    pub(super) fn commits_pushed<'a>(
        &self,
        updates: &[&'a Update],
        push: &mut Push,
    ) -> Result<Vec<Pushed<'a>>> {
        let mut pushed = Vec::new();
        for &update in updates {
            let Update {
                local,
                remote_ref: name,
                ..
            } = update;
            push.refusals.extend(self.refuse_tag(update)?);
            match update
                .new
                .map_or(Ok(Peeled::Missing), |id| self.repo().peel(id))?
            {
                Peeled::Commit(tip) => pushed.push(Pushed {
                    name,
                    local,
                    tip,
                    old: self.repo().commit_of(update.old)?,
                }),
                Peeled::Other => push.warnings.push(format!(
                    "{name} is not a commit, and goes through unreviewed"
                )),
                Peeled::Missing => {
                    return Err(Error::usage(format!("cannot find what {local} points at")));
                }
            }
        }
        self.without_tags_below(pushed)
    }

    /// A tag below another ref of the push brings no commit of its own, and stands or falls with that ref.
    fn without_tags_below<'a>(&self, mut pushed: Vec<Pushed<'a>>) -> Result<Vec<Pushed<'a>>> {
        let is_plain_tag = |one: &Pushed<'_>| {
            one.name.starts_with("refs/tags/")
                && !self.policy().gate.audit_refs.matches_name(one.name)
                && !self.policy().gate.trusted.matches(one.name)
        };
        if pushed.len() > 1 && pushed.iter().any(is_plain_tag) {
            let tips = pushed.iter().map(|one| one.tip).collect_vec();
            let unpublished = self.unpublished(&tips, self.policy(), None)?;
            let below: HashSet<&CommitId> = unpublished
                .0
                .values()
                .flat_map(|commit| &commit.parents)
                .collect();
            // The remote may take a tag and reject the ref above it, and the tag may be below the fix of a finding.
            let flagged = self.store().on_commits(
                self.history
                    .lookup(Key::any_finding(), usize::MAX)?
                    .into_iter()
                    .filter(|&id| unpublished.get(id).is_some()),
            )?;
            let mut findings = flagged
                .iter()
                .filter_map(|record| record.report())
                .flat_map(|report| &report.findings);
            if !findings.any(|finding| finding.blocks() && !finding.is_a_secret()) {
                pushed.retain(|one| !is_plain_tag(one) || !below.contains(&one.tip));
            }
        }
        Ok(pushed)
    }

    fn fix_on(&self, commit: CommitId) -> Result<Option<CommitId>> {
        Ok(self
            .store()
            .records(commit)?
            .iter()
            .filter_map(|record| record.attempt())
            .filter(|attempt| attempt.status != AttemptStatus::Proven)
            .find_map(|attempt| attempt.fix))
    }

    /// The `members` of one group that may not go through. What there is to say of the others goes into `push`.
    pub(super) fn not_passing<'a>(
        &self,
        pushed: &[Pushed<'a>],
        members: &[usize],
        push: &mut Push,
    ) -> Result<Vec<NotPassing<'a>>> {
        let judgements = self.judge_all(members.iter().map(|&at| pushed[at].tip))?;
        let mut found = Vec::new();
        for one in members.iter().map(|&at| pushed[at]) {
            let judgement = &judgements[&one.tip];
            let unaudited = self.lacks_an_audit(judgement, one.name)?;
            if unaudited.is_some() || !judgement.verdict.is_signed_off() {
                found.push((one, judgement.clone(), unaudited));
            } else if judgement.verdict.is_untested() {
                push.warnings.push(format!(
                    "{} was reviewed, but {:.7} was not tested as it is now; that is left to CI",
                    short(one.name),
                    one.tip
                ));
            }
        }
        Ok(found)
    }

    /// Judged again, since `judge_all` may count less as published than `audit` does.
    pub fn lacks_an_audit(&self, judgement: &Judgement, name: &str) -> Result<Option<Unaudited>> {
        if !judgement.needs_an_audit(name) {
            return Ok(None);
        }
        self.unaudited(&self.judge(judgement.verdict.head)?)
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
        let named = gate
            .remote
            .clone()
            .filter(|remote| gate.refs == Refs::Tracking || repo.pushes_elsewhere(remote, None));
        let remote =
            (named != usual).then(|| named.unwrap_or_else(|| Destination::ELSEWHERE.into()));
        let published =
            gate.published_tips(&judgement.in_force.policy, gate.destination.to.as_deref())?;
        Ok(Self {
            head: repo.try_resolve("HEAD")?,
            remote,
            published,
        })
    }

    fn address(&self, gate: &Gate, pushed: Pushed<'_>, judgement: &Judgement) -> Result<Address> {
        let Pushed {
            name,
            local,
            tip,
            old,
        } = pushed;
        let branch = local.strip_prefix("refs/heads/");
        let names_it = |name: &&str| {
            !name.starts_with('-')
                && gate
                    .repo()
                    .try_resolve(name)
                    .is_ok_and(|id| id == Some(tip))
        };
        let head = (self.head != Some(tip)).then(|| {
            branch
                .filter(names_it)
                .map_or_else(|| format!("{tip:.12}"), str::to_owned)
        });

        // The ref is named only where a command that assumed another would count other commits as published, or
        // another run of the tests.
        let implied = gate.implied_ref(head.as_deref());
        let mut to = None;
        if gate.protected(implied.as_deref()) != gate.destination.to.as_deref() {
            let assumed =
                gate.unpublished(&[tip], &judgement.in_force.policy, implied.as_deref())?;
            if assumed.between(&[], tip).commits != judgement.verdict.range.commits
                || judgement.verdict.awaits_tests()
            {
                to = Some(as_typed(name));
            }
        }
        let since = old
            .filter(|old| !self.published.contains(old))
            .into_iter()
            .collect();
        Ok(Address {
            story: None,
            head,
            remote: self.remote.clone(),
            to,
            since,
        })
    }
}
