//! Which passes had specs that have changed since.

use super::memory::Memory;
use crate::base::{CommitId, TreeId};
use crate::rules::specs::outdated;
use crate::rules::{Assurance, Pass};

fn heads(m: &Memory, head: CommitId, now: TreeId) -> Vec<CommitId> {
    let passes = outdated(m, &m.unpublished(head), &m.verdict(head), Some(now)).unwrap();
    passes.iter().map(|record| record.commit()).collect()
}

#[test]
fn a_pass_is_outdated_until_one_with_the_new_specs_has_seen_its_commits() {
    let (mut m, root) = Memory::new();
    let first = m.add(&[root], "a=1");
    let second = m.add(&[first], "b=1");
    let head = m.reviewed(second, "c=1");
    let (old, new) = (m.tree(first), m.tree(second));
    let with = |specs| move |pass: &mut Pass| pass.specs = Some(specs);
    m.pass(root, first, with(old));
    m.pass(first, second, with(old));
    assert_eq!(heads(&m, head, old), []);
    assert_eq!(heads(&m, head, new), [first, second]);
    let squash = m.add(&[root], "a=1 b=1");
    assert_eq!(heads(&m, squash, new), [second, first]);

    m.pass(root, head, |pass| {
        pass.specs = Some(new);
        pass.scope = Some("paths:a".into());
    });
    m.pass(root, head, |pass| {
        pass.specs = Some(new);
        pass.assurance = Assurance::Checks;
    });
    assert_eq!(heads(&m, head, new), [first, second]);
    m.pass(first, head, with(new));
    assert_eq!(heads(&m, head, new), [first]);
    m.pass(root, first, with(new));
    assert_eq!(heads(&m, head, new), []);
}
