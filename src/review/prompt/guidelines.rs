//! The project's guidelines. They come from the published side, so that a change cannot write its own.

use std::collections::{HashSet, VecDeque};

use itertools::Itertools;
use serde::Deserialize;

use crate::base::{Globs, RepoPath, Result, TreeId, decode_lossy, without_nuls};
use crate::checks::mask;
use crate::gate::{Gate, InForce, LARGEST_TEXT};
use crate::git::LfsPointer;
use crate::rules::{Entry, History, Mode};

#[derive(Clone)]
pub struct Guideline {
    pub path: RepoPath,
    /// With secrets masked.
    pub text: String,
}

#[derive(Default)]
pub struct Found {
    pub guidelines: Vec<Guideline>,
    pub unreadable: Vec<RepoPath>,
}

/// A file that `review.guidelines` names.
struct File {
    path: RepoPath,
    /// With its last slash. It holds for the paths under this; for all, if that is empty.
    folder: Vec<u8>,
}

pub struct Guidelines {
    tree: TreeId,
    /// From the top down, and then in the policy's order.
    files: Vec<File>,
}

/// The length of the folder for which `name` (in lower case) makes a guideline of `path`, if it does.
fn folder_for(name: &str, path: &RepoPath, entry: Entry) -> Option<usize> {
    let whole = path.as_bytes().to_ascii_lowercase();
    if name.contains('/') {
        return (name.trim_start_matches('/').as_bytes() == whole).then_some(0);
    }
    let folders = path.ancestors().map(|folder| folder.len() + 1);
    [0].into_iter().chain(folders).find(|&folder| {
        let rest = &whole[folder..];
        // Claude Code reads these as it reads `CLAUDE.md`.
        let is_claudes = rest == b".claude/claude.md"
            || (rest.starts_with(b".claude/rules/")
                && (rest.ends_with(b".md") || entry.mode == Mode::Link));
        rest == name.as_bytes() || (name == "claude.md" && is_claudes)
    })
}

impl Guidelines {
    pub fn published(gate: &Gate, in_force: &InForce) -> Result<Self> {
        let tree = gate.history.tree_of(in_force.commit)?;
        let names = in_force.policy.review.guidelines.iter();
        let names =
            Vec::from_iter(names.map(|name| name.trim_start_matches("./").to_ascii_lowercase()));
        let mut files = Vec::new();
        if !names.is_empty() {
            for (path, entry) in gate.repo().files(tree)? {
                let mut places = names.iter().enumerate();
                if let Some((place, folder)) =
                    places.find_map(|(place, name)| Some((place, folder_for(name, &path, entry)?)))
                {
                    let folder = path.as_bytes()[..folder].to_vec();
                    files.push((place, File { path, folder }));
                }
            }
        }
        files.sort_by_key(|(place, file)| (file.folder.len(), *place));
        Ok(Self {
            tree,
            files: files.into_iter().map(|(_, file)| file).collect(),
        })
    }

    /// Those that hold for these paths and the files that they import, each text once.
    pub fn for_paths(&self, gate: &Gate, paths: &[&RepoPath]) -> Result<Found> {
        let folders: HashSet<&[u8]> = paths.iter().flat_map(|path| path.ancestors()).collect();
        let holds = |file: &&File| {
            file.folder
                .strip_suffix(b"/")
                .is_none_or(|folder| folders.contains(folder))
        };
        let mut todo = VecDeque::from_iter(
            self.files
                .iter()
                .filter(holds)
                .map(|file| file.path.clone()),
        );
        let mut seen = HashSet::<RepoPath>::from_iter(todo.iter().cloned());
        let mut found = Found::default();
        while let Some(path) = todo.pop_front() {
            let Some((real, text)) = self.text_of(gate, &path)? else {
                found.unreadable.push(path);
                continue;
            };
            let text = text.replace("\r\n", "\n");
            let text = text.trim_start_matches('\u{feff}').trim();
            let is_known = found.guidelines.iter().any(|known| known.text == text);
            if text.is_empty() || is_known || is_for_other_paths(&path, text, paths) {
                continue;
            }
            for import in imports(text).filter_map(|name| beside(&real, name)) {
                let is_there = self.entry(gate, &import).is_some();
                if is_there && !gate.denied.borrow().matches(&import) && seen.insert(import.clone())
                {
                    todo.push_back(import);
                }
            }
            found.guidelines.push(Guideline {
                path,
                text: text.to_owned(),
            });
        }
        Ok(found)
    }

