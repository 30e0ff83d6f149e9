//! A real analyser.

use crate::support::{World, tools};

#[test]
#[ignore = "needs .ci/tools"]
fn ruff_blocks_on_changed_lines_until_it_is_quiet() {
    let (w, tools) = (
        World::with(&[], &[("é b.py", "print(old)\n")]),
        tools().display().to_string(),
    );
    w.clone_config(&format!(
        "[sandbox]\nread = ['{tools}']\n[review.analysers]\n\
         ruff = '{tools}/ruff/bin/ruff check --isolated --select F --output-format sarif'\n"
    ));
    w.commit(&[("é b.py", "print(old)\nprint(new)\n")]);
    let said = w
        .rt("review")
        .exits(1)
        .says("ruff F821")
        .says("b.py:2")
        .all();
    assert!(!said.contains("`old`"), "{said}");
    w.commit(&[("é b.py", "print(old)\nprint(new)\nprint(3)\n")]);
    w.rt("review").exits(1);
    w.commit(&[("é b.py", "print(old)\nprint(2)\nprint(3)\n")]);
    w.rt("review").ok();
    w.pushes("HEAD");
}
