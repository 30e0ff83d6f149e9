//! Turning what the gate has worked out into records.

use super::{Gate, Judgement};
use crate::model::cover::{self, Cover, Gaps, How, Start};
use crate::model::error::Result;
use crate::model::event::{Carry, Fact, Span};
use crate::model::history::History;
use crate::model::id::CommitId;
use crate::model::policy::Policy;

/// How many links of a chain can be squashed into one commit and still be found by their fingerprint.
const PRINTS: usize = 16;

impl Gate {
    /// Where a review that covers the judged commit must start.
    pub fn start(&self, judgement: &Judgement, gaps: Gaps, reuse: bool) -> Result<Start> {
        Cover::new(&self.facts, &judgement.unpublished, &judgement.rules.policy, gaps)
            .start(judgement.verdict.head, reuse)
    }

    pub fn span(&self, policy: &Policy, base: Option<CommitId>, head: CommitId) -> Result<Span> {
        let (base_tree, tree) = (self.facts.tree_of(base)?, self.facts.commit(head)?.tree);
        let own = cover::print(&self.facts, policy, base_tree, tree)?;
        let below = self.store().on_commits(base)?;
        let earlier = below.iter().filter_map(|record| record.span()).flat_map(|span| &span.prints);
        let mut prints = vec![own];
        for sum in earlier.map(|print| print.wrapping_add(own)) {
            if prints.len() < PRINTS && !prints.contains(&sum) {
                prints.push(sum);
            }
        }
        Ok(Span { base, base_tree, tree, prints })
    }

    /// Records the carries that a verdict rests on, so that what is built on them can be carried as one change.
    pub fn record_carries(&self, judgement: &Judgement) -> Result<()> {
        for link in &judgement.verdict.chain {
            if let How::Carried(source) = link.how {
                let span = self.span(&judgement.rules.policy, link.bases.first().copied(), link.head)?;
                let after = link.through.iter().filter(|record| record.commit() == source.head).map(|record| record.id);
                self.store().record(link.head, Fact::Carry(Carry { span, source }), after.collect())?;
            }
        }
        Ok(())
    }
}
