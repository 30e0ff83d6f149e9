//! The last release: the latest tag behind a commit that the destination has.
//!
//! A tag that is only here may have been refused, or never meant to leave. So a server reads its own tags, and a
//! clone reads what the remote listed when it was last asked. Where that is too little, an audit only grows.

use std::collections::HashMap;

use super::{Gate, Refs};
use crate::base::{CommitId, Result};
use crate::rules::GatePolicy;
use crate::store::remote_tags::{self, Tags};

#[derive(Clone)]
pub struct Release {
    /// Without `refs/tags/`.
    pub name: String,
    pub commit: CommitId,
}

/// Whether `gate.audit_refs` is meant for tags. `v*` is, and a plain name such as `main` is a branch's.
pub(super) fn audits_tags(policy: &GatePolicy) -> bool {
    Vec::from(policy.audit_refs.clone()).iter().any(|pattern| {
        pattern.starts_with("refs/tags")
            || (!pattern.starts_with("refs/heads") && pattern.contains(['*', '?', '[', '{']))
    })
}

impl Gate {
    /// Uses the network, so it is not for the hook. A server's or CI's `next:` line names no remote, but the push
    /// that follows it goes to the usual one, whose releases the hook must then know.
    pub fn ask_for_releases(&self) -> Result<()> {
        let repo = self.repo();
        let usual = || repo.push_remote(repo.branch().as_deref());
        let Some(remote) = self.remote.clone().or_else(usual) else {
            return Ok(());
        };
        remote_tags::save(repo, &repo.push_address(&remote), &repo.tags_on(&remote)?)
    }

    /// `None` in a clone that has not asked.
    pub(super) fn published_tags(&self) -> Result<Option<Tags>> {
        let repo = self.repo();
        if self.refs != Refs::Own {
            return Ok(match &self.remote {
                Some(remote) => remote_tags::load(repo, &repo.push_address(remote)),
                None => Some(Tags::new()),
            });
        }
        let mut tags = Tags::new();
        for (name, id) in repo.references("refs/tags/")? {
            if let Some(commit) = repo.peel(id)?.commit() {
                tags.insert(name, commit);
            }
        }
        Ok(Some(tags))
    }

    /// Where some tags need an audit, the others are no releases: anyone could push one, and so skip what is behind it.
    pub(super) fn last_release(
        &self,
        head: CommitId,
        policy: &GatePolicy,
    ) -> Result<Option<Release>> {
        let any_will_do = !audits_tags(policy);
        let mut names = HashMap::new();
        for (name, commit) in self.published_tags()?.unwrap_or_default() {
            if commit != head
                && (any_will_do || policy.audit_refs.matches_name(&name))
                && !policy.exempt_refs.matches_name(&name)
            {
                names.insert(commit, name);
            }
        }
        if names.is_empty() {
            return Ok(None);
        }
        let latest = self
            .repo()
            .latest_ancestor(head, |commit| names.contains_key(&commit))?;
        Ok(latest.map(|commit| Release {
            name: names[&commit].trim_start_matches("refs/tags/").into(),
            commit,
        }))
    }
}
