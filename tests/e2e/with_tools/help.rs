//! `git redteam --help` through the real `man`, and completions through git's own for bash.

use crate::support::World;

#[test]
#[ignore = "needs .ci/tools"]
fn git_finds_the_manual_page_after_init() {
    let w = World::without_hook(&[], &[]);
    w.rt("--help").says("No manual entry");
    w.rt("init").ok();
    w.rt("--help")
        .ok()
        .says("git-redteam-diff-from(1)")
        .says("A refusal ends with the command to run next");
    w.sh("man git-redteam-story-new").ok().says("--branch");
}

#[test]
#[ignore = "needs .ci/tools"]
fn git_completes_our_commands_and_flags_in_bash() {
    let w = World::new();
    let script = r#"
        . /usr/share/bash-completion/bash_completion; . /usr/share/bash-completion/completions/git
        . <(git redteam completions bash)
        COMP_LINE=$1 COMP_POINT=${#1} COMP_WORDS=($1); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        __git_wrap__git_main; echo ${COMPREPLY[@]}"#;
    let completed = |line: &str| {
        w.sh(&shlex::try_join(["bash", "-c", script, "-", line]).unwrap())
            .ok()
            .stdout
    };
    assert_eq!(completed("git redteam di"), "diff-from dismiss\n");
    assert_eq!(completed("git -C . redteam show --format s"), "sarif\n");
    assert_eq!(completed("git redteam story new --b"), "--branch\n");
}
