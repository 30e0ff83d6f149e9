//! The command line: a file for each command, which takes arguments in and gives a result out.

mod agent_hooks;
mod all;
mod args;
mod audit;
mod background;
mod caller;
mod completions;
mod cycle;
mod decide;
mod doctor;
mod done;
mod eval;
mod fix;
mod help;
mod hook;
mod hook_run;
mod identity;
mod ingest;
mod init;
mod inside_agent;
mod log;
mod looping;
mod man;
mod review;
mod schema;
mod second_opinion;
mod show;
mod stats;
mod status;
mod story;
mod sync;
mod testing;
mod triage;
mod verify;

use std::path::PathBuf;

use args::{ReviewArgs, SubjectArgs};
use clap::{ArgAction, ColorChoice, Parser, Subcommand};
use clap::{CommandFactory, FromArgMatches};
use done::CommandOutput;

use crate::base::{Context, Error, Result};
use crate::output::Console;
use crate::rules::Decision;

/// Have a change attacked by a fresh reviewer, and block `git push` until it is signed off
///
/// Run `git redteam init` once in a clone. From then on a push is refused until `git redteam review` has had a fresh,
/// read-only agent attack the change, and nothing that it found is open. `git redteam loop` also has each finding fixed
/// in a proven commit. A refusal ends with the command to run next.
#[derive(Parser)]
#[command(
    name = "git-redteam",
    bin_name = "git redteam",
    version,
    max_term_width = 100,
    arg_required_else_help = true
)]
#[command(
    after_help = "Exit codes: 0 signed off or clean, 1 blocked, 2 error, 3 a person must decide, 4 an agent failed."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Options for every command")]
struct Global {
    /// Print one JSON document, for errors too
    #[arg(long, global = true)]
    json: bool,
    /// Run as if started in DIR
    #[arg(short = 'C', global = true, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Print no progress
    #[arg(short, long, global = true)]
    quiet: bool,
    /// Say what is being done; twice for more
    #[arg(short, long, global = true, action = ArgAction::Count)]
    verbose: u8,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    color: ColorChoice,
}

#[derive(Subcommand)]
enum Command {
    /// Set up this clone: find a reviewer and install the hook
    Init(init::Args),
    /// Review whatever the next push still lacks
    Review(review::Args),
    /// Review the change from the merge base of REV to HEAD, in one pass
    DiffFrom(review::DiffFromArgs),
    /// Run the project's setup and tests in the sandbox, with no model
    Test(testing::Args),
    /// Have open findings fixed, each in one proven commit
    Fix(fix::Args),
    /// List the failures in a test report, each with its class
    Ingest(ingest::Args),
    /// Review and fix until the commit is signed off, or a person must decide
    Loop(looping::Args),
    /// Audit a change or a release, in five parts
    Audit(audit::Args),
    /// Say whether the gate would let a commit through, and why
    Status(status::Args),
    /// Show a finding, or a commit's verdict with all its findings
    Show(show::Args),
    /// List what has been recorded for this story
    Log(log::Args),
    /// As the owner: ship a real major finding, or a gap
    Accept(decide::Args),
    /// As the owner: call a finding false
    Dismiss(decide::Args),
    /// As the owner: vouch for a commit yourself
    SignOff(decide::SignOffArgs),
    /// As the owner: allow one more round
    Grant(decide::Why),
    /// Exchange records with a remote
    Sync(sync::Args),
    /// For CI: check a commit's records, trusting only a base
    Verify(verify::Args),
    /// Print a brief for an agent that you start yourself
    Brief(caller::BriefArgs),
    /// Hand in the report that answers a brief
    Submit(caller::SubmitArgs),
    /// Print the worktree, commit, story and repository that a review would be of
    Identity(identity::Args),
    /// Start, list or finish stories, each in a worktree of its own
    #[command(subcommand)]
    Story(story::Command),
    /// Start or list cycles, the named series of passes
    #[command(subcommand)]
    Cycle(cycle::Command),
    /// Measure a reviewer on past bugs, and on sound changes
    Eval(eval::Args),
    /// Show each reviewer's track record, and the bugs that got past the gate
    Stats,
    /// Check that a push is gated in every worktree, and say what is in force and where a diff goes
    Doctor(doctor::Args),
    /// Print the JSON schema of a report, a config file, a record or a command's output
    Schema(schema::Args),
    /// Print the completions for a shell
    Completions(completions::Args),
    /// Install the manual pages, so that `git redteam --help` finds them
    Man(man::Args),
    /// What the installed hooks call
    #[command(subcommand)]
    Hook(hook::Command),
}

impl Cli {
    /// The one command that runs on every push is told at a glance, since building the whole parser shows in its time.
    fn of_the_hook() -> Option<Self> {
        let args = std::env::args_os()
            .skip(1)
            .map(|arg| arg.into_string().ok())
            .collect::<Option<Vec<String>>>()?;
        let [hook, name, remote, url] = <[String; 4]>::try_from(args).ok()?;
        let global = Global {
            json: false,
            dir: None,
            quiet: false,
            verbose: 0,
            color: ColorChoice::Auto,
        };
        (hook == "hook" && name == "pre-push" && !remote.starts_with('-') && !url.starts_with('-'))
            .then_some(Self {
                command: Command::Hook(hook::Command::PrePush {
                    remote,
                    url: Some(url),
                }),
                global,
            })
    }
}

