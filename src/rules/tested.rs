//! Whether the tests have run on a tree. A review carries to a new tree, and its test run does not: two sound changes
//! may break each other.

use std::rc::Rc;

use super::{Fact, History, Key, Link, Policy, Range, Record};
use crate::base::{CommitId, Result, TreeId};

#[derive(Clone, Debug)]
pub enum Tests {
    /// The policy asks for none, the tree is published, the owner has vouched for it, or a pass is due anyway.
    NotNeeded,
    /// This record tells of their run.
    Ran(Rc<Record>),
    Due,
    /// They are due, but whoever judges cannot ask for them.
    LeftToCi,
}

impl Tests {
    pub fn of(
        history: &dyn History,
        policy: &Policy,
        head: CommitId,
        range: &Range,
        chain: &[Rc<Link>],
    ) -> Result<Self> {
        let tree = history.tree(head)?;
        let on_head = history.records(head)?;
        let near = || {
            let links = chain.iter().flat_map(|link| link.records());
            on_head.iter().rev().chain(links)
        };
        for record in near() {
            if has_tested(history, record, tree)? {
                return Ok(Self::Ran(record.clone()));
            }
        }
        let vouches = |record: &Rc<Record>| matches!(&record.event.fact, Fact::SignOff(own) if own.span.tree == tree);
        if !(policy.review.tests && policy.test.has_tests())
            || range.commits.is_empty()
            || near().any(vouches)
        {
            return Ok(Self::NotNeeded);
        }
        for &published in &range.boundary {
            if history.tree(published)? == tree {
                return Ok(Self::NotNeeded);
            }
        }
        for commit in history.lookup(Key::tested(tree), usize::MAX)? {
            for record in history.records(commit)?.iter() {
                if has_tested(history, record, tree)? {
                    return Ok(Self::Ran(record.clone()));
                }
            }
        }
        Ok(Self::Due)
    }

    pub fn record(&self) -> Option<&Rc<Record>> {
        match self {
            Self::Ran(record) => Some(record),
            _ => None,
        }
    }

    /// The command, and what came of it.
    pub fn account(&self) -> Option<&str> {
        match &self.record()?.event.fact {
            Fact::Pass(pass) => pass.tests.as_deref(),
            Fact::Tested(tested) => Some(&tested.account),
            _ => None,
        }
    }
}

/// Without its reports, a run would count and what it found would not.
fn has_tested(history: &dyn History, record: &Record, tree: TreeId) -> Result<bool> {
    let reports = match &record.event.fact {
        Fact::Pass(pass) if pass.span.tree == tree && pass.tests.is_some() => &pass.reports,
        Fact::Tested(tested) if tested.tree == tree => &tested.reports,
        _ => return Ok(false),
    };
    let beside = history.records(record.commit())?;
    Ok(reports
        .iter()
        .all(|id| beside.iter().any(|own| own.id == *id)))
}
