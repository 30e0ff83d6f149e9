//! Past each limit in `docs/limits.md` comes a clear refusal, under a cap on memory and processor time.

use crate::support::{Run, World};

fn capped(w: &World, args: &str) -> Run {
    w.sh(&format!(
        "ulimit -v 2000000; ulimit -t 60; git redteam {args}"
    ))
}

#[test]
fn a_report_that_is_too_long_too_deep_or_too_full_signs_nothing_off() {
    let w = World::new();
    w.commit(&[("a.py", "a = 1\n")]);
    let report = |findings: &str| {
        format!(
            r#"print('{{"ticket": "%s", "summary": "x", "findings": [%s]}}' % (ticket, {findings}))"#
        )
    };
    for (script, why) in [
        (
            "while True: print('x' * 1000)".to_owned(),
            "more than the limit of 32 MB",
        ),
        (
            report(r#"','.join(['{"title": "x"}'] * 1001)"#),
            "1001 findings, and the limit is 1000",
        ),
        (
            report(r#"'{"title": "x", "quote": ' + '[' * 100000 + ']' * 100000 + '}'"#),
            "recursion limit",
        ),
    ] {
        w.write(
            "../agent.py",
            format!("import os\nticket = os.environ['REDTEAM_TICKET']\n{script}"),
        );
        let command = serde_json::json!(["python3", "-IS", w.root.join("agent.py")]);
        w.user_config(&format!(
            "[agents.big]\ncommand = {command}\n[roles]\nadversary = 'big'\n"
        ));
        capped(&w, "review").exits(4).says(why);
    }
    w.refused("HEAD");
}

#[test]
fn a_file_that_is_too_large_is_a_gap() {
    let w = World::new();
    w.commit(&[("large.sql", &"x".repeat((16 << 20) + 1))]);
    capped(&w, "review")
        .exits(1)
        .says("large.sql is larger than the limit of 16 MB");
}

#[test]
fn a_test_report_that_is_too_deep_or_has_no_end_is_an_error() {
    let w = World::new();
    w.write("deep.xml", "<testsuite>".repeat(101));
    capped(&w, "ingest deep.xml")
        .exits(2)
        .says("nested more than 100 deep");
    w.sh("ulimit -v 2000000; ulimit -t 60; tr '\\0' x </dev/zero | git redteam ingest /dev/stdin")
        .exits(2)
        .says("over 64 MB");
}

#[test]
fn a_note_that_is_too_large_is_not_read_and_the_journal_stands_in_for_it() {
    let w = World::new();
    w.reviewed(&[("a.py", "a = 1\n")]);
    let blob = w
        .sh("head -c 268435457 /dev/zero | tr '\\0' x | git hash-object -w --stdin")
        .ok()
        .stdout;
    w.git(&format!(
        "notes --ref=redteam add -f -C {} HEAD",
        blob.trim()
    ));
    capped(&w, "status").ok();
    w.pushes("HEAD");
}
