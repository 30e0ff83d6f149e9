//! The secret check over the messages of annotated tags. A tag is pushed with its message, however published its
//! commit is. No reviewer is shown a tag, so a hit stands as a gap, which the owner can accept.

use super::{Cause, Gate, Refs, Refusal, SecretTag, Update, short};
use crate::base::{ObjectId, Result};
use crate::checks;
use crate::git::Tag;
use crate::rules::{Gap, GateMode, acceptance};

/// One gap for each tag object that holds a secret, so that a new message is a new question.
fn gap_in(tag: &Tag) -> Option<Gap> {
    let hits = checks::new_secrets("", b"", &tag.message);
    let found: Vec<String> = hits
        .iter()
        .map(|hit| format!("{}: {}", hit.title, hit.quote))
        .collect();
    let text = format!(
        "the message of tag {:.7} holds a secret ({})",
        tag.id,
        found.join("; ")
    );
    (!found.is_empty()).then(|| Gap::new(text, None, tag.id.as_bytes()))
}

impl Gate {
    /// The gaps of all the tags here, for finding one by its id.
    pub fn tag_gaps(&self) -> Result<Vec<Gap>> {
        let mut gaps = Vec::new();
        for (_, id) in self.repo().references("refs/tags/")? {
            gaps.extend(self.repo().tags_at(id)?.iter().filter_map(gap_in));
        }
        Ok(gaps)
    }

    /// The refusal of an update whose tag, or a tag that it points at, holds a secret.
    pub(super) fn refuse_tag(&self, update: &Update) -> Result<Option<Refusal>> {
        let Some(id) = update.new else {
            return Ok(None);
        };
        let local = if update.local.starts_with("refs/tags/") {
            &update.local
        } else {
            &update.remote_ref
        };
        let name = short(&update.remote_ref).into();
        let enforced = self.policy().gate.mode == GateMode::Block;
        Ok(self.secret_in_tag(local, id)?.map(|tag| Refusal {
            name,
            cause: Cause::SecretInTag(tag),
            enforced,
        }))
    }

    /// For the ref `name`, which is at `id`.
    pub fn secret_in_tag(&self, name: &str, id: ObjectId) -> Result<Option<SecretTag>> {
        let tags = self.repo().tags_at(id)?;
        let (Some(outermost), Some(innermost)) = (tags.first(), tags.last()) else {
            return Ok(None);
        };
        for gap in tags.iter().filter_map(gap_in) {
            if acceptance(&self.history, &gap)?.is_some() {
                continue;
            }
            return Ok(Some(SecretTag {
                name: name
                    .strip_prefix("refs/tags/")
                    .unwrap_or(short(name))
                    .into(),
                gap,
                target: innermost.target,
                is_signed: outermost.is_signed(),
                is_on_a_server: self.refs == Refs::Own,
            }));
        }
        Ok(None)
    }
}
