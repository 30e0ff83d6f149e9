//! `stats`.

use super::CommandOutput;
use crate::base::Result;
use crate::commands::stats;
pub use crate::commands::stats::Stats;
use crate::gate::{Destination, Gate};
use crate::git::Repo;
use crate::output::{self, Console};

pub fn run(console: &Console) -> Result<CommandOutput> {
    let gate = Gate::open(Repo::discover()?, Destination::default())?;
    let stats = stats::of(&gate, console)?;
    CommandOutput::new(0, &stats, output::stats::text(&stats))
}
