//! Differences between trees and between texts. No attribute, driver or diff setting has a say in them.

use std::ops::ControlFlow;

use gix::diff::blob::{self, Algorithm, InternedInput};
use gix::diff::tree::recorder::{Change, Location};
use gix::diff::tree_with_rewrites::{self, ChangeRef};
use gix::objs::TreeRefIter;

use super::Repo;
use super::objects::entry_of;
use crate::base::{Context, RepoPath, Result, TreeId};
use crate::rules::{Delta, Entry, Hunk, Mode};

/// A changed file. `from` is its path before a rename.
#[derive(Clone, Debug)]
pub struct FileChange {
    pub path: RepoPath,
    pub from: Option<RepoPath>,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

pub fn hunks(old: &str, new: &str) -> Vec<Hunk> {
    let diff =
        blob::diff_with_slider_heuristics(Algorithm::Histogram, &InternedInput::new(old, new));
    diff.hunks()
        .map(|hunk| Hunk {
            old: hunk.before,
            new: hunk.after,
        })
        .collect()
}

/// An attribute stack that knows no attributes.
pub(super) fn no_attributes() -> gix::worktree::Stack {
    let state = gix::worktree::stack::State::AttributesStack(Default::default());
    gix::worktree::Stack::new(
        "",
        state,
        gix::glob::pattern::Case::Sensitive,
        Vec::new(),
        Vec::new(),
    )
}

impl Repo {
    pub(super) fn no_filters(&self) -> gix::filter::plumbing::Pipeline {
        gix::filter::plumbing::Pipeline::new(
            Default::default(),
            self.disk.object_hash(),
            Default::default(),
        )
    }

    pub(super) fn plain_differ(&self) -> blob::Platform {
        let pipeline = blob::Pipeline::new(
            Default::default(),
            self.no_filters(),
            Vec::new(),
            Default::default(),
        );
        blob::Platform::new(
            Default::default(),
            pipeline,
            blob::pipeline::Mode::ToGit,
            no_attributes(),
        )
    }

    /// The files that differ, in the order of their paths. It reads no blob.
    pub fn changed(&self, from: TreeId, to: TreeId) -> Result<Vec<Delta>> {
        if from == to {
            return Ok(Vec::new());
        }
        let old = self.tree(from)?;
        let new = self.tree(to)?;
        let hash = self.disk.object_hash();
        let mut recorder = gix::diff::tree::Recorder::default();
        let old = TreeRefIter::from_bytes(&old.data, hash);
        let new = TreeRefIter::from_bytes(&new.data, hash);
        gix::diff::tree(
            old,
            new,
            gix::diff::tree::State::default(),
            &self.scratch.objects,
            &mut recorder,
        )
        .cannot(format_args!("compare trees {from:.7} and {to:.7}"))?;
        let delta = |change: Change| {
            let (path, old, new) = match change {
                Change::Addition {
                    entry_mode,
                    oid,
                    path,
                    ..
                } => (path, None, entry_of(entry_mode, oid)),
                Change::Deletion {
                    entry_mode,
                    oid,
                    path,
                    ..
                } => (path, entry_of(entry_mode, oid), None),
                Change::Modification {
                    previous_entry_mode,
                    previous_oid,
                    entry_mode,
                    oid,
                    path,
                } => (
                    path,
                    entry_of(previous_entry_mode, previous_oid),
                    entry_of(entry_mode, oid),
                ),
            };
            (old != new).then(|| Delta {
                path: RepoPath::new(path),
                old,
                new,
            })
        };
        let mut deltas: Vec<Delta> = recorder.records.into_iter().filter_map(delta).collect();
        deltas.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(deltas)
    }

    /// Makes sure that the blobs on both sides of each delta are here.
    pub fn fetch_blobs(&self, deltas: &[Delta]) -> Result<()> {
        let entries = deltas
            .iter()
            .flat_map(|delta| [delta.old, delta.new])
            .flatten();
        self.fetch_missing(
            entries
                .filter(|entry| entry.mode != Mode::Submodule)
                .map(|entry| entry.id),
        )
    }

    /// The files that differ, with renames found.
    pub fn changed_with_renames(&self, from: TreeId, to: TreeId) -> Result<Vec<FileChange>> {
        let deltas = self.changed(from, to)?;
        self.fetch_blobs(&deltas)?;
        let could_rename =
            deltas.iter().any(|d| d.old.is_none()) && deltas.iter().any(|d| d.new.is_none());
        let mut files: Vec<FileChange> = deltas
            .into_iter()
            .map(|Delta { path, old, new }| FileChange {
                path,
                from: None,
                old,
                new,
            })
            .collect();
        // Renames only pair up what the plain comparison found, so a fault in finding them can hide no file.
        for (source, target) in if could_rename {
            self.renames(from, to)?
        } else {
            Vec::new()
        } {
            let at = |path: &RepoPath| files.binary_search_by(|file| file.path.cmp(path)).ok();
            if let (Some(gone), Some(added)) = (at(&source), at(&target))
                && files[gone].new.is_none()
                && files[gone].old.is_some()
                && files[added].old.is_none()
            {
                (files[added].old, files[added].from) = (files[gone].old.take(), Some(source));
            }
        }
        files.retain(|file| file.old.is_some() || file.new.is_some());
        Ok(files)
    }

    fn renames(&self, from: TreeId, to: TreeId) -> Result<Vec<(RepoPath, RepoPath)>> {
        let old = self.tree(from)?;
        let new = self.tree(to)?;
        let hash = self.disk.object_hash();
        let mut pairs = Vec::new();
        gix::diff::tree_with_rewrites(
            TreeRefIter::from_bytes(&old.data, hash),
            TreeRefIter::from_bytes(&new.data, hash),
            &mut self.plain_differ(),
            &mut Default::default(),
            &self.scratch.objects,
            |change| {
                if let ChangeRef::Rewrite {
                    source_location,
                    location,
                    ..
                } = change
                {
                    pairs.push((
                        RepoPath::new(source_location.to_vec()),
                        RepoPath::new(location.to_vec()),
                    ));
                }
                Ok(ControlFlow::Continue(()))
            },
            tree_with_rewrites::Options {
                location: Some(Location::Path),
                rewrites: Some(Default::default()),
            },
        )
        .cannot("look for renames")?;
        Ok(pairs)
    }
}
