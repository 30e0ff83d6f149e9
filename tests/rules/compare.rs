//! The fate that each case gets from the runs on two trees, and how few runs are made for it.

use proptest::collection::vec;
use proptest::prelude::{Just, Strategy, any, prop_oneof};
use proptest::sample::{select, subsequence};

use super::seeded::for_all;
use crate::rules::compare::Fate::{
    AlreadyFailing, Broken, Flaky, Gone, Hollow, Mended, New, NoResult, Skipped, Unchanged,
};
use crate::rules::compare::{
    self, COMMAND, Comparison, Exit, Failure, Fate, Outcome, Question, Results, Run, Side, TestEdit,
};

const FOR_A_FIX: &[Fate] = &[Broken, Gone, Hollow];

/// `-` has no result. Else each word is a test, with `!` before a failure, `?` before a skip and `~` for a space; or
/// `=CODE`, which is 1 by default where a test fails; or `#WAY`. A file that does not load is written `!!FILE`.
pub fn run(text: &str) -> Run {
    if text == "-" {
        return Err(compare::NoResult::NotRun("it ran out of time".into()));
    }
    let mut results = Results {
        exit: Exit {
            code: text.contains('!').into(),
            ..Exit::default()
        },
        ..Results::default()
    };
    for word in text.split_whitespace() {
        let id = word.trim_start_matches(['!', '?']).replace('~', " ");
        match word.split_at(1) {
            ("=", code) => results.exit.code = code.parse().unwrap(),
            ("#", way) => results.way = way.into(),
            ("?", _) => results.cases.push((id, Outcome::Skipped)),
            ("!", rest) => {
                let message = if rest.starts_with('!') {
                    "collection failure"
                } else {
                    "1 is not 2"
                };
                results.failures.push(Failure {
                    id: id.clone(),
                    class: String::new(),
                    message: message.into(),
                    case: None,
                });
                results.cases.push((id, Outcome::Failed));
            }
            _ => results.cases.push((id, Outcome::Passed)),
        }
    }
    Ok(results)
}

/// The runs on each side are parted by `|`, and the last of them repeats.
#[derive(Clone, Copy)]
struct Trial<'a> {
    before: Option<&'a str>,
    after: &'a str,
    control: Option<&'a str>,
    seeks: &'a [Fate],
    times: usize,
    outgrows_setup: bool,
    edit: TestEdit,
}

fn trial<'a>(before: &'a str, after: &'a str) -> Trial<'a> {
    Trial {
        before: Some(before),
        after,
        control: None,
        seeks: FOR_A_FIX,
        times: 2,
        outgrows_setup: false,
        edit: TestEdit::Touched,
    }
}

fn repro<'a>(before: &'a str, after: &'a str) -> Trial<'a> {
    Trial {
        seeks: &[Broken, Mended],
        times: 3,
        ..trial(before, after)
    }
}

/// What a fix does, from the runs before and after it.
pub fn compared(before: &str, after: &str) -> Comparison {
    trial(before, after).compared()
}

impl Trial<'_> {
    fn compared(self) -> Comparison {
        let question = Question {
            seeks: self.seeks,
            times: self.times,
            has_before: self.before.is_some(),
            has_control: self.control.is_some(),
            outgrows_setup: self.outgrows_setup,
            edit_of: &|_| self.edit,
        };
        let mut made = Vec::new();
        let next = |side, nth: usize| {
            assert!(
                !made.contains(&(side, nth)),
                "run {nth} of {side:?} is asked for twice"
            );
            assert!(
                nth < self.times.max(2),
                "run {nth} of {side:?} is one too many"
            );
            made.push((side, nth));
            let runs = match side {
                Side::Before => self.before.unwrap(),
                Side::After => self.after,
                Side::Control => self.control.unwrap(),
            };
            Ok(run(runs.split('|').take(nth + 1).last().unwrap().trim()))
        };
        Comparison::of(&question, next).unwrap()
    }

    /// Of the cases, in the order of their names.
    fn fates(self) -> Vec<Fate> {
        self.compared().cases.iter().map(|case| case.fate).collect()
    }

    /// Before, after and on the control.
    fn runs_made(self) -> [usize; 3] {
        let runs = self.compared().runs;
        [
            runs.before.len(),
            runs.after.len(),
            runs.control.iter().count(),
        ]
    }
}

