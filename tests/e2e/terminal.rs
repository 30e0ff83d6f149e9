//! At a terminal: the pager, narrow windows, paths for editors, and triage.

use serde_json::json;

use crate::support::World;

#[test]
fn long_output_goes_through_the_pager_that_git_would_use() {
    let w = World::new();
    w.blocked(&[("a.py", "FLAW[one]\n")]);
    w.git("config core.pager 'sed \"s/^/paged $LESS: /\"'");
    let is_paged = |line: &str| {
        w.at_terminal(line, "")
            .ok()
            .says("pass 1")
            .stdout
            .contains("paged FRX: ")
    };
    assert_eq!(
        ["git redteam show", "git redteam log"].map(is_paged),
        [true; 2]
    );
    let unpaged = [
        "git --no-pager redteam show",
        "git -c pager.redteam=false redteam show",
        "git redteam show --json",
        "git redteam show | cat",
        "GIT_PAGER=missing git redteam show",
    ];
    assert_eq!(unpaged.map(is_paged), [false; 5]);
    let interrupting = "GIT_PAGER='kill -INT $PPID; sleep 0.1; kill -INT $PPID; sleep 0.1; cat' exec git-redteam show";
    w.at_terminal(interrupting, "").ok().says("flaw-one");
}

#[test]
fn nothing_but_a_command_or_a_path_is_wider_than_a_narrow_window() {
    let w = World::new();
    w.plan(json!({"finding": {"title": "flaw-one has a title that goes on for rather longer than a window is wide"}}));
    w.commit(&[("a.py", "FLAW[one]\n")]);
    for (columns, line) in [40, 60].into_iter().flat_map(|columns| {
        [
            "redteam review -q",
            "redteam status",
            "redteam show",
            "redteam log",
            "redteam story list",
            "push origin HEAD",
        ]
        .map(|line| (columns, line))
    }) {
        let text = w.sh(&format!("COLUMNS={columns} git {line}")).all();
        let may_be_long = |line: &&str| {
            line.starts_with("next:")
                || line.contains('`')
                || line.contains(&*w.root.to_string_lossy())
        };
        assert!(
            text.lines()
                .filter(|line| !may_be_long(line))
                .all(|line| line.chars().count() <= columns),
            "{text}"
        );
    }
    w.sh("COLUMNS=40 git redteam show")
        .ok()
        .says("rather longer than a window is wide");
}

#[test]
fn a_place_can_be_opened_from_the_current_folder() {
    let w = World::new();
    w.blocked(&[
        ("src/a.py", "x = 1\nFLAW[one]\n"),
        ("docs/b.md", "Words.\n"),
    ]);
    w.git("worktree add -q ../other");
    for (folder, args, place) in [
        ("repo", "", "src/a.py:2".to_owned()),
        ("repo/src", "", "a.py:2".into()),
        ("repo/docs", "", "../src/a.py:2".into()),
        (
            "other",
            "--story work",
            format!("{}/src/a.py:2", w.repo.display()),
        ),
    ] {
        w.at(folder)
            .rt(&format!("show {args}"))
            .ok()
            .says(&format!("--> {place}"));
        w.at(folder)
            .rt(&format!("status {args}"))
            .exits(1)
            .says(&format!("{place} flaw-one"));
    }
}

#[test]
fn triage_fixes_accepts_dismisses_and_skips() {
    let w = World::new();
    w.blocked(&[
        (
            "a.py",
            "FLAW[a]\nFLAW[b:major]\nFLAW[c:major]\nFLAW[d:minor]\n",
        ),
        ("z.py", "\0"),
    ]);
    w.rt("show --triage").exits(3).says("no terminal");
    w.at_terminal("git redteam show --triage", "q\n").exits(1);
    // A critical cannot be accepted, and an empty reason goes back.
    let typed = "a\nF\na\n\naccept\nIt is rare.\nd\nIt is handled above.\ns\na\nIt is a fixture.\n";
    w.at_terminal("git redteam show --triage", typed)
        .ok()
        .says("1 of 5")
        .says("[f]ix, [d]ismiss, [s]kip, [q]uit?");
    w.plan(json!({"adversary": "blind"}));
    w.rt("review").ok();
    let shown = w.json("show", 0);
    let ruled = shown["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|f| format!("{} {}", f["title"], f["status"]).replace('"', ""));
    assert_eq!(
        Vec::from_iter(ruled),
        [
            "flaw-a fixed",
            "flaw-b accepted",
            "flaw-c dismissed",
            "flaw-d open"
        ]
    );
    assert_eq!(
        (
            &shown["findings"][1]["ruling"]["reason"],
            &shown["gaps"][0]["status"]
        ),
        (&json!("It is rare."), &json!("accepted"))
    );
}
