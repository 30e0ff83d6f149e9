//! A clone that heavy use would break.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{World, lines};

fn markers(count: usize) -> String {
    (0..count).map(|n| format!("<<<<<<< side {n}\n")).collect()
}

#[test]
fn a_flood_is_one_finding_that_stays_open_until_its_last_hit_is_gone() {
    let w = World::new();
    w.commit(&[("a.py", &markers(4000))]);
    let review = w.json("review", 1);
    let [finding] = &review["findings"].as_array().unwrap()[..] else {
        panic!("{review}")
    };
    assert_eq!(finding["stands_for"], 4000);
    assert!(w.git("notes --ref=redteam show").len() < 5000);
    w.blocked(&[("a.py", "<<<<<<< side 3999\n")]);
    w.reviewed(&[("a.py", "a = 1\n")]);
}

#[test]
fn a_huge_record_stops_no_work_here_or_elsewhere() {
    let w = World::new();
    let head = w.commit(&[("a.py", "a = 1\n")]);
    w.write(
        "../note",
        format!(
            "{{\"v\":1,\"commit\":\"{head}\",\"kind\":\"report\",\"summary\":\"{}\"}}\n",
            "x".repeat(70 << 20)
        ),
    );
    w.git("notes --ref=redteam add -F ../note && rm ../note");
    w.rt("review").ok();
    w.git("switch -qc other main");
    w.reviewed(&[("b.py", "b = 1\n")]);
}

#[test]
fn records_come_back_whichever_of_their_objects_was_pruned() {
    for (lost, command) in [
        ("refs/notes/redteam", "status"),
        ("refs/notes/redteam^{tree}", "status"),
        ("refs/notes/redteam:$(git rev-parse HEAD)", "status"),
        ("refs/notes/redteam^", "doctor"),
        ("refs/redteam/pins", "review"),
    ] {
        let w = World::new();
        w.reviewed(&[("a.py", "a = 1\n")]);
        let id = w.git(&format!("rev-parse {lost}"));
        std::fs::remove_file(
            w.repo
                .join(format!(".git/objects/{}/{}", &id[..2], &id[2..])),
        )
        .unwrap();
        w.rt(command).ok();
        w.git("fetch && git gc --quiet --prune=now");
        w.pushes("work");
        assert_eq!(w.calls("").len(), 1, "{lost}");
    }
}

#[test]
fn only_our_own_lock_is_removed() {
    let w = World::new();
    let first = w.reviewed(&[("a.py", "a = 1\n")]);
    w.commit(&[("b.py", "b = 1\n")]);
    w.write(".git/refs/notes/redteam.lock", format!("{first}\n"));
    w.rt("review")
        .exits(2)
        .says("another git process holds")
        .says("safe in the journal");
    assert_eq!(w.read(".git/refs/notes/redteam.lock").trim(), first);
    w.write(
        ".git/redteam/updating",
        format!("refs/notes/redteam {first}"),
    );
    w.rt("review").ok();
}

#[test]
fn the_lock_on_all_refs_is_waited_for_like_that_of_our_own() {
    let w = World::new();
    w.commit(&[("a.py", "a = 1\n")]);
    w.write(".git/packed-refs.lock", "");
    w.rt("review")
        .exits(2)
        .says("another git process holds")
        .says("packed-refs.lock");
    w.sh("rm .git/packed-refs.lock").ok();
    w.rt("review").ok();
}

#[test]
fn the_gate_and_the_users_hooks_need_nothing_outside_the_repository_and_move_with_it() {
    let w = World::without_hook(
        &[],
        &[("own/pre-commit", "#!/bin/sh\ntouch \"$HOME/ran\"\n")],
    );
    w.sh("chmod +x own/pre-commit && git config core.hooksPath own")
        .ok();
    w.rt("init").ok();
    w.git("worktree add -q -b side ../side");
    w.at("side").commit(&[("b.py", "b = 1\n")]);
    w.at("side").refused("side");
    w.at("")
        .sh("rm -rf home/.local home/ran && mv repo moved")
        .ok();
    let moved = w.at("moved");
    moved.commit(&[("a.py", "a = 1\n")]);
    moved.refused("main");
    assert!(w.root.join("home/ran").exists());
}

#[test]
fn in_a_shared_repository_all_that_we_write_is_the_groups_too() {
    let w = World::with(&["--shared=group"], &[]);
    w.blocked(&[("a.py", "FLAW[one]\n")]);
    w.sh("umask 077 && git redteam loop && git redteam sync")
        .ok();
    for entry in ["redteam", "refs"]
        .iter()
        .flat_map(|dir| walkdir::WalkDir::new(w.repo.join(".git").join(dir)))
    {
        let entry = entry.unwrap();
        assert_eq!(
            entry.metadata().unwrap().permissions().mode() & 0o060,
            0o060,
            "{}",
            entry.path().display()
        );
    }
    assert_eq!(
        w.sh("find .git/objects -type d ! -perm -070 -o -type f ! -perm -040")
            .ok()
            .stdout,
        ""
    );
}

#[test]
fn copies_are_shown_bounded_and_cleared() {
    let w = World::new();
    w.reviewed(&[("a.py", &lines("a", 1000))]);
    let disk = || w.json("doctor", 0)["disk"].clone();
    let pool = disk()["folder"].as_str().unwrap().to_owned();
    let own = disk()["bytes"].as_u64().unwrap();
    assert!(own > 10_000);
    let other = "mkdir other && printf %s \"$HOME\" > other/owner && truncate -s 11G other/cache && touch -d '2 hours ago' */owner trimmed";
    w.at(&pool).sh(other).ok();
    assert!(disk()["bytes_of_all_repositories"].as_u64().unwrap() > 11_000_000_000);
    // The review does not wait for that, so its agent does.
    let wait = format!("for _ in $(seq 3000); do test -e {pool}/other || break; sleep 0.02; done");
    w.plan(json!({"before": wait}));
    w.at(&pool).sh("mkdir own && cp *-000/owner own && touch -d '3 hours ago' own/owner && truncate -s 11G own/cache").ok();
    w.reviewed(&[("b.py", "b = 1\n")]);
    assert_eq!(disk()["bytes_of_all_repositories"], disk()["bytes"]);
    assert!(
        disk()["bytes"].as_u64().unwrap() > 11_000_000_000,
        "the project in use stays"
    );
    w.rt("init --uninstall").ok();
    assert_eq!(w.json("doctor", 1)["disk"]["bytes"], 0);
}
