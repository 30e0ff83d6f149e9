//! What a brief shows of the code around a change.

use crate::support::{World, fake_secret};

#[test]
fn a_brief_shows_definitions_and_callers_and_nothing_that_is_kept_from_reviewers() {
    let rates = format!(
        "import os\n\ndef rate(land):\n    key = \"{}\"\n    return 19\n\nother = 1\n",
        fake_secret()
    );
    let calls = "def check_out(cart):\n    return total(cart)\n";
    let many = "print(total([]))\n".repeat(500);
    let w = World::with(
        &[],
        &[
            (".redteam.toml", "[review]\nexclude = [\"made/**\"]\n"),
            ("price.py", "def total(cart):\n    return sum(cart)\n"),
            ("rates.py", &rates),
            ("shop.py", calls),
            ("tests/many.py", &many),
            ("made/a.py", calls),
            (".claude/a.py", calls),
            ("a.rb", calls),
            ("a.py", "# total(cart)\nsubtotal(1)\n"),
        ],
    );
    w.commit(&[(
        "price.py",
        "def total(cart):\n    return sum(cart) * rate('de')\n",
    )]);
    w.rt("review").ok();
    let brief = w.last_brief("adversary");
    let (_, context) = brief.split_once("## Context").unwrap();
    assert!(
        context.contains(
            "=== rates.py (defines rate)\n    3   def rate(land):\n    4       key = \"[masked:"
        ),
        "{context}"
    );
    assert!(context.contains(
        "=== shop.py (calls total)\n    1   def check_out(cart):\n    2       return total(cart)\n"
    ));
    for absent in [
        &*fake_secret(),
        "other",
        "made/",
        ".claude",
        "a.rb",
        "a.py",
        "price.py",
    ] {
        assert!(!context.contains(absent), "{absent} in {context}");
    }
    assert!(context.len() < 1500 && context.contains("<<<END DATA"));

    // A small follow-up stays small.
    w.commit(&[(
        "price.py",
        "def total(cart):\n    return sum(cart) * rate('fr')\n",
    )]);
    w.rt("review").ok();
    assert!(!w.last_brief("adversary").contains("## Context"));
}
