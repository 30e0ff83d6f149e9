//! A review carries to a new tree, and its test run does not.

use serde_json::{Value, json};

use super::memory::{Memory, major};
use crate::base::{CommitId, EventId};
use crate::rules::Status;

/// A tested review, and the trunk, which has moved since.
fn reviewed() -> (Memory, CommitId, CommitId, CommitId) {
    let (mut m, root) = Memory::new();
    m.policy.review.tests = true;
    m.policy.test.command = Some("check".into());
    let head = m.add(&[root], "a=1");
    m.pass(root, head, |pass| pass.tests = Some("passed".into()));
    let trunk = m.publish(root, "t=1");
    (m, root, head, trunk)
}

fn test(m: &mut Memory, commit: CommitId, field: &str, value: Value) {
    let run = json!({"kind": "tested", "tree": m.tree(commit), "story": "s", "account": "ran", field: value});
    m.record(commit, run, &[]);
}

#[test]
fn the_same_tree_needs_no_run_and_a_rebase_or_merge_needs_one() {
    let (mut m, root, head, trunk) = reviewed();
    for same in [
        head,
        m.add(&[root], "a=1"),
        m.add(&[head], ""),
        m.add(&[trunk], ""),
    ] {
        assert!(m.verdict(same).is_signed_off());
    }
    let new = [m.add(&[trunk], "a=1"), m.add(&[trunk, head], "a=1")];
    for verdict in new.map(|id| m.verdict(id)) {
        assert!(verdict.is_reviewed() && !verdict.is_signed_off() && verdict.needs_a_review());
    }
    test(&mut m, new[0], "reports", json!([]));
    assert!(new.iter().all(|&id| m.verdict(id).is_signed_off()));
}

#[test]
fn no_run_is_due_unless_the_policy_asks_for_one_and_says_how() {
    for (asks, command) in [(false, Some("check".into())), (true, None)] {
        let (mut m, _, _, trunk) = reviewed();
        m.policy.review.tests = asks;
        m.policy.test.command = command;
        let rebased = m.add(&[trunk], "a=1");
        assert!(m.verdict(rebased).is_signed_off());
    }
}

#[test]
fn the_owner_vouches_for_one_tree() {
    let (mut m, root, _, trunk) = reviewed();
    let head = m.add(&[root], "b=1");
    m.sign_off(root, head);
    let rebased = m.add(&[trunk], "b=1");
    assert!(m.verdict(head).is_signed_off() && m.verdict(rebased).awaits_tests());
}

#[test]
fn a_run_does_not_count_without_what_it_found() {
    let (mut m, _, _, trunk) = reviewed();
    let rebased = m.add(&[trunk], "a=1");
    test(&mut m, rebased, "reports", json!([EventId::of(b"lost")]));
    assert!(m.verdict(rebased).awaits_tests());

    let elsewhere = m.add(&[trunk], "e=1");
    m.raise(elsewhere, major());
    test(&mut m, rebased, "standing", json!([major().id]));
    let reworded = m.add(&[trunk], "a=1");
    assert_eq!(m.status(reworded), Some(Status::Open));
}

#[test]
fn a_failure_is_excused_on_the_trunk_only_while_the_trunk_fails_too() {
    let (mut m, root, parent, _) = reviewed();
    let child = m.add(&[parent], "b=1");
    let red = m.tree(root);
    m.pass(parent, child, |pass| {
        pass.tests = Some("1 failed before it too".into());
        pass.excused_by = Some(red);
    });
    let may_land = |m: &Memory| {
        let mut verdict = m.verdict(child);
        assert!(verdict.is_signed_off());
        verdict.hold_tests_to_the_trunk(m, &m.policy).unwrap();
        verdict.is_signed_off()
    };
    assert!(may_land(&m));
    m.published.push(parent);
    assert!(!may_land(&m));
    let landed = json!(m.tree(parent));
    test(&mut m, child, "excused_by", landed);
    assert!(may_land(&m));
}
