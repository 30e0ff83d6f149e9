//! Whether an open finding is gone from a changed tree. A later clean pass closes nothing; only a proof does.

use super::Verifier;
use super::verifier::Question;
use crate::base::{EventId, Result, TreeId};
use crate::gate::Judgement;
use crate::review::Change;
use crate::review::findings::analysers;
use crate::review::findings::suite::{self, TestJob};
use crate::rules::findings::open::tip_of;
use crate::rules::{
    Decision, Fact, Finding, FindingState, History, Judge, Match, ReproRun, Ruling, Tip, edits, raises_named,
    rulings_on,
};
use std::collections::HashMap;

/// What was found out about one finding on one tree.
#[derive(Clone)]
pub struct Conclusion {
    pub result: Decision,
    pub by: Judge,
    pub reason: String,
    pub runs: Vec<ReproRun>,
    /// The command in `runs` is a proof.
    pub is_proof: bool,
    /// A verifier's command, which we have not run yet.
    pub repro: Option<String>,
}

impl Conclusion {
    pub fn new(result: Decision, by: Judge, reason: String) -> Self {
        Self { result, by, reason, runs: Vec::new(), is_proof: false, repro: None }
    }
}

impl Verifier<'_> {
    /// Rules on each open finding that the code has moved on from.
    pub fn recheck(&self, judgement: &Judgement) -> Result<()> {
        let history = &self.subject.gate.history;
        let verdict = &judgement.verdict;
        let due = verdict.findings.iter().filter(|state| state.recheck_due());
        let (by_check, others): (Vec<&FindingState>, Vec<&FindingState>) =
            due.partition(|state| state.finding.check.is_some());
        let tree = history.tree(verdict.head)?;
        let tip = tip_of(history, &judgement.in_force.policy, &verdict.range, tree)?;
        let ruling = |state: &FindingState, proof: Conclusion| match proof.result {
            Decision::Fixed => self.fixed_ruling(state, proof, &tip, self.tree_before_fix(judgement, state)?),
            _ => self.ruling_on(state, proof, tree),
        };
        // A check can close a thousand findings at once, so those rulings are recorded together.
        let proofs = by_check.iter().zip(self.by_checks(judgement, &by_check, tree)?);
        self.record_rulings(proofs.map(|(state, proof)| ruling(state, proof)).collect::<Result<_>>()?)?;
        self.examine(judgement, &others, tree, |state, proof| match proof.result {
            Decision::Fixed => self.record_rulings(vec![ruling(state, proof)?]),
            _ => self.rule(state, proof, tree),
        })
    }

    /// Closes the finding if that takes no model, as when the fix of another has mended it too. Says whether it did.
    pub fn close_without_a_call(&self, judgement: &Judgement, state: &FindingState) -> Result<bool> {
        let tree = self.subject.tree()?;
        let conclusion = match state.finding.check {
            _ if !state.recheck_due() => None,
            Some(_) => self.by_checks(judgement, &[state], tree)?.pop(),
            None => self.run_proofs(judgement, state, tree)?.and_then(|evidence| evidence.proof),
        };
        let Some(fixed) = conclusion.filter(|own| own.result == Decision::Fixed) else { return Ok(false) };
        self.record_fixed_by_hand(judgement, state, fixed).map(|()| true)
    }

    /// All that has changed since the finding was raised then counts as its fix.
    pub(super) fn record_fixed_by_hand(
        &self,
        judgement: &Judgement,
        state: &FindingState,
        fixed: Conclusion,
    ) -> Result<()> {
        let tip = tip_of(
            &self.subject.gate.history,
            &judgement.in_force.policy,
            &judgement.verdict.range,
            self.subject.tree()?,
        )?;
        self.record_rulings(vec![self.fixed_ruling(state, fixed, &tip, self.tree_before_fix(judgement, state)?)?])
    }

    /// Whether a fix, which is no commit yet, closes a finding.
    pub fn prove(&self, state: &FindingState, tree: TreeId) -> Result<Option<Conclusion>> {
        let earlier = rulings_on(&self.subject.gate.history, state.finding.id)?;
        let mut on_this_tree = earlier.iter().filter_map(|record| record.ruling()).filter(|ruling| ruling.tree == tree);
        if let Some(ruling) = on_this_tree.find(|ruling| ruling.result != Decision::Fixed && !ruling.is_evidence()) {
            let Ruling { result, by, reason, runs, .. } = ruling.clone();
            return Ok(Some(Conclusion { runs, ..Conclusion::new(result, by, reason) }));
        }
        let mut found = None;
        let judgement = self.subject.judge_again()?;
        // With the rulings on earlier attempts.
        let state = judgement.verdict.state_of(state.finding.id).unwrap_or(state);
        if state.finding.check.is_some() {
            found = self.by_checks(&judgement, &[state], tree)?.pop();
        } else {
            self.examine(&judgement, &[state], tree, |_, proof| {
                found = Some(proof);
                Ok(())
            })?;
        }
        // Recorded now, so that the same edit is never put to a verifier twice.
        if let Some(proof) = found.as_ref().filter(|proof| proof.result != Decision::Fixed) {
            self.rule(state, proof.clone(), tree)?;
        }
        Ok(found)
    }

    /// Records the proof of a fix that has become the head.
    pub fn record_fixed(&self, state: &FindingState, proof: Conclusion) -> Result<()> {
        let history = &self.subject.gate.history;
        let Judgement { verdict, in_force, .. } = self.subject.judge_again()?;
        let fix = history.commit(verdict.head)?;
        let tip = tip_of(history, &in_force.policy, &verdict.range, fix.tree)?;
        let before = history.tree_of(fix.parents.first().copied())?;
        // What the repro did on the fix was recorded after `state` was read.
        let now = verdict.state_of(state.finding.id);
        self.record_rulings(vec![self.fixed_ruling(now.unwrap_or(state), proof, &tip, Some(before))?])
    }

    /// By its proofs, where it has any. What they leave undecided goes to a fresh verifier.
    fn examine(
        &self,
        judgement: &Judgement,
        findings: &[&FindingState],
        tree: TreeId,
        mut take: impl FnMut(&FindingState, Conclusion) -> Result<()>,
    ) -> Result<()> {
        let mut cases = Vec::new();
        for &state in findings {
            let evidence = match self.run_proofs(judgement, state, tree)? {
                Some(evidence) => evidence,
                None => self.try_repro(judgement, state, tree)?,
            };
            match evidence.proof {
                Some(proof) => take(state, proof)?,
                None => cases.push((state, evidence.runs)),
            }
        }
        let Some(agent) = &self.cx.roles.verifier else { return Ok(()) };
        self.put_to(agent, Question::Recheck, judgement, &cases, tree, take)
    }

    /// The flawed tree, with what the trunk has gained since merged in, so that none of that is taken for the fix.
    /// Where the flawed commit is not in this clone, the whole change is. `None` for a check, which needs only its line.
    fn tree_before_fix(&self, judgement: &Judgement, state: &FindingState) -> Result<Option<TreeId>> {
        if state.finding.check.is_some() {
            return Ok(None);
        }
        let history = &self.subject.gate.history;
        let base = self.subject.gate.story_base(judgement)?;
        let published = history.tree_of(base)?;
        if !history.repo.has(state.commit.as_bytes()) {
            return Ok(Some(published));
        }
        let flawed = history.tree(state.commit)?;
        if let Some(base) = base
            && let [fork] = history.merge_bases(state.commit, base)?[..]
            && fork != state.commit
            && let Some(merged) = history.merge(history.tree(fork)?, published, flawed)?
            && merged.conflicts.is_empty()
            && merged.tree != history.tree(judgement.verdict.head)?
        {
            return Ok(Some(merged.tree));
        }
        Ok(Some(flawed))
    }

    /// The checks run again over all that the push would publish.
    fn by_checks(&self, judgement: &Judgement, due: &[&FindingState], tree: TreeId) -> Result<Vec<Conclusion>> {
        if due.is_empty() {
            return Ok(Vec::new());
        }
        let gate = &self.subject.gate;
        let boundary = &judgement.verdict.range.boundary;
        // What was raised on published code is looked for in the whole file, where a diff would not show it.
        let base = gate.history.base_of(&judgement.verdict.range)?;
        let base = base.filter(|_| due.iter().all(|state| !boundary.contains(&state.commit)));
        let change = Change::since(gate, &judgement.in_force.policy, base, tree)?;
        let mut found = change.inspect(gate)?;
        if due.iter().any(|state| analysers::raised(&state.finding)) {
            found.extend(analysers::run(self.cx, self.subject, &judgement.in_force.policy, &change, tree)?);
        }
        let has_tests = due.iter().any(|state| !state.finding.tests.is_empty());
        let job = if has_tests { TestJob::of(self.cx, self.subject, judgement, tree)? } else { None };
        let effect = job.map(|job| job.run()).transpose()?;
        let has_moved = |new: &Finding| {
            let file = new.path.as_ref().and_then(|path| change.file(path));
            file.is_some_and(|file| file.change.old.is_none() || file.change.from.is_some())
        };
        let mut by_check: HashMap<&Option<String>, Vec<_>> = HashMap::new();
        for hits in found.chunk_by(|one, next| (&one.check, &one.path) == (&next.check, &next.path)) {
            by_check.entry(&hits[0].check).or_default().push((&hits[0].path, has_moved(&hits[0]), hits));
        }
        let mut proofs = Vec::new();
        for FindingState { finding: old, .. } in due {
            if !old.tests.is_empty() {
                let (result, reason) = suite::ruling_on(old, effect.as_ref());
                proofs.push(Conclusion::new(result, Judge::Check, reason));
                continue;
            }
            let is_like =
                |new: &&Finding| new.severity >= old.severity && (old.stands_for > 0 || new.quote == old.quote);
            let files = by_check.get(&old.check).into_iter().flatten();
            let in_place = files.filter(|(path, moved, _)| *path == &old.path || *moved || old.path.is_none());
            let (result, reason) = match in_place.flat_map(|(.., hits)| hits.iter()).find(is_like) {
                Some(new) => (Decision::Confirmed, format!("the check still fires at {}", new.place())),
                None => (Decision::Fixed, "the check is quiet".into()),
            };
            proofs.push(Conclusion::new(result, Judge::Check, reason));
        }
        Ok(proofs)
    }

    /// For any result but `fixed`. A verifier's command is run once its word is on record, since that has been paid for.
    pub fn rule(&self, state: &FindingState, mut conclusion: Conclusion, tree: TreeId) -> Result<()> {
        let command = conclusion.repro.take().filter(|_| conclusion.result.confirms());
        let (ruling, after) = self.ruling_on(state, conclusion, tree)?;
        let said = self.subject.record(Fact::Ruling(ruling), after)?;
        if let Some(command) = command {
            let (ruling, mut after) = self.ruling_on(state, self.try_as_proof(&command, tree)?, tree)?;
            after.push(said);
            self.subject.record(Fact::Ruling(ruling), after)?;
        }
        Ok(())
    }

    fn record_rulings(&self, rulings: Vec<(Ruling, Vec<EventId>)>) -> Result<()> {
        let events = rulings.into_iter().map(|(ruling, after)| (Fact::Ruling(ruling), after)).collect();
        self.subject.gate.history.record_all(self.subject.identity.head, events).map(drop)
    }

    /// The ruling, and the events that it comes after.
    fn ruling_on(&self, state: &FindingState, proof: Conclusion, tree: TreeId) -> Result<(Ruling, Vec<EventId>)> {
        let ruling = self.subject.ruling(state.finding.id, proof.result, proof.by, proof.reason)?;
        Ok((Ruling { tree, runs: proof.runs, proof: proof.is_proof, ..ruling }, state.events.clone()))
    }

    /// The same, with what it takes to tell later whether the fix is still there.
    fn fixed_ruling(
        &self,
        state: &FindingState,
        proof: Conclusion,
        tip: &Tip<'_>,
        before: Option<TreeId>,
    ) -> Result<(Ruling, Vec<EventId>)> {
        let finding = &state.finding;
        let (mut ruling, mut after) = self.ruling_on(state, proof, tip.tree)?;
        // The ruling makes the finding's other raises apply here, so it answers those too.
        if finding.check.is_none() {
            after.extend(raises_named(tip.history, &[finding.id].into())?.iter().filter_map(|raise| raise.event));
            after.sort();
            after.dedup();
        }

        let matched = tip.sighting(finding)?.matched;
        ruling.blob = tip.history.entry_of(tip.tree, finding)?.map(|entry| entry.id);
        ruling.anchor_gone = matched < Match::Exact;
        // The line may have been published on a side branch, and is then no less there.
        ruling.matched =
            Some(if finding.check.is_none() && tip.has_the_line(finding)? { Match::Exact } else { matched });
        let mut edits = Vec::new();
        if let Some(before) = before {
            edits = edits::of_fix(tip, before, finding, matched == Match::Doubtful)?;
            if matched != Match::Doubtful && self.subject.gate.history.repo.has(state.commit.as_bytes()) {
                let cited = edits::of_cited_files(tip, tip.history.tree(state.commit)?, &ruling.reason)?;
                edits.extend(cited.into_iter().filter(|edit| !edits.contains(edit)).collect::<Vec<_>>());
            }
        }
        ruling.edits = Some(edits);
        Ok((ruling, after))
    }
}
