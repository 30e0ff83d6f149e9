//! Where a finding applies, and what closes it.

use serde_json::json;

use super::memory::{Memory, anchored, major, path};
use crate::base::{CommitId, EventId};
use crate::rules::event::Decision::{
    Accepted, Confirmed, Dismissed, Fixed, Partial, Refuted, Unavailable, Undone,
};
use crate::rules::{Anchor, Finding, Judge, Match, Origin, Severity, Status};

const OPEN: Option<Status> = Some(Status::Open);
const FIXED: Option<Status> = Some(Status::Fixed);

/// The root, a reviewed commit on it, and the report that raised `finding` there.
fn raised(finding: Finding) -> (Memory, CommitId, CommitId, EventId) {
    let (mut m, root) = Memory::new();
    let bad = m.reviewed(root, "a=bad");
    let report = m.raise(bad, finding);
    (m, root, bad, report)
}

#[test]
fn a_finding_follows_its_tree_its_descendants_and_its_line() {
    for (finding, by_line) in [(major(), None), (anchored(), OPEN)] {
        let (mut m, root, bad, _) = raised(finding);
        let heads = [
            m.add(&[root], "a=bad"),
            m.reviewed(bad, "a=good"),
            m.add(&[root], "a=bad,more"),
            m.add(&[root], "a=good b=bad,more"),
        ];
        assert_eq!(heads.map(|id| m.status(id)), [OPEN, OPEN, by_line, None]);
        assert!(!m.verdict(heads[1]).is_signed_off());
    }
}

#[test]
fn a_published_finding_applies_only_to_what_is_built_directly_on_it_or_changes_its_file() {
    let (mut m, _, bad, _) = raised(anchored());
    let later = m.publish(bad, "t=1");
    let heads = [
        m.add(&[bad], "b=1"),
        m.add(&[later], "a=bad,more"),
        m.add(&[later], "b=1"),
    ];
    assert_eq!(heads.map(|id| m.status(id)), [OPEN, OPEN, None]);
}

#[test]
fn a_minor_or_older_defect_is_shown_and_does_not_block() {
    for finding in [
        Finding {
            severity: Severity::Minor,
            ..major()
        },
        Finding {
            introduced: false,
            ..major()
        },
    ] {
        let (mut m, _, bad, _) = raised(finding);
        let next = m.add(&[bad], "a=good");
        assert_eq!((m.status(bad), m.status(next)), (OPEN, None));
        assert!(m.verdict(bad).is_signed_off());
        m.raise(bad, major());
        assert!(!m.verdict(bad).is_signed_off());
    }
}

#[test]
fn only_a_proof_on_a_changed_tree_that_saw_the_report_fixes() {
    for (result, saw, status, due) in [
        (Fixed, true, FIXED, false),
        (Fixed, false, OPEN, true),
        (Partial, true, OPEN, false),
        (Unavailable, true, OPEN, false),
        (Confirmed, true, OPEN, false),
        (Confirmed, false, OPEN, false),
    ] {
        let (mut m, _, bad, report) = raised(major());
        let next = m.add(&[bad], "a=good");
        assert!(
            m.verdict(next).findings[0].recheck_due() && !m.verdict(bad).findings[0].recheck_due()
        );
        m.rule(next, result, saw.then_some(report).as_slice());
        assert_eq!(
            (m.status(next), m.verdict(next).findings[0].recheck_due()),
            (status, due),
            "{result}"
        );
        m.rule(bad, Fixed, &[report]);
        assert_eq!(m.status(bad), OPEN);
    }
}

#[test]
fn a_fix_holds_for_what_follows_until_the_file_or_line_is_back() {
    for (matched, line_back) in [(Match::Reformatted, OPEN), (Match::Exact, FIXED)] {
        let (mut m, _, bad, report) = raised(anchored());
        let fix = m.add(&[bad], "a=good");
        m.rule_with(fix, Fixed, &[report], |ruling| {
            (ruling.matched, ruling.edits) = (Some(matched), Some(vec![]))
        });
        let heads = [
            (fix, "a=better"),
            (bad, "a=other"),
            (fix, "a=bad b=1"),
            (fix, "a=bad,more"),
        ]
        .map(|(on, edits)| m.add(&[on], edits));
        assert_eq!(heads.map(|id| m.status(id)), [FIXED, OPEN, OPEN, line_back]);
    }
}

