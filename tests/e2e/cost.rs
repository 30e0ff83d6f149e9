//! Large changes, limits, fallbacks, and what it all costs.

use serde_json::json;

use crate::support::{World, fake_secret, lines};

/// Six files, which take several briefs.
fn large(settings: &str) -> World {
    let w = World::new();
    w.agent(&format!("max_input_bytes = 20000\n{settings}"));
    let files: Vec<(String, String)> = (0..6)
        .map(|n| {
            (
                format!("m{n}.py"),
                lines(&format!("v{n}"), if n == 5 { 1200 } else { 200 }),
            )
        })
        .collect();
    w.commit(
        &files
            .iter()
            .map(|(path, text)| (&**path, &**text))
            .collect::<Vec<_>>(),
    );
    w
}

#[test]
fn every_line_is_sent_once_and_a_failed_part_alone_is_repeated() {
    let w = large("");
    w.clone_config("[limits]\nmax_parallel = 1\n");
    let planned = w.json("review --dry-run", 0)["calls"].as_u64().unwrap() as usize;
    assert!(planned > 3 && w.calls("").is_empty() && w.git("for-each-ref refs/notes").is_empty());
    w.plan(json!({"crash_on": "v5_1199 ="}));
    w.rt("review").exits(4);
    w.refused("HEAD");
    w.plan(json!({}));
    let result = w.json("review", 0);
    assert_eq!(
        (&result["cost"]["calls"], &result["story_cost"]["calls"]),
        (&json!(1), &json!(planned + 2))
    );

    let briefs: Vec<String> = w
        .calls("")
        .iter()
        .take(planned)
        .map(|call| call["brief"].as_str().unwrap().to_owned())
        .collect();
    assert!(briefs.iter().all(|brief| brief.len() <= 20000
        && brief.contains("m0.py (added")
        && brief[..4000] == briefs[0][..4000]));
    let sent: Vec<&str> = briefs
        .iter()
        .flat_map(|brief| brief.lines())
        .filter_map(|row| row.get(5..)?.strip_prefix(" + "))
        .collect();
    assert_eq!(
        sent,
        (0..6)
            .map(|n| w.read(format!("m{n}.py")))
            .collect::<String>()
            .lines()
            .collect::<Vec<_>>()
    );
    assert_eq!(
        w.read(result["pass_file"].as_str().unwrap())
            .matches("I read the change.")
            .count(),
        planned + 2,
        "the two attempts that crashed are there too"
    );
}

#[test]
fn each_limit_stops_short_of_a_sign_off_and_keeps_what_was_found() {
    for (limit, calls) in [
        ("max_calls = 2", 2),
        ("max_tokens = 9000", 1),
        ("max_dollars = 1.0", 2),
        ("max_secs = 0", 0),
    ] {
        let w = large("");
        w.commit(&[("a.py", "FLAW[first]\n")]);
        w.plan(
            json!({"report": {"adversary": {"usage": {"input_tokens": 8000, "output_tokens": 10, "dollars": 0.5}}}}),
        );
        w.clone_config(&format!("[limits]\nmax_parallel = 1\n{limit}\n"));
        let result = w.json("review", 3);
        assert_eq!(
            (&result["reason"], w.calls("").len()),
            (&json!("budget"), calls),
            "{limit}"
        );
        assert_eq!(
            result["findings"].as_array().unwrap().len(),
            calls.min(1),
            "{limit}"
        );
        assert_eq!(
            result["cost"]["dollars"].as_f64().unwrap_or(0.0),
            0.5 * calls as f64
        );
        w.refused("HEAD");
    }
}

#[test]
fn the_time_limit_ends_a_call_that_is_under_way() {
    let w = World::new();
    w.commit(&[("a.py", "a = 1\n")]);
    w.plan(json!({"adversary": "hang"}));
    w.clone_config("[limits]\nmax_secs = 1\n");
    w.rt("review")
        .exits(3)
        .says("stopped at limits.max_secs = 1");
}

#[test]
fn one_cap_holds_for_all_worktrees() {
    let w = large("");
    w.clone_config("[limits]\nmax_parallel = 1\n");
    w.git("worktree add -b other ../other work && git -C ../other commit --amend -m Other");
    // The folder can be made by only one agent at a time, and a second would crash.
    let busy = w.root.join("busy").display().to_string();
    w.plan(json!({"before": format!("mkdir {busy} && sleep 0.1 && rmdir {busy}")}));
    let both = w
        .sh("git redteam diff-from main & git -C ../other redteam diff-from main; wait")
        .ok();
    assert!(
        both.stdout.matches("signed off").count() == 2 && !both.stderr.contains("once more"),
        "{}",
        both.all()
    );
}

#[test]
fn a_fallback_is_warned_about_and_recorded() {
    let w = World::new();
    let config = |fallback: &str| {
        format!(
            "{}[agents.first]\ncommand = ['false']\nfallback = '{fallback}'\n[roles]\nadversary = 'first'\n",
            w.scripted("second")
        )
    };
    w.commit(&[("a.py", "a = 1\n")]);
    for unfit in ["builtin", "first"] {
        w.user_config(&config(unfit));
        w.rt("review").exits(2).says("cannot be a fallback");
    }
    w.user_config(&config("second"));
    w.rt("review -q").ok().says("falling back to second");
    w.rt("status").ok().says("second in place of first");
}

#[test]
fn no_secret_reaches_a_model_from_anywhere_in_the_tree() {
    let w = World::with(
        &[],
        &[(
            "old.py",
            &format!("token = '{}'\nnear = 1\n", fake_secret()),
        )],
    );
    w.write(
        "wide.ps1",
        format!("\u{feff}$token = '{}'\n", fake_secret())
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    w.git("add wide.ps1");
    w.blocked(&[(
        "old.py",
        &format!("token = '{}'\nnear = 2\n", fake_secret()),
    )]);
    let seen = json!(w.calls("")).to_string().replace("\\u0000", "");
    assert!(seen.contains("[masked:") && !seen.contains(&fake_secret()));
}

#[test]
fn a_limit_on_dollars_that_cannot_work_is_pointed_out_once() {
    let w = World::new();
    w.clone_config("[limits]\nmax_dollars = 5\n");
    w.commit(&[("a.py", "FLAW[one]\n")]);
    assert_eq!(
        w.rt("review")
            .exits(1)
            .all()
            .matches("reports no price")
            .count(),
        1
    );
    assert_eq!(w.calls("").len(), 2);
}
