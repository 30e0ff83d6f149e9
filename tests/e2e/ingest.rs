//! `ingest` from outside. The formats themselves are tested beside their readers.

use crate::support::{World, fake_secret};

#[test]
fn ingest_needs_no_repository_hides_secrets_and_reads_its_own_output() {
    let w = World::new();
    let case = format!(
        "<testcase classname='a' name='b'><failure message='{}'/></testcase>",
        fake_secret()
    );
    w.write(
        "../home/report",
        format!("<testsuite>\n{case}<testcase name='fine'/></testsuite>"),
    );
    let lines = w.rt("-C ../home ingest report").ok().stdout;
    assert!(
        lines.starts_with(r#"{"id":"a::b","class":"a","#) && lines.lines().count() == 1,
        "{lines}"
    );
    assert!(!lines.contains(&fake_secret()));
    w.write("again", &lines);
    assert_eq!(w.rt("ingest again").ok().stdout, lines);
    assert_eq!(w.json("ingest again", 0)["failures"][0]["id"], "a::b");

    w.write("cut", format!("<testsuite>\n{case}"));
    assert_eq!(
        w.rt("ingest cut")
            .exits(2)
            .says("cut:2: the report is cut off")
            .stdout,
        ""
    );
}
