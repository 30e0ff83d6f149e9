//! The project's guidelines. They come from the published side, so that a change cannot write its own.

use std::collections::HashSet;

use itertools::Itertools;

use crate::base::{RepoPath, Result, TreeId};
use crate::gate::{Gate, InForce};
use crate::rules::{Entry, History, Mode};

#[derive(Clone)]
pub struct Guideline {
    pub path: RepoPath,
    /// With secrets masked.
    pub text: String,
}

/// A file that `review.guidelines` names.
struct File {
    path: RepoPath,
    entry: Entry,
    /// With its last slash. It holds for the paths under this; for all, if that is empty.
    folder: Vec<u8>,
}

pub struct Guidelines {
    tree: TreeId,
    /// From the top down, and then in the policy's order.
    files: Vec<File>,
}

impl Guidelines {
    pub fn published(gate: &Gate, in_force: &InForce) -> Result<Self> {
        let tree = gate.history.tree_of(in_force.commit)?;
        let names = in_force
            .policy
            .review
            .guidelines
            .iter()
            .map(|name| name.trim_start_matches("./"))
            .collect_vec();
        let mut files = Vec::new();
        if !names.is_empty() {
            for (path, entry) in gate.repo().files(tree)? {
                let whole = path.as_bytes();
                let own = path.components().next_back().unwrap_or_default();
                let place_of = |text: &[u8]| {
                    names.iter().position(|name| {
                        name.trim_start_matches('/')
                            .as_bytes()
                            .eq_ignore_ascii_case(text)
                    })
                };
                let nested = place_of(own)
                    .filter(|&at| !names[at].contains('/'))
                    .map(|at| (whole.len() - own.len(), at));
                if let Some((folder, place)) = place_of(whole).map(|at| (0, at)).or(nested) {
                    files.push((
                        place,
                        File {
                            folder: whole[..folder].to_vec(),
                            path,
                            entry,
                        },
                    ));
                }
            }
        }
        files.sort_by_key(|(place, file)| (file.folder.len(), *place));
        Ok(Self {
            tree,
            files: files.into_iter().map(|(_, file)| file).collect(),
        })
    }

    /// Those that hold for these paths, each text once.
    pub fn for_paths<'a>(
        &self,
        gate: &Gate,
        paths: impl Iterator<Item = &'a RepoPath>,
    ) -> Result<Vec<Guideline>> {
        let folders: HashSet<&[u8]> = paths.flat_map(RepoPath::ancestors).collect();
        let holds = |file: &&File| {
            file.folder
                .strip_suffix(b"/")
                .is_none_or(|folder| folders.contains(folder))
        };
        let mut found: Vec<Guideline> = Vec::new();
        for file in self.files.iter().filter(holds) {
            let text = self
                .text_of(gate, file)?
                .unwrap_or_default()
                .replace("\r\n", "\n");
            let text = text.trim_start_matches('\u{feff}').trim();
            if !text.is_empty() && found.iter().all(|known| known.text != text) {
                found.push(Guideline {
                    path: file.path.clone(),
                    text: text.to_owned(),
                });
            }
        }
        Ok(found)
    }

    /// One such file is often a link to another. It is followed once, within the tree.
    fn text_of(&self, gate: &Gate, file: &File) -> Result<Option<String>> {
        let text = gate.history.text(file.entry)?;
        let Some(target) = text.as_ref().filter(|_| file.entry.mode == Mode::Link) else {
            return Ok(text);
        };
        let mut parts = file.path.folders().collect_vec();
        for part in target.split('/').filter(|part| *part != ".") {
            if part != ".." {
                parts.push(part.as_bytes());
            } else if parts.pop().is_none() {
                return Ok(None);
            }
        }
        match gate
            .history
            .entry(self.tree, &RepoPath::new(parts.join(&b'/')))
            .ok()
            .flatten()
        {
            Some(entry) if matches!(entry.mode, Mode::File | Mode::Executable) => {
                gate.history.text(entry)
            }
            _ => Ok(None),
        }
    }
}
