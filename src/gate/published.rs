//! What counts as published, which depends on the repository and the ref that a push is for.
//!
//! The trunk and the refs of `gate.trusted` are *protected*: for a push to one of them, a side branch has
//! published nothing. A trusted ref is held to that rule too, or it would pass a side branch on to the trunk.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::{Gate, Judgement, short};
use crate::base::{CommitId, ObjectId, Result};
use crate::rules::{History, Policy, Unpublished, full_name};

/// Where a push goes.
#[derive(Clone, Debug, Default)]
pub struct Destination {
    /// A remote's name or an address. `None`: where a plain `git push` goes.
    pub remote: Option<String>,
    /// The address that git is pushing to. `None`: the remote's own.
    pub url: Option<String>,
    /// The full name of the ref there. `None` stands for any side branch.
    pub to: Option<String>,
    /// Commits that it is known to have, whatever the tracking refs say.
    pub has: Vec<CommitId>,
}

impl Destination {
    /// Stands for an address that is none of the remotes.
    pub const ELSEWHERE: &str = "none";
}

/// Which refs tell what the destination has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Refs {
    /// The remote's tracking refs.
    Tracking,
    /// On a server, its own branches and tags.
    Own,
    /// None do: there is no remote, or its push address is another repository.
    Unknown,
}

/// A ref of a push.
#[derive(Clone, Copy)]
pub struct Pushed<'a> {
    /// Its full name at the destination, and what was typed for it here.
    pub name: &'a str,
    pub local: &'a str,
    pub tip: CommitId,
    pub old: Option<CommitId>,
}

impl Gate {
    /// The trunk's policy, else the person's own.
    pub fn policy(&self) -> &Policy {
        self.trunk()
            .map_or(&self.personal.policy, |trunk| &trunk.policy)
    }

    /// The trunk's commit, if it counts as published.
    pub(super) fn published_trunk(&self) -> Option<CommitId> {
        self.trunk().filter(|_| self.counts_trunk)?.commit
    }

    /// The branch that `gate.trunk` names, without its remote.
    fn named_trunk(&self) -> Option<String> {
        let named = self.policy().gate.trunk.as_deref()?;
        let named = named
            .trim_start_matches("refs/remotes/")
            .trim_start_matches("refs/heads/");
        let named = &self.repo().followed(named);
        let remotes = self.repo().remotes();
        let branch = match self.refs {
            // A server does not know what its clones call it.
            Refs::Own
                if self
                    .repo()
                    .reference(&full_name(named))
                    .is_ok_and(|id| id.is_none()) =>
            {
                named.split_once('/').map(|(_, branch)| branch)
            }
            Refs::Own => None,
            _ => remotes
                .iter()
                .rev()
                .find_map(|remote| named.strip_prefix(remote)?.strip_prefix('/')),
        };
        Some(full_name(branch.unwrap_or(named)))
    }

    /// The full name of the trunk at the destination.
    pub fn trunk_ref(&self) -> String {
        let defaults = self.default_branch.full_names();
        let name = self
            .trunk()
            .and_then(|trunk| trunk.trunk.as_deref())
            .unwrap_or_default();
        let found = defaults
            .iter()
            .find(|default| name.ends_with(&format!("/{}", short(default))));
        self.named_trunk()
            .unwrap_or_else(|| found.unwrap_or(&defaults[0]).clone())
    }

    /// Tells a protected ref from a side branch, by its full name.
    fn protection(&self) -> impl Fn(&str) -> bool {
        let mut trunks = self.default_branch.full_names();
        trunks.extend(self.named_trunk());
        move |name| {
            trunks.iter().any(|trunk| trunk == name) || self.policy().gate.trusted.matches(name)
        }
    }

