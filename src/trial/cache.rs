//! The one cache of runs, by tree, command and setup.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use super::Probe;
use crate::base::{Context, Digest, Result, TreeId};
use crate::rules::compare::{NoResult, Run};
use crate::sandbox::Sandbox;
use crate::store::{files, random_hex};

/// Part of every key, so that an entry in another form is never read.
const VERSION: &[u8] = b"2";

const KEEP: &str = "keep a run's results";

#[derive(Clone)]
pub struct Cache {
    pub setup: Digest,
    dir: PathBuf,
    /// These last for one command, since the next may fare better.
    without_a_result: Arc<Mutex<HashMap<Digest, NoResult>>>,
}

/// Stands for all that we cannot see of the machine.
fn generation_file(sandbox: &Sandbox) -> PathBuf {
    sandbox.repo.state_dir().join("generation")
}

pub fn start_afresh(sandbox: &Sandbox) -> Result<()> {
    files::replace(&generation_file(sandbox), random_hex(8)?.as_bytes())
}

impl Cache {
    pub fn open(sandbox: &Sandbox) -> Result<Self> {
        let generation = files::read(&generation_file(sandbox))?.unwrap_or_default();
        Ok(Self {
            setup: Digest::of(&[sandbox.describe()?.as_bytes(), &generation]),
            dir: sandbox.repo.state_dir().join("runs"),
            without_a_result: Arc::default(),
        })
    }

    fn key(&self, probe: &Probe, tree: TreeId, nth: usize) -> Result<Digest> {
        let probe = serde_json::to_vec(probe).cannot(KEEP)?;
        Ok(Digest::of(&[
            VERSION,
            self.setup.as_bytes(),
            tree.as_bytes(),
            &probe,
            &nth.to_le_bytes(),
        ]))
    }

    fn path(&self, key: Digest) -> PathBuf {
        self.dir.join(format!("{key}.json"))
    }

    pub fn has(&self, probe: &Probe, tree: TreeId) -> Result<bool> {
        Ok(self.path(self.key(probe, tree, 0)?).exists())
    }

    /// A repeat is a run of its own: `nth` counts those before it.
    pub fn get(
        &self,
        probe: &Probe,
        tree: TreeId,
        nth: usize,
        run: impl FnOnce() -> Result<Run>,
    ) -> Result<Run> {
        let key = self.key(probe, tree, nth)?;
        let path = self.path(key);
        let without_a_result = || {
            self.without_a_result
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        if let Some(why) = without_a_result().get(&key) {
            return Ok(Err(why.clone()));
        }
        if let Some(results) = files::read_json(&path) {
            return Ok(Ok(results));
        }
        let run = run()?;
        match &run {
            Ok(results) => files::replace(&path, &serde_json::to_vec(results).cannot(KEEP)?)?,
            Err(why) => drop(without_a_result().insert(key, why.clone())),
        }
        Ok(run)
    }
}
