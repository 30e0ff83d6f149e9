//! Why tests fail in the sandbox, from what they say.

use super::compare::run;
use crate::base::clip_middle;
use crate::rules::cause::{Cause, commonest, cure_for_a_setup, is_a_failed_download, reason};
use crate::rules::compare::Failure;

#[test]
fn each_runners_words_have_their_own_cause() {
    for (said, cause) in [
        (
            "psycopg.OperationalError: connection failed: Connection refused",
            Some(Cause::Service),
        ),
        (
            "Error: connect ECONNREFUSED 127.0.0.1:6379",
            Some(Cause::Service),
        ),
        (
            "could not translate host name \"db\" to address",
            Some(Cause::Network),
        ),
        (
            "docker.errors.DockerException: ConnectionRefusedError(111, 'Connection refused')",
            Some(Cause::Docker),
        ),
        (
            "ModuleNotFoundError: No module named 'redis'",
            Some(Cause::Package),
        ),
        (
            "Error: Failed to resolve import \"zod\" from \"src/a.ts\"",
            Some(Cause::Package),
        ),
        ("KeyError: 'DATABASE_URL'", Some(Cause::Variable)),
        (
            "ValidationError: 3 validation errors for Settings",
            Some(Cause::Variable),
        ),
        ("/bin/sh: 1: jest: not found", Some(Cause::Program)),
        ("test.start did not return within 9 s", Some(Cause::Start)),
        ("KeyError: 'total'", None),
        ("HTTPException: 404: Not Found", None),
        ("AssertionError: 404 Not Found is not 200", None),
    ] {
        assert_eq!(Cause::of(said), cause, "{said}");
    }
}

#[test]
fn only_a_download_that_may_work_next_time_is_tried_again() {
    assert!(is_a_failed_download("npm error code ECONNRESET"));
    assert!(!is_a_failed_download(
        "npm error 404 Not Found - GET left-pad"
    ));
    assert!(
        cure_for_a_setup("401 Unauthorized")
            .unwrap()
            .contains("registry")
    );
    assert_eq!(cure_for_a_setup("Connection refused"), None);
}

#[test]
fn the_reason_is_the_last_error_or_else_the_first_line() {
    let pytest = "collection failure\n\n    raise ValueError: no\ntests/a.py:1: in <module>\nE   ModuleNotFoundError: No module named 'x'\n";
    assert_eq!(reason(pytest), "ModuleNotFoundError: No module named 'x'");
    let java = "java.lang.IllegalStateException: no context\n\tat A.b\nCaused by: java.net.ConnectException: Connection refused";
    assert_eq!(
        reason(java),
        "java.net.ConnectException: Connection refused"
    );
    assert_eq!(reason("\n assert 1 == 2\nmore"), "assert 1 == 2");
    assert_eq!(
        reason("● Test suite failed to run\n\n  Config validation error"),
        "Config validation error"
    );
    assert_eq!(reason(""), "");
}

#[test]
fn the_commonest_reason_is_found_whatever_its_numbers() {
    let failures =
        ["assert 1 == 2", "port 5432 refused", "port 5433 refused"].map(|message| Failure {
            id: String::new(),
            class: String::new(),
            message: message.into(),
            case: None,
        });
    assert_eq!(commonest(&failures), Some(("port 5432 refused", 2)));
    assert_eq!(commonest(&[]), None);
}

#[test]
fn a_long_message_keeps_both_its_ends() {
    let message = format!("setup failed\n{}\nE   OSError: refused", "é".repeat(9000));
    let clipped = clip_middle(&message, 100);
    assert_eq!(clipped.chars().count(), 100);
    assert!(clipped.starts_with("setup failed"));
    assert_eq!(reason(&clipped), "OSError: refused");
}

#[test]
fn a_file_is_wholly_skipped_only_if_none_of_its_tests_runs() {
    let results = run("a::one ?a::two ?b::one ?b::two ?tests.c ?d::alone").unwrap();
    assert_eq!(results.wholly_skipped(), ["tests.c", "b"]);
    assert!(run("one ?two").unwrap().wholly_skipped().is_empty());
}