#[test]
fn a_defect_found_beside_its_fix_voids_it_and_one_found_where_it_was_undone_does_not() {
    for (between, has_a_fix, afterwards) in [
        ("a=start,guard,bad b=1", true, OPEN),
        ("a=start,bad b=1", false, FIXED),
    ] {
        let (mut m, root) = Memory::new();
        let bad = m.reviewed(root, "a=start,bad");
        let report = m.raise(bad, anchored());
        let fix = m.add(&[bad], "a=start,guard,bad");
        let fixed = m.rule(fix, Fixed, &[report]);
        let between = m.add(&[fix], between);
        m.rule_with(between, Confirmed, &[report, fixed], |ruling| {
            ruling.despite_a_fix = has_a_fix
        });
        assert_eq!(m.status(between), OPEN);
        assert_eq!(m.verdict(between).findings[0].has_a_fix, has_a_fix);
        let next = m.add(&[between], "a=start,guard,bad c=1");
        assert_eq!(m.status(next), afterwards);
        let aside = m.add(&[fix], "c=2");
        assert_eq!(m.status(aside), FIXED);
    }
}

#[test]
fn a_fix_in_another_file_holds_too() {
    let (mut m, _, bad, report) = raised(major());
    let fix = m.add(&[bad], "guard=1");
    m.rule(fix, Fixed, &[report]);
    let next = m.add(&[fix], "b=1");
    assert_eq!(m.status(next), FIXED);
    m.raise(next, major());
    assert_eq!(m.status(next), OPEN);
}

#[test]
fn of_two_concurrent_rulings_the_one_that_blocks_wins() {
    for (closing, status) in [(Fixed, FIXED), (Refuted, Some(Status::Refuted))] {
        for (blocking, place) in [(Confirmed, 0), (Partial, 0), (Confirmed, 1)] {
            let (mut m, _, bad, report) = raised(major());
            let ruled = if closing == Fixed {
                m.add(&[bad], "a=good")
            } else {
                bad
            };
            let tip = m.add(&[ruled], "b=1");
            m.rule(ruled, closing, &[report]);
            assert_eq!(m.status(tip), status);
            let objection = m.rule([ruled, tip][place], blocking, &[report]);
            assert_eq!(
                m.status(tip),
                OPEN,
                "{closing} against {blocking} at {place}"
            );
            m.rule(ruled, closing, &[report, objection]);
            assert_eq!(m.status(tip), status);
        }
    }
}

#[test]
fn a_refutation_does_not_reach_a_new_report_on_another_tree() {
    let (mut m, _, bad, report) = raised(major());
    m.rule(bad, Refuted, &[report]);
    m.raise(bad, major());
    let next = m.add(&[bad], "b=1");
    m.raise(next, major());
    assert_eq!(
        (m.status(bad), m.status(next)),
        (Some(Status::Refuted), OPEN)
    );
}

#[test]
fn a_critical_can_be_dismissed_but_not_accepted() {
    let (mut m, _, bad, _) = raised(major());
    m.rule(bad, Accepted, &[]);
    assert!(m.verdict(bad).is_signed_off());
    m.raise(
        bad,
        Finding {
            severity: Severity::Critical,
            ..major()
        },
    );
    assert_eq!(m.status(bad), OPEN);
    m.rule(bad, Dismissed, &[]);
    assert_eq!(m.status(bad), Some(Status::Dismissed));
}

