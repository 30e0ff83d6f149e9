//! What every command shares: errors, `--json` and colour.

use crate::support::World;

#[test]
fn bad_input_exits_2_and_names_its_cause_in_text_and_json() {
    let w = World::new();
    w.commit(&[("a.py", "a = 1\n")]);
    w.git("init ../empty");
    for (args, cause) in [
        ("-C ../home review", "repository"),
        ("-C ../empty review", "commit"),
        ("-C ../nowhere status", "nowhere"),
        ("diff-from nonesuch", "nonesuch"),
        ("diff-from HEAD", "nothing to review"),
        ("review --cycle ../up", "../up"),
        ("review --reviewer nobody", "nobody"),
        ("review implementation --scope some", "a scope is"),
        ("review implementation --scope paths:nothing", "nothing"),
        ("review --no-such-flag", "--no-such-flag"),
    ] {
        assert_eq!(w.rt(args).exits(2).says(cause).stdout, "", "{args}");
        assert_eq!(w.json(args, 2)["outcome"], "error", "{args}");
    }
    assert!(w.calls("").is_empty());
}

#[test]
fn colour_comes_only_when_wanted_and_never_from_a_model() {
    let w = World::new();
    w.plan(serde_json::json!({"finding": {"scenario": "\u{1b}[2J wiped"}}));
    w.blocked(&[("a.py", "a = FLAW[one]\n")]);
    let on_a_terminal = "TERM=xterm python3 -ISc 'import pty, sys; pty.spawn(sys.argv[1:])' git redteam show";
    for (line, coloured) in [
        ("git redteam show", false),
        ("git redteam show --color always", true),
        (on_a_terminal, true),
        (&format!("NO_COLOR=1 {on_a_terminal}"), false),
        (&format!("{on_a_terminal} --color never"), false),
    ] {
        let shown = w.sh(line).says("flaw-one").stdout;
        assert!(shown.contains('\u{1b}') == coloured && !shown.contains("\u{1b}[2J"), "{line}: {shown}");
    }
}
