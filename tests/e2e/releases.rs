//! The last release, as the hook, `audit`, `verify` and a server see it, and what else bears on a team's release.

use serde_json::json;

use crate::support::World;
use crate::wall::{POLICY, publish, team, use_key};

const TAGS: &str = "audit_refs = ['refs/tags/v*']\n";

/// Signed records, and a first release that is older than the policy.
fn released() -> World {
    let (w, _) = team(&format!("{TAGS}sync = true\n"));
    w.git("tag -a -m One v1 && git push --no-verify origin v1");
    w
}

fn lands(w: &World, path: &str, text: &str) {
    w.reviewed(&[(path, text)]);
    w.pushes("HEAD:main");
}

fn clone(w: &World, name: &str) -> World {
    w.at("").git(&format!("clone -q remote.git {name}"));
    let clone = w.at(name);
    clone.rt("init").ok();
    clone
}

#[test]
fn a_refused_tag_is_no_release_here_or_on_the_server() {
    for flags in ["", "--no-verify"] {
        let w = released();
        w.at("remote.git").rt("init --server").ok();
        lands(&w, "a.py", "early = 1\n");
        w.git("tag v2-rc1");
        w.refused("v2-rc1");
        lands(&w, "b.py", "b = 1\n");
        w.git("tag v2");
        w.rt("audit v2-rc1").ok();
        w.rt("sync").ok();
        w.refused(&format!("{flags} v2"))
            .says("must take in all since v1");
        w.clears(&format!("{flags} v2"));
        let brief = w.last_brief("redteam");
        assert!(brief.contains("early = 1") && !brief.contains("A project."));
    }
}

#[test]
fn neither_a_last_commit_nor_a_tag_that_needs_no_audit_shortens_one() {
    let w = released();
    lands(&w, "a.py", "early = 1\n");
    w.git("tag nightly && git push origin nightly");
    w.reviewed(&[("VERSION", "2\n")]);
    w.git("tag v2");
    w.rt("audit origin/main").ok();
    w.refused("HEAD:main v2");
    w.rt("audit").ok().says("auditing all since v1");
    assert!(w.last_brief("redteam").contains("early = 1"));
    w.pushes("HEAD:main v2");
}

#[test]
fn a_servers_hint_needs_neither_its_policy_nor_a_release_in_the_clone() {
    let w = World::new();
    w.write(
        "../remote.git/redteam/config.toml",
        format!("[gate]\n{TAGS}"),
    );
    w.at("remote.git").rt("init --server").ok();
    w.reviewed(&[("a.py", "a = 1\n")]);
    w.git("tag v1");
    w.clears("v1");
    assert!(w.last_brief("redteam").contains("A project."));
}

#[test]
fn a_branch_needs_an_audit_of_its_unpublished_commits_alone() {
    for pattern in ["main", "refs/heads/ma*"] {
        let w = World::new();
        w.clone_config(&format!("[gate]\naudit_refs = ['{pattern}']\n"));
        w.reviewed(&[("a.py", "a = 1\n")]);
        w.clears("HEAD:main");
        assert!(!w.last_brief("redteam").contains("A project."));
    }
}

#[test]
fn a_colleague_releases_an_audited_commit_without_a_model() {
    let w = released();
    lands(&w, "a.py", "a = 1\n");
    w.rt("audit").ok();
    w.rt("sync").ok();
    let mate = clone(&w, "mate");
    mate.git("redteam sync && git tag v2");
    let calls = w.calls("").len();
    mate.refused("v2").says("yet to ask the remote");
    mate.clears("v2");
    assert_eq!(w.calls("").len(), calls);
}

#[test]
fn an_audit_with_no_remote_in_reach_goes_by_what_it_last_heard() {
    let w = released();
    lands(&w, "a.py", "a = 1\n");
    let away = |command: &str| {
        w.sh(&format!(
            "mv ../remote.git ../away && git redteam {command}; mv ../away ../remote.git"
        ))
    };
    away("audit --dry-run")
        .says("cannot ask origin")
        .says("auditing the whole tree");
    w.rt("audit --dry-run").ok();
    away("audit --dry-run").says("auditing all since v1");
}

#[test]
fn verify_asks_the_same_of_a_tag() {
    let w = released();
    lands(&w, "a.py", "a = 1\n");
    w.git("tag v2 && git push --no-verify origin v2");
    let ci = clone(&w, "ci");
    let verify = "verify v2 --base origin/main --from origin";
    let run = ci.rt(verify).exits(1).says("asks for a shipped audit");
    w.sh(&run.next_lines()[0]).ok();
    assert!(!w.last_brief("redteam").contains("A project."));
    ci.rt(verify).ok();
}

