//! `man`: a manual page for each command, from the same definitions as `-h`.

use std::path::{Path, PathBuf};

use clap::CommandFactory;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Cli, CommandOutput};
use crate::base::{Context, Error, Notify, Result, os};
use crate::store::files;

const FIRST_PAGE: &str = "git-redteam.1";

#[derive(clap::Args)]
pub struct Args {
    /// The folder to write them to [default: share/man/man1 beside the program's bin folder]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
}

#[derive(Serialize, JsonSchema)]
pub struct Installed {
    /// The folder of the pages.
    path: PathBuf,
}

pub fn run(args: Args) -> Result<CommandOutput> {
    let path = args.folder.or_else(beside_the_program).ok_or_else(|| {
        Error::usage("git-redteam is not on PATH, so `man` would not look beside it")
            .hint("name a folder for the pages")
    })?;
    write(&command(), &path)?;
    CommandOutput::new(
        0,
        &Installed { path: path.clone() },
        format!("The manual pages are in {}\n", path.display()),
    )
}

/// `cargo install` brings no pages, and git answers `git redteam --help` with `man git-redteam`. Returns that page.
pub fn install_beside_the_program(notify: &dyn Notify) -> Option<PathBuf> {
    let folder = beside_the_program()?;
    let first = folder.join(FIRST_PAGE);
    let packaged = folder.join(FIRST_PAGE).with_extension("1.gz");
    if packaged.exists() {
        return Some(packaged);
    }
    // Pages that we may not write are a package manager's too.
    if let Some(error) = write(&command(), &folder).err().filter(|_| !first.exists()) {
        notify.warn(&format!(
            "`git redteam --help` will find no manual page, though -h works: {error}"
        ));
    }
    first.exists().then_some(first)
}

/// `man` looks in these places for each folder on PATH.
fn beside_the_program() -> Option<PathBuf> {
    let program = os::find_program("git-redteam")?;
    let folder = program.parent()?;
    let prefix = folder.parent().filter(|_| folder.ends_with("bin"));
    Some(
        prefix
            .map_or(folder.into(), |prefix| prefix.join("share"))
            .join("man/man1"),
    )
}

fn command() -> clap::Command {
    let mut command = Cli::command().disable_help_subcommand(true);
    command.build();
    command
}

fn write(command: &clap::Command, folder: &Path) -> Result<()> {
    let source = concat!("git-redteam ", env!("CARGO_PKG_VERSION"));
    let page = clap_mangen::Man::new(command.clone()).source(source);
    let mut text = Vec::new();
    page.render(&mut text).cannot("make a manual page")?;
    let path = folder.join(page.get_filename());
    if files::read(&path)?.as_ref() != Some(&text) {
        files::replace(&path, &text)?;
    }
    command
        .get_subcommands()
        .filter(|own| !own.is_hide_set())
        .try_for_each(|own| write(own, folder))
}
