//! A change's whole account, for readers other than its author: the verdict, and how it was reached.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::Summary;
use crate::base::{CommitId, Result};
use crate::gate::{Behind, Judgement};
use crate::review::{Change, ShownFinding, ShownGap, ShownLink, Subject};
use crate::rules::{
    Attempt, AttemptStatus, Fact, FindingState, History, Link, Round, Verdict, trailers,
};

#[derive(Serialize, JsonSchema)]
pub struct Writeup {
    #[serde(flatten)]
    pub summary: Summary,
    /// The story's passes that bear on this change, in order.
    pub rounds: Vec<Round>,
    /// The fixers' attempts that became commits of it.
    pub fixes: Vec<Attempt>,
    /// For a published commit in the middle of a reviewed range: later commits edited its lines before the review.
    pub edited_before_review: bool,
    /// The reviews of a published commit, which `chain` then names.
    #[serde(skip)]
    pub behind: Option<Behind>,
}

impl Subject {
    /// The commit as a pull request brings it: only `base`, else the trunk, counts as published. So its reviews are
    /// still told of once its branch has been pushed.
    pub fn judge_as_proposed(&self, base: Option<CommitId>) -> Result<Judgement> {
        let judgement = self.judge()?;
        match base.or(self.gate.trunk().and_then(|trunk| trunk.commit)) {
            Some(base) => self.gate.judge_from(Some(base), &judgement),
            None => Ok(judgement),
        }
    }
}

impl Writeup {
    pub fn of(subject: &Subject, mut summary: Summary) -> Result<Self> {
        let behind = subject.gate.behind_published(&summary.judgement)?;
        if let Some(behind) = &behind {
            tell_of(behind, subject, &mut summary)?;
        }
        let judgement = behind
            .as_ref()
            .map_or(&summary.judgement, |own| &own.judgement);
        let verdict = &judgement.verdict;
        for record in verdict.records() {
            let beside = subject.gate.store().records(record.commit())?;
            let reports = record
                .pass()
                .into_iter()
                .flat_map(|pass| pass.reports_in(&beside));
            summary
                .unchecked
                .extend(reports.flat_map(|report| report.unchecked.clone()));
        }
        let repo = subject.gate.repo();
        let raised_on = verdict.findings.iter().map(|state| state.commit);
        let mut own: HashSet<CommitId> = verdict
            .range
            .commits
            .iter()
            .copied()
            .chain(raised_on)
            .collect();
        // After a rewrite, the commits that were reviewed are no longer among the change's own, and may be gone.
        for record in verdict.chain.iter().flat_map(|link| &link.through) {
            let spanned = record.span().and_then(|span| {
                repo.unpublished(&[record.commit()], span.base.as_slice())
                    .ok()
            });
            own.extend(
                spanned
                    .into_iter()
                    .flat_map(|commits| commits.0.into_keys())
                    .chain([record.commit()]),
            );
        }
        let all = subject.rounds()?;
        let series = all.finished.into_iter().chain([all.passes]);
        let rounds = series
            .filter(|passes| passes.iter().any(|pass| own.contains(&pass.head)))
            .flatten()
            .collect();
        let fixes = fixes_in(subject, verdict, &own)?;
        Ok(Self {
            fixes,
            rounds,
            summary,
            edited_before_review: behind.as_ref().is_some_and(|own| own.was_edited),
            behind,
        })
    }

    /// The verdict that `coverage` and `gaps` come from.
    pub fn told_of(&self) -> &Verdict {
        match &self.behind {
            Some(behind) => &behind.judgement.verdict,
            None => &self.summary.judgement.verdict,
        }
    }

    /// The links that `chain` names.
    pub fn links(&self) -> &[Rc<Link>] {
        match &self.behind {
            Some(behind) => &behind.links,
            None => &self.summary.judgement.verdict.chain,
        }
    }