#[test]
fn a_dismissal_sticks_to_a_like_finding_at_its_place_that_is_no_graver() {
    let at = |above: &str| Some(Anchor::among(&path("a"), &[above, "bad"], 1, false));
    let dismissed = Finding {
        class: "api".into(),
        anchor: at("def lookup"),
        ..major()
    };
    let other = |title, path, quote| Finding::new(Severity::Major, title, path, quote);
    let like = other("it breaks again", major().path, "bad");
    for (finding, status) in [
        (like.clone(), Some(Status::Dismissed)),
        (
            Finding {
                anchor: at("def lookup"),
                ..like.clone()
            },
            Some(Status::Dismissed),
        ),
        (
            Finding {
                class: "API".into(),
                ..other("other words", major().path, "bad")
            },
            Some(Status::Dismissed),
        ),
        (other("other words", major().path, "bad"), OPEN),
        (
            Finding {
                severity: Severity::Critical,
                ..like.clone()
            },
            OPEN,
        ),
        (
            Finding {
                severity: Severity::Critical,
                ..major()
            },
            OPEN,
        ),
        (
            Finding {
                anchor: at("def is_admin"),
                ..like.clone()
            },
            OPEN,
        ),
        (other("it breaks", major().path, "worse"), OPEN),
        (other("it breaks", None, "bad"), OPEN),
        (
            Finding {
                origin: Origin::Check("secret".into()),
                ..like
            },
            OPEN,
        ),
    ] {
        let (mut m, root, bad, _) = raised(finding.clone());
        let elsewhere = m.add(&[root], "z=1");
        let report = m.raise(elsewhere, dismissed.clone());
        m.rule_with(elsewhere, Dismissed, &[report], |ruling| {
            ruling.spot = Some(major().spot())
        });
        assert_eq!(m.status(bad), status, "{finding:?}");
        assert_eq!(
            m.verdict(bad).findings[0].dismissals.len(),
            usize::from(finding.spot() == major().spot())
        );
    }
}

#[test]
fn an_undoing_outweighs_any_decision_that_has_not_seen_it() {
    for (decision, status) in [(Accepted, Status::Accepted), (Dismissed, Status::Dismissed)] {
        let (mut m, _, bad, report) = raised(major());
        let undoing = m.rule_with(bad, Undone, &[], |ruling| ruling.by = Judge::Owner);
        m.rule(bad, decision, &[report]);
        assert_eq!(
            (
                m.status(bad),
                m.verdict(bad).findings[0].rulings_here().count()
            ),
            (OPEN, 0)
        );
        m.rule(bad, decision, &[report, undoing]);
        assert_eq!(m.status(bad), Some(status));
    }
}

#[test]
fn a_secret_belongs_to_its_commit() {
    let (mut m, root) = Memory::new();
    let leak = m.reviewed(root, "a=bad");
    let report = m.raise(
        leak,
        Finding {
            origin: Origin::Secret(leak),
            ..anchored()
        },
    );
    let (deleted, squashed) = (m.reviewed(leak, "a=good"), m.add(&[root], "a=good"));
    m.rule(deleted, Fixed, &[report]);
    assert_eq!(m.status(deleted), OPEN);
    assert!(m.verdict(squashed).is_signed_off());
    m.secrets.insert(
        squashed,
        vec![Finding {
            origin: Origin::Secret(squashed),
            ..major()
        }],
    );
    assert!(m.verdict(squashed).is_blocked());
}

#[test]
fn a_second_roll_of_the_dice_on_the_same_tree_sheds_no_finding() {
    let (mut m, root, ..) = raised(major());
    let twin = m.reviewed(root, "a=bad");
    assert_eq!(m.status(twin), OPEN);
}

#[test]
fn after_a_merge_a_finding_follows_a_line_that_no_published_side_has() {
    for (other_side, status) in [("u=1", OPEN), ("a=bad", None)] {
        let (mut m, root, ..) = raised(anchored());
        let sides = [
            m.publish(root, "t=1"),
            m.publish(root, &format!("{other_side} v=1")),
        ];
        let merge = m.add(&sides, "a=bad v=1");
        assert_eq!(m.status(merge), status);
    }
}

#[test]
fn only_a_ruling_of_fixed_fixes_for_later() {
    for result in [Unavailable, Partial, Confirmed, Accepted] {
        let (mut m, _, bad, report) = raised(Finding {
            severity: Severity::Critical,
            ..major()
        });
        let tried = m.add(&[bad], "a=good");
        m.rule(tried, result, &[report]);
        let later = m.add(&[tried], "b=1");
        assert_eq!(m.status(later), OPEN, "{result}");
    }
}

