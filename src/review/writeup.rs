//! A change's whole account, for readers other than its author: the verdict, and how it was reached.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Change, ShownFinding, ShownGap, Subject, Summary};
use crate::base::{CommitId, Result};
use crate::gate::Judgement;
use crate::rules::{Attempt, AttemptStatus, Fact, History, Round};

#[derive(Serialize, JsonSchema)]
pub struct Writeup {
    #[serde(flatten)]
    pub summary: Summary,
    /// The story's passes that bear on this change, in order.
    pub rounds: Vec<Round>,
    /// The fixers' attempts that became commits of it.
    pub fixes: Vec<Attempt>,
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
        let verdict = &summary.judgement.verdict;
        for record in verdict.records() {
            let beside = subject.gate.store().records(record.commit())?;
            let reports = record.pass().into_iter().flat_map(|pass| pass.reports_in(&beside));
            summary.unchecked.extend(reports.flat_map(|report| report.unchecked.clone()));
        }
        let repo = subject.gate.repo();
        let raised_on = verdict.findings.iter().map(|state| state.commit);
        let mut own: HashSet<CommitId> = verdict.range.commits.iter().copied().chain(raised_on).collect();
        // After a rewrite, the commits that were reviewed are no longer among the change's own, and may be gone.
        for record in verdict.chain.iter().flat_map(|link| &link.through) {
            let spanned =
                record.span().and_then(|span| repo.unpublished(&[record.commit()], span.base.as_slice()).ok());
            own.extend(spanned.into_iter().flat_map(|commits| commits.0.into_keys()).chain([record.commit()]));
        }
        let all = subject.rounds()?;
        let series = all.finished.into_iter().chain([all.passes]);
        let rounds = series.filter(|passes| passes.iter().any(|pass| own.contains(&pass.head))).flatten().collect();
        let mut records = subject.gate.store().of_story(&subject.identity.story)?;
        records.sort_by(|a, b| a.event.at.cmp(&b.event.at));
        let fixes = records.iter().filter_map(|record| match &record.event.fact {
            Fact::Attempt(attempt) if matches!(attempt.status, AttemptStatus::Kept | AttemptStatus::Waiting) => {
                attempt.fix.is_some_and(|fix| own.contains(&fix)).then(|| attempt.clone())
            }
            _ => None,
        });
        Ok(Self { fixes: fixes.collect(), rounds, summary })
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
        let Judgement { verdict, rules, .. } = &self.summary.judgement;
        Change::since(gate, &rules.policy, gate.history.base_of(&verdict.range)?, gate.history.tree(verdict.head)?)
    }
}