#[test]
fn a_colleagues_finding_that_holds_back_a_shipped_audit_is_named() {
    let w = released();
    let mate = clone(&w, "mate");
    let id = mate.blocked(&[("a.py", "FLAW[old:major]\n")]);
    mate.pushes("--no-verify HEAD:main");
    w.git("pull -q origin main");
    w.plan(json!({"adversary": "blind"}));
    lands(&w, "b.py", "b = 1\n");
    lands(&w, "c.py", "c = 1\n");
    w.git("tag v2");
    w.rt("audit").ok();
    mate.rt("sync").ok();
    w.rt("sync").ok();
    w.refused("v2").says(&id[..8]).says("flaw-old");
    w.rt("status v2").exits(1).says("flaw-old");
    w.rt("audit").exits(1).says("flaw-old");
    w.owner(&format!("accept {id}")).ok();
    w.pushes("v2");
}

#[test]
fn an_audit_by_a_key_that_does_not_count_neither_ships_nor_is_taken_over() {
    let w = released();
    lands(&w, "a.py", "a = 1\n");
    w.git("tag v2");
    use_key(&w, "stranger", "ed25519");
    assert_eq!(w.json("audit", 3)["reason"], "signature");
    w.refused("v2").says("does not count");
    use_key(&w, "dev", "ed25519");
    let calls = w.calls("redteam").len();
    w.clears("v2");
    assert_eq!(w.calls("redteam").len(), calls + 1);
}

#[test]
fn a_refusal_blames_no_unsigned_review_of_other_work() {
    let w = World::new();
    lands(&w, "a.py", "a = 1\n");
    w.git("switch -qc abandoned");
    w.reviewed(&[("a.py", "a = 2\n")]);
    w.git("switch -q main && git merge -q work");
    let signers = format!("dev@x {}\n", use_key(&w, "dev", "ed25519"));
    publish(&w, &[(".redteam.toml", POLICY), ("signers", &signers)]);
    w.git("merge -q main");
    w.commit(&[("a.py", "a = 3\n")]);
    let refusal = w.refused("HEAD").all();
    assert!(!refusal.contains("does not count"), "{refusal}");

    // The same review is worth naming where it would have been carried.
    w.git("switch -q abandoned && git rebase -q main");
    w.refused("HEAD").says("it is unsigned");
}

#[test]
fn a_hotfix_is_reviewed_by_any_whole_pass_that_takes_it_in() {
    let is_listed = |w: &World| w.rt("doctor").ok().all().contains("never reviewed");
    for (landing, review) in [
        ("merge -q work", "audit"),
        ("merge -q work", "diff-from v1"),
        ("merge -q --squash work && git commit -qm Squash", "audit"),
    ] {
        let w = World::new();
        w.git("tag v1 && git push origin v1");
        w.commit(&[("a.py", "a = 1\n")]);
        w.owner("sign-off").ok();
        w.git(&format!("switch -q main && git {landing} && git push"));
        lands(&w, "b.py", "b = 1\n");
        w.rt("audit HEAD~1").ok();
        assert!(is_listed(&w));
        w.rt(review).ok();
        assert!(!is_listed(&w), "{landing}, {review}");
    }
}

#[test]
fn a_servers_hint_satisfies_the_clones_hook_too() {
    let w = released();
    w.at("remote.git").rt("init --server").ok();
    lands(&w, "a.py", "a = 1\n");
    w.git("tag v2");
    w.sh(&w.refused("--no-verify v2").next_lines()[0]).ok();
    w.pushes("v2");
}

#[test]
fn an_exempt_tag_needs_no_audit_anywhere() {
    let (w, _) = team(&format!("{TAGS}exempt_refs = ['refs/tags/v*-rc']\n"));
    w.git("tag v1-rc && git tag v1 && git push origin v1-rc");
    w.rt("status v1-rc").ok();
    w.rt("verify v1-rc --base origin/main").ok();
    w.rt("verify v1 --base origin/main").exits(1);
}

/// An audit by a signer whose passes count only as submitted, beside a key for CI.
fn audited_by_a_lesser_key() -> World {
    let (w, dev) = team(&format!(
        "{TAGS}adversarial_signers = ['ci@x']\nassurance = ['adversarial', 'submitted']\n"
    ));
    let ci = use_key(&w, "ci", "ed25519");
    publish(&w, &[("signers", &format!("dev@x {dev}\nci@x {ci}\n"))]);
    w.git("merge -q main");
    use_key(&w, "dev", "ed25519");
    w.rt("audit").ok();
    w
}

#[test]
fn the_reports_of_a_demoted_audit_are_not_taken_over() {
    let w = audited_by_a_lesser_key();
    use_key(&w, "ci", "ed25519");
    w.rt("audit").ok();
    assert_eq!(w.calls("redteam").len(), 2);
}

#[test]
fn an_audit_does_not_ship_on_the_strength_of_another() {
    let w = audited_by_a_lesser_key();
    use_key(&w, "stranger", "ed25519");
    assert_eq!(w.json("audit", 3)["shipped"], false);
}