#[test]
fn an_older_ruling_outlasts_a_rewrite_of_its_guard_and_not_its_revert() {
    let (mut m, root) = Memory::new();
    let bad = m.reviewed(root, "a=start,bad");
    let report = m.raise(bad, anchored());
    let fix = m.add(&[bad], "a=start,guard,bad");
    m.rule(fix, Fixed, &[report]);
    let heads = ["a=start,better,bad", "a=start,bad,more", "a= b=start,bad"]
        .map(|edits| m.add(&[fix], edits));
    assert_eq!(heads.map(|id| m.status(id)), [FIXED, OPEN, OPEN]);
    let [there, here] =
        ["a=start,bad,guard", "a=start,bad,guard,more"].map(|edits| m.add(&[bad], edits));
    m.rule(there, Fixed, &[report]);
    assert_eq!(
        m.status(here),
        OPEN,
        "not every clone has the tree of a fix on another branch"
    );
}

#[test]
fn a_report_that_names_one_defect_twice_counts_as_the_graver() {
    let (mut m, root) = Memory::new();
    let head = m.reviewed(root, "a=bad");
    let findings = [
        Finding {
            severity: Severity::Minor,
            ..major()
        },
        major(),
    ];
    let report = json!({"kind": "report", "tree": m.tree(head), "story": "s", "agent": "x", "findings": findings});
    m.record(head, report, &[]);
    assert!(m.verdict(head).is_blocked());
}

#[test]
fn a_finding_applies_where_it_was_ruled_on_unless_by_the_owner() {
    for (result, by, status) in [
        (Confirmed, Judge::Verifier, OPEN),
        (Undone, Judge::Owner, None),
    ] {
        let (mut m, root, _, report) = raised(major());
        let other = m.add(&[root], "b=1");
        m.rule_with(other, result, &[report], |ruling| ruling.by = by);
        assert_eq!(m.status(other), status, "{by}");
    }
}

#[test]
fn a_confirmation_outweighs_a_fix_on_the_same_tree() {
    let (mut m, _, bad, report) = raised(major());
    let fix = m.add(&[bad], "a=good");
    m.rule(fix, Fixed, &[report]);
    m.rule(fix, Confirmed, &[report]);
    assert_eq!(m.status(fix), OPEN);
}

#[test]
fn a_doubt_that_was_dispelled_in_another_file_stands_in_its_own() {
    for (ruled_on, status) in [("a=good", None), ("b=good", OPEN)] {
        let (mut m, root, _, report) = raised(anchored());
        let ruled_on = m.add(&[root], ruled_on);
        m.rule_with(ruled_on, Fixed, &[report], |ruling| {
            ruling.matched = Some(Match::Doubtful)
        });
        let head = m.add(&[root], "a=still~bad");
        assert_eq!(m.status(head), status);
    }
}

#[test]
fn a_dismissal_waives_neither_a_graver_raise_nor_a_neighbour_when_its_own_report_is_lost() {
    let (mut m, _, bad, minor) = raised(Finding {
        severity: Severity::Minor,
        ..major()
    });
    m.rule(bad, Dismissed, &[minor]);
    m.raise(bad, major());
    assert_eq!(m.status(bad), OPEN);
    let lost = Finding::new(Severity::Major, "other words", major().path, "bad");
    m.rule_with(bad, Dismissed, &[], |ruling| {
        (ruling.finding, ruling.spot) = (lost.id, Some(lost.spot()))
    });
    assert_eq!(m.status(bad), OPEN);
}

#[test]
fn a_finding_that_a_squash_published_applies_to_later_changes_of_its_file() {
    let (mut m, root) = Memory::new();
    let flawed = m.reviewed(root, "a=one,bad");
    m.raise(flawed, anchored());
    let moved = m.publish(root, "t=1");
    let squash = m.publish(moved, "a=one,bad");
    let later = [m.add(&[squash], "a=one,bad,two"), m.add(&[squash], "b=1")];
    assert_eq!(later.map(|id| m.status(id)), [Some(Status::Open), None]);
}

#[test]
fn a_finding_of_another_branch_on_a_line_that_was_there_before_does_not() {
    let (mut m, root) = Memory::new();
    let trunk = m.publish(root, "a=one,bad");
    let theirs = m.reviewed(trunk, "a=bad");
    m.raise(theirs, anchored());
    let ours = m.add(&[trunk], "a=one,bad,two");
    assert_eq!(m.status(ours), None);
}
