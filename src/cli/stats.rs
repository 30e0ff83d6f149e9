//! `stats`.

use super::CommandOutput;
use crate::base::Result;
use crate::commands::stats;
pub use crate::commands::stats::Stats;
use crate::gate::{Destination, Gate};
use crate::git::Repo;
use crate::output::{self, Console};

pub fn run(json: bool, console: &Console) -> Result<CommandOutput> {
    let gate = Gate::open(Repo::discover()?, Destination::default())?;
    let stats = stats::of(&gate, console)?;
    // With hundreds of escapes, JSON that nobody reads would take a fifth of the time.
    CommandOutput::new(0, &json.then_some(&stats), output::stats::text(&stats))
}
