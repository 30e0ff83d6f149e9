//! The three config files.

use crate::support::World;

#[test]
fn a_typo_is_named_and_refuses_the_push() {
    let w = World::new();
    w.reviewed(&[("a.py", "a = 1\n")]);
    w.clone_config("[gate]\nmod = 'warn'\n");
    w.rt("review").exits(2).says("config.toml:2").says("`mode`");
    w.sh("git push origin HEAD").exits(1).says("config.toml:2");
}

#[test]
fn a_change_cannot_loosen_its_own_review() {
    let w = World::new();
    let loose = "[review]\nexclude = ['**']\n[gate]\nmode = 'warn'\nunattended = true\n";
    w.commit(&[(".redteam.toml", loose), ("a.py", "a = FLAW[one]\n")]);
    w.rt("review").exits(1).says("policy in force");
    w.rt("sign-off --reason Fine").exits(3);
    w.refused("HEAD");
}

#[test]
fn the_published_policy_wins_over_the_clones() {
    let w = World::new();
    w.clone_config("[gate]\nmode = 'warn'\n");
    w.commit(&[("a.py", "a = 1\n")]);
    w.sh("git push origin HEAD").ok().says("next:");
    w.advance_main(&[(".redteam.toml", "\u{feff}[gate]\r\nmode = 'block'\r\n")]);
    w.commit(&[("a.py", "a = 2\n")]);
    w.refused("HEAD");
}

#[test]
fn a_committed_file_that_names_a_program_is_a_gap_and_runs_nothing() {
    let w = World::with(
        &[],
        &[(".redteam.toml", "[agents.scripted]\ncommand = ['false']\n")],
    );
    w.commit(&[("a.py", "a = 1\n")]);
    let gap = w.json("review", 1)["gaps"][0].clone();
    assert!(gap["text"].as_str().unwrap().contains("personal"), "{gap}");
    w.owner(&format!("accept {}", gap["id"])).ok();
    w.rt("review").ok();
    assert_eq!(w.calls("adversary").len(), 1);
    w.pushes("HEAD");
}

#[test]
fn init_edits_a_table_that_was_typed_in_another_case() {
    let w = World::new();
    w.clone_config("[Gate]\nAssurance = ['Human'] \n# mine\n");
    w.rt("init --reviewer builtin").ok();
    w.rt("doctor")
        .says(r#"gate.assurance = ["human","checks"]"#);
    assert!(w.read(".git/redteam/config.toml").contains("# mine"));
}
