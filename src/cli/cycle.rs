//! `cycle new` and `cycle list`.

use serde_json::json;

use super::Done;
use crate::model::error::Result;
use crate::model::id::CycleName;
use crate::model::text::count;
use crate::render::style::table;
use crate::repo::Repo;
use crate::setup::story;
use crate::store::cycles::Cycles;
use crate::store::files;
use crate::store::worktree::WorktreeState;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make NAME this worktree's cycle
    New { name: String },
    /// List the cycles, and how many passes each has
    List,
}

pub fn run(command: Command) -> Result<Done> {
    let repo = Repo::discover()?;
    let cycles = Cycles::of(&repo);
    match command {
        Command::New { name } => {
            let (cycle, mut state) = (CycleName::try_from(name)?, WorktreeState::load(repo.git_dir())?);
            files::make_dir(&cycles.dir(&cycle))?;
            state.cycle = Some(cycle.clone());
            state.save(repo.git_dir())?;
            let (dir, next) =
                (cycles.dir(&cycle), cycles.numbers(&cycle).last().map_or(1, |last| last.saturating_add(1)));
            let text =
                format!("This worktree's cycle is {cycle}. Its next pass is number {next}, in {}\n", dir.display());
            Done::new(0, &json!({"cycle": cycle, "path": dir}), text)
        }
        Command::List => {
            let (current, mut all) = (cycles.current(&story::of_worktree(&repo)?)?, cycles.list());
            all.extend((!all.contains(&current)).then(|| current.clone()));
            let passes = |cycle: &CycleName| cycles.numbers(cycle).len();
            let row = |cycle: &CycleName| {
                vec![format!("{} {cycle}", if *cycle == current { '*' } else { ' ' }), count(passes(cycle), "pass")]
            };
            let listed: Vec<_> = all
                .iter()
                .map(|cycle| json!({"cycle": cycle, "passes": passes(cycle), "path": cycles.dir(cycle)}))
                .collect();
            Done::new(
                0,
                &json!({"current": current, "cycles": listed}),
                table(&all.iter().map(row).collect::<Vec<Vec<String>>>(), ""),
            )
        }
    }
}
