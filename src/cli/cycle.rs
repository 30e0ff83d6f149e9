//! `cycle new` and `cycle list`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::CommandOutput;
use crate::base::{CycleName, Result, count};
use crate::git::Repo;
use crate::output::style::table;
use crate::store::{Cycles, WorktreeState, files, story};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make NAME this worktree's cycle
    New { name: String },
    /// List the cycles, and how many passes each has
    List,
}

#[derive(Serialize, JsonSchema)]
pub struct Cycle {
    cycle: CycleName,
    passes: usize,
    /// The folder of its pass files.
    path: PathBuf,
}

#[derive(Serialize, JsonSchema)]
pub struct Listed {
    current: CycleName,
    cycles: Vec<Cycle>,
}

pub fn run(command: Command) -> Result<CommandOutput> {
    let repo = Repo::discover()?;
    let cycles = Cycles::of(&repo);
    let described = |cycle: CycleName| Cycle {
        passes: cycles.numbers(&cycle).len(),
        path: cycles.dir(&cycle),
        cycle,
    };
    match command {
        Command::New { name } => {
            let new = described(CycleName::try_from(name)?);
            let mut state = WorktreeState::load(repo.git_dir())?;
            files::make_dir(&new.path)?;
            state.cycle = Some(new.cycle.clone());
            state.save(repo.git_dir())?;
            let next = cycles
                .numbers(&new.cycle)
                .last()
                .map_or(1, |last| last.saturating_add(1));
            let dir = new.path.display();
            let text = format!(
                "This worktree's cycle is {}. Its next pass is number {next}, in {dir}\n",
                new.cycle
            );
            CommandOutput::new(0, &new, text)
        }
        Command::List => {
            let current = cycles.current(&story::of_worktree(&repo)?)?;
            let mut all = cycles.list();
            if !all.contains(&current) {
                all.push(current.clone());
            }
            let cycles: Vec<Cycle> = all.into_iter().map(described).collect();
            let row = |Cycle { cycle, passes, .. }: &Cycle| {
                vec![
                    format!("{} {cycle}", if *cycle == current { '*' } else { ' ' }),
                    count(*passes, "pass"),
                ]
            };
            let text = table(&Vec::from_iter(cycles.iter().map(row)), "");
            CommandOutput::new(0, &Listed { current, cycles }, text)
        }
    }
}