#[test]
fn a_case_has_one_fate() {
    for (before, after, expected) in [
        ("a b", "a b", Unchanged),
        ("a b", "a !b", Broken),
        ("a", "a !b", Broken),
        ("a ?b", "a !b", Broken),
        ("a b", "a !b | a ?b", Broken),
        ("a b", "a !b | a", Broken),
        ("a !b", "a !b", AlreadyFailing),
        ("a b", "a !b | a b", Flaky),
        ("a b | a !b", "a !b", Flaky),
        ("a !b", "a b", Mended),
        ("a !b", "a b | a !b", Flaky),
        ("a !b", "a b | a ?b", Flaky),
        ("a !b | a b", "a b", Flaky),
        ("a b", "a ?b", Skipped),
        ("a !b", "a ?b", Skipped),
        ("a", "a ?b", Skipped),
        ("a ?b", "a ?b", Unchanged),
        ("a ?b", "a b", New),
        ("a", "a b", New),
        ("a b", "a", Gone),
        ("a !b", "a", Gone),
        ("a ?b", "a", Unchanged),
        ("a b", "-", NoResult),
        ("a b", "- | a b", Unchanged),
        ("a b", "a !b | -", NoResult),
        ("-", "a !b", Broken),
        ("-", "a b", New),
    ] {
        let trial = Trial {
            seeks: &[Broken, Mended, Gone],
            ..trial(before, after)
        };
        assert_eq!(trial.fates()[1], expected, "{before} -> {after}");
    }
}

#[test]
fn a_test_that_ran_before_in_any_run_is_not_skipped_unnoticed() {
    assert_eq!(trial("a ?b | a b", "!a ?b").fates(), [Broken, Skipped]);
    assert_eq!(trial("a ?b | a !b", "!a ?b").fates(), [Broken, Skipped]);
}

#[test]
fn a_repro_is_a_suite_of_one() {
    for (before, after, expected) in [
        ("", "", Unchanged),
        ("", "=1", Broken),
        ("", "=1 | =1 | =0", Flaky),
        ("=0 | =0 | =1", "=1", Flaky),
        ("=1 #no-module", "=1 #no-module", AlreadyFailing),
        ("=1 #no-module", "=1 #wrong-sum", Broken),
        ("=2 #same", "=1 #same", Broken),
        ("=1 #x", "=1 #y | =1 #z", AlreadyFailing),
        ("", "=1 #y | =1 #z", Broken),
        ("=1", "", Mended),
        ("=1", "=0 | =0 | =1", Flaky),
        ("=1 | =1 | =0", "", Flaky),
        ("-", "", New),
        ("-", "=1", Broken),
        ("", "-", NoResult),
        ("", "=1 | -", NoResult),
    ] {
        let comparison = repro(before, after).compared();
        assert_eq!(
            (comparison.command, comparison.cases.len()),
            (expected, 0),
            "{before} -> {after}"
        );
    }
}

#[test]
fn with_nothing_before_it_every_steady_failure_is_the_changes() {
    let alone = |after| Trial {
        before: None,
        ..trial("", after)
    };
    assert_eq!(alone("a !b").fates(), [Unchanged, Broken]);
    assert_eq!(alone("a !b | a b").fates(), [Unchanged, Flaky]);
    assert_eq!(alone("a !b").runs_made(), [0, 2, 0]);
}

#[test]
fn the_command_fails_where_its_exit_code_says_more_than_its_tests() {
    for (before, after, expected) in [
        ("a", "a", Unchanged),
        ("a", "!a", Unchanged),
        ("a", "a =1", Broken),
        ("a !b", "a !b", Unchanged),
        ("a !b", "a !b =2", Broken),
        ("a !b =2", "a !b =1", Unchanged),
        ("a !b", "!a !b =2", Unchanged),
        ("a !b", "a b =1", Broken),
        ("a =1", "a =1", AlreadyFailing),
        ("a =1", "a", Mended),
        ("-", "a !b", New),
    ] {
        assert_eq!(
            trial(before, after).compared().command,
            expected,
            "{before} -> {after}"
        );
    }
    assert_eq!(
        Vec::from_iter(trial("a b", "a !b").compared().ids_with(Broken)),
        ["b"]
    );
    assert_eq!(
        Vec::from_iter(trial("a", "a =1").compared().ids_with(Broken)),
        [COMMAND]
    );
}

