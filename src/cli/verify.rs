//! `verify`.

use std::io::Write;

use super::CommandOutput;
use crate::base::{Context, Notify, Result};
use crate::commands::Ending;
use crate::commands::next::Work;
use crate::commands::{Summary, Writeup};
use crate::gate::{Address, Gate, Judgement, Unaudited};
use crate::git::Repo;
use crate::output::{Console, Detail, actions, audit, markdown, summary};
use crate::review::{Identity, Subject, Target};
use crate::store::{files, random_hex};

#[derive(clap::Args)]
pub struct Args {
    /// The commit to check
    rev: String,
    /// The trusted commit: it alone counts as published, and its .redteam.toml alone as policy
    #[arg(long, value_name = "REV")]
    base: String,
    /// Fetch the records from this remote first
    #[arg(long, value_name = "REMOTE")]
    from: Option<String>,
}

/// Only a tag is known to be pushed under the name that it has here.
fn lacks_an_audit(
    gate: &mut Gate,
    judgement: &Judgement,
    args: &Args,
) -> Result<Option<Unaudited>> {
    let named = gate.repo().ref_named(&args.rev);
    let Some(tag) =
        named.filter(|name| name.starts_with("refs/tags/") && judgement.needs_an_audit(name))
    else {
        return Ok(None);
    };
    gate.remote = args.from.clone().or_else(|| gate.repo().push_remote(None));
    gate.ask_for_releases()?;
    gate.lacks_an_audit(judgement, &tag)
}

pub fn run(args: &Args, console: &Console) -> Result<CommandOutput> {
    let repo = Repo::discover()?;
    let tip = repo.resolve(&args.rev)?;
    let base = repo.resolve(&args.base)?;
    let mut gate = Gate::for_base(repo, base, &args.base)?;
    match &args.from {
        Some(remote) if gate.store().receive(remote)?.0.is_none() => {
            console.warn("the remote has no records; `git redteam sync` sends them")
        }
        None if gate.store().notes_tip().is_none() => {
            console.warn("there are no records here; fetch them with --from REMOTE")
        }
        _ => {}
    }
    let judgement = gate.verify(tip)?;
    if judgement.in_force.trust.is_none() {
        console.warn("the base sets no gate.allowed_signers, so anyone who can push can write a record that counts");
    }

    let unaudited = lacks_an_audit(&mut gate, &judgement, args)?;

    let repo = gate.repo();
    let head = judgement.verdict.head;
    let identity = Identity {
        worktree: repo.top().to_owned(),
        head,
        story: if args.rev == "HEAD" {
            crate::store::story::of_worktree(repo)?
        } else {
            args.rev.clone()
        },
        canonical_root: repo.canonical_root(),
    };
    let subject = Subject {
        line_from: None,
        identity,
        address: Address::default(),
        gate,
        target: Target::Commit,
    };
    let mut summary = Summary::of(&subject, judgement)?;
    let mut note = String::new();
    match &unaudited {
        Some(lack) if !summary.has_blockers() => {
            let ending = Ending::Blocked(Some(audit::lacking(head, lack)));
            summary.end(&subject, ending, Work::VerifyAudit(&lack.reach))?;
            note = audit::obstacles(&summary.judgement.verdict, lack);
        }
        _ => summary.end(&subject, Ending::Verdict, Work::Verify { base })?,
    }

    let mut text = summary::text_with(&summary, Detail::Rows, note);
    if std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true") {
        console.err(&actions::annotations(&summary));
        text = actions::inert(&text, &random_hex(16)?);
    }
    let writeup = Writeup::of(&subject, summary)?;
    if let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) {
        let written = files::lock(path.as_ref()).and_then(|mut file| {
            file.write_all(markdown::text(&writeup).as_bytes())
                .cannot("write the job summary")
        });
        written.unwrap_or_else(|error| console.warn(&error.message));
    }
    CommandOutput::new(
        writeup.summary.outcome().exit_code(),
        &writeup.summary,
        text,
    )
}
