//! `identity`.

use super::Done;
use super::args::SubjectArgs;
use crate::model::error::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: SubjectArgs,
}

pub fn run(args: Args) -> Result<Done> {
    let identity = args.subject.resolve()?.identity;
    Done::new(0, &identity, identity.to_string())
}