#[test]
fn a_runner_that_should_name_its_tests_and_names_none_has_no_result() {
    for after in ["", "=1", "!a | =0"] {
        let comparison = trial("a", after).compared();
        assert_eq!(
            (comparison.command, comparison.cases[0].fate),
            (NoResult, NoResult),
            "{after}"
        );
        assert!(matches!(
            comparison.after(),
            Err(compare::NoResult::NoTests(_))
        ));
        assert!(comparison.has_lost_its_result() && !comparison.has_a_pass());
    }
    let why = trial("a", "=2").compared().after().unwrap_err().to_string();
    assert_eq!(why, "the test command names no test, and exits with 2");
    assert_eq!(trial("a", "=0 | a").fates(), [Unchanged]);
    assert!(!trial("-", "-").compared().has_lost_its_result());
    assert!(!trial("a", "!a").compared().has_lost_its_result());
}

#[test]
fn a_test_that_a_crash_keeps_from_running_is_broken() {
    assert_eq!(trial("a b", "a =101").fates(), [Unchanged, Broken]);
    assert_eq!(trial("!a b", "!a").fates(), [AlreadyFailing, Broken]);
    assert_eq!(
        trial("a f::b g::c", "a ?f").fates(),
        [Unchanged, Skipped, Broken, Gone]
    );
    assert_eq!(
        trial("a f f::b", "a ?f").fates(),
        [Unchanged, Skipped, Gone]
    );
    assert_eq!(trial("a f::b", "a f").fates(), [Unchanged, New, Gone]);
    assert_eq!(trial("a b", "!a | a b").fates(), [Flaky, Flaky]);
    assert_eq!(trial("a", "!a | !a b").fates(), [Broken, Unchanged]);
    assert_eq!(
        trial("!a b b/c", "!a b").fates(),
        [AlreadyFailing, Unchanged, Gone]
    );
    assert_eq!(trial("!b b/c", "!b").fates(), [AlreadyFailing, Broken]);
    // It was deleted, was moved, or never passed.
    assert_eq!(
        Trial {
            edit: TestEdit::TakenOut,
            ..trial("!a b", "!a")
        }
        .fates(),
        [AlreadyFailing, Gone]
    );
    assert_eq!(
        trial("!a old::b", "!a new::b").fates(),
        [AlreadyFailing, New, Gone]
    );
    assert_eq!(trial("!a !b", "!a").fates(), [AlreadyFailing, Gone]);
}

#[test]
fn a_test_that_the_code_makes_skip_is_broken() {
    for (before, after, expected) in [
        ("a b", "a ?b", Broken),
        ("a b", "a ?b | a b", Skipped),
        ("a b | a ?b", "a ?b", Skipped),
        ("a !b", "a ?b", Skipped),
        ("a", "a ?b", Skipped),
        ("-", "a ?b", Skipped),
    ] {
        assert_eq!(
            Trial {
                edit: TestEdit::Untouched,
                ..trial(before, after)
            }
            .fates()[1],
            expected,
            "{before} -> {after}"
        );
    }
}

#[test]
fn a_failing_test_that_moves_is_failing_already() {
    for (before, after, expected) in [
        ("!old::t[1]", "!new::t[1]", &[AlreadyFailing, Gone][..]),
        ("!old::t[1]", "!new::t[2]", &[Broken, Gone]),
        ("old::t", "!new::t", &[Broken, Gone]),
        ("!old::t", "new::t", &[New, Gone]),
        ("!old::t", "!new::t !old::t", &[Broken, AlreadyFailing]),
        (
            "!old::t",
            "!new::t !newer::t",
            &[AlreadyFailing, Broken, Gone],
        ),
        ("new::t !old::t", "!new::t", &[Broken, Gone]),
    ] {
        assert_eq!(
            trial(before, after).fates(),
            expected,
            "{before} -> {after}"
        );
    }
}

