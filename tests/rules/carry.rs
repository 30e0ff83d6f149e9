//! Which rewrites keep a review.

use serde_json::json;

use super::memory::{Memory, major};
use crate::rules::{CarryMode, Replay, Severity, Source, Status};

#[test]
fn the_policy_says_how_far_a_review_is_carried() {
    let (mut m, root) = Memory::new();
    let (first, trunk) = (m.reviewed(root, "a=1"), m.publish(root, "t=1"));
    let second = m.reviewed(first, "b=1");
    let rewrites = [
        m.add(&[root], "a=1"),
        m.add(&[root], "a=1 b=1"),
        m.add(&[trunk], "b=1"),
        m.add(&[second, trunk], "t=1"),
    ];
    for (mode, covered) in [
        (CarryMode::Merge, [true; 4]),
        (CarryMode::SameBase, [true, true, false, false]),
        (CarryMode::Never, [false; 4]),
    ] {
        m.policy.gate.carry = mode;
        assert_eq!(rewrites.map(|id| m.covers(id)), covered, "{mode}");
    }
}

#[test]
fn only_the_exact_tree_is_carried_excluded_files_aside() {
    let (mut m, root) = Memory::new();
    m.reviewed(root, "a=1,2");
    let trunk = m.publish(root, "t=1");
    // The last two have the fingerprint of the reviewed change.
    for (edits, covered) in [
        ("a=1,2 x.lock=1", true),
        ("a=1,2 b=1", false),
        ("a=2,1", false),
        ("b=1,2", false),
    ] {
        let head = m.add(&[trunk], edits);
        assert_eq!(m.covers(head), covered, "{edits}");
    }
}

#[test]
fn nothing_is_carried_onto_what_is_not_covered() {
    let (mut m, root) = Memory::new();
    let (reviewed, unreviewed) = (m.reviewed(root, "a=1"), m.add(&[root], "u=1"));
    for (edits, on_reviewed) in [
        ("", true),
        ("x.lock=1", true),
        ("a=1", true),
        (".redteam/x.lock=1", false),
        ("a= b=1", false),
    ] {
        let (one, other) = (m.add(&[reviewed], edits), m.add(&[unreviewed], edits));
        assert_eq!(
            (m.covers(one), m.covers(other)),
            (on_reviewed, false),
            "{edits}"
        );
    }
}

#[test]
fn a_merge_is_covered_when_it_is_clean_and_adds_nothing() {
    let (mut m, root) = Memory::new();
    let (one, other, rival) = (
        m.reviewed(root, "a=1"),
        m.reviewed(root, "b=1"),
        m.reviewed(root, "a=2"),
    );
    let unreviewed = m.add(&[root], "u=1");
    for (side, edits, covered) in [
        (other, "b=1", true),
        (other, "b=1 c=1", false),
        (other, "", false),
        (unreviewed, "u=1", false),
        (rival, "", false),
    ] {
        let merge = m.add(&[one, side], edits);
        let above = m.add(&[merge], "");
        assert_eq!(
            (m.covers(merge), m.covers(above)),
            (covered, covered),
            "{side:?} {edits}"
        );
    }
}

#[test]
fn a_carry_or_a_replay_needs_the_review_that_it_names() {
    let (mut m, root) = Memory::new();
    let (old, trunk) = (m.add(&[root], "a=1"), m.publish(root, "t=1"));
    let (rebased, amended) = (m.add(&[trunk], "a=1"), m.add(&[trunk], "a=1 b=1"));
    let source = Source {
        base: Some(root),
        head: old,
    };
    m.record(
        rebased,
        m.spanning("carry", Some(trunk), rebased, &json!({"source": source})),
        &[],
    );
    m.pass(trunk, amended, |pass| {
        pass.replay = Some(Replay::Change(source))
    });
    let reworded = m.add(&[trunk], "a=1 b=1");
    m.pass(old, old, |_| {});
    assert_eq!(
        [rebased, amended, reworded].map(|id| m.covers(id)),
        [false; 3]
    );
    m.pass(root, old, |_| {});
    assert_eq!(
        [rebased, amended, reworded].map(|id| m.covers(id)),
        [true; 3]
    );
}

