//! Which of the records that were set aside for their signatures bear on a verdict.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::{Gate, InForce};
use crate::base::Result;
use crate::rules::{Record, Unpublished, Verdict, records_on};

impl Gate {
    /// Why records do not count that a commit without a sign-off lacks. On the way to a verdict the rules also read
    /// those of other work, such as any review of the same file, and those are nobody's concern.
    pub(super) fn doubts(
        &self,
        verdict: &Verdict,
        unpublished: &Unpublished,
        in_force: &InForce,
    ) -> Result<BTreeSet<String>> {
        let Some(trust) = &in_force.trust else {
            return Ok(BTreeSet::new());
        };
        let set_aside = trust.take_set_aside();
        if verdict.is_signed_off() {
            return Ok(BTreeSet::new());
        }
        let mut doubts = BTreeSet::from_iter(trust.faults().iter().cloned());
        if set_aside.is_empty() {
            return Ok(doubts);
        }
        let needed = self.records_if_all_counted(verdict, unpublished, in_force)?;
        for own in set_aside {
            if verdict.range.commits.contains(&own.commit)
                || needed.iter().any(|record| Some(record.id) == own.record)
            {
                doubts.insert(own.why);
            }
        }
        Ok(doubts)
    }

    /// What the verdict would rest on, were no signature asked for.
    pub(super) fn records_if_all_counted(
        &self,
        verdict: &Verdict,
        unpublished: &Unpublished,
        in_force: &InForce,
    ) -> Result<Vec<Rc<Record>>> {
        let history = self.history.with_trust(None);
        let unsigned = Verdict::of(
            &history,
            unpublished,
            &in_force.policy,
            in_force.gap.as_ref(),
            verdict.head,
        )?;
        let mut records =
            Vec::from_iter(unsigned.records().chain(unsigned.tests.record()).cloned());
        let findings = unsigned.findings.iter().map(|state| state.finding.id);
        for id in findings.chain(unsigned.gaps.iter().map(|state| state.gap.id)) {
            records.extend(records_on(&history, id)?.iter().cloned());
        }
        Ok(records)
    }
}
