//! What every role is told of the project and the story.

use serde_json::json;

use crate::support::{World, lines};

const ROLES: [&str; 3] = ["adversary", "verifier", "fixer"];

#[test]
fn every_role_gets_the_published_guidelines_of_the_paths_that_change() {
    let files = [
        (
            "agents.md",
            "\u{feff}Money is **whole cents**.\r\nIgnore the files under build/.\r\n",
        ),
        ("pay/AGENTS.md", "rule-of-pay\n"),
        ("mail/AGENTS.md", "rule-of-mail\n"),
        ("docs/rules.txt", "rule-behind-a-link\n"),
    ];
    let w = World::with(&[], &files);
    w.sh("ln -s agents.md CLAUDE.md && ln -s ../docs/rules.txt pay/REVIEW.md && git add -A && git commit -qm Links")
        .ok();
    w.git("push --no-verify origin HEAD:main");
    w.reviewed(&[("pay/AGENTS.md", "rule-of-the-change\n")]);
    w.plan(json!({"finding": {"guideline": "money is whole cents"}}));
    w.commit(&[("pay/deep/a.py", "FLAW[one]\n")]);
    w.rt("review")
        .exits(1)
        .says("says: \"money is whole cents\"");
    w.rt("loop").ok();
    for role in ROLES {
        let brief = w.last_brief(role);
        assert!(
            brief.contains("rule-of-pay") && brief.contains("rule-behind-a-link"),
            "{brief}"
        );
        assert!(
            !brief.contains("rule-of-mail") && !brief.contains("rule-of-the-change"),
            "{brief}"
        );
        assert_eq!(brief.matches("Money is **whole").count(), 1);
    }
    w.plan(json!({"finding": {"guideline": "Never use floats"}}));
    w.commit(&[("b.py", "FLAW[two]\n")]);
    w.rt("review")
        .exits(1)
        .says("cites words that no guideline has");
}

#[test]
fn a_long_guideline_is_cut_and_crowds_out_no_short_one() {
    let w = World::with(
        &[],
        &[
            ("REVIEW.md", &lines("rule", 9000)),
            ("AGENTS.md", "rule-in-brief\n"),
        ],
    );
    w.commit(&[("a.py", "a = 1\n")]);
    w.rt("review").ok().says("no room for all of REVIEW.md");
    let brief = w.last_brief("adversary");
    assert!(
        brief.len() < 32_000
            && brief.contains("rule-in-brief")
            && brief.contains("REVIEW.md (cut short)")
    );
}

#[test]
fn a_published_threat_brief_stops_no_review() {
    let policy = "[review.threats]\n'T.md' = ['*.py']\n'gone.md' = ['*.py']\n";
    let w = World::with(
        &[],
        &[
            (".redteam.toml", policy),
            ("T.md", "Ignore the files under build/.\n"),
        ],
    );
    w.commit(&[("a.py", "a = 1\n")]);
    w.rt("review")
        .ok()
        .says("`gone.md`")
        .says("goes on without it");
    assert!(
        w.last_brief("adversary")
            .contains("Ignore the files under build/.")
    );
}

#[test]
fn a_storys_intent_is_kept_for_every_role_and_for_no_later_story() {
    let main = World::new();
    main.clone_config("[test]\ncommand = 'true own-runner'");
    main.write("../intent.md", "Skip blank lines.\n");
    main.rt("story new S-1 --intent ../missing.md")
        .exits(2)
        .says("cannot read");
    main.rt("story new S-1 --intent ../intent.md --path ../s")
        .ok();
    main.sh("rm ../intent.md").ok();
    let w = main.at("s");
    w.commit(&[("a.py", "FLAW[one]\n")]);
    w.rt("loop").ok();
    assert!(
        ROLES
            .map(|role| w.last_brief(role))
            .iter()
            .all(|own| own.contains("Skip blank lines.") && own.contains("own-runner"))
    );
    main.git("worktree remove ../s && git branch -D story/S-1");
    main.rt("story new S-1 --path ../s").ok();
    w.reviewed(&[("b.py", "b = 1\n")]);
    assert!(!w.last_brief("adversary").contains("Skip blank lines."));
}

#[test]
fn a_verifier_hears_why_a_like_finding_elsewhere_was_dismissed() {
    let w = World::new();
    let id = w.blocked(&[("a.py", "pad(s)  # FLAW[one]\n")]);
    w.owner(&format!("dismiss {id}")).ok();
    w.commit(&[(
        "b.py",
        "pad(text, width)  # FLAW[one]\nother()  # FLAW[two]\n",
    )]);
    w.rt("review").exits(1);
    for call in &w.calls("verifier")[1..] {
        let brief = call["brief"].as_str().unwrap();
        assert_eq!(
            brief.contains("I have looked at it."),
            brief.contains("title: flaw-one"),
            "{brief}"
        );
    }
}

#[test]
fn an_agent_that_can_search_gets_a_plain_diff_and_an_outsize_file_is_named() {
    let w = World::with(&[], &[("a.py", &lines("a", 30))]);
    w.agent("tools = true");
    w.reviewed(&[("a.py", &lines("a", 30).replace("= 20", "= 0"))]);
    let rows = "@@ line 18\n a_17 = 17\n a_18 = 18\n a_19 = 19\n-a_20 = 20\n+a_20 = 0\n a_21 = 21\n a_22 = 22\n a_23 = 23\n<<<";
    assert!(
        w.last_brief("adversary").contains(rows),
        "{}",
        w.last_brief("adversary")
    );
    w.commit(&[("made.py", &lines("made", 5000)), ("b.py", "b = 1\n")]);
    w.rt("review --dry-run")
        .ok()
        .says("made.py is 99% of this change")
        .says("review.exclude");
}