#[test]
fn a_finding_travels_with_the_review_of_its_tree() {
    for on_a_twin in [false, true] {
        let (mut m, root) = Memory::new();
        let (old, twin, trunk) = (
            m.reviewed(root, "a=bad"),
            m.add(&[root], "a=bad"),
            m.publish(root, "t=1"),
        );
        m.raise(if on_a_twin { twin } else { old }, major());
        let rebased = m.add(&[trunk], "a=bad");
        assert_eq!(
            (m.covers(rebased), m.status(rebased)),
            (true, Some(Status::Open))
        );
    }
}

#[test]
fn a_squash_sheds_no_finding_and_a_cherry_pick_gains_none() {
    let (mut m, root) = Memory::new();
    let first = m.add(&[root], "a=bad");
    m.raise(first, major());
    let second = m.add(&[first], "b=1");
    for base in [root, first] {
        m.pass(base, second, |pass| {
            pass.open = vec![(major().id, Severity::Major)]
        });
    }
    let (squashed, picked) = (m.add(&[root], "a=bad b=1"), m.add(&[root], "b=1"));
    assert_eq!(
        (m.covers(squashed), m.status(squashed)),
        (true, Some(Status::Open))
    );
    assert!(m.verdict(picked).is_signed_off());
}

#[test]
fn a_recorded_carry_goes_no_farther_than_the_policy_lets_it() {
    let (mut m, root) = Memory::new();
    let (old, trunk) = (m.reviewed(root, "a=1"), m.publish(root, "t=1"));
    let rebased = m.add(&[trunk], "a=1");
    let source = Source {
        base: Some(root),
        head: old,
    };
    m.record(
        rebased,
        m.spanning("carry", Some(trunk), rebased, &json!({"source": source})),
        &[],
    );
    m.policy.gate.carry = CarryMode::SameBase;
    assert!(!m.covers(rebased));
}

#[test]
fn a_merge_is_not_carried_by_a_review_of_part_of_its_side() {
    let (mut m, root) = Memory::new();
    let unreviewed = m.add(&[root], "u=1");
    let side = m.reviewed(unreviewed, "a=1");
    let trunk = m.publish(root, "t=1");
    let merge = m.add(&[trunk, side], "a=1");
    assert!(!m.covers(merge));
}

#[test]
fn a_sign_off_that_replays_a_change_needs_its_review() {
    let (mut m, root) = Memory::new();
    let (old, amended) = (m.add(&[root], "a=1"), m.add(&[root], "a=1 b=1"));
    let replay = Replay::Change(Source {
        base: Some(root),
        head: old,
    });
    let fields =
        json!({"replay": replay, "reason": "", "owner": {"name": "", "unattended": false}});
    m.record(
        amended,
        m.spanning("sign-off", Some(root), amended, &fields),
        &[],
    );
    assert!(!m.covers(amended));
    m.pass(root, old, |_| {});
    assert!(m.covers(amended));
}

#[test]
fn a_merge_may_drop_a_published_change_only_after_a_pass_that_replayed_all_of_its_side() {
    // The side's commits are 1, 2 and 3, and 2 is published.
    for (is_a_pass, merged, (from, to), covered) in [
        (true, 2, (0, 2), true),
        (true, 3, (0, 3), true),
        (false, 2, (0, 2), false),
        (true, 2, (1, 2), false),
        (true, 2, (0, 3), false),
    ] {
        let (mut m, root) = Memory::new();
        let mut side = vec![root];
        for edits in ["a=1", "b=1", "c=1"] {
            side.push(m.reviewed(side[side.len() - 1], edits));
        }
        m.published.push(side[2]);
        let trunk = m.publish(root, "t=1");
        let merge = m.add(&[trunk, side[merged]], "d=1");
        let source = Source {
            base: Some(side[from]),
            head: side[to],
        };
        if is_a_pass {
            m.pass(trunk, merge, |pass| {
                pass.replay = Some(Replay::Change(source))
            });
        } else {
            m.record(
                merge,
                m.spanning("carry", Some(trunk), merge, &json!({"source": source})),
                &[],
            );
        }
        assert_eq!(
            m.covers(merge),
            covered,
            "{is_a_pass} {merged} {from}..{to}"
        );
    }
}

