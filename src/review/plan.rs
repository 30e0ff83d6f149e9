//! What the next pass must show a reviewer.

use super::{Change, Scope};
use crate::base::{CommitId, Result};
use crate::gate::{Gate, Judgement};
use crate::rules::{Gaps, History, Start};

pub struct Plan<'a> {
    pub start: Start,
    pub scope: &'a Scope,
    pub change: Change,
}

impl<'a> Plan<'a> {
    pub fn over(gate: &Gate, judgement: &Judgement, scope: &'a Scope) -> Result<Self> {
        Self::starting_at(
            scope.start(gate, judgement.verdict.head)?,
            gate,
            judgement,
            scope,
        )
    }

    /// The scope that was asked for, else the least that the gate needs. `None` if that is nothing.
    pub fn due(
        gate: &Gate,
        judgement: &Judgement,
        scope: Option<&'a Scope>,
    ) -> Result<Option<Self>> {
        if let Some(scope) = scope {
            return Self::over(gate, judgement, scope).map(Some);
        }
        let verdict = &judgement.verdict;
        let needed = |gaps| {
            Self::starting_at(
                gate.start(judgement, gaps, true)?,
                gate,
                judgement,
                &Scope::Needed,
            )
        };
        // Going back over a range with a gap is worth it only if the file can be shown now.
        let hidden: Vec<_> = verdict
            .open_gaps()
            .filter(|gap| gap.path.is_some())
            .collect();
        if !hidden.is_empty() {
            let again = needed(Gaps::Refuse)?;
            if hidden.iter().any(|gap| !again.change.gaps.contains(gap)) {
                return Ok(Some(again));
            }
        }
        if verdict.is_covered() || verdict.awaits_a_fix() {
            Ok(None)
        } else {
            needed(Gaps::Tolerate).map(Some)
        }
    }

    fn starting_at(
        start: Start,
        gate: &Gate,
        judgement: &Judgement,
        scope: &'a Scope,
    ) -> Result<Self> {
        let tree = gate.history.tree(judgement.verdict.head)?;
        let change = Change::load(gate, &judgement.in_force.policy, &start, tree, scope)?;
        Ok(Self {
            start,
            scope,
            change,
        })
    }

    /// The range in words, for a brief and a pass file.
    pub fn range(&self, head: CommitId) -> String {
        let base = self
            .start
            .base
            .map_or("the empty tree".into(), |base| base.to_string());
        match &self.start.replay {
            None => format!("from {base} to {head}"),
            Some(_) => {
                format!("to {head}, from {base} with work that is already reviewed merged onto it")
            }
        }
    }
}
