//! The rulings on a finding, and which of them waive it.

use std::collections::HashSet;
use std::rc::Rc;

use itertools::Itertools;

use crate::base::{CommitId, EventId, FindingId, Result, TreeId};
use crate::rules::{Decision, Finding, History, Judge, Key, Record, Ruling, Severity, old_records};

/// One report's claim that a finding exists.
pub struct Raise {
    pub finding: Finding,
    /// `None` for a secret that the gate has just found itself.
    pub event: Option<EventId>,
    pub commit: CommitId,
    pub tree: TreeId,
    /// It was made on uncommitted work or on documents.
    pub is_on_scratch: bool,
    /// Its reviewer, unless that was told of others' findings.
    pub finder: Option<String>,
}

pub fn raises_of(record: &Record) -> impl Iterator<Item = Raise> {
    record.report().into_iter().flat_map(move |report| {
        let event = Some(record.id);
        let commit = record.commit();
        let tree = report.tree;
        let finder = || (!report.primed).then(|| report.agent.clone());
        report.findings.iter().map(move |finding| Raise {
            finding: finding.clone(),
            event,
            commit,
            tree,
            is_on_scratch: record.is_on_scratch(),
            finder: finder(),
        })
    })
}

/// Every raise of these findings, wherever it was made.
pub fn raises_named(history: &dyn History, ids: &HashSet<FindingId>) -> Result<Vec<Raise>> {
    let mut raises = Vec::new();
    for commit in history.lookup_any(ids.iter().map(|&id| Key::raised(id)).collect())? {
        for record in history.records(commit)?.iter() {
            raises.extend(raises_of(record).filter(|raise| ids.contains(&raise.finding.id)));
        }
    }
    Ok(raises)
}

/// Its reports and its records: all that a new record about it comes after.
pub fn events_on(history: &dyn History, id: FindingId) -> Result<Vec<EventId>> {
    let raises = raises_named(history, &[id].into())?;
    let records = records_on(history, id)?;
    let reports = raises.iter().filter_map(|raise| raise.event);
    Ok(reports
        .chain(records.iter().map(|record| record.id))
        .unique()
        .collect())
}

/// Every record about a finding, a gap or a spot, wherever it was made.
pub fn records_on(history: &dyn History, id: FindingId) -> Result<Vec<Rc<Record>>> {
    let mut found = Vec::new();
    for commit in history.lookup(Key::ruled(id), usize::MAX)? {
        let about = |record: &&Rc<Record>| {
            record.finding() == Some(id) || record.ruling().is_some_and(|own| own.spot == Some(id))
        };
        found.extend(history.records(commit)?.iter().filter(about).cloned());
    }
    found.sort_by_key(|record| record.id);
    Ok(found)
}

/// The owner's acceptances and dismissals among `rulings` that have not been undone, for their own finding or for `id`.
/// An undoing outweighs any decision that does not come after it.
pub fn decisions_in_force(rulings: &[Rc<Record>], id: FindingId) -> Vec<(&Record, &Ruling)> {
    let all = || {
        rulings
            .iter()
            .filter_map(|record| Some((&**record, record.ruling()?)))
    };
    let is_undone = |record: &Record, decision: &Ruling| {
        all().any(|(undoing, ruling)| {
            ruling.result == Decision::Undone
                && [decision.finding, id].contains(&ruling.finding)
                && !record.comes_after(undoing.id)
        })
    };
    let decisions = all()
        .filter(|(_, ruling)| matches!(ruling.result, Decision::Accepted | Decision::Dismissed));
    decisions
        .filter(|(record, ruling)| !is_undone(record, ruling))
        .collect()
}

/// The rulings that bear on one finding.
pub struct Rulings {
    id: FindingId,
    /// Its own, and the owner's on other findings at its spot.
    records: Vec<Rc<Record>>,
    /// Each dismissal in force, with the finding as it had been raised.
    dismissals: Vec<(Ruling, Vec<Finding>)>,
}

