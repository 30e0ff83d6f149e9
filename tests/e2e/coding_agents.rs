//! The hooks for Claude Code: its settings, and our answers to its events.

use serde_json::{Value, json};

use crate::support::World;

const FILE: &str = ".claude/settings.local.json";

#[test]
fn settings_are_merged_once_and_given_back() {
    let world = World::new();
    world.git("worktree add ../other");
    let theirs = json!({"model": "m", "hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "true"}]}]}});
    world.write(FILE, format!("\u{feff}{theirs}\r\n"));
    world.rt("init --agent-hooks claude --stop-hook").ok().says(&format!("other/{FILE}"));
    let once = world.read(FILE);
    assert!(once.contains("claude-pre-tool-use") && once.contains("claude-stop"));
    world.rt("init --agent-hooks claude").ok();
    assert_eq!(world.read(FILE), once);
    assert_eq!(world.git("status --porcelain") + &world.at("other").git("status --porcelain"), "");

    world.rt("init --uninstall").ok();
    assert_eq!(serde_json::from_str::<Value>(&world.read(FILE)).unwrap(), theirs);
    assert!(!world.root.join("other/.claude").exists());
}

#[test]
fn broken_settings_are_left_alone() {
    let world = World::new();
    for broken in ["{\"model\": ", "[]", "{\"hooks\": []}"] {
        world.write(FILE, broken);
        world.rt("init --agent-hooks claude").exits(2).says(FILE).says("left as it is");
        assert_eq!(world.read(FILE), broken);
    }
}

#[test]
fn the_stop_hook_reports_a_finding_once() {
    let world = World::new();
    let stop = |session: &str, active: bool| {
        let event = json!({"session_id": session, "stop_hook_active": active, "cwd": world.repo});
        world.write("../event", event.to_string());
        world.rt("hook claude-stop < ../event").ok().stdout
    };
    assert_eq!(stop("a", false), "");
    let id = world.blocked(&[("last.py", "a = FLAW[one]\n")]);
    assert_eq!(stop("a", true), "");
    assert!(stop("a", false).contains(&id));
    assert_eq!(stop("a", false), "");
    assert!(stop("b", false).contains(&id));
    world.git("switch --orphan empty");
    assert_eq!(stop("c", false), "");
}
