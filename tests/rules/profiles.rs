//! What a profile asks of the passes behind a sign-off.

use serde_json::json;

use super::memory::{Memory, anchored, major};
use crate::base::{CommitId, EventId};
use crate::rules::profile::Profile;
use crate::rules::{AfterFix, Assurance, Decision, Pass, ProfileName, Replay};

fn under(name: ProfileName) -> (Memory, CommitId) {
    let (mut m, root) = Memory::new();
    m.policy.profile = Profile::with(name, &Default::default());
    (m, root)
}

/// A pass with a report of its own, which has a finding unless it is `clean`.
fn pass(
    m: &mut Memory,
    base: CommitId,
    head: CommitId,
    clean: bool,
    after: &[EventId],
    edit: impl FnOnce(&mut Pass),
) -> EventId {
    let findings = Vec::from_iter((!clean).then(major));
    let report = m.record(
        head,
        json!({"kind": "report", "tree": m.tree(head), "story": "s", "agent": "x", "findings": findings}),
        &[],
    );
    m.pass(base, head, |pass| {
        pass.reports = vec![report];
        edit(pass);
    });
    let fact = m
        .records
        .pop()
        .map(|record| json!(record.event.fact))
        .unwrap();
    m.record(head, fact, after)
}

#[test]
fn each_of_three_clean_passes_must_be_whole_over_the_same_range_and_strong_enough() {
    type Edit = fn(&mut Pass);
    let edits: [(Edit, bool); 5] = [
        (|_| {}, true),
        (|pass| pass.scope = Some("paths:a".into()), false),
        (|pass| pass.span.base = None, false),
        (|pass| pass.replay = Some(Replay::Merge(Vec::new())), false),
        (|pass| pass.assurance = Assurance::Checks, false),
    ];
    for after_fix in [AfterFix::Whole, AfterFix::Delta] {
        for (edit, covered) in edits {
            let (mut m, root) = under(ProfileName::Converge);
            m.policy.profile.after_fix = after_fix;
            let head = m.add(&[root], "a=1");
            for edit in [|_: &mut Pass| {}, |_: &mut Pass| {}, edit] {
                assert!(!m.covers(head));
                pass(&mut m, root, head, true, &[], edit);
            }
            assert_eq!(m.covers(head), covered);
        }
    }
}

#[test]
fn a_pass_with_findings_breaks_the_row_and_is_no_link_itself() {
    let (mut m, root) = under(ProfileName::Converge);
    let head = m.add(&[root], "a=bad");
    (0..3).for_each(|_| _ = pass(&mut m, root, head, true, &[], |_| {}));
    let unclean = pass(&mut m, root, head, false, &[], |_| {});
    for _ in 0..3 {
        assert!(!m.covers(head));
        pass(&mut m, root, head, true, &[unclean], |_| {});
    }
    assert!(m.covers(head));
}

#[test]
fn only_the_skeptic_lets_a_fix_of_prose_rest_on_a_sound_pass_with_findings() {
    for (name, unreviewed_below, drops_trunk, covered) in [
        (ProfileName::Skeptic, false, false, true),
        (ProfileName::Progress, false, false, false),
        (ProfileName::Skeptic, true, false, false),
        (ProfileName::Skeptic, false, true, false),
    ] {
        let (mut m, root) = under(name);
        let (base, trunk) = (
            if unreviewed_below {
                m.add(&[root], "u=1")
            } else {
                root
            },
            m.publish(root, "t=1"),
        );
        let own = m.add(&[base], "a=bad");
        let flawed = if drops_trunk {
            m.add(&[own, trunk], "")
        } else {
            own
        };
        pass(&mut m, base, flawed, false, &[], |_| {});
        let mended = m.add(&[flawed], "notes.md=1");
        pass(&mut m, flawed, mended, true, &[], |_| {});
        assert_eq!(
            m.covers(mended),
            covered,
            "{name} {unreviewed_below} {drops_trunk}"
        );
    }
}

#[test]
fn a_pass_whose_findings_were_dismissed_is_clean() {
    let (mut m, root) = under(ProfileName::Progress);
    let head = m.add(&[root], "a=bad");
    pass(&mut m, root, head, false, &[], |_| {});
    assert!(!m.covers(head));
    m.rule_with(head, Decision::Dismissed, &[], |ruling| {
        ruling.finding = anchored().id
    });
    assert!(m.verdict(head).is_signed_off());
}

#[test]
fn trying_another_profile_lifts_no_cap_that_needs_the_owner() {
    let tried =
        Profile::with(ProfileName::Skeptic, &Default::default()).tried_as(ProfileName::Progress);
    assert_eq!((tried.cap_by_hand, tried.max_rounds), (true, 3));
}

#[test]
fn trying_another_profile_asks_no_less_of_a_pass() {
    let tried =
        Profile::with(ProfileName::Converge, &Default::default()).tried_as(ProfileName::Standard);
    assert_eq!((tried.clean_passes, tried.after_fix), (3, AfterFix::Whole));
}
