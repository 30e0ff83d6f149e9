//! Gaps, assurance, and the verdict as a whole.

use std::cell::Cell;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::memory::{Memory, anchored, major, path};
use crate::base::EventId;
use crate::rules::{Assurance, Decision, Finding, Gap, Severity, Verdict};
use crate::seeded::for_all;

fn gap(content: &str) -> Gap {
    Gap::new("too large".into(), Some(path("a")), content.as_bytes())
}

#[test]
fn a_gap_blocks_until_that_content_is_accepted() {
    let (mut m, root) = Memory::new();
    let head = m.add(&[root], "a=1");
    m.pass(root, head, |pass| pass.gaps.push(gap("1")));
    let heads = [head, m.add(&[root], "a=1"), m.reviewed(head, "b=1")];
    m.accept(head, gap("2").id);
    m.rule_with(head, Decision::Dismissed, &[], |ruling| {
        ruling.finding = gap("1").id
    });
    for verdict in heads.map(|id| m.verdict(id)) {
        assert!(verdict.is_covered() && !verdict.is_signed_off());
        assert_eq!(verdict.open_gaps().collect::<Vec<_>>(), [&gap("1")]);
    }
    m.accept(head, gap("1").id);
    assert!(heads.iter().all(|&id| m.verdict(id).is_signed_off()));
}

#[test]
fn a_gap_goes_with_its_file_or_with_a_pass_that_has_none() {
    let (mut m, root) = Memory::new();
    let head = m.add(&[root], "a=1");
    m.pass(root, head, |pass| pass.gaps.push(gap("1")));
    let heads = [m.reviewed(head, "a= b=1"), m.reviewed(head, "a=2")];
    assert_eq!(heads.map(|id| m.verdict(id).is_signed_off()), [true, false]);
    m.pass(root, head, |_| {});
    assert!(m.verdict(head).is_signed_off());
}

#[test]
fn a_broken_policy_blocks_only_what_is_unpublished() {
    let (mut m, root) = Memory::new();
    let (head, gap) = (
        m.reviewed(root, "a=1"),
        Gap::new("broken policy".into(), None, b""),
    );
    let passes = |m: &Memory, id| {
        Verdict::of(m, &m.unpublished(id), &m.policy, Some(&gap), id)
            .unwrap()
            .is_signed_off()
    };
    assert!(passes(&m, root) && !passes(&m, head));
    m.accept(head, gap.id);
    assert!(passes(&m, head));
}

#[test]
fn a_chain_has_the_assurance_of_its_weakest_link() {
    let (mut m, root) = Memory::new();
    m.policy.gate.assurance.push(Assurance::Submitted);
    let first = m.add(&[root], "a=1");
    m.pass(root, first, |pass| pass.assurance = Assurance::Submitted);
    let second = m.reviewed(first, "b=1");
    let heads = [
        root,
        second,
        m.add(&[root], "a=1 b=1"),
        m.add(&[second], "c=1"),
    ];
    let weak = Some(Assurance::Submitted);
    assert_eq!(
        heads.map(|id| m.verdict(id).assurance()),
        [None, weak, weak, None]
    );
    m.pass(root, first, |_| {});
    assert_eq!(m.verdict(second).assurance(), Some(Assurance::Adversarial));
}

/// A commit, and what is recorded on it.
#[derive(Debug)]
struct Step {
    parent: Index,
    edits: &'static str,
    /// If there is a pass: whether it starts at the parent, and not at the root.
    pass: Option<bool>,
    /// The severity of each, and whether it is anchored.
    findings: Vec<(Severity, bool)>,
    decision: Decision,
    /// Which of the earlier events the ruling comes after.
    knows: Vec<bool>,
}

fn steps() -> impl Strategy<Value = Step> {
    use Decision::{Accepted, Confirmed, Fixed, Partial, Refuted};
    let edits = select(vec!["a=bad", "a=good", "a=bad,more", "b=1", "c=2", ""]);
    let findings = vec(
        (
            select(vec![Severity::Minor, Severity::Major, Severity::Critical]),
            any::<bool>(),
        ),
        0..3,
    );
    let decision = select(vec![Accepted, Confirmed, Fixed, Partial, Refuted]);
    let knows = vec(prop::bool::weighted(0.75), 18);
    (
        any::<Index>(),
        edits,
        any::<Option<bool>>(),
        findings,
        decision,
        knows,
    )
        .prop_map(|(parent, edits, pass, findings, decision, knows)| Step {
            parent,
            edits,
            pass,
            findings,
            decision,
            knows,
        })
}

