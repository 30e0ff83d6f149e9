//! When two findings are one. A new defect that took an old one's id would take its dismissal too.

use super::memory::{anchored, major, path};
use crate::rules::{Anchor, Finding, Severity};

fn reworded(title: &str, file: Option<&str>, quote: &str) -> Finding {
    Finding::new(Severity::Major, title, file.map(path), quote)
}

#[test]
fn only_like_words_or_one_class_at_one_spot_are_one_defect() {
    let classed = |class: &str, finding: Finding| Finding {
        class: class.into(),
        ..finding
    };
    let of_check = |finding: Finding| Finding {
        origin: crate::rules::Origin::Check("secret".into()),
        ..finding
    };
    let at = |line: u32, code: &str| Finding {
        line: Some(line),
        anchor: Some(Anchor::new(&path("a"), code, false)),
        ..reworded("it breaks here", Some("a"), "ba")
    };
    let (like, unlike) = (
        reworded("it breaks here", Some("a"), " bad"),
        reworded("a race", Some("a"), "bad"),
    );
    let first_line = Finding {
        line: Some(1),
        ..anchored()
    };
    for (one, other, same) in [
        (major(), major(), true),
        (of_check(major()), of_check(major()), true),
        (major(), like.clone(), true),
        (major(), unlike.clone(), false),
        (
            classed("Race", major()),
            classed("race", unlike.clone()),
            true,
        ),
        (classed("leak", major()), classed("race", unlike), false),
        (major(), reworded("it breaks", Some("b"), "bad"), false),
        (major(), reworded("it breaks", Some("a"), "worse"), false),
        (
            reworded("it breaks", Some("a"), ""),
            reworded("it breaks here", Some("a"), ""),
            false,
        ),
        (
            reworded("it breaks", None, "bad"),
            reworded("it breaks here", None, "bad"),
            false,
        ),
        (of_check(major()), like, false),
        (first_line.clone(), at(1, "bad"), true),
        (first_line.clone(), at(2, "bad"), false),
        (first_line, at(1, "other"), false),
    ] {
        assert_eq!(
            [one.resembles(&other), other.resembles(&one)],
            [same; 2],
            "{one:?}\n{other:?}"
        );
    }
}

#[test]
fn a_dismissal_of_a_finding_with_no_quote_sticks_to_no_other() {
    assert_ne!(
        reworded("one", Some("a"), "").spot(),
        reworded("another", Some("a"), " ").spot()
    );
}

#[test]
fn a_lone_word_beside_two_lines_does_not_make_them_one() {
    let below = |above| Anchor::among(&path("a"), &[above, "bad", "end"], 1, false);
    assert!(below("def lookup").is_apart_from(&below("def is_admin")));
}
