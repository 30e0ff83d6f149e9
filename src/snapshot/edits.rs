//! What a fixer has changed in its snapshot.

use std::fs;

use walkdir::WalkDir;

use super::{Snapshot, content};
use crate::base::{Context, RepoPath, Result, os};
use crate::checks;
use crate::git::{Edit, LfsPointer, Repo};
use crate::rules::Mode;

/// No fix writes a larger file by hand.
const LARGEST: u64 = 16 << 20;

impl Snapshot {
    /// The inner error says why the edits cannot become a commit. Files that the snapshot never had are not deleted.
    pub fn edits(&self, repo: &Repo) -> Result<Result<Vec<Edit>, String>> {
        let what = "read the fixer's changes";
        let mut unseen = self.written.0.clone();
        let mut touched = Vec::new();
        let is_git = |entry: &walkdir::DirEntry| entry.file_name() == ".git";
        for found in WalkDir::new(&self.root).min_depth(1).into_iter().filter_entry(|entry| !is_git(entry)) {
            let found = found.cannot(what)?;
            let path = RepoPath::new(os::bytes_of(found.path().strip_prefix(&self.root).cannot(what)?));
            let metadata = found.metadata().cannot(what)?;
            // Links are neither made nor followed.
            if metadata.is_file() {
                let before = unseen.remove(&path);
                let is_a_note = before.is_none() && path.as_bytes().ends_with(content::INERT.as_bytes());
                if !is_a_note && before.is_none_or(|before| before.stamp != os::stamp(&metadata)) {
                    touched.push((path, before.map(|before| before.entry), metadata));
                }
            }
        }
        // A fixer that builds leaves artifacts.
        let ignored =
            repo.ignored_among(touched.iter().filter(|(_, before, _)| before.is_none()).map(|(path, ..)| path))?;

        let forbidden = |verb: &str, path: &RepoPath| {
            let path = content::real_path(path);
            Ok(Err(format!("it {verb} {path}, which instructs agents and is no fixer's to change")))
        };
        if let Some(path) = unseen.keys().find(|path| !content::may_hold(path)) {
            return forbidden("deleted", path);
        }
        let mut edits: Vec<Edit> = unseen.into_keys().map(|path| Edit { path, new: None }).collect();
        for (path, before, metadata) in
            touched.into_iter().filter(|(path, ..)| !ignored.contains(path) && !content::is_build_artifact(path))
        {
            if !content::may_hold(&path) {
                return forbidden("wrote", &path);
            }
            if metadata.len() > LARGEST {
                return Ok(Err(format!("it wrote more than {} MB to {path}", LARGEST >> 20)));
            }
            let mode = if os::is_executable(&metadata) { Mode::Executable } else { Mode::File };
            let mut bytes = fs::read(self.root.join(os::path_of(path.as_bytes()))).cannot(what)?;
            if let Some(entry) = before {
                let shown = content::for_agent(repo, entry)?;
                let real = repo.blob(entry.id)?;
                if bytes != shown && LfsPointer::of(entry, &real).is_some() {
                    return Ok(Err(format!("it changed {path}, which is kept in LFS and must be edited by hand")));
                }
                if bytes != shown && *checks::mask_bytes(&real) != shown {
                    return Ok(Err(format!("it changed {path}, of which the snapshot holds only a converted copy")));
                }
                bytes = if bytes == shown { real } else { checks::unmask(&real, &bytes) };
            }
            edits.push(Edit { path, new: Some((mode, bytes)) });
        }
        Ok(Ok(edits))
    }
}
