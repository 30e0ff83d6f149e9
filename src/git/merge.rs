//! Three-way merges in memory, with no driver and no attribute.

use gix::merge::blob::builtin_driver::text::Labels;
use gix::merge::plumbing::tree::{Context as MergeContext, Options, TreatAsUnresolved};
use gix::merge::{blob, plumbing};
use itertools::Itertools;

use super::diff::no_attributes;
use super::{Hash, Repo};
use crate::base::{Context, RepoPath, Result, TreeId};
use crate::rules::Merged;

impl Repo {
    /// `base..head` merged onto `onto`. The tree that comes out can be read only through this `Repo`.
    pub fn merge(&self, base: TreeId, onto: TreeId, head: TreeId) -> Result<Merged> {
        if base == onto || head == onto {
            return Ok(Merged {
                tree: head,
                conflicts: Vec::new(),
            });
        }
        let pipeline =
            blob::Pipeline::new(Default::default(), self.no_filters(), Default::default());
        let mut blobs = blob::Platform::new(
            pipeline,
            blob::pipeline::Mode::ToGit,
            no_attributes(),
            Vec::new(),
            Default::default(),
        );
        let mut options = Options {
            rewrites: Some(Default::default()),
            ..Default::default()
        };
        options.blob_merge.text.diff_algorithm = gix::diff::blob::Algorithm::Histogram;
        let labels = Labels {
            ancestor: Some("base".into()),
            current: Some("published".into()),
            other: Some("reviewed".into()),
        };
        let mut outcome = plumbing::tree(
            &base.gix(),
            &onto.gix(),
            &head.gix(),
            labels,
            &self.scratch,
            |bytes| Ok(self.scratch.write_blob(bytes)?.detach()),
            &mut Default::default(),
            &mut self.plain_differ(),
            &mut blobs,
            MergeContext::default(),
            options,
        )
        .cannot("try a merge")?;
        let tree = outcome
            .tree
            .write(|tree| self.scratch.write_object(tree).map(gix::Id::detach))
            .cannot("try a merge")?;
        let unresolved = outcome
            .conflicts
            .iter()
            .filter(|conflict| conflict.is_unresolved(TreatAsUnresolved::git()));
        let places =
            unresolved.flat_map(|conflict| [conflict.ours.location(), conflict.theirs.location()]);
        let conflicts = places
            .map(|path| RepoPath::new(path.to_vec()))
            .sorted()
            .dedup()
            .collect();
        Ok(Merged {
            tree: TreeId::ours(tree),
            conflicts,
        })
    }

    /// Writes a merged tree's new objects, so that git can check it out. No ref holds them.
    pub fn write_merged(&self, tree: TreeId) -> Result<()> {
        let what = "write a merged tree";
        let mut todo = vec![tree.gix()];
        let mut new = Vec::new();
        while let Some(id) = todo.pop() {
            // A submodule's commit is in neither.
            if self.disk.has_object(id) || !self.scratch.has_object(id) {
                continue;
            }
            let object = self.scratch.find_object(id).cannot(what)?;
            new.push(object.clone());
            if let Ok(tree) = object.try_into_tree() {
                for entry in tree.iter() {
                    todo.push(entry.cannot(what)?.object_id());
                }
            }
        }
        // A tree goes last, so that one on disk is whole.
        for object in new.iter().rev() {
            gix::objs::Write::write_buf(&self.disk.objects, object.kind, &object.data)
                .cannot(what)?;
        }
        Ok(())
    }
}
