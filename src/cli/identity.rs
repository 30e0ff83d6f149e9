//! `identity`.

use super::{CommandOutput, SubjectArgs};
use crate::base::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: SubjectArgs,
}

pub fn run(args: Args) -> Result<CommandOutput> {
    let identity = args.subject.resolve()?.identity;
    CommandOutput::new(0, &identity, identity.to_string())
}
