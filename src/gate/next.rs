//! The command that a refusal prints: the one step that moves a commit towards its sign-off.

use schemars::JsonSchema;
use serde::Serialize;

use super::Gate;
use crate::agent::Agent;
use crate::base::{CommitId, FindingId, Result, shell_word};
use crate::rules::{History, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Actor {
    Anyone,
    /// Only a person's decision can go on from here.
    Owner,
}

#[derive(Clone, Debug)]
pub struct Next {
    pub command: String,
    pub actor: Actor,
}

impl Next {
    pub fn anyone(command: String) -> Self {
        Self { command, actor: Actor::Anyone }
    }

    pub fn owner(command: String) -> Self {
        Self { command, actor: Actor::Owner }
    }
}

/// How a command that is run in the current folder names the commit and the destination in question.
#[derive(Clone, Debug, Default)]
pub struct Address {
    pub story: Option<String>,
    /// Where the commit is not the checked-out one.
    pub head: Option<String>,
    pub remote: Option<String>,
    /// The ref that the push is for, where the command would take it for another.
    pub to: Option<String>,
    pub since: Vec<CommitId>,
}

impl Address {
    /// `git redteam VERB`, with the flags that point it at this commit.
    pub fn command(&self, verb: &str) -> String {
        let named = [("story", &self.story), ("head", &self.head), ("remote", &self.remote), ("to", &self.to)];
        let named =
            named.into_iter().filter_map(|(flag, value)| Some(format!(" --{flag} {}", shell_word(value.as_ref()?))));
        let since = self.since.iter().map(|commit| format!(" --since {commit:.12}"));
        format!("git redteam {verb}{}", named.chain(since).collect::<String>())
    }
}

impl Gate {
    /// How to rewrite the history from `oldest` on. `None` where that is too much to advise.
    fn rewrite_from(&self, oldest: CommitId, verdict: &Verdict, address: &Address) -> Result<Option<Next>> {
        const MOST_COMMITS: usize = 200;
        let parent = self.history.commit(oldest)?.parents.first().copied();
        let rewritten = self.repo().some_unpublished(&[verdict.head], parent.as_slice(), usize::MAX)?;
        let own = Vec::from_iter(verdict.range.commits.iter().filter_map(|&id| rewritten.get(id)));
        if own.len() > MOST_COMMITS {
            return Ok(None);
        }
        let command = if own.iter().all(|commit| commit.parents.len() < 2) {
            let branch = address.head.as_deref().map(|head| format!(" {}", shell_word(head))).unwrap_or_default();
            format!("git rebase --interactive {}{branch}", parent.map_or("--root".into(), |id| format!("{id:.12}")))
        } else {
            // A rebase drops what a merge commit has added. This stages the whole change on a new branch instead.
            let head = verdict.head;
            let mut names = (1..).map(|n| format!("rewrite-{head:.7}-{n}"));
            let name = names.find(|name| !self.repo().has_ref(&format!("refs/heads/{name}"))).unwrap_or_default();
            match self.history.base_of(&verdict.range)? {
                Some(base) => {
                    format!("git switch --create {name} {head:.12} && git reset --soft {base:.12}")
                }
                None => format!("git checkout --orphan {name} {head:.12}"),
            }
        };
        Ok(Some(Next::anyone(command)))
    }

    /// `None` for a commit that is signed off.
    pub fn next(&self, verdict: &Verdict, address: &Address) -> Result<Option<Next>> {
        let anyone = |command| Ok(Some(Next::anyone(command)));
        let show = |id: FindingId| address.command(&format!("show {}", id.short()));
        // Another person's branch is theirs to fix.
        if verdict.is_blocked()
            && !verdict.needs_a_review()
            && address.head.as_deref().is_some_and(|name| self.repo().is_tracking(name))
        {
            return anyone(address.command("show --format markdown"));
        }
        // Rewriting a secret out of the history is not ours to do.
        let secret_in =
            |commit| verdict.blocking().find(|state| state.finding.origin == crate::rules::Origin::Secret(commit));
        if let Some(&oldest) = verdict.range.commits.iter().rev().find(|&&commit| secret_in(commit).is_some()) {
            let secret = secret_in(oldest);
            return Ok(self
                .rewrite_from(oldest, verdict, address)?
                .or(secret.map(|state| Next::owner(show(state.finding.id)))));
        }
        if verdict.needs_a_review() {
            return anyone(address.command("review"));
        }
        if let Some(state) = verdict.blocking().find(|state| state.finding.architectural) {
            return Ok(Some(Next::owner(show(state.finding.id))));
        }
        if let Some(state) = verdict.blocking().next() {
            let has_fixer = Agent::fixer(&self.personal.settings).is_some();
            return anyone(if has_fixer { address.command("loop") } else { show(state.finding.id) });
        }
        Ok(verdict.open_gaps().next().map(|gap| Next::owner(show(gap.id))))
    }
}
