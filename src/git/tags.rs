//! Tags: their messages, those that a remote has, and finding the latest.

use std::collections::BTreeMap;

use gix::objs::Kind;
use gix::revision::walk::Sorting;

use super::{Hash, Repo, finish};
use crate::base::{CommitId, Context, Error, ObjectId, Result};

pub struct Tag {
    pub id: ObjectId,
    pub target: ObjectId,
    /// All that follows the headers, a signature included.
    pub message: Vec<u8>,
}

impl Tag {
    pub fn is_signed(&self) -> bool {
        self.message.trim_ascii_end().ends_with(b" SIGNATURE-----")
    }
}

impl Repo {
    /// Asks the repository that a push to `remote` reaches for its tags: each full name, with what it peels to.
    pub fn tags_on(&self, remote: &str) -> Result<BTreeMap<String, CommitId>> {
        let place = if self.pushes_elsewhere(remote, None) {
            self.push_address(remote)
        } else {
            remote.to_owned()
        };
        // Git's own complaint repeats the address, which may hold a password.
        let name = remote.rsplit('@').next().unwrap_or(remote);
        let listed = finish(self.git_with("ls-remote --tags --").arg(place), "ls-remote")
            .map_err(|_| Error::io(format!("cannot ask {name} for its tags")))?;
        // A tag's peeled line follows its own, and so takes its place.
        let parse = |line: &str| {
            let (id, name) = line.split_once('\t')?;
            Some((name.trim_end_matches("^{}").into(), CommitId::parse(id)?))
        };
        let mut tags = BTreeMap::new();
        tags.extend(listed.lines().filter_map(parse));
        Ok(tags)
    }

    /// The latest of `head` and its ancestors that is wanted.
    pub fn latest_ancestor(
        &self,
        head: CommitId,
        is_wanted: impl Fn(CommitId) -> bool,
    ) -> Result<Option<CommitId>> {
        let walk = self
            .scratch
            .rev_walk([head.gix()])
            .sorting(Sorting::ByCommitTime(Default::default()));
        for info in walk.all().cannot("walk the history")? {
            let id = CommitId::ours(info.cannot("walk the history")?.id);
            if is_wanted(id) {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }

    /// The tag objects between `id` and what it peels to, the outermost first.
    pub fn tags_at(&self, mut id: ObjectId) -> Result<Vec<Tag>> {
        let mut tags = Vec::new();
        while self.has(id.as_bytes()) {
            let object = self
                .scratch
                .find_object(id.gix())
                .cannot(format_args!("read object {id}"))?;
            if object.kind != Kind::Tag {
                break;
            }
            let tag = object.into_tag();
            let target = ObjectId::ours(tag.target_id().cannot(format_args!("follow tag {id}"))?);
            let start =
                memchr::memmem::find(&tag.data, b"\n\n").map_or(tag.data.len(), |at| at + 2);
            tags.push(Tag {
                id,
                target,
                message: tag.data[start..].to_vec(),
            });
            id = target;
        }
        Ok(tags)
    }
}