impl Rulings {
    /// `raised` is one finding, as each report has it.
    pub fn on(history: &dyn History, id: FindingId, raised: &[&Finding]) -> Result<Self> {
        let mut records = Vec::new();
        for key in raised
            .iter()
            .map(|finding| finding.spot())
            .chain([id])
            .collect::<HashSet<_>>()
        {
            records.extend(records_on(history, key)?);
        }
        records.sort_by_key(|record| record.id);
        records.dedup_by_key(|record| record.id);

        let mut dismissals = Vec::new();
        for (record, ruling) in decisions_in_force(&records, id) {
            if ruling.result == Decision::Dismissed {
                let raises = old_records::dismissed_by(
                    record,
                    raises_named(history, &HashSet::from([ruling.finding]))?,
                );
                dismissals.push((
                    ruling.clone(),
                    raises.into_iter().map(|raise| raise.finding).collect(),
                ));
            }
        }
        Ok(Self {
            id,
            records,
            dismissals,
        })
    }

    /// Those on the finding itself.
    pub fn own(&self) -> impl Iterator<Item = (&Record, &Ruling)> {
        let all = self
            .records
            .iter()
            .filter_map(|record| Some((&**record, record.ruling()?)));
        all.filter(|(_, ruling)| ruling.finding == self.id)
    }

    /// Its own records. None stands before one that it comes after.
    pub fn in_order(&self) -> Vec<Rc<Record>> {
        let mut own = Vec::from_iter(
            self.records
                .iter()
                .filter(|record| record.finding() == Some(self.id))
                .cloned(),
        );
        let ids: HashSet<EventId> = own.iter().map(|record| record.id).collect();
        own.sort_by_cached_key(|record| {
            record
                .event
                .after
                .iter()
                .filter(|id| ids.contains(id))
                .count()
        });
        own
    }

    pub fn events(&self) -> impl Iterator<Item = EventId> {
        self.records.iter().map(|record| record.id)
    }

    pub fn dismissals(&self) -> impl Iterator<Item = &Ruling> {
        self.dismissals.iter().map(|(ruling, _)| ruling)
    }

    /// A ruling that the defect is on `tree` outweighs any that does not come after it.
    pub fn overruled(&self, closing: &Record, tree: TreeId) -> bool {
        let mut confirming = self
            .own()
            .filter(|(_, ruling)| ruling.result.confirms() && ruling.tree == tree);
        confirming.any(|(record, _)| !closing.comes_after(record.id))
    }

    /// The ruling by which a raise was never a reason to block: dismissed, accepted or refuted.
    /// A confirmation on any of `trees` outweighs a refutation that does not come after it.
    pub fn waiver(&self, raise: &Raise, trees: &HashSet<TreeId>) -> Option<&Ruling> {
        self.dismissal(&raise.finding)
            .or_else(|| self.acceptance(&raise.finding))
            .or_else(|| {
                let refutes = |record: &Record, ruling: &Ruling| {
                    ruling.result == Decision::Refuted
                        && (raise.finding.severity < Severity::Critical
                            || ruling.by == Judge::Arbiter)
                        && (ruling.tree == raise.tree
                            || raise.event.is_some_and(|event| record.comes_after(event)))
                        && !trees
                            .iter()
                            .chain([&ruling.tree])
                            .any(|&tree| self.overruled(record, tree))
                };
                self.own()
                    .filter(|(record, ruling)| refutes(record, ruling))
                    .map(|(_, ruling)| ruling)
                    .last()
            })
    }

    /// A dismissal is of one defect: the same place, a like title or class, and no higher severity. A class can
    /// be as wide as `correctness`, so it alone waives no critical.
    fn dismissal(&self, finding: &Finding) -> Option<&Ruling> {
        let is_same = |dismissed: &Finding| {
            finding.severity <= dismissed.severity
                && finding.is_described_like(dismissed)
                && (finding.severity < Severity::Critical || finding.is_titled_like(dismissed))
                && !finding.is_apart_from(dismissed)
        };
        let sticks = |(ruling, dismissed): &&(Ruling, Vec<Finding>)| {
            // A secret that the gate found itself is in no report.
            dismissed.iter().any(is_same) || (dismissed.is_empty() && ruling.finding == finding.id)
        };
        self.dismissals
            .iter()
            .find(sticks)
            .map(|(ruling, _)| ruling)
    }

    fn acceptance(&self, finding: &Finding) -> Option<&Ruling> {
        let mut decisions = decisions_in_force(&self.records, self.id)
            .into_iter()
            .map(|(_, ruling)| ruling);
        let accepted = decisions
            .find(|ruling| ruling.result == Decision::Accepted && ruling.finding == self.id);
        // Only the adoption of a history accepts a secret.
        accepted.filter(|ruling| {
            finding.severity < Severity::Critical || (ruling.adopted && finding.is_a_secret())
        })
    }
}
