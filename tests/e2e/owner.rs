//! The owner's decisions.

use crate::support::World;

#[test]
fn a_major_finding_is_accepted_only_at_a_terminal() {
    let w = World::new();
    let id = w.blocked(&[("a.py", "a = FLAW[one:High]\n")]);
    for decision in [
        &format!("accept {id}"),
        &format!("dismiss {id}"),
        "sign-off",
    ] {
        w.rt(&format!("{decision} --reason Fine"))
            .exits(3)
            .says("terminal");
    }
    assert!(
        w.refused("HEAD")
            .next_lines()
            .iter()
            .all(|line| !line.contains("accept") && !line.contains("dismiss"))
    );
    w.owner(&format!("accept {}", &id[..6])).ok();
    assert_eq!(w.json("status", 0)["findings"][0]["status"], "accepted");
    w.pushes("HEAD");
}

#[test]
fn a_critical_finding_can_only_be_dismissed_and_that_sticks() {
    let w = World::new();
    let id = w.blocked(&[("a.py", "a = FLAW[one]\n")]);
    w.owner(&format!("accept {id}")).exits(2).says("critical");
    w.owner("sign-off").exits(2).says("open finding");
    w.owner(&format!("dismiss {id}")).ok();
    w.git("switch -c other main");
    w.reviewed(&[("a.py", "b = 1\na = FLAW[one]\n")]);
}

#[test]
fn source_that_looks_binary_is_a_gap_until_accepted() {
    let w = World::new();
    w.commit(&[("a.py", "\0\0\0\x01\x02\x03\0\0\x04")]);
    let id = w.json("review", 1)["gaps"][0]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    w.refused("HEAD");
    w.owner(&format!("dismiss {id}")).exits(2).says("gap");
    w.owner(&format!("accept {id}")).ok();
    w.pushes("HEAD");
    w.commit(&[("a.py", "\0\0\0\x01\x02\x03\0\0\x05")]);
    w.rt("review").exits(1);
}

#[test]
fn an_unattended_sign_off_needs_the_policy_and_says_so() {
    let w = World::with(&[], &[(".redteam.toml", "[gate]\nunattended = true\n")]);
    w.commit(&[("a.py", "a = 1\n")]);
    w.rt("sign-off --reason Read").ok();
    assert_eq!(w.json("status", 0)["assurance"], "human");
    assert!(
        w.git("notes --ref redteam show")
            .contains(r#""unattended":true"#)
    );
    w.pushes("HEAD");
}
