//! The pre-push hook.

use crate::support::World;

#[test]
fn an_unreviewed_push_is_refused_and_its_next_line_clears_it() {
    let w = World::new();
    w.commit(&[("a.py", "a = 1\n")]);
    w.clears("HEAD");
    w.blocked(&[("a.py", "a = FLAW[one]\n")]);
    w.refused("HEAD").says("1 critical finding is open");
    w.commit(&[("a.py", "a = 2\n")]);
    w.clears("HEAD");
    assert_eq!(w.git("status --porcelain"), "");
}
