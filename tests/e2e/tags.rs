//! Secrets in the messages of annotated tags.

use crate::support::{World, fake_secret};

#[test]
fn a_secret_in_a_tags_message_is_refused_until_it_is_written_again() {
    let w = World::new();
    w.git(&format!(
        "tag -a v1 -m 'Release notes' -m 'Deploy with {}'",
        fake_secret()
    ));
    w.git("tag -a outer -m Outer v1");
    w.rt("status v1").exits(1).says("holds a secret");
    let nested = w.refused("outer");
    let refusal = w.refused("v1").says("holds a secret");
    assert!(!refusal.all().contains(&fake_secret()));
    for command in [refusal.next_lines(), nested.next_lines()].concat() {
        w.sh(&format!("GIT_EDITOR='sed -i.bak /Deploy/d' {command}"))
            .ok();
    }
    w.pushes("v1 outer");
    assert_eq!(w.git("tag -l --format='%(contents)' v1"), "Release notes");
}

#[test]
fn the_owner_can_let_a_false_alarm_past_the_hook_and_the_server() {
    let w = World::new();
    w.at("remote.git").rt("init --server").ok();
    w.git(&format!("tag -a v1 -m 'For example {}'", fake_secret()));
    let refusal = w
        .refused("--no-verify v1")
        .says("holds a secret")
        .all()
        .replace("remote: ", "");
    assert!(!refusal.contains(&fake_secret()));
    let id = refusal
        .split_whitespace()
        .skip_while(|word| *word != "accept")
        .nth(1)
        .unwrap();
    w.rt(&format!("show {id}")).ok().says("holds a secret");
    w.owner(&format!("accept {id}")).ok();
    w.rt("sync").ok();
    w.pushes("v1");
}