#[test]
fn a_squash_of_several_reviewed_changes_is_carried_and_nothing_else_is() {
    let (mut m, root) = Memory::new();
    for edits in ["a=1,2", "b=3", "c=4", "d=5", "e=6"] {
        m.reviewed(root, edits);
    }
    let (trunk, unreviewed) = (m.publish(root, "t=1"), m.add(&[root], "u=1"));
    let reviewed = m.reviewed(trunk, "r=7");
    for (onto, edits, covered) in [
        (root, "a=1,2 b=3", true),
        (trunk, "a=1,2 b=3 c=4 d=5 e=6", true),
        (reviewed, "b=3 e=6 x.lock=1", true),
        (trunk, "a=1,2 b=3 f=8", false),
        (unreviewed, "a=1,2 b=3", false),
        // These have the right fingerprint.
        (trunk, "a=2,1 b=3", false),
        (trunk, "b=4 c=3", false),
    ] {
        let squash = m.add(&[onto], edits);
        assert_eq!(m.covers(squash), covered, "{edits}");
    }
    let squash = m.add(&[root], "a=1,2 b=3");
    m.policy.gate.carry = CarryMode::SameBase;
    assert!(!m.covers(squash));
}

#[test]
fn the_parts_of_a_squash_are_merged_in_the_order_that_fits() {
    let (mut m, root) = Memory::new();
    // The child's review starts at a parent that has since been reviewed under another name.
    let old_parent = m.add(&[root], "a=1 b=2");
    m.reviewed(old_parent, "a=3 b=4 c=5");
    m.reviewed(root, "a=1 b=2");
    let squash = m.add(&[root], "a=3 b=4 c=5");
    assert!(m.covers(squash));
}

#[test]
fn a_squash_is_found_by_files_beyond_its_first_few_and_with_a_sign_off() {
    let (mut m, root) = Memory::new();
    let parts = ["a", "b", "c"].map(|name| {
        let files = (0..10).map(|n| format!("{name}{n}={name}{n} "));
        String::from_iter(files)
    });
    for edits in &parts {
        m.reviewed(root, edits);
    }
    let vouched = m.add(&[root], "v=1");
    m.sign_off(root, vouched);
    for edits in [parts.concat(), format!("{} v=1", parts[0])] {
        let squash = m.add(&[root], &edits);
        assert!(m.covers(squash), "{edits}");
    }
}

#[test]
fn a_squash_has_the_findings_of_every_part_and_its_record_needs_them_all() {
    let (mut m, root) = Memory::new();
    let (sound, flawed) = (m.reviewed(root, "b=1"), m.add(&[root], "a=bad"));
    let squash = m.add(&[root], "a=bad b=1");
    let [source, other] = [sound, flawed].map(|head| Source {
        base: Some(root),
        head,
    });
    let fields = json!({"source": source, "also": [other]});
    m.record(
        squash,
        m.spanning("carry", Some(root), squash, &fields),
        &[],
    );
    assert!(!m.covers(squash));

    m.pass(root, flawed, |_| {});
    m.raise(flawed, major());
    let trunk = m.publish(root, "t=1");
    let unrecorded = m.add(&[root], "a=bad b=1 x.lock=1");
    for head in [squash, unrecorded, m.add(&[trunk], "a=bad b=1")] {
        assert_eq!((m.covers(head), m.status(head)), (true, Some(Status::Open)));
    }
    m.policy.gate.carry = CarryMode::SameBase;
    assert!(!m.covers(squash));
}
