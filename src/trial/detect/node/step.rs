//! What one step of a script does, as far as its words tell.

use super::super::folder::is_among;

/// Words of a step that checks the source, and neither builds nor tests it.
const LINTERS: &str = "prettier standard xo biome format fmt typecheck tsd tstyche flow";
/// Parts of a step that equips a clone or a machine, and builds nothing from the source.
const EQUIPPERS: &str = "husky git-hooks githooks lefthook pre-commit hooksPath patch-package only-allow pinst is-ci \
    opencollective download install-app-deps";
/// Words of a step that hands its work to the members of a workspace.
const DELEGATORS: &str =
    "turbo nx lerna workspace workspaces --workspace --workspaces -ws --recursive --filter";

pub fn calls(step: &str, program: &str) -> bool {
    step.split([' ', '"', '\''])
        .filter_map(|word| word.rsplit('/').next())
        .any(|name| name.trim_end_matches(".js").trim_end_matches(".mjs") == program)
}

pub fn is_a_build(step: &str) -> bool {
    step.split(' ')
        .any(|word| word.contains("build") || word == "tsc")
        && !is_a_linter(step)
}

/// By the names of its program and script. Its flags and paths, such as `--format=esm`, say nothing.
pub fn is_a_linter(step: &str) -> bool {
    let mut names = step
        .split([' ', ':'])
        .filter(|word| !word.starts_with('-') && !word.contains(['/', '.']));
    step.contains("--noEmit") || names.any(|name| name.contains("lint") || is_among(name, LINTERS))
}

pub fn drives_a_browser(step: &str) -> bool {
    let mut words = step.split([' ', '"', '\'']);
    words.any(|word| matches!(word, "playwright" | "cypress") || word.ends_with("bin/playwright"))
}

/// Such tests want a browser or a server.
pub fn is_end_to_end(step: &str) -> bool {
    step.contains("e2e") || drives_a_browser(step)
}

pub fn only_equips(step: &str) -> bool {
    let words = Vec::from_iter(step.split_whitespace());
    let installs = match words[..] {
        ["yarn"] | ["git" | "curl" | "wget", ..] => true,
        ["npm" | "pnpm" | "yarn" | "bun", ..] => {
            words.iter().any(|word| is_among(word, "install ci i"))
        }
        _ => false,
    };
    installs || drives_a_browser(step) || EQUIPPERS.split(' ').any(|part| step.contains(part))
}

pub fn delegates(step: &str) -> bool {
    let is_pnpms = step.starts_with("pnpm ") && step.split(' ').any(|word| is_among(word, "-r -F"));
    // For a runner, `--recursive` and `--workspace` mean something else.
    let is_a_tools = step
        .split(' ')
        .any(|word| is_among(word, "npm pnpm yarn bun turbo nx lerna"));
    is_pnpms
        || (is_a_tools
            && step
                .split([' ', '='])
                .any(|word| is_among(word, DELEGATORS)))
}
