//! Turning conclusions into rulings. One of `fixed` holds what it takes to tell later whether the fix is still there.

use super::{Conclusions, Turn, Verifier};
use crate::base::{EventId, Result, TreeId};
use crate::gate::Judgement;
use crate::review::Subject;
use crate::rules::findings::open::tip_of;
use crate::rules::{
    CommandRun, Conclusion, Decision, Fact, FindingState, History, Match, Origin, Ruling, Tip,
    edits, raises_named,
};

/// A fact, and the events that it comes after.
type Entry = (Fact, Vec<EventId>);

impl Verifier<'_> {
    /// Records that the subject's commit, which a fixer has made, closes the finding. The fix is all that has changed
    /// since `before`, and `judged` is the tree on which that was seen.
    pub fn record_fix(
        &self,
        state: &FindingState,
        fixed: Conclusion,
        before: TreeId,
        judged: TreeId,
    ) -> Result<()> {
        let history = &self.subject.gate.history;
        let Judgement {
            verdict, in_force, ..
        } = self.subject.judge_again()?;
        let fix = history.commit(verdict.head)?;
        let tip = tip_of(history, &in_force.policy, &verdict.range, fix.tree)?;
        // With the runs that were made on the draft.
        let state = verdict.state_of(state.finding.id).unwrap_or(state);
        let entry = fixed_ruling(self.subject, state, fixed, &tip, Some(before), judged)?;
        history.record_all(verdict.head, vec![entry]).map(drop)
    }
}

impl Turn<'_> {
    pub(super) fn record(&self, conclusions: Conclusions<'_>) -> Result<()> {
        if conclusions.is_empty() {
            return Ok(());
        }
        let tip = self.tip()?;
        let mut entries = Vec::new();
        for (state, conclusion) in conclusions {
            entries.push(match conclusion.result {
                Decision::Fixed if let Some(drafts) = self.drafts => {
                    (drafts.on_fixed)(state.finding.id, conclusion)?;
                    continue;
                }
                Decision::Fixed => {
                    // A check needs only its line.
                    let is_a_reviewers = state.finding.origin == Origin::Reviewer;
                    let before = is_a_reviewers
                        .then(|| self.tree_before_fix(state))
                        .transpose()?;
                    fixed_ruling(self.subject, state, conclusion, &tip, before, tip.tree)?
                }
                _ => (
                    Fact::Ruling(ruling(self.subject, state, conclusion, state.tree)?),
                    state.events.clone(),
                ),
            });
        }
        if !entries.is_empty() {
            let history = &self.subject.gate.history;
            history.record_all(self.subject.head(), entries)?;
        }
        Ok(())
    }

    /// The same for a model's answer. The command that comes with a confirmation is kept, to be run in the next turn.
    pub(super) fn record_answer(
        &self,
        state: &FindingState,
        conclusion: Conclusion,
        command: Option<String>,
    ) -> Result<()> {
        let Some(command) = command.filter(|_| conclusion.result.confirms()) else {
            return self.record(vec![(state, conclusion)]);
        };
        let mut after = state.events.clone();
        let said = Fact::Ruling(ruling(self.subject, state, conclusion, state.tree)?);
        after.push(self.subject.record(said, after.clone())?);
        self.subject
            .record(
                Fact::Run(CommandRun::offered(state.finding.id, state.tree, command)),
                after,
            )
            .map(drop)
    }

    pub(super) fn tip(&self) -> Result<Tip<'_>> {
        let Judgement {
            verdict, in_force, ..
        } = self.judgement;
        tip_of(
            &self.subject.gate.history,
            &in_force.policy,
            &verdict.range,
            self.tree,
        )
    }

    /// All that has changed since this tree counts as the fix. It is the flawed one; and where the author has edited
    /// the flawed file, what the trunk has gained is merged in, so that none of that is taken for the fix. Where the
    /// flawed commit is not in this clone, the whole change counts.
    pub(super) fn tree_before_fix(&self, state: &FindingState) -> Result<TreeId> {
        let history = &self.subject.gate.history;
        let base = self.subject.gate.story_base(self.judgement)?;
        let published = history.tree_of(base)?;
        if !history.repo.has(state.commit.as_bytes()) {
            return Ok(published);
        }
        let flawed = history.tree(state.commit)?;
        if let Some(base) = base
            && let [fork] = history.merge_bases(state.commit, base)?[..]
            && fork != state.commit
            && let Some(merged) = history.merge(history.tree(fork)?, published, flawed)?
            && merged.conflicts.is_empty()
            && history.entry_of(merged.tree, &state.finding)?
                != history.entry_of(self.tree, &state.finding)?
        {
            return Ok(merged.tree);
        }
        Ok(flawed)
    }
}

fn ruling(
    subject: &Subject,
    state: &FindingState,
    conclusion: Conclusion,
    tree: TreeId,
) -> Result<Ruling> {
    Ok(Ruling {
        tree,
        despite_a_fix: state.has_a_fix && conclusion.result.confirms(),
        ..subject.ruling(
            state.finding.id,
            conclusion.result,
            conclusion.by,
            conclusion.reason,
        )?
    })
}

fn fixed_ruling(
    subject: &Subject,
    state: &FindingState,
    fixed: Conclusion,
    tip: &Tip<'_>,
    before: Option<TreeId>,
    judged: TreeId,
) -> Result<Entry> {
    let finding = &state.finding;
    let is_a_reviewers = finding.origin == Origin::Reviewer;
    let mut after = state.events.clone();
    // The ruling makes the finding's other raises apply here, so it answers those too.
    if is_a_reviewers {
        after.extend(
            raises_named(tip.history, &[finding.id].into())?
                .iter()
                .filter_map(|raise| raise.event),
        );
        after.sort();
        after.dedup();
    }

    let matched = tip.sighting(finding)?.matched;
    let edits = before
        .map(|before| edits::of_fix(tip, before, finding, matched == Match::Doubtful))
        .transpose()?;
    let ruling = Ruling {
        blob: tip
            .history
            .entry_of(tip.tree, finding)?
            .map(|entry| entry.id),
        // The line may have been published on a side branch, and is then no less there.
        matched: Some(if is_a_reviewers && tip.has_the_line(finding)? {
            Match::Exact
        } else {
            matched
        }),
        edits: Some(edits.unwrap_or_default()),
        ..ruling(subject, state, fixed, judged)?
    };
    Ok((Fact::Ruling(ruling), after))
}
