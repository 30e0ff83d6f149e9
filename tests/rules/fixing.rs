//! Which findings wait for another's fix, and which notes of a fixer are news.

use crate::base::RepoPath;
use crate::rules::fixing::{may_share_a_cause, restates};
use crate::rules::{Finding, Origin, Severity};

fn at(path: &str, line: u32, title: &str) -> Finding {
    Finding {
        line: Some(line),
        origin: Origin::Reviewer,
        ..Finding::new(Severity::Major, title, Some(RepoPath::new(path)), title)
    }
}

#[test]
fn neighbours_and_broken_tests_may_share_a_cause() {
    let one = at("a.py", 20, "The port is dropped");
    let tests = Finding {
        origin: Origin::BrokenTests(vec!["t::port".into()]),
        ..Finding::new(Severity::Major, "The change breaks 1 test", None, "")
    };
    for (other, wanted) in [
        (at("a.py", 32, "Retries never end"), true),
        (at("a.py", 33, "Retries never end"), false),
        (at("b.py", 20, "Retries never end"), false),
        (tests, true),
    ] {
        assert_eq!(may_share_a_cause(&one, &other), wanted, "{}", other.place());
    }
}

#[test]
fn a_note_is_dropped_only_where_it_tells_of_a_finding_again() {
    let finding = at("src/urls.py", 3, "parse_host drops the port number");
    for (note, wanted) in [
        ("src/urls.py: parse_host loses the port", true),
        (&format!("see {}", finding.id.short()), true),
        ("src/urls.py: quote() mangles a plus sign", false),
        ("src/server.py binds the wrong port number", false),
    ] {
        assert_eq!(restates(note, &finding), wanted, "{note}");
    }
}
