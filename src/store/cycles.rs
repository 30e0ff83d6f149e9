//! Cycles and their pass files: where they live, and how a pass gets a number that no other has.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{WorktreeState, files, markers};
use crate::base::{CommitId, CycleName, Result, decode_input, factory};
use crate::git::Repo;

pub struct Cycles {
    /// The canonical root's `.factory/`, if there is one.
    pub factory: Option<PathBuf>,
    state_dir: PathBuf,
    git_dir: PathBuf,
}

/// A pass that is under way. Its file is locked for as long as its process lives.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Running {
    v: u32,
    pub story: String,
    pub head: CommitId,
    pub cycle: CycleName,
    pub number: u32,
    pub pid: u32,
}

/// The right to write one pass file.
pub struct Reservation {
    pub number: u32,
    pub pass_file: PathBuf,
    pub index_file: PathBuf,
    marker: PathBuf,
    _lock: File,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.marker);
    }
}

fn names_in(dir: &Path) -> impl Iterator<Item = String> + use<> {
    fs::read_dir(dir)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok())
}

impl Cycles {
    pub fn of(repo: &Repo) -> Self {
        let factory = factory::folder_in(&repo.canonical_root());
        Self {
            factory,
            state_dir: repo.state_dir(),
            git_dir: repo.git_dir().to_owned(),
        }
    }

    fn root(&self) -> PathBuf {
        self.factory
            .as_ref()
            .unwrap_or(&self.state_dir)
            .join("cycles")
    }

    pub fn dir(&self, cycle: &CycleName) -> PathBuf {
        self.root().join(cycle.as_str()).join("adversarial-reviews")
    }

    pub fn pass_file(&self, cycle: &CycleName, number: u32) -> PathBuf {
        self.dir(cycle).join(format!("pass-{number}.md"))
    }

    /// The cycle in force where none is named.
    pub fn current(&self, story: &str) -> Result<CycleName> {
        if let Some(own) = WorktreeState::load(&self.git_dir)?.cycle {
            return Ok(own);
        }
        for (file, name_in) in factory::CYCLE_SOURCES {
            let Some(path) = self.factory.as_ref().map(|factory| factory.join(file)) else {
                break;
            };
            let text = decode_input(
                &path.display().to_string(),
                &files::read(&path)?.unwrap_or_default(),
            )?;
            if let Some(name) = name_in(&text) {
                return CycleName::try_from(name.to_owned())
                    .map_err(|error| error.after(path.display()));
            }
        }
        Ok(CycleName::of_story(story))
    }

    pub fn list(&self) -> Vec<CycleName> {
        let cycles = names_in(&self.root()).filter_map(|name| CycleName::try_from(name).ok());
        cycles
            .filter(|cycle| self.root().join(cycle.as_str()).is_dir())
            .sorted()
            .collect()
    }

    /// The numbers that have a pass file or an index, in order.
    pub fn numbers(&self, cycle: &CycleName) -> Vec<u32> {
        let number = |name: String| {
            let of_pass = name
                .strip_prefix("pass-")
                .and_then(|rest| rest.strip_suffix(".md"));
            of_pass
                .or_else(|| name.strip_prefix("ADV-P")?.strip_suffix("-INDEX.md"))?
                .parse()
                .ok()
        };
        names_in(&self.dir(cycle))
            .filter_map(number)
            .sorted()
            .dedup()
            .collect()
    }

    /// Pass files from before cycles, which are not counted.
    pub fn legacy_files(&self) -> Vec<PathBuf> {
        let Some(specs) = self.factory.as_ref().map(|factory| factory.join("specs")) else {
            return Vec::new();
        };
        let legacy = |name: &String| factory::is_legacy_pass(name) && name.ends_with(".md");
        names_in(&specs)
            .filter(legacy)
            .map(|name| specs.join(name))
            .collect()
    }

    /// The passes under way in any worktree.
    pub fn running(state_dir: &Path) -> Vec<Running> {
        markers::running(&state_dir.join("running"))
    }

    /// Takes `wanted`, or else the number after the highest that is written or under way.
    pub fn reserve(
        &self,
        cycle: &CycleName,
        wanted: Option<u32>,
        story: &str,
        head: CommitId,
    ) -> Result<Reservation> {
        let dir = self.state_dir.join("running");
        let _turn = files::lock(&dir.join("lock"))?;
        // Those under way first: one that ends between the two looks has its file by the second.
        let running = Self::running(&self.state_dir)
            .into_iter()
            .filter(|run| run.cycle == *cycle);
        let mut taken: Vec<u32> = running.map(|run| run.number).collect();
        taken.extend(self.numbers(cycle));
        let number = wanted.unwrap_or_else(|| {
            taken
                .iter()
                .max()
                .map_or(1, |highest| highest.saturating_add(1))
        });
        let pass_file = self.pass_file(cycle, number);
        if taken.contains(&number) {
            return Err(files::collision(&pass_file));
        }
        files::make_dir(&self.dir(cycle))?;
        let pid = std::process::id();
        let running = Running {
            v: 1,
            story: story.to_owned(),
            head,
            cycle: cycle.clone(),
            number,
            pid,
        };
        let (marker, lock) = markers::create(&dir, &running, |_| true)?;
        let index_file = self.dir(cycle).join(format!("ADV-P{number}-INDEX.md"));
        Ok(Reservation {
            number,
            pass_file,
            index_file,
            marker,
            _lock: lock,
        })
    }
}
