//! Which records may leave the clone.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use itertools::Itertools;
use serde_json::json;

use crate::base::{CommitId, TreeId};
use crate::memory::{Memory, major};
use crate::rules::sharing::{is_private, private_commits};
use crate::rules::{Cover, Decision, Gaps};

fn private(m: &Memory, scratch: &[CommitId], committed: &[TreeId]) -> BTreeSet<CommitId> {
    let records = m
        .records
        .iter()
        .cloned()
        .into_group_map_by(|record| record.commit());
    private_commits(
        &BTreeMap::from_iter(records),
        scratch.iter().copied().collect(),
        &HashSet::from_iter(committed.iter().copied()),
    )
}

fn carry(m: &mut Memory, base: CommitId, from: CommitId, to: CommitId) {
    let source = json!({"source": {"base": base, "head": from}});
    m.record(to, m.spanning("carry", Some(base), to, &source), &[]);
}

#[test]
fn a_review_of_uncommitted_work_leaves_once_that_very_work_is_committed() {
    let (mut m, root) = Memory::new();
    let work = m.add(&[root], "a=1 notes=1");
    let part = m.add(&[root], "a=1");
    m.pass(root, work, |_| {});
    assert_eq!(private(&m, &[work], &[m.tree(part)]), [work].into());
    assert_eq!(private(&m, &[work], &[m.tree(work)]), [].into());
}

#[test]
fn a_carry_frees_its_source_only_if_it_leaves_itself() {
    let (mut m, root) = Memory::new();
    let [first, second, real] = ["a=1", "a=1", "a=1"].map(|edits| m.add(&[root], edits));
    m.pass(root, first, |_| {});
    carry(&mut m, root, first, second);
    assert_eq!(private(&m, &[first, second], &[]), [first, second].into());
    carry(&mut m, root, second, real);
    assert_eq!(private(&m, &[first, second], &[]), [].into());
}

#[test]
fn a_ruling_on_a_real_commit_stays_while_every_report_of_its_finding_does() {
    let (mut m, root) = Memory::new();
    let [work, real] = ["a=bad", "a=good"].map(|edits| m.add(&[root], edits));
    let raised = m.raise(work, major());
    m.rule(real, Decision::Fixed, &[raised]);
    let stays =
        |raised_on: &[CommitId]| is_private(&m.records[1], &[work].into(), |_| raised_on.to_vec());
    assert!(stays(&[work]) && !stays(&[work, real]) && !stays(&[]));
}

#[test]
fn a_review_of_uncommitted_work_is_carried_whole_or_not_at_all() {
    for uncommitted in [false, true] {
        let (mut m, root) = Memory::new();
        let work = m.add(&[root], "a=1,2,3,4 b=1 notes=1");
        m.pass(root, work, |pass| pass.uncommitted = uncommitted);
        let same = m.add(&[root], "a=1,2,3,4 b=1 notes=1");
        assert!(m.covers(same));
        let part = m.add(&[root], "a=1,2,3,4 b=1");
        let unpublished = m.unpublished(part);
        let start = Cover::new(&m, &unpublished, &m.policy, Gaps::Refuse).start(part, true);
        assert_eq!(start.unwrap().replay.is_none(), uncommitted);
    }
}
