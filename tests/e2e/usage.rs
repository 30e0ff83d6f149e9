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
    let on_a_terminal = "GIT_PAGER=cat TERM=xterm python3 -ISc 'import pty, sys; pty.spawn(sys.argv[1:])' git redteam show";
    for (line, coloured) in [
        ("git redteam show", false),
        ("git redteam show --color always", true),
        (on_a_terminal, true),
        (&format!("NO_COLOR=1 {on_a_terminal}"), false),
        (&format!("{on_a_terminal} --color never"), false),
    ] {
        let shown = w.sh(line).says("flaw-one").stdout;
        assert!(
            shown.contains('\u{1b}') == coloured && !shown.contains("\u{1b}[2J"),
            "{line}: {shown}"
        );
    }
}

#[test]
fn show_and_log_keep_to_the_commit_or_story_that_is_named() {
    let w = World::new();
    w.blocked(&[("a.py", "a = FLAW[one]\n")]);
    let (head, id) = (
        w.git("rev-parse HEAD"),
        w.json("status", 1)["findings"][0]["id"]
            .as_str()
            .unwrap()
            .to_owned(),
    );
    assert_eq!(
        w.json("log --story other", 0)["records"],
        serde_json::json!([])
    );
    assert_eq!(w.json("verify HEAD --base origin/main", 1)["story"], "work");

    w.git("switch -q --detach origin/main");
    w.rt(&format!("show {id} --format markdown"))
        .ok()
        .says("git-redteam: blocked");
    w.rt(&format!("show work --expect-head {head}"))
        .ok()
        .says("flaw-one");
    w.rt("show work --expect-head 0000000")
        .exits(2)
        .says(&format!("work is at {head}"));
    w.rt("show HEAD --head work").exits(2).says("both");
}

#[test]
fn status_warns_where_the_policy_lets_a_blocked_commit_through() {
    let w = World::new();
    w.commit(&[("a.py", "a = 1\n")]);
    for key in ["mode = 'warn'", "exempt_refs = ['refs/heads/work']"] {
        w.clone_config(&format!("[gate]\n{key}\n"));
        w.rt("status").exits(1).says("all the same");
    }
}

#[test]
fn doctor_names_a_reviewer_that_cannot_start() {
    let w = World::new();
    w.clone_config("[agents.gone]\ncommand = ['no-such-program']\n[roles]\nadversary = ['gone']\n");
    w.rt("doctor")
        .says("problem: agent `gone` needs `no-such-program`");
}