    /// `to`, if that ref is protected.
    pub fn protected<'a>(&self, to: Option<&'a str>) -> Option<&'a str> {
        to.filter(|name| self.protection()(name))
    }

    /// The ref that a command about `revision` is for, when it names none. A branch goes where `git push` sends it,
    /// and a tracking ref, which is pushed already, goes to the trunk.
    pub fn implied_ref(&self, revision: Option<&str>) -> Option<String> {
        let repo = self.repo();
        let revision = revision.unwrap_or("HEAD");
        let Some(name) = repo.ref_named(revision) else {
            let names = ["", "refs/", "refs/remotes/"].map(|prefix| format!("{prefix}{revision}"));
            let exists = |name: &String| repo.has_ref(name);
            let is_tracking = names
                .iter()
                .any(|name| name.starts_with("refs/remotes/") && exists(name));
            return is_tracking.then(|| self.trunk_ref());
        };
        if name.starts_with("refs/remotes/") {
            return Some(self.trunk_ref());
        }
        let follows_upstream = matches!(
            repo.config("push.default").as_deref(),
            Some("upstream" | "tracking")
        );
        let branch = name
            .strip_prefix("refs/heads/")
            .filter(|_| follows_upstream);
        let upstream = branch.and_then(|branch| repo.config(&format!("branch.{branch}.merge")));
        Some(upstream.unwrap_or(name))
    }

    /// The refs of a push that can be judged together, by their places in `pushed`, and the destination of each
    /// group. A protected ref stands alone, so that it borrows no other ref's old tip.
    pub fn groups(&self, pushed: &[Pushed<'_>]) -> Vec<(Destination, Vec<usize>)> {
        let is_protected = self.protection();
        let mut groups: BTreeMap<Option<&str>, Vec<usize>> = BTreeMap::new();
        for (at, one) in pushed.iter().enumerate() {
            groups
                .entry(Some(one.name).filter(|name| is_protected(name)))
                .or_default()
                .push(at);
        }
        let with_destination = |(to, members): (Option<&str>, Vec<usize>)| {
            let has: BTreeSet<CommitId> = members.iter().filter_map(|&at| pushed[at].old).collect();
            let to = to.map(str::to_owned);
            (
                Destination {
                    to,
                    has: Vec::from_iter(has),
                    ..self.destination.clone()
                },
                members,
            )
        };
        groups.into_iter().map(with_destination).collect()
    }

    /// The destination's refs as far as they are known, by their full names there.
    fn known_refs(&self) -> Result<Vec<(String, ObjectId)>> {
        let repo = self.repo();
        let remote = match (self.refs, &self.remote) {
            (Refs::Own, _) => {
                return Ok([
                    repo.references("refs/heads/")?,
                    repo.references("refs/tags/")?,
                ]
                .concat());
            }
            (Refs::Tracking, Some(remote)) => remote,
            _ => return Ok(Vec::new()),
        };
        let prefix = format!("refs/remotes/{remote}/");
        // A remote named `origin/old` keeps its refs among origin's.
        let others: Vec<String> = repo
            .remotes()
            .iter()
            .map(|name| format!("refs/remotes/{name}/"))
            .collect();
        let foreign = |name: &str| {
            others
                .iter()
                .any(|other| other.len() > prefix.len() && name.starts_with(other))
        };
        let own = repo
            .references(&prefix)?
            .into_iter()
            .filter(|(name, _)| !foreign(name));
        Ok(own
            .map(|(name, id)| (name.replacen(&prefix, "refs/heads/", 1), id))
            .collect())
    }

    /// The tips of the refs that count as published for a push to `to`.
    pub(super) fn published_tips(
        &self,
        policy: &Policy,
        to: Option<&str>,
    ) -> Result<BTreeSet<CommitId>> {
        let protected = self.protected(to);
        // In a clone the trunk is counted apart, since it may be another remote's.
        let trunk = self.named_trunk().filter(|_| self.refs == Refs::Own);
        let counts = |name: &str| match protected {
            Some(own) => {
                name == own || Some(name) == trunk.as_deref() || policy.gate.trusted.matches(name)
            }
            None => true,
        };
        let mut tips = BTreeSet::from_iter(self.published_trunk());
        for (name, id) in self.known_refs()? {
            if counts(&name) && !policy.gate.exempt_refs.matches_name(&name) {
                tips.extend(self.repo().peel(id)?.commit());
            }
        }
        Ok(tips)
    }

    /// What a push of `tips` to `to` would publish.
    pub fn unpublished(
        &self,
        tips: &[CommitId],
        policy: &Policy,
        to: Option<&str>,
    ) -> Result<Rc<Unpublished>> {
        let mut published = self.published_tips(policy, to)?;
        published.extend(&self.destination.has);
        Ok(Rc::new(
            self.repo().unpublished(tips, &Vec::from_iter(published))?,
        ))
    }

    /// The published commit that the judged one's story starts from, however much of the story is on a side branch.
    pub fn story_base(&self, judgement: &Judgement) -> Result<Option<CommitId>> {
        let verdict = &judgement.verdict;
        if self.published_trunk().is_none() {
            return self.history.base_of(&verdict.range);
        }
        let unpublished = self.unpublished(
            &[verdict.head],
            &judgement.in_force.policy,
            Some(&self.trunk_ref()),
        )?;
        self.history
            .base_of(&unpublished.between(&[], verdict.head))
    }

    /// Says why commits that look published are not, where that is what keeps the judged commit back.
    pub(super) fn explain(&self, judgement: &mut Judgement) -> Result<()> {
        let verdict = &mut judgement.verdict;
        if verdict.is_signed_off() {
            return Ok(());
        }
        if let (Refs::Unknown, Some(remote), false) =
            (self.refs, &self.remote, verdict.is_covered())
        {
            let advice = match self.trunk().and_then(|trunk| trunk.trunk.as_deref()) {
                Some(trunk) if !self.counts_trunk => {
                    format!("; gate.trunk = \"{trunk}\" makes that branch count")
                }
                _ => String::new(),
            };
            verdict.objections.insert(format!(
                "{remote} pushes to another repository than it fetches from, so its tracking refs publish nothing{advice}"
            ));
        }
        if let Some(to) = self.protected(self.destination.to.as_deref()) {
            let on_no_branch =
                self.unpublished(&[verdict.head], &judgement.in_force.policy, None)?;
            let mut in_the_way = verdict.unreviewed.iter().chain([&verdict.head]);
            if in_the_way.any(|&id| {
                judgement.unpublished.get(id).is_some() && on_no_branch.get(id).is_none()
            }) {
                verdict.objections.insert(format!(
                    "some of these commits were pushed before, but for {} only the trunk and the refs of gate.trusted count as published",
                    short(to)
                ));
            }
        }
        Ok(())
    }
}
