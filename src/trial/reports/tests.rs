//! Each format, as it is written and as it goes wrong.

use super::parse;

fn listed(text: impl AsRef<[u8]>) -> Vec<String> {
    parse("f", text.as_ref())
        .unwrap()
        .iter()
        .map(|failure| format!("{} @ {}", failure.id, failure.class))
        .collect()
}

#[test]
fn a_report_is_read_by_its_cases() {
    let report = r#"<testsuites><testsuite name="outer" failures="9"><testsuite name="inner">
        <testcase classname="café" name="a &amp; b"><skipped/><failure>no</failure></testcase>
        <testcase classname="same" name="same"><error/></testcase>
        <testcase classname="c" name="retried"><flakyFailure/><system-out><![CDATA[<failure/>]]></system-out></testcase>
        <testcase classname="d" name="t"><error message="KeyError: 'port'"/></testcase>
        <testcase classname="e" name="t"><error>KeyError: &apos;port&apos;</error></testcase>
        <testcase classname="f" name="t"><failure message="AssertionError: no"/></testcase>
        <testcase classname="g" name="t"><failure message="AssertionError: no"/></testcase>
        </testsuite><error/></testsuite></testsuites>"#;
    let expected = [
        "café::a & b @ café",
        "same @ inner",
        "d::t @ KeyError 'port'",
        "e::t @ KeyError 'port'",
        "f::t @ f",
        "g::t @ g",
        "outer::[suite failed] @ outer",
    ];
    assert_eq!(listed(report), expected);
    let latin_1: Vec<u8> = report.chars().map(|c| c as u8).collect();
    assert_eq!(
        listed(latin_1),
        expected.map(|line| line.replace('é', r"\xe9"))
    );
    assert_eq!(
        listed(
            format!("\u{feff}{report}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect::<Vec<_>>()
        ),
        expected
    );
}

#[test]
fn a_byte_order_mark_changes_neither_the_format_nor_an_id() {
    let report = "<testsuite><testcase classname='a' name='b'><failure/></testcase></testsuite>";
    assert_eq!(listed(format!("\u{feff}{report}")), ["a::b @ a"]);
    // Two files, joined.
    assert_eq!(
        listed("\u{feff}a::b\n\u{feff}c::d\n"),
        ["a::b @ a", "c::d @ c"]
    );
}

#[test]
fn a_character_survives_the_end_of_a_chunk() {
    let name = "€".repeat(50_000);
    let report = format!(
        "<testsuite><testcase classname='c' name='{name}'><failure/></testcase></testsuite>"
    );
    assert!(listed(report) == [format!("c::{name} @ c")]);
}

#[test]
fn pasted_output_gives_each_failing_test_once() {
    for (pasted, expected) in [
        (
            "t.py::a PASSED\nt.py::b[1 - 2] FAILED [ 50%]\nFAILED t.py::b[1 - 2] - assert 0\n",
            &["t.py::b[1 - 2] @ t.py"][..],
        ),
        (
            "test m::a ... ok\ntest m::b ... FAILED\n---- m::b stdout ----\nfailures:\n  m::b\n",
            &["m::b @ m"],
        ),
        (
            "=== RUN TestA\n  --- FAIL: TestA/x (0.00s)\nFAIL\n",
            &["TestA/x @ TestA"],
        ),
        (
            "FAIL a.test.js\n ✕ adds (3 ms)\n \u{1b}[31m● sum › adds\u{1b}[0m\n",
            &["sum › adds @ sum"],
        ),
        (
            "These fail:\r\n- `a::b`\r\n2. p.C#d\r\n* adds up\r\n",
            &["a::b @ a", "p.C#d @ p.C", "adds up @ adds up"],
        ),
        ("=== RUN TestA\n--- PASS: TestA (0.00s)\nPASS\n", &[]),
        (
            "t.py::a\nt.py::b\n[gw0] [ 50%] PASSED t.py::a\n[gw1] [100%] FAILED t.py::b\n",
            &["t.py::b @ t.py"],
        ),
        (
            "2026-03-01T10:00:00.1Z FAILED t.py::b - no\n2026-03-01T10:00:01Z ERROR timeout\n",
            &["t.py::b @ t.py"],
        ),
        (
            "unit\tRun the tests\t10:00:00 test m::b ... FAILED\n",
            &["m::b @ m"],
        ),
        (
            "--- FAIL: TestA (0.00s)\nFAIL\tx/a\t0.1s\n--- FAIL: TestA (0.00s)\nFAIL\tx/b\t0.1s\nFAIL\tx/c [build failed]\n",
            &[
                "x/a::TestA @ x/a",
                "x/b::TestA @ x/b",
                "x/c::[build failed] @ x/c",
            ],
        ),
        (
            "FAIL web a.test.js\n ● Test suite failed to run\n",
            &["a.test.js::[suite failed] @ a.test.js"],
        ),
        (
            "@pytest.mark.parametrize('s',['p::q'])\nFAILED t.py::b - no\n",
            &["t.py::b @ t.py"],
        ),
        ("web-1  | --- FAIL: TestA (0.00s)\n", &["TestA @ TestA"]),
        (
            "t.py::a\nFAILED t.py::b - no\n[10:00:00] u.py::c\n",
            &["t.py::b @ t.py", "t.py::a @ t.py", "u.py::c @ u.py"],
        ),
        (
            "t.py::a\nINFO it runs\nPASSED [ 50%]\nt.py::b\nFAILED [100%]\n",
            &["t.py::b @ t.py"],
        ),
        (
            "CalcTest > adds FAILED\n> Task :test FAILED\nBUILD FAILED in 2s\n",
            &["CalcTest > adds @ CalcTest"],
        ),
    ] {
        assert_eq!(listed(pasted), expected, "{pasted}");
    }
}

#[test]
fn a_case_keeps_its_text_exactly() {
    let read = parse(
        "f",
        &br#"{"id": 7, "text": " a\r\n", "kind": "miss", "target": false, "oracle": "yes"}"#[..],
    )
    .unwrap();
    let case = read[0].case.as_ref().unwrap();
    assert_eq!(
        [&read[0].id, &read[0].class, &case.text, &case.target],
        ["7", "miss", " a\r\n", "false"]
    );
}

#[test]
fn bad_input_names_its_line() {
    for (text, expected) in [
        (
            "<testsuite>\n<testcase name='a'/>\n",
            "f:2: the report is cut off",
        ),
        (
            "\n<testsuite>\n</testcase>\n\n",
            "f:3: the XML is malformed",
        ),
        ("<html/>", "f:1: this is no JUnit report"),
        (&"<testsuite>".repeat(101), "f:1: elements are nested"),
        (
            "{\"id\":1,\"text\":\"\"}\n\n{\"id\":1,\"text\":\"\"}\n",
            "f:3: the id 1 is used twice",
        ),
        ("{\"id\":1}\n{}", "f:1: it has no text"),
        ("[\n{\n\"id\": \"a\"\n}\n]", "f:1: this is a JSON array"),
        ("it all went wrong", "f:1: no line"),
        (
            "t.py::a PASSED\nthe other one FAILED\n",
            "f:2: it says that tests failed",
        ),
        (
            "Traceback\nFAILED (failures=1)\n",
            "f:2: it says that tests failed",
        ),
        (
            "=== FAILURES ===\ntest_b\n",
            "f:2: it says that tests failed",
        ),
        ("", "f:1: the file is empty"),
    ] {
        let message = parse("f", text.as_bytes()).unwrap_err().message;
        assert!(message.starts_with(expected), "{message}");
    }
}

#[test]
fn tap_and_nodes_reporter_give_each_failed_test_and_no_suite() {
    let tap = "TAP version 13\nnot ok 1 - top\n  ---\n  error: '1 == 2'\n  ...\n# Subtest: cart\n    # Subtest: loads\n    \
        ok 1 - loads\n    # Subtest: adds \\#2\n    not ok 2 - adds \\#2\n    not ok 3 - later # TODO\n    \
        # Subtest: inner\n        # Subtest: deep\n        not ok 1 - deep\n    not ok 4 - inner\nnot ok 2 - cart\n\
        1..2\n# fail 3\n";
    let node = "✖ top (1.9ms)\n  1 == 2\n\n▶ cart\n  ✔ loads (0.1ms)\n  ✖ adds #2 (0.1ms)\n  ✖ later (0.1ms) # TODO\n  \
        ▶ inner\n    ✖ deep (0.1ms)\n  ✖ inner (0.3ms)\n✖ cart (1.4ms)\nℹ fail 3\n\n✖ failing tests:\n\n\
        test at a.test.js:3:87\n✖ later (0.1ms) # TODO\n✖ deep (0.1ms)\n";
    for log in [tap, node] {
        let stamped = String::from_iter(
            log.lines()
                .map(|line| format!("2026-01-02T03:04:05Z {line}\r\n")),
        );
        for log in [log, &stamped] {
            assert_eq!(
                listed(log),
                ["top @ top", "adds #2 @ cart", "deep @ cart > inner"]
            );
            assert_eq!(parse("f", log.as_bytes()).unwrap()[0].message, "1 == 2");
        }
    }
    assert_eq!(listed("1..2\nok 1\nnot ok 2\n"), ["test 2 @ test 2"]);
}

#[test]
fn mochas_failures_are_read_from_its_list_at_the_end() {
    let log = "  1) top\n  cart\n    ✔ loads\n    - pending\n    inner\n      2) deep\n\n  1 passing (6ms)\n  2 failing\n\n  \
        1) top:\n\n      AssertionError: 1 == 2\n      + expected - actual\n  1) one\n  7) seven:\n\n  2) cart\n       inner\n         deep:\n     \
        TypeError: boom\n";
    assert_eq!(
        listed(log),
        ["top @ top", "cart > inner > deep @ cart > inner"]
    );
    assert_eq!(
        listed("  cart\n    ✔ fails 3 times\n\n  1 passing (6ms)\n"),
        [""; 0]
    );
}

#[test]
fn a_log_that_counts_failures_and_names_none_is_an_error() {
    for end in [
        "# fail 1",
        "Bail out! No database",
        "3 examples, 1 failure",
        "Tests: 4, Failures: 2.",
        "2 failing",
        "1 test failed",
    ] {
        let error = parse("f", format!("ok 1 - loads\n{end}\n").as_bytes()).unwrap_err();
        assert!(error.message.contains("it says that tests failed"), "{end}");
    }
}

#[test]
fn namesakes_and_titles_that_count_failures_are_all_listed() {
    let namesakes =
        "▶ cart\n  ✖ rejects (1ms)\n✖ cart (1ms)\n▶ user\n  ✖ rejects (1ms)\n✖ user (1ms)\n";
    assert_eq!(listed(namesakes), ["rejects @ cart", "rejects @ user"]);
    assert_eq!(
        listed("# 2 failing tests\n- locks after 3 failed logins\n- a::b\n").len(),
        2
    );
}

#[test]
fn a_log_that_is_cut_off_or_only_a_crash_is_an_error() {
    let crash = "Error: no module\n    at load (loader.js:10:3)\n  code: 'MODULE_NOT_FOUND',\n";
    for (log, why) in [("1..5\nok 1\nok 2\n", "cut off"), (crash, "names a test")] {
        assert!(
            parse("f", log.as_bytes())
                .unwrap_err()
                .message
                .contains(why),
            "{log}"
        );
    }
}
