//! What an agent's snapshot holds, and what is kept out of it.

use std::fs;
use std::io::Write;
use std::path::Path;

use crate::backend::BACKENDS;
use crate::base::path::folded;
use crate::base::{Context, RepoPath, Result, factory, is_binary, os};
use crate::checks;
use crate::git::{LfsPointer, Repo};
use crate::rules::{Entry, Mode};

/// A larger file is of no use to a reader, and would be copied for each one.
const LARGEST: u64 = 64 << 20;

/// Added to a name that an agent would load, and to a link that cannot be made.
pub const INERT: &str = ".under-review";

/// Cursor and Copilot CLI have no backend to name what they load, but either can review as a `command` or a `caller`.
const OF_CURSOR: &[&str] = &[
    ".cursor",
    ".cursorrules",
    ".cursorignore",
    ".cursorindexingignore",
];
/// Inside `.github`, where the rest, such as the workflows, is ordinary code.
const OF_COPILOT: &[&str] = &[
    "agents",
    "copilot",
    "copilot-instructions.md",
    "extensions",
    "hooks",
    "instructions",
    "lsp.json",
    "mcp.json",
    "skills",
];

fn without_suffixes(mut name: &[u8]) -> &[u8] {
    while let Some(start) = name.len().checked_sub(INERT.len())
        && name[start..].eq_ignore_ascii_case(INERT.as_bytes())
    {
        name = &name[..start];
    }
    name
}

/// A name that already has the suffix gets another, so that no file can take another's place.
fn is_renamed(folder: &[u8], name: &[u8]) -> bool {
    let name = folded(name);
    let is_named = |own: &&str| without_suffixes(&name).eq_ignore_ascii_case(own.as_bytes());
    let mut of_backends = BACKENDS
        .iter()
        .filter_map(|backend| backend.cli())
        .flat_map(|cli| cli.instruction_files);
    of_backends.any(is_named)
        || OF_CURSOR.iter().any(is_named)
        || (folded(folder).eq_ignore_ascii_case(b".github") && OF_COPILOT.iter().any(is_named))
}

/// Each name in a path, and whether it is renamed.
fn names_in(path: &RepoPath) -> impl Iterator<Item = (&[u8], bool)> {
    let folders = std::iter::once(&b""[..]).chain(path.components());
    folders
        .zip(path.components())
        .map(|(folder, name)| (name, is_renamed(folder, name)))
}

pub fn is_agent_instruction(path: &RepoPath) -> bool {
    names_in(path).any(|(_, is_renamed)| is_renamed)
}

/// The name under which an agent's snapshot has a file, if it has it.
pub fn shown_as(path: &RepoPath, entry: Entry) -> Option<RepoPath> {
    if entry.mode == Mode::Submodule || !is_safe(path) || factory::is_earlier_review(path) {
        return None;
    }
    // Through such a link, any folder could stand in for the one that Copilot loads from.
    if entry.mode == Mode::Link && folded(path.as_bytes()).eq_ignore_ascii_case(b".github") {
        return Some(RepoPath::new([path.as_bytes(), INERT.as_bytes()].concat()));
    }
    if !is_agent_instruction(path) {
        return Some(path.clone());
    }
    let inert = |(name, is_renamed): (&[u8], bool)| {
        [name, if is_renamed { INERT.as_bytes() } else { b"" }].concat()
    };
    Some(RepoPath::new(
        names_in(path).map(inert).collect::<Vec<_>>().join(&b'/'),
    ))
}

/// The path that a name in an agent's snapshot may stand for.
pub fn real_path(shown: &RepoPath) -> RepoPath {
    let names = shown
        .components()
        .map(|name| name.strip_suffix(INERT.as_bytes()).unwrap_or(name));
    RepoPath::new(names.collect::<Vec<_>>().join(&b'/'))
}

/// Git refuses such names, but a crafted tree can hold them.
pub fn is_safe(path: &RepoPath) -> bool {
    path.components().all(|part| {
        !matches!(part, b"" | b"." | b"..") && !folded(part).eq_ignore_ascii_case(b".git")
    })
}

pub fn belongs(path: &RepoPath, entry: Entry) -> bool {
    entry.mode != Mode::Submodule && may_hold(path)
}

pub fn may_hold(path: &RepoPath) -> bool {
    is_safe(path) && !is_agent_instruction(path) && !factory::is_earlier_review(path)
}

pub fn for_agent(repo: &Repo, entry: Entry) -> Result<Vec<u8>> {
    let Some(bytes) = repo.blob_within(entry.id, LARGEST)? else {
        return Ok(format!(
            "[This file is larger than {} MB, and was left out of this copy.]\n",
            LARGEST >> 20
        )
        .into());
    };
    // What is binary, too large or not in this clone stays a pointer.
    let is_text =
        |pointer: &LfsPointer| repo.lfs_head(pointer).is_some_and(|head| !is_binary(&head));
    let in_lfs = LfsPointer::of(entry, &bytes)
        .filter(is_text)
        .and_then(|pointer| repo.lfs_content(&pointer, LARGEST));
    Ok(checks::masked_file(&in_lfs.unwrap_or(bytes)))
}

/// Makes each link. Then one that leads out or nowhere gives way to a note of its target. Only the
/// file system can tell where a chain of links ends.
pub fn write_links(repo: &Repo, root: &Path, links: &[(&RepoPath, &Entry)]) -> Result<()> {
    let inside = |path: &Path| path.canonicalize().is_ok_and(|real| real.starts_with(root));
    let places: Vec<_> = links
        .iter()
        .map(|(path, _)| root.join(os::path_of(path.as_bytes())))
        .collect();
    for folder in places.iter().filter_map(|link| link.parent()) {
        fs::create_dir_all(folder).cannot("make a folder in a snapshot")?;
    }
    let mut made = Vec::new();
    for ((_, entry), link) in links.iter().zip(&places) {
        let target = repo.blob(entry.id)?;
        if link.parent().is_some_and(inside) && os::symlink(os::path_of(&target), link).is_ok() {
            made.push((link, target));
        }
    }
    made.retain(|(link, _)| !inside(link));
    for (link, _) in &made {
        fs::remove_file(link).cannot("remove a link from a snapshot")?;
    }
    for (link, target) in made {
        let mut name = link.clone().into_os_string();
        name.push(INERT);
        // Where the name is taken, a verifier still has the target in its brief.
        if let Ok(mut note) = os::create_new(name.as_ref(), false) {
            let text = [
                b"[A symbolic link to: ",
                &*checks::mask_bytes(&target),
                b" ]\n",
            ]
            .concat();
            note.write_all(&text).cannot("write a snapshot")?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_a_mac_takes_for_a_guarded_one_is_guarded() {
        for name in [
            "agent\u{17f}.md",
            ".mcp.j\u{17f}on",
            "a/.Cl\u{200c}aude/x",
            "CLAUDE.md.UNDER-REVIEW",
        ] {
            assert!(is_agent_instruction(&RepoPath::new(name)), "{name}");
        }
        assert!(is_agent_instruction(&RepoPath::new(
            ".git\u{200c}hub/hoo\u{212a}s/a.json"
        )));
        for name in [".GIT/config", "a/.g\u{200d}it/config", "\u{feff}.git"] {
            assert!(!is_safe(&RepoPath::new(name)), "{name}");
        }
        for name in ["agénts.md", ".gït/config", ".github/x"] {
            assert!(may_hold(&RepoPath::new(name)), "{name}");
        }
    }
}
