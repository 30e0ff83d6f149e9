//! How a bug got past the gate, and whether it did at all.

use crate::rules::escape::{Cause, Order, cause_of, points_at};
use crate::rules::{Finding, Severity, Status};

fn finding(severity: Severity, title: &str) -> Finding {
    Finding::new(severity, title, None, "")
}

#[test]
fn what_became_of_a_finding_at_the_bug_is_the_cause() {
    let major = finding(Severity::Major, "major");
    let minor = finding(Severity::Minor, "minor");
    let advice = Finding {
        advisory: true,
        ..major.clone()
    };
    let table = [
        (&major, Status::Open, Cause::Unreviewed),
        (&major, Status::Fixed, Cause::Missed),
        (&major, Status::Refuted, Cause::Refuted),
        (&major, Status::Dismissed, Cause::Dismissed),
        (&major, Status::Accepted, Cause::Accepted),
        (&minor, Status::Open, Cause::Minor),
        (&minor, Status::Dismissed, Cause::Dismissed),
        (&advice, Status::Open, Cause::Minor),
    ];
    for (finding, status, cause) in table {
        let named = (cause != Cause::Missed).then_some(finding);
        assert_eq!(cause_of(true, &[(finding, status)]), (cause, named));
    }
    assert_eq!(cause_of(true, &[]), (Cause::Missed, None));
    assert_eq!(
        cause_of(false, &[(&minor, Status::Open)]),
        (Cause::Unreviewed, None)
    );
}

#[test]
fn a_finding_is_at_a_bug_only_on_its_lines_or_next_to_them() {
    let lines_10_and_11 = 9..11;
    let at = |quote| Vec::from_iter((1..20).filter(|&n| points_at(n, quote, &lines_10_and_11)));
    assert_eq!(at("one"), [9, 10, 11, 12]);
    assert_eq!(at(""), [9, 10, 11, 12]);
    assert_eq!(at("one\ntwo\nthree\n"), [7, 8, 9, 10, 11, 12]);
}

#[test]
fn of_several_findings_the_one_that_came_closest_counts() {
    let minor = finding(Severity::Minor, "minor");
    let major = finding(Severity::Major, "major");
    let closer = [
        (&major, Status::Fixed),
        (&minor, Status::Open),
        (&major, Status::Refuted),
        (&major, Status::Dismissed),
        (&major, Status::Accepted),
        (&major, Status::Open),
    ];
    for pair in closer.windows(2) {
        let wanted = cause_of(true, &[pair[1]]);
        assert_eq!(cause_of(true, &[pair[0], pair[1]]), wanted);
        assert_eq!(cause_of(true, &[pair[1], pair[0]]), wanted);
    }
}

#[test]
fn a_bug_that_was_mended_before_it_was_published_is_no_escape() {
    // On the trunk when its fix was reviewed, caught, one story, one merge; and the answer.
    let table = [
        (true, true, Some(true), true, true),
        (false, false, Some(true), false, false),
        (false, false, Some(false), false, true),
        // As when a release brings many stories at once.
        (false, false, Some(false), true, true),
        (false, true, Some(false), false, false),
        (false, true, None, false, true),
        (false, false, None, true, false),
        (false, false, None, false, true),
    ];
    for (was_on_the_trunk, was_caught, is_one_story, is_one_merge, wanted) in table {
        let order = Order {
            was_on_the_trunk,
            was_caught,
            is_one_story,
            is_one_merge,
        };
        assert_eq!(order.is_an_escape(), wanted, "{order:?}");
    }
}