#[test]
fn a_file_that_did_not_load_gives_way_to_its_tests() {
    for (before, after, id, expected) in [
        (
            "a !p::[build~failed]",
            "a p::t",
            "p::[build failed]",
            Mended,
        ),
        ("a !p::[build~failed]", "a", "p::[build failed]", Mended),
        (
            "a !s.js::[suite~failed]",
            "a adds",
            "s.js::[suite failed]",
            Mended,
        ),
        ("a !!t/b.py", "a t.b::x", "t/b.py", Mended),
        ("a !!t/b.py", "a", "t/b.py", Gone),
        ("a !t/b.py", "a t.b::x", "t/b.py", Gone),
    ] {
        assert_eq!(
            trial(before, after).compared().fate_of(id),
            Some(expected),
            "{before} -> {after}"
        );
    }
}

#[test]
fn tests_that_share_a_name_are_counted() {
    assert_eq!(trial("a a", "a").fates(), [Unchanged, Gone]);
    assert_eq!(trial("a !a", "!a a").fates(), [Broken, Mended]);
    assert_eq!(
        trial("a.rb:9 !a.rb:12", "a.rb:13 !a.rb:9").fates(),
        [Broken, Mended]
    );
    assert_eq!(
        trial("a !b", "a !b !b").fates(),
        [Unchanged, AlreadyFailing, Broken]
    );
    assert_eq!(trial("a !a", "!a a").compared().fate_of("a"), Some(Broken));
}

#[test]
fn a_test_with_a_random_value_in_its_name_is_one_test() {
    for (before, after, expected) in [
        ("takes[0f3e] | takes[0c12]", "takes[77aa]", &[Unchanged][..]),
        (
            "takes[x3] | takes[z9]",
            "!takes[k7] | !takes[p1]",
            &[Broken],
        ),
        (
            "takes[x3] !z | takes[z9] !z",
            "!takes[k7] !z | !takes[p1] !z",
            &[Broken, AlreadyFailing],
        ),
        (
            "!takes[x3] | !takes[z9]",
            "!takes[k7] | !takes[p1]",
            &[AlreadyFailing],
        ),
        (
            "takes[a1] !takes[a2] | !takes[b1] takes[b2]",
            "!takes[c1] takes[c2] | takes[d1] !takes[d2]",
            &[AlreadyFailing, Unchanged],
        ),
        ("doc~(line~3)", "doc~(line~5)", &[Unchanged]),
        // These are not random.
        ("takes[1]", "takes[2]", &[Gone, New]),
        (
            "takes[1] takes[x3] | takes[1] takes[z9]",
            "takes[k7] takes[q2]",
            &[Gone, Unchanged, New],
        ),
    ] {
        assert_eq!(
            trial(before, after).fates(),
            expected,
            "{before} -> {after}"
        );
    }
}

#[test]
fn a_case_is_replaced_if_its_test_keeps_as_many_cases() {
    for (before, after, expected) in [
        ("t[1] t[2]", "t[2] t[3]", true),
        ("t[1]", "t[2] t[3]", true),
        ("t[1] t[2]", "t[3]", false),
        ("t[1] t[2]", "t[2] u[1]", false),
        ("t[1]", "t[1] t[2]", false),
    ] {
        let comparison = trial(before, after).compared();
        assert_eq!(
            comparison.is_replaced(&comparison.cases[0]),
            expected,
            "{before} -> {after}"
        );
    }
}

