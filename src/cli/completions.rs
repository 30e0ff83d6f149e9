//! `completions`, for both `git-redteam` and `git redteam`.

use clap::CommandFactory;
use clap_complete::Shell;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Cli, CommandOutput};
use crate::base::Result;

/// Zsh finds a git command's completions by its name. Fish means to, but 3.6 does not.
const FISH_THROUGH_GIT: &str = "complete -c git -f -n '__fish_git_using_command redteam' -a '(__fish_git_complete_custom_command redteam)'\n";
/// Git's own completion calls this function.
const BASH_THROUGH_GIT: &str = r#"
_git_redteam() {
    local at=${__git_cmd_idx:-1}
    local COMP_WORDS=(git-redteam "${words[@]:at+1}") COMP_CWORD=$((cword - at))
    _gitredteam git-redteam "$cur" "$prev"
    # Git has bash add no space after a word.
    COMPREPLY=("${COMPREPLY[@]/%/ }")
}
"#;

#[derive(clap::Args)]
pub struct Args {
    /// The shell that is to read them
    shell: Shell,
}

#[derive(Serialize, JsonSchema)]
pub struct Script {
    script: String,
}

pub fn run(args: &Args) -> Result<CommandOutput> {
    let generate = |name: &str| {
        let mut bytes = Vec::new();
        clap_complete::generate(args.shell, &mut Cli::command(), name, &mut bytes);
        String::from_utf8_lossy(&bytes).into_owned()
    };
    let script = match args.shell {
        // With a hyphen in the name, clap_complete's script for bash completes nothing after a command.
        Shell::Bash => {
            generate("gitredteam").replace(" gitredteam\n", " git-redteam\n") + BASH_THROUGH_GIT
        }
        Shell::Fish => generate("git-redteam") + FISH_THROUGH_GIT,
        _ => generate("git-redteam"),
    };
    CommandOutput::new(
        0,
        &Script {
            script: script.clone(),
        },
        script,
    )
}
