//! `test`.

use serde_json::json;

use super::{CommandOutput, SubjectArgs};
use crate::base::{Notify, Result};
use crate::commands::replay;
use crate::commands::testing::{Save, TestRun};
use crate::output::{self, Console};
use crate::trial::detect;

#[derive(clap::Args)]
pub struct Args {
    /// Keep the commands in this clone's config, if they work
    #[arg(long)]
    save: bool,
    /// With --save: keep them in the team's .redteam.toml, for you to commit
    #[arg(long, requires = "save")]
    shared: bool,
    /// Run the command that shows this finding, in place of the tests
    #[arg(long, value_name = "ID", conflicts_with = "save")]
    repro: Option<String>,
}

pub fn run(args: &Args, console: &Console) -> Result<CommandOutput> {
    let subject = SubjectArgs::default().resolve()?;
    if let Some(id) = &args.repro {
        let replayed = replay::run(&subject, id, console)?;
        return CommandOutput::new(
            replayed.outcome.exit_code(),
            &replayed,
            output::testing::replayed(&replayed),
        );
    }
    let test_run = TestRun::of(&subject)?;
    let save = args.save.then_some(if args.shared {
        Save::ForTheTeam
    } else {
        Save::ForThisClone
    });
    match test_run.run(save, console) {
        Ok(tested) => CommandOutput::new(
            tested.outcome.exit_code(),
            &tested,
            output::testing::text(&tested),
        ),
        Err(error) => {
            console.error(&error);
            let mut failed = CommandOutput::failed(&error);
            failed.json["log"] = json!(test_run.log().to_string_lossy());
            Ok(failed)
        }
    }
}

/// For `init`, where no tests are set and the project has some. Whatever comes of it, the gate is in place.
pub fn offer(console: &Console) -> Option<String> {
    let subject = SubjectArgs::default().resolve().ok()?;
    if subject.gate.policy().test.command.is_some() {
        return None;
    }
    let tools = detect::tests_of(subject.gate.repo(), subject.tree().ok()?)
        .ok()??
        .tools;
    match console.ask(&format!(
        "Tests prove each fix. Try this project's now, with {tools}, in a sandbox?"
    )) {
        Some(true) => run(
            &Args {
                save: true,
                shared: false,
                repro: None,
            },
            console,
        )
        .ok()
        .map(|done| done.text + "\n"),
        _ => Some(format!(
            "To have each fix proven by the tests ({tools}), run `git redteam test --save`.\n"
        )),
    }
}
