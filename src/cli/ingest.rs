//! `ingest`: a file of failures, as the catalogue that `fix --from` works through.

use std::collections::HashSet;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::CommandOutput;
use crate::base::Result;
use crate::checks::mask;
use crate::rules::compare::Failure;
use crate::trial::reports;

#[derive(clap::Args)]
pub struct Args {
    /// A JUnit report or a folder or glob of them, a list of test ids, or a failures.jsonl
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
}

#[derive(Serialize, JsonSchema)]
pub struct Ingested {
    classes: usize,
    failures: Vec<Failure>,
}

/// A catalogue can be large, so only the form that will be printed is built.
pub fn run(args: &Args, as_document: bool) -> Result<CommandOutput> {
    let mut failures = reports::read(&args.files)?;
    let classes = failures
        .iter()
        .map(|failure| &failure.class)
        .collect::<HashSet<_>>()
        .len();
    for Failure {
        id,
        class,
        message,
        case,
    } in &mut failures
    {
        let of_case = case.iter_mut().flat_map(|case| {
            [
                &mut case.text,
                &mut case.kind,
                &mut case.target,
                &mut case.oracle,
            ]
        });
        for text in [id, class, message].into_iter().chain(of_case) {
            *text = mask(text).into_owned();
        }
    }
    if as_document {
        return CommandOutput::new(0, &Ingested { classes, failures }, String::new());
    }
    CommandOutput::new(
        0,
        &(),
        failures
            .iter()
            .map(|failure| format!("{}\n", json!(failure)))
            .collect(),
    )
}
