//! Which records may leave the clone.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use itertools::Itertools;
use serde_json::json;

use crate::base::{CommitId, EventId, TreeId};
use crate::memory::{Memory, major};
use crate::rules::sharing::{private_commits, private_records};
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

/// The records that stay, where `work` is the only scratch commit.
fn staying(m: &Memory, work: CommitId) -> HashSet<EventId> {
    let records = m
        .records
        .iter()
        .cloned()
        .into_group_map_by(|record| record.commit());
    let reports = m.records.iter().filter(|record| record.report().is_some());
    private_records(&BTreeMap::from_iter(records), &[work].into(), |_| {
        reports.clone().cloned().collect()
    })
}

#[test]
fn a_ruling_leaves_only_if_it_answers_a_report_that_does() {
    let (mut m, root) = Memory::new();
    let [work, real] = ["a=bad", "a=worse"].map(|edits| m.add(&[root], edits));
    let draft = m.raise(work, major());
    let on_the_draft = m.rule(real, Decision::Confirmed, &[draft]);
    let again = m.raise(real, major());
    m.rule(real, Decision::Confirmed, &[again]);
    assert_eq!(staying(&m, work), [draft, on_the_draft].into());
}

#[test]
fn a_decision_on_a_draft_leaves_once_a_real_commit_has_its_finding() {
    let (mut m, root) = Memory::new();
    let [work, real] = ["a=bad notes=1", "a=bad"].map(|edits| m.add(&[root], edits));
    let draft = m.raise(work, major());
    let dismissal = m.rule(work, Decision::Dismissed, &[draft]);
    assert_eq!(staying(&m, work), [draft, dismissal].into());
    m.raise(real, major());
    assert_eq!(staying(&m, work), [draft].into());
}

#[test]
fn a_fix_that_was_seen_in_a_draft_leaves_once_a_real_pass_rests_on_it() {
    let (mut m, root) = Memory::new();
    let flawed = m.add(&[root], "a=bad");
    let [work, real] = ["a=good notes=1", "a=good"].map(|edits| m.add(&[flawed], edits));
    let raised = m.raise(flawed, major());
    let fixed = m.rule(work, Decision::Fixed, &[raised]);
    assert_eq!(staying(&m, work), [fixed].into());
    m.pass(flawed, real, |pass| pass.fixed = vec![(major().id, fixed)]);
    assert_eq!(staying(&m, work), [].into());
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