#[test]
fn the_order_of_records_changes_no_verdict() {
    let outcomes = [Cell::new(0), Cell::new(0)];
    for_all(
        40,
        (vec(steps(), 6), vec(any::<Index>(), 64)),
        |(steps, swaps)| {
            let (mut m, root) = Memory::new();
            let (mut commits, mut events) = (vec![root], Vec::<EventId>::new());
            for (line, step) in (0..).zip(steps) {
                let parent = *step.parent.get(&commits);
                let head = m.add(&[parent], step.edits);
                commits.push(head);
                if let Some(from_parent) = step.pass {
                    m.pass(if from_parent { parent } else { root }, head, |_| {});
                }
                for (nth, (severity, is_anchored)) in (0..).zip(step.findings) {
                    let finding = if is_anchored { anchored() } else { major() };
                    events.push(m.raise(
                        head,
                        Finding {
                            severity,
                            line: Some(line * 3 + nth),
                            ..finding
                        },
                    ));
                }
                let after: Vec<_> = events
                    .iter()
                    .zip(step.knows)
                    .filter(|(_, knows)| *knows)
                    .map(|(id, _)| *id)
                    .collect();
                events.push(m.rule(head, step.decision, &after));
            }
            let answers = |m: &Memory| -> Vec<_> {
                let answer = |v: Verdict| {
                    let findings: Vec<_> = v
                        .findings
                        .iter()
                        .map(|s| (s.finding.clone(), s.status, s.recheck_due()))
                        .collect();
                    (v.is_signed_off(), v.is_covered(), v.assurance(), findings)
                };
                commits[1..]
                    .iter()
                    .map(|&id| answer(m.verdict(id)))
                    .collect()
            };
            let before = answers(&m);
            for answer in &before {
                outcomes[usize::from(answer.0)].update(|count| count + 1);
            }
            // Which commit was reviewed last steers the search for a carry, so only the lines of each note change places.
            for (at, other) in swaps.iter().enumerate().take(m.records.len()) {
                m.records.swap(at, other.index(at + 1));
            }
            m.records
                .sort_by_key(|record| commits.iter().position(|&id| id == record.commit()));
            assert_eq!(answers(&m), before);
        },
    );
    assert!(
        outcomes.iter().all(|count| count.get() > 20),
        "{outcomes:?}"
    );
}

#[test]
fn each_gap_needs_an_acceptance_of_its_own() {
    let (mut m, root) = Memory::new();
    let head = m.add(&[root], "a=1");
    m.pass(root, head, |pass| {
        pass.gaps.extend([gap("1"), gap("2"), gap("2")])
    });
    m.accept(head, gap("1").id);
    assert_eq!(m.verdict(head).open_gaps().collect::<Vec<_>>(), [&gap("2")]);
}

#[test]
fn a_gap_follows_its_content_to_another_name() {
    for (edits, signed_off) in [("a= b=1", false), ("a= b=2", true)] {
        let (mut m, root) = Memory::new();
        let head = m.add(&[root], "a=1 c=3");
        let gap = Gap::in_file(path("a"), m.blob(head, "a").unwrap(), "is too large");
        m.pass(root, head, |pass| pass.gaps.push(gap));
        let moved = m.reviewed(head, edits);
        assert_eq!(m.verdict(moved).is_signed_off(), signed_off, "{edits}");
    }
}

#[test]
fn a_pass_that_read_nothing_has_the_assurance_of_the_checks() {
    let (mut m, root) = Memory::new();
    let head = m.add(&[root], "Cargo.lock=1");
    m.pass(root, head, |pass| pass.coverage.reviewed.clear());
    assert_eq!(m.verdict(head).assurance(), Some(Assurance::Checks));
}