#[test]
fn a_new_test_that_passes_on_the_control_is_hollow() {
    for (control, expected, outcome) in [
        ("a n", Hollow, Some(Outcome::Passed)),
        ("a !n", New, Some(Outcome::Failed)),
        ("a ?n", New, Some(Outcome::Skipped)),
        ("a !file", New, None),
        ("-", New, None),
    ] {
        let comparison = Trial {
            control: Some(control),
            ..trial("a", "a n")
        }
        .compared();
        let new = Vec::from_iter(
            comparison
                .new_cases()
                .map(|case| (case.id.as_str(), case.fate, case.on_control)),
        );
        assert_eq!(new, [("n", expected, outcome)], "{control}");
    }
    assert_eq!(trial("a b", "a").compared().new_cases().count(), 0);
    assert_eq!(trial("a | a b", "!a").compared().new_cases().count(), 0);
}

#[test]
fn a_failure_under_a_setup_that_lacks_what_the_change_adds_confirms_nothing() {
    let outgrown = |trial| Trial {
        outgrows_setup: true,
        ..trial
    };
    assert_eq!(
        outgrown(trial("a b !c", "a !b !c")).fates(),
        [Unchanged, NoResult, AlreadyFailing]
    );
    assert!(
        outgrown(trial("-", "a !b"))
            .compared()
            .has_lost_its_result()
    );
    assert_eq!(
        outgrown(Trial {
            before: None,
            ..trial("", "a !b | a b")
        })
        .fates(),
        [Unchanged, Flaky]
    );
    assert_eq!(outgrown(repro("", "=1")).compared().command, NoResult);
    assert_eq!(outgrown(repro("=1", "")).compared().command, Mended);
}

#[test]
fn harm_is_done_to_a_test_that_was_there() {
    for (before, after, expected) in [
        ("a b", "a !b", true),
        ("a b", "a ?b", true),
        ("a b", "a", true),
        ("a b", "-", true),
        ("a", "a !b", false),
        ("a !b", "a !b", false),
        ("a b", "a !b | a b", false),
        ("a b", "a b", false),
    ] {
        assert_eq!(
            trial(before, after).compared().cases[1].is_harmed(),
            expected,
            "{before} -> {after}"
        );
    }
}

#[test]
fn something_passes_only_if_a_test_does_or_else_the_command() {
    for (after, expected) in [
        ("a !b", true),
        ("!a", false),
        ("?a", false),
        ("", true),
        ("=1", false),
        ("-", false),
    ] {
        assert_eq!(
            Trial {
                before: None,
                ..trial("", after)
            }
            .compared()
            .has_a_pass(),
            expected,
            "{after}"
        );
    }
}

#[test]
fn only_the_runs_that_the_question_needs_are_made() {
    let with_a_control = |before, after| Trial {
        control: Some("a"),
        ..trial(before, after)
    };
    let seeking = |seeks, trial| Trial { seeks, ..trial };
    for (at, (trial, expected)) in [
        (seeking(&[Broken], trial("a", "a")), [0, 1, 0]),
        (seeking(&[Broken], trial("a", "!a")), [2, 2, 0]),
        (seeking(&[Broken], trial("!a", "!a")), [1, 1, 0]),
        (seeking(&[Broken], trial("a", "!a | a")), [1, 2, 0]),
        (seeking(&[Broken], trial("!a b", "a !b")), [2, 2, 0]),
        (seeking(&[Broken], trial("a", "-")), [1, 2, 0]),
        (seeking(&[Broken], trial("a ?b", "a ?b")), [1, 1, 0]),
        (seeking(&[Broken], trial("-", "-")), [1, 1, 0]),
        (seeking(&[Broken], repro("", "=1")), [3, 3, 0]),
        (seeking(&[Mended], repro("=1", "=1")), [0, 1, 0]),
        (seeking(&[Mended], repro("", "")), [1, 1, 0]),
        (seeking(&[Mended], repro("=1", "")), [3, 3, 0]),
        (seeking(&[New], trial("a", "!a")), [1, 1, 0]),
        (seeking(&[New], trial("a", "-")), [1, 1, 0]),
        (seeking(&[New], trial("a", "b")), [1, 1, 0]),
        (seeking(&[New], with_a_control("a", "a n")), [1, 1, 0]),
        (trial("!a", "a"), [1, 1, 0]),
        (trial("a b", "a"), [1, 1, 0]),
        (trial("a b", "a n"), [2, 1, 0]),
        (trial("a", "a n"), [1, 1, 0]),
        (with_a_control("a", "a"), [1, 1, 0]),
        (with_a_control("a", "a n"), [1, 1, 1]),
        (with_a_control("a", "!a n"), [2, 2, 0]),
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(trial.runs_made(), expected, "row {at}");
    }
}