    /// Leaves only this finding, as it stands on this commit if it does.
    pub fn keep_finding(&mut self, elsewhere: ShownFinding) {
        let id = elsewhere.finding.id;
        let Summary { findings, gaps, .. } = &mut self.summary;
        let here = findings.drain(..).find(|shown| shown.finding.id == id);
        *findings = vec![here.unwrap_or(elsewhere)];
        gaps.clear();
        self.fixes.retain(|attempt| attempt.target == id.short());
    }

    pub fn keep_gap(&mut self, gap: ShownGap) {
        self.summary.findings = Vec::new();
        self.summary.gaps = vec![gap];
        self.fixes = Vec::new();
    }

    /// The diff from what is published, with secrets masked.
    pub fn change(&self, subject: &Subject) -> Result<Change> {
        let gate = &subject.gate;
        let Judgement {
            verdict, in_force, ..
        } = &self.summary.judgement;
        Change::since(
            gate,
            &in_force.policy,
            gate.history.base_of(&verdict.range)?,
            gate.history.tree(verdict.head)?,
        )
    }
}

/// The gate asks nothing of a published commit, so its summary names no review until it is given these.
fn tell_of(behind: &Behind, subject: &Subject, summary: &mut Summary) -> Result<()> {
    let gate = &subject.gate;
    let verdict = &behind.judgement.verdict;
    let shown = |link: &Rc<Link>| ShownLink::of(link, &behind.judgement);
    summary.chain = behind.links.iter().map(shown).collect();
    summary.base = summary.chain.first().and_then(|link| link.base);
    summary.assurance = behind.assurance();
    summary.coverage = verdict.coverage();
    let last_pass = behind.records().filter_map(|record| record.pass()).last();
    summary.cycle = last_pass.map(|pass| pass.cycle.clone());
    summary.gaps = verdict.gaps.iter().map(ShownGap::of).collect();
    // What was raised on this very tree is listed already.
    for state in &verdict.findings {
        if summary
            .judgement
            .verdict
            .state_of(state.finding.id)
            .is_none()
        {
            summary
                .findings
                .push(ShownFinding::of(gate, verdict, state)?);
        }
    }
    summary.findings.sort_by_key(|shown| !shown.blocks());
    Ok(())
}

/// The attempts that became commits of the change, each with the commit that it now is. `own` are the change's
/// commits, before a rewrite and after it.
fn fixes_in(subject: &Subject, verdict: &Verdict, own: &HashSet<CommitId>) -> Result<Vec<Attempt>> {
    let gate = &subject.gate;
    // A teammate may have the branch under another name.
    let on_own = gate.store().on_commits(own.iter().copied())?;
    let stories: BTreeSet<&str> = on_own
        .iter()
        .filter_map(|record| record.story())
        .chain([&*subject.identity.story])
        .collect();
    let mut records = Vec::new();
    for story in stories {
        records.extend(gate.store().of_story(story)?);
    }
    let messages: Vec<_> = verdict
        .range
        .commits
        .iter()
        .map(|&id| gate.repo().message(id).map(|text| (id, text)))
        .try_collect()?;

    let mut fixes = Vec::new();
    for record in records
        .iter()
        .unique_by(|record| record.id)
        .sorted_by_key(|record| &record.event.at)
    {
        let Fact::Attempt(attempt) = &record.event.fact else {
            continue;
        };
        let Some(made) = attempt
            .fix
            .filter(|_| attempt.status != AttemptStatus::Proven)
        else {
            continue;
        };
        let now = messages
            .iter()
            .find(|(id, message)| *id == made || trailers::names(message, attempt))
            .map(|(id, _)| *id);
        // A new message may have dropped the trailers. The ruling that closes the finding is still on the old commit.
        let rulings = gate.store().records(made)?;
        let closes = |state: &FindingState| {
            rulings
                .iter()
                .any(|record| Some(record.id) == state.fixed_by)
        };
        if own.contains(&made)
            || verdict.findings.iter().any(closes)
            || (now.is_some() && own.contains(&record.commit()))
        {
            let is_unchanged = verdict.range.commits.contains(&made);
            fixes.push(Attempt {
                fix: now.filter(|_| !is_unchanged).or(Some(made)),
                ..attempt.clone()
            });
        }
    }
    Ok(fixes)
}
