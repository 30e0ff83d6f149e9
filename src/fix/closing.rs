//! Whether a draft closes a finding.

use std::cell::RefCell;
use std::collections::HashMap;

use super::FixSession;
use super::paid::Paid;
use crate::base::{FindingId, Result, TreeId, decode_lossy};
use crate::config::settings::AgentKind;
use crate::gate::Judgement;
use crate::review::Drafts;
use crate::review::findings::locate::find_quote;
use crate::rules::compare::Fate;
use crate::rules::{Calls, Conclusion, Decision, FindingState, Judge, Origin, Purpose};
use crate::trial::{Probe, Trees};

pub const NO_VERIFIER: &str = "there is no verifier that can be started to prove it";

/// A finding that is gone from a tree.
pub struct Closed {
    pub state: FindingState,
    pub fixed: Conclusion,
    pub judged: TreeId,
}

impl FixSession<'_> {
    /// Those of the findings that are gone, each from its tree; and the verdict after looking.
    pub(super) fn close(
        &self,
        trees: &[(&FindingState, TreeId)],
        calls: Calls,
    ) -> Result<(HashMap<FindingId, Closed>, Judgement)> {
        let repo = self.subject.gate.repo();
        let closed = RefCell::new(HashMap::new());
        let close = |state: &FindingState, judged, fixed| {
            let state = state.clone();
            closed.borrow_mut().insert(
                state.finding.id,
                Closed {
                    state,
                    fixed,
                    judged,
                },
            );
        };
        let mut unknown = Vec::new();
        for &(state, tree) in trees {
            match Paid::closure(repo, state, tree).read() {
                Some(fixed) => close(state, tree, fixed),
                None => unknown.push((state.finding.id, tree)),
            }
        }
        let on_fixed = |id, fixed: Conclusion| {
            for &(state, tree) in trees.iter().filter(|(state, _)| state.finding.id == id) {
                if matches!(fixed.by, Judge::Verifier | Judge::Arbiter) {
                    Paid::closure(repo, state, tree).write(&fixed)?;
                }
                close(state, tree, fixed.clone());
            }
            Ok(())
        };
        let drafts = Drafts {
            trees: &unknown,
            on_fixed: &on_fixed,
        };
        // A caller is given briefs by a review alone, which knows of no draft.
        let is_a_caller = self
            .cx
            .roles
            .verifier
            .as_ref()
            .is_some_and(|own| own.kind == AgentKind::Caller);
        let calls = if is_a_caller { Calls::None } else { calls };
        let judgement = self.verifier().try_drafts(drafts, calls)?;
        Ok((closed.into_inner(), judgement))
    }

    /// The first of these findings whose proof passes on its tree and fails on `top`.
    pub(super) fn brought_back<'s>(
        &self,
        closed: &[(&'s FindingState, TreeId)],
        top: TreeId,
    ) -> Result<Option<&'s FindingState>> {
        for &(state, tree) in closed.iter().filter(|(_, tree)| *tree != top) {
            for proof in state.proofs() {
                let probe = Probe::Repro(proof.command.clone());
                let trials = self.trials()?;
                if !trials.passes(&probe, top)?
                    && trials.passes(&probe, tree)?
                    && trials
                        .compare(&probe, Trees::of(tree, top), &[Fate::Broken])?
                        .command
                        == Fate::Broken
                {
                    return Ok(Some(state));
                }
            }
        }
        Ok(None)
    }

    /// Whether it is worth asking a verifier if the finding is gone from the tree of other fixes.
    pub(super) fn looks_mended(&self, state: &FindingState, tree: TreeId) -> Result<bool> {
        let finding = &state.finding;
        if state.proofs().next().is_some() {
            let mut runs = state
                .runs()
                .filter(|(_, run)| (run.tree, run.purpose) == (tree, Purpose::Recheck));
            return Ok(!runs.any(|(_, run)| run.has_failed()));
        }
        let (Origin::Reviewer, Some(path)) = (&finding.origin, &finding.path) else {
            return Ok(finding.origin != Origin::Reviewer);
        };
        let text = self
            .subject
            .gate
            .repo()
            .file(tree, path)?
            .unwrap_or_default();
        Ok(finding.quote_found && find_quote(&decode_lossy(&text), &finding.quote, None).is_none())
    }
}

/// The evidence that a fix closes its finding.
pub fn seen(fixed: &Conclusion) -> String {
    match fixed.by {
        Judge::Repro => fixed.reason.clone(),
        by => format!("the {by} finds it gone: {}", fixed.reason),
    }
}

/// The last word on a finding that a draft has not closed.
pub fn why_open(judgement: &Judgement, id: FindingId, tree: TreeId) -> String {
    let state = judgement
        .verdict
        .state_of(id)
        .map(|state| state.on_draft(tree));
    let said = state.and_then(|state| {
        let ruling = state
            .rulings_here()
            .filter(|own| own.result != Decision::Fixed)
            .last()?;
        let run = state.repro_runs().first().map(|run| format!(". {run}"));
        Some(format!(
            "the {} says {}: {}{}",
            ruling.by,
            ruling.result,
            ruling.reason,
            run.unwrap_or_default()
        ))
    });
    said.unwrap_or_else(|| NO_VERIFIER.into())
}
