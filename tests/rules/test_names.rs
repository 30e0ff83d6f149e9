//! Which ids name the same test, and which failures are the same failure.

use super::compare::run;
use crate::rules::compare::names::{
    Index, SteadyNames, is_named, short_name, without_line_numbers,
};
use crate::rules::compare::way_of;

#[test]
fn a_line_number_is_no_part_of_a_name() {
    for (id, expected) in [
        ("src/lib.rs - add (line 12)", "src/lib.rs - add (line N)"),
        ("adds at line 7", "adds at line N"),
        ("./spec/a_spec.rb:12", "./spec/a_spec.rb:N"),
        ("connects to db:5432", "connects to db:5432"),
        ("reaches host.example:80", "reaches host.example:80"),
        ("rounds 1.5:2", "rounds 1.5:2"),
        ("parses[a.rb:12]", "parses[a.rb:12]"),
        ("sha256", "sha256"),
    ] {
        assert_eq!(without_line_numbers(id), expected);
    }
}

#[test]
fn a_short_name_is_the_one_in_the_source() {
    for (id, expected) in [
        ("t.a.C::x[1.5]", "x"),
        ("C.adds()", "adds"),
        ("sum › adds up", "adds up"),
        ("::", "::"),
    ] {
        assert_eq!(short_name(id), expected);
    }
}

#[test]
fn a_finding_names_one_test_or_all_with_its_stem() {
    for (id, name, expected) in [
        ("doc (line N)", "doc (line 3)", true),
        ("takes[k7]", "takes[…", true),
        ("takes[k7]", "takes[", false),
        ("gives[k7]", "takes[…", false),
    ] {
        assert_eq!(is_named(id, name), expected, "{id} {name}");
    }
}

#[test]
fn a_random_name_is_known_by_the_words_before_its_value() {
    for (first, second, id, expected) in [
        ("user~3f-a1", "user~3f-b2", "user 77-c3", "user …"),
        ("user~ab-a1", "user~ab-b2", "user 77-c3", "user …"),
        ("user~3x-a1", "user~3x-b2", "user 77-c3", "user …"),
        (
            "adds~x1 muls~x2 subs~x3",
            "adds~y1 muls~y2 subs~y3",
            "muls z",
            "muls …",
        ),
        ("muls~y", "adds~a muls~x subs~a", "muls z", "muls …"),
        ("muls~x", "adds~a muls~y subs~a", "muls z", "muls …"),
        (
            "top~x1 top~sub~x2",
            "top~y1 top~sub~y2",
            "top sub z",
            "top sub …",
        ),
        (
            "user~root user~x1",
            "user~root user~y2",
            "user root",
            "user root",
        ),
        ("0f3e", "77aa", "0f3e", "0f3e"),
    ] {
        let runs = [first, second].map(|text| run(text).unwrap());
        assert_eq!(
            SteadyNames::of(&[&runs.each_ref()]).name(id),
            expected,
            "{first} | {second}"
        );
    }
}

#[test]
fn a_pasted_id_finds_its_test_unless_it_fits_two() {
    let ids = [
        "t.a.C::x[1.5]",
        "t.a.C::x[1/5]",
        "t.a::same",
        "t.b::same",
        "sum adds",
        "pkg/p::TestA",
        "old.t.b::same",
    ];
    let index = Index::of(ids.into_iter());
    for (id, expected) in [
        ("t.a::same", &[2][..]),
        ("t/a.py::C::x[1.5]", &[0]),
        ("x[1/5]", &[1]),
        ("./t/b.py::same", &[3]),
        ("sum › adds", &[4]),
        ("t/a.py", &[0, 1, 2]),
        ("pkg/p::[build failed]", &[5]),
        ("b::same", &[]),
        ("same", &[]),
        ("estA", &[]),
        ("", &[]),
    ] {
        assert_eq!(index.find(id), expected, "{id}");
    }
    assert_eq!(
        Index::of(["other/p::[build failed]", "p::TestA"].into_iter()).find("p::[build failed]"),
        [1]
    );
    assert_eq!(
        Index::of(["a.b c", "a b.c"].into_iter()).find("a/b/c"),
        [0; 0]
    );
}

#[test]
fn the_way_of_a_failure_leaves_out_what_differs_from_run_to_run() {
    let way =
        way_of("Traceback:\n  File a.py, line 3, in f\nKeyError: 'name' at 0x7f3a, after 12ms\n");
    assert_eq!(way, "Traceback KeyError name at after");
}