/// Returns the exit code.
pub fn run() -> u8 {
    let cli = match Cli::of_the_hook().map_or_else(
        || {
            help::grouped(Cli::command())
                .try_get_matches()
                .and_then(|found| Cli::from_arg_matches(&found))
        },
        Ok,
    ) {
        Ok(cli) => cli,
        Err(mistake) => {
            let _ = mistake.print();
            if mistake.use_stderr() && std::env::args_os().any(|arg| arg == "--json") {
                let text = mistake.to_string();
                let message = text
                    .trim_start_matches("error: ")
                    .split("\n\n")
                    .next()
                    .unwrap_or_default();
                let _ = Console::default().out(&format!(
                    "{:#}\n",
                    CommandOutput::failed(&Error::usage(message)).json
                ));
            }
            return if mistake.use_stderr() { 2 } else { 0 };
        }
    };
    let console = Console::new(cli.global.quiet);
    let is_long = matches!(&cli.command, Command::Log(_))
        || matches!(&cli.command, Command::Show(args) if args.is_for_reading());
    let done = apply(&cli.global)
        .and_then(|()| dispatch(cli.command, cli.global.json, &console))
        .unwrap_or_else(|error| {
            let error = inside_agent::explain(error).with_hint_for_a_full_disk();
            console.error(&error);
            CommandOutput::failed(&error)
        });
    let written = match cli.global.json {
        true => console.out(&format!("{:#}\n", done.json)),
        false if is_long => console.page(&done.text),
        false => console.out(&done.text),
    };
    background::finish(&done);
    match written.cannot("write the result") {
        Ok(()) => done.exit,
        Err(error) => {
            console.error(&error);
            done.exit.max(error.exit_code())
        }
    }
}

fn apply(global: &Global) -> Result<()> {
    std::sync::LazyLock::force(&background::STARTED_IN);
    match global.color {
        ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
        ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
        ColorChoice::Auto => {}
    }
    if global.verbose > 0 {
        let level = if global.verbose == 1 {
            tracing::Level::INFO
        } else {
            tracing::Level::DEBUG
        };
        let timer = tracing_subscriber::fmt::time::uptime();
        let log = tracing_subscriber::fmt()
            .with_max_level(level)
            .with_timer(timer)
            .with_target(false);
        log.with_writer(std::io::stderr).init();
    }
    let Some(dir) = &global.dir else {
        return Ok(());
    };
    std::env::set_current_dir(dir).cannot(format_args!("change to {}", dir.display()))
}

fn dispatch(command: Command, json: bool, console: &Console) -> Result<CommandOutput> {
    // `init` and `doctor` deal with the hook themselves, and the others here need no repository.
    if !matches!(
        command,
        Command::Init(_)
            | Command::Doctor(_)
            | Command::Hook(_)
            | Command::Completions(_)
            | Command::Man(_)
            | Command::Schema(_)
    ) {
        init::mend(console);
    }
    if !matches!(command, Command::Hook(_) | Command::Completions(_)) {
        second_opinion::show_divergences(console);
    }
    match command {
        Command::Init(args) => init::run(&args, json, console),
        Command::Review(args) => review::run(args, console),
        Command::DiffFrom(args) => review::diff_from(args, console),
        Command::Status(args) => status::run(args, console),
        Command::Show(args) => show::run(args, console),
        Command::Log(args) => log::run(args),
        Command::Accept(args) => decide::run(args, Decision::Accepted),
        Command::Dismiss(args) => decide::run(args, Decision::Dismissed),
        Command::SignOff(args) => decide::sign_off(args),
        Command::Test(args) => testing::run(&args, console),
        Command::Fix(args) => fix::run(args, console),
        Command::Ingest(args) => ingest::run(&args, json),
        Command::Loop(args) => looping::run(args, console),
        Command::Audit(args) => audit::run(args, console),
        Command::Grant(why) => decide::grant(why),
        Command::Sync(args) => sync::run(args, console),
        Command::Verify(args) => verify::run(&args, console),
        Command::Brief(args) => caller::brief(args, console),
        Command::Submit(args) => caller::submit(&args, console),
        Command::Identity(args) => identity::run(args),
        Command::Story(command) => story::run(command, console),
        Command::Cycle(command) => cycle::run(command),
        Command::Eval(args) => eval::run(args, console),
        Command::Stats => stats::run(json, console),
        Command::Schema(args) => schema::run(&args),
        Command::Completions(args) => completions::run(&args),
        Command::Man(args) => man::run(args),
        Command::Doctor(args) => doctor::run(&args, console),
        Command::Hook(command) => hook::run(command, console),
    }
}
