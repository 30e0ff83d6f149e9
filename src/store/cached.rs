//! Answers that are slow to work out, each kept with a digest of all that it rests on. Any of them can be deleted.

use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Store, files};
use crate::base::Digest;

pub struct Cached {
    path: PathBuf,
    key: Digest,
}

impl Store {
    /// The one place for the answer called `name`. It counts only while `inputs` and the program are the same.
    pub fn cached(&self, name: &str, inputs: &impl Serialize) -> Cached {
        let inputs = serde_json::to_vec(inputs).unwrap_or_default();
        Cached {
            path: self.dir.join("cache").join(format!("{name}.json")),
            key: Digest::of(&[env!("CARGO_PKG_VERSION").as_bytes(), &inputs]),
        }
    }

    /// It differs whenever the records that this store shows do.
    pub fn digest(&self) -> Digest {
        let view = self.view.borrow();
        let notes = view.notes.tip.iter().map(|tip| tip.as_bytes());
        let unwritten = view.unwritten.values().flatten().map(Vec::as_slice);
        Digest::of(&Vec::from_iter(notes.chain(unwritten)))
    }
}

impl Cached {
    pub fn get<T: DeserializeOwned>(&self) -> Option<T> {
        let (key, answer): (Digest, T) = files::read_json(&self.path)?;
        (key == self.key).then_some(answer)
    }

    /// Where nothing can be written the next command is slower, and no more.
    pub fn put(&self, answer: &impl Serialize) {
        if let Ok(text) = serde_json::to_vec(&(self.key, answer))
            && let Err(error) = files::replace(&self.path, &text)
        {
            tracing::debug!("an answer was not kept: {error}");
        }
    }
}