    fn entry(&self, gate: &Gate, path: &RepoPath) -> Option<Entry> {
        let entry = gate.history.entry(self.tree, path).ok()??;
        (entry.mode != Mode::Submodule).then_some(entry)
    }

    /// One such file is often a link to another. It is followed once, within the tree. Returns where the text is, too.
    fn text_of(&self, gate: &Gate, path: &RepoPath) -> Result<Option<(RepoPath, String)>> {
        let real = match self.entry(gate, path) {
            Some(link) if link.mode == Mode::Link => {
                beside(path, &decode_lossy(&gate.repo().blob(link.id)?))
                    .filter(|real| !gate.denied.borrow().matches(real))
            }
            _ => Some(path.clone()),
        };
        let entry = real.as_ref().and_then(|real| self.entry(gate, real));
        let Some((real, entry)) = real.zip(entry.filter(|entry| entry.mode != Mode::Link)) else {
            return Ok(None);
        };
        if let Some(text) = gate.history.text(entry)? {
            return Ok(Some((real, text)));
        }
        // A NUL makes a file look binary.
        let bytes = gate.repo().blob_within(entry.id, LARGEST_TEXT)?;
        let text = bytes
            .filter(|bytes| LfsPointer::of(entry, bytes).is_none())
            .and_then(|bytes| String::from_utf8(without_nuls(&bytes)).ok());
        Ok(text.map(|text| (real, mask(&text).into_owned())))
    }
}

/// Where `name` leads from the folder of `file`, unless that is out of the tree.
fn beside(file: &RepoPath, name: &str) -> Option<RepoPath> {
    let mut parts = file.components().collect_vec();
    parts.pop();
    for part in name.split('/') {
        match part {
            "" | "~" => return None,
            "." => {}
            ".." => _ = parts.pop()?,
            _ => parts.push(part.as_bytes()),
        }
    }
    Some(RepoPath::new(parts.join(&b'/')))
}

/// Each `@path` outside code.
fn imports(text: &str) -> impl Iterator<Item = &str> {
    let prose = text.split("```").step_by(2);
    let words = prose.flat_map(str::split_whitespace);
    words.filter_map(|word| {
        let name = word
            .trim_start_matches(['*', '_', '('])
            .strip_prefix('@')?
            .split('#')
            .next()?;
        Some(name.trim_end_matches(['.', ',', ';', ':', ')', '*', '_']))
    })
}

/// A file in `.claude/rules/` may list in its front matter the paths that it holds for.
fn is_for_other_paths(file: &RepoPath, text: &str, paths: &[&RepoPath]) -> bool {
    #[derive(Deserialize)]
    struct FrontMatter {
        paths: Globs,
    }
    let scope = || {
        let root = memchr::memmem::find(file.as_bytes(), b".claude/rules/")?;
        let (yaml, _) = text.strip_prefix("---\n")?.split_once("\n---")?;
        let front: FrontMatter = serde_saphyr::from_str(yaml).ok()?;
        Some((&file.as_bytes()[..root], front.paths))
    };
    scope().is_some_and(|(root, globs)| {
        let mut below = paths
            .iter()
            .filter_map(|path| path.as_bytes().strip_prefix(root));
        !globs.is_empty() && !below.any(|path| globs.matches(&RepoPath::new(path)))
    })
}
