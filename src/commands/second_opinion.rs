//! A sample of sign-offs goes to another reviewer, whose word is only advice.

use std::sync::Arc;
use std::time::Instant;

use super::scratch_repo::ScratchRepo;
use super::{Outcome, Summary};
use crate::agent::{Agent, Budget};
use crate::base::{Error, Notify, Result, TreeId, decode_lossy, digest, interrupt};
use crate::config::Personal;
use crate::git::Repo;
use crate::review::{ReviewContext, Subject};
use crate::rules::{Finding, History, Origin};
use crate::store::{Opinion, Opinions};

const DEADLINE_SECS: u64 = 900;

fn is_sampled(tree: TreeId, percent: u8) -> bool {
    let [a, b, c, d, ..] = digest(&[b"second opinion", tree.as_bytes()]);
    u32::from_le_bytes([a, b, c, d]) % 100 < u32::from(percent)
}

/// What to ask, if this command's reviewers have signed off a tree that is in the sample.
pub fn due(
    cx: &ReviewContext<'_>,
    subject: &Subject,
    summary: &Summary,
) -> Result<Option<Opinion>> {
    let settings = &subject.gate.personal.settings;
    let judgement = &summary.judgement;
    let Some(second) = settings.roles.second_opinion.clone() else {
        return Ok(None);
    };
    let tree = subject.gate.history.tree(summary.head)?;
    let is_new = summary.outcome() == Outcome::SignedOff && summary.cost.calls > 0;
    if !is_new || !is_sampled(tree, settings.limits.second_opinion_percent) {
        return Ok(None);
    }
    let first: Vec<String> = cx
        .roles
        .adversaries
        .iter()
        .map(|agent| agent.name.clone())
        .collect();
    if first.contains(&second) {
        return Err(Error::usage(format!(
            "roles.second_opinion names {second}, who gave the first"
        )));
    }
    Agent::named(settings, &second)?;
    Ok(Some(Opinion {
        v: 1,
        head: summary.head,
        base_tree: subject
            .gate
            .history
            .tree_of(judgement.verdict.range.boundary.first().copied())?,
        tree,
        policy: judgement.in_force.file.as_deref().map(decode_lossy),
        first,
        second,
        known: judgement
            .verdict
            .findings
            .iter()
            .map(|state| state.finding.clone())
            .collect(),
        objections: None,
        calls: Vec::new(),
    }))
}

/// In the background process.
pub fn give(repo: &Repo, mut opinion: Opinion, notify: &dyn Notify) -> Result<()> {
    let opinions = Opinions::of(&repo.state_dir());
    let mut limits = Personal::load(&repo.state_dir())?.settings.limits;
    let started = Instant::now();
    let most = limits.max_secs.unwrap_or(DEADLINE_SECS).min(DEADLINE_SECS);
    limits.max_secs = Some(most);
    interrupt::raise_when(move || started.elapsed().as_secs() >= most);
    // Turns of its own, so that no review ever waits for it.
    let budget = Arc::new(Budget::new(limits, opinions.0.clone()));
    let scratch = ScratchRepo::new(
        repo,
        opinion.policy.as_deref().map(str::as_bytes),
        (opinion.base_tree, &[]),
        opinion.tree,
    )?;
    let (states, _) = scratch.review(Some(&opinion.second), &budget, notify)?;
    let is_news = |new: &Finding| {
        new.origin == Origin::Reviewer && !opinion.known.iter().any(|known| known.resembles(new))
    };
    opinion.objections = states.as_ref().ok().map(|states| {
        let blocking = states.iter().filter(|state| state.blocks());
        blocking
            .map(|state| state.finding.clone())
            .filter(is_news)
            .collect()
    });
    opinion.calls = budget.calls();
    opinions.save(&opinion)?;
    states.map(drop)
}
