//! Which lines of a note are records.

use serde_json::json;

use super::memory::{Memory, anchored};
use crate::base::{CycleName, EventId, digest};
use crate::rules::{Decision, Format, Record, Signature};

#[test]
fn a_line_counts_only_intact_known_and_on_its_own_commit() {
    let (mut m, root) = Memory::new();
    let head = m.reviewed(root, "a=bad");
    m.raise(head, anchored());
    m.sign_off(root, head);
    for record in &m.records {
        let line = serde_json::to_string(&record.event).unwrap();
        let id = |line: &str, on| Record::parse(line.as_bytes(), on).map(|record| record.id);
        assert_eq!(id(&line, head), Some(EventId::of(line.as_bytes())));
        assert_eq!(id(&line, root), None);
        assert_eq!(id(&line[..line.len() - 1], head), None);
        assert_eq!(id(&line.replace(r#""v":1"#, r#""v":2"#), head), None);
        assert_eq!(
            id(&line.replace(r#""kind":""#, r#""kind":"new-"#), head),
            None
        );
        let extended = line.replacen('{', r#"{"new":true,"#, 1);
        assert_eq!(id(&extended, head), Some(EventId::of(extended.as_bytes())));
    }
}

#[test]
fn a_ruling_that_blocks_needs_no_signature() {
    let (mut m, root) = Memory::new();
    for (result, needs_one) in [
        (Decision::Confirmed, false),
        (Decision::Partial, false),
        (Decision::Fixed, true),
        (Decision::Refuted, true),
    ] {
        m.rule(root, result, &[]);
        assert_eq!(
            m.records.pop().unwrap().event.fact.clears().is_some(),
            needs_one,
            "{result}"
        );
    }
}

#[test]
fn whatever_covers_a_commit_or_lifts_a_cap_needs_a_signature() {
    let (mut m, root) = Memory::new();
    let head = m.reviewed(root, "a=1");
    m.sign_off(root, head);
    m.record(
        head,
        m.spanning(
            "carry",
            Some(root),
            head,
            &json!({"source": {"base": root, "head": head}}),
        ),
        &[],
    );
    m.record(
        head,
        json!({"kind": "grant", "story": "s", "reason": "", "owner": {"name": "", "unattended": false}}),
        &[],
    );
    assert!(
        m.records
            .iter()
            .all(|record| record.event.fact.clears().is_some())
    );
}

#[test]
fn a_signature_of_another_version_or_kind_is_none() {
    let (_, root) = Memory::new();
    let line = serde_json::to_string(&Signature::new(
        root,
        EventId::of(b""),
        Format::Ssh,
        "x".into(),
    ))
    .unwrap();
    let lines = [
        line.replace(r#""v":1"#, r#""v":2"#),
        line.replace(r#""kind":""#, r#""kind":"new-"#),
        line,
    ];
    assert_eq!(
        lines.map(|line| Signature::parse(line.as_bytes()).is_some()),
        [false, false, true]
    );
}

#[test]
fn where_a_field_ends_is_part_of_an_id() {
    assert_ne!(digest(&[b"ab", b"c"]), digest(&[b"a", b"bc"]));
}

#[test]
fn a_cycle_name_is_no_path_and_no_option() {
    for name in ["", "..", "-x", "a/b", &"a".repeat(121)] {
        assert!(CycleName::try_from(name.to_owned()).is_err(), "{name}");
    }
    assert_eq!(
        CycleName::try_from("v1.2-a".to_owned()).unwrap().as_str(),
        "v1.2-a"
    );
}
