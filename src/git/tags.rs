//! Annotated tags.

use gix::objs::Kind;

use super::{Hash, Repo};
use crate::base::{Context, ObjectId, Result};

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