/// One run of the tests `a`, `b` and `c`.
fn any_run() -> impl Strategy<Value = String> {
    let test = |name: &str| {
        select(vec![
            name.to_owned(),
            name.to_owned(),
            format!("!{name}"),
            String::new(),
        ])
    };
    let ending = select(vec!["", "", "", "?d", "=2", "=1 #x", "=1 #y"]);
    let results = (test("a"), test("b"), test("c"), ending)
        .prop_map(|(a, b, c, ending)| format!("{a} {b} {c} {ending}"));
    prop_oneof![9 => results, 1 => Just("-".to_owned())]
}

fn any_runs() -> impl Strategy<Value = String> {
    vec(any_run(), 1..=3).prop_map(|runs| runs.join("|"))
}

fn outcomes(runs: &[Run], id: &str) -> Vec<Option<Outcome>> {
    let with_tests = runs.iter().flatten().filter(|run| !run.cases.is_empty());
    with_tests
        .map(|run| {
            run.cases
                .iter()
                .find(|(own, _)| own == id)
                .map(|(_, outcome)| *outcome)
        })
        .collect()
}

#[test]
fn broken_and_mended_are_said_only_of_what_every_run_shows() {
    for_all(
        1000,
        (any_runs(), any_runs(), 2..=3usize),
        |(before, after, times)| {
            let comparison = Trial {
                times,
                ..repro(&before, &after)
            }
            .compared();
            let runs = &comparison.runs;
            for case in comparison
                .cases
                .iter()
                .filter(|case| matches!(case.fate, Broken | Mended))
            {
                assert_eq!(
                    [runs.before.len(), runs.after.len()],
                    [times; 2],
                    "{case:?}"
                );
                let before = outcomes(&runs.before, &case.id);
                let after = outcomes(&runs.after, &case.id);
                if case.fate == Mended {
                    assert!(
                        after
                            .iter()
                            .all(|outcome| *outcome == Some(Outcome::Passed)),
                        "{case:?}"
                    );
                    assert!(
                        before.contains(&Some(Outcome::Failed))
                            && !before.contains(&Some(Outcome::Passed))
                    );
                } else if case.after.is_some() {
                    assert!(
                        !after.contains(&Some(Outcome::Passed))
                            && !before.contains(&Some(Outcome::Failed))
                    );
                }
            }
        },
    );
}

#[test]
fn a_test_that_always_passed_and_never_does_now_is_harmed_whatever_the_others_do() {
    for_all(
        1000,
        (
            any_run(),
            any_runs(),
            select(vec!["!t", "?t", ""]),
            any::<bool>(),
        ),
        |(before, after, now, outgrows)| {
            let before = format!("t {}", before.trim_matches('-'));
            let with_it = |run: &str| {
                if run == "-" {
                    run.into()
                } else {
                    format!("{now} {run}")
                }
            };
            let after = Vec::from_iter(after.split('|').map(with_it)).join("|");
            let comparison = Trial {
                outgrows_setup: outgrows,
                ..trial(&before, &after)
            }
            .compared();
            let case = comparison.cases.iter().find(|case| case.id == "t").unwrap();
            assert!(
                case.is_harmed() && !(outgrows && comparison.has(Broken)),
                "{case:?}"
            );
        },
    );
}

#[test]
fn a_change_that_makes_no_difference_harms_and_mends_nothing() {
    let seeks = subsequence(vec![Broken, Mended, Gone, Hollow, New], 1..=5);
    for_all(500, (any_run(), seeks), |(run, seeks)| {
        let comparison = Trial {
            seeks: &seeks,
            control: Some(&run),
            ..trial(&run, &run)
        }
        .compared();
        assert!(
            seeks.iter().all(|fate| !comparison.has(*fate)),
            "{:?}",
            comparison.cases
        );
    });
}
