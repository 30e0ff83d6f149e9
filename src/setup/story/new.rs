//! `story new`: a branch and a worktree, with the id recorded and the hook in reach.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use crate::base::{CommitId, Context, Error, Notify, Result};
use crate::gate::{Destination, Gate};
use crate::git::Repo;
use crate::setup::agent_hooks;
use crate::setup::init;
use crate::store::files;
use crate::store::{WorktreeState, story};

pub struct NewStory {
    pub id: String,
    pub from: Option<String>,
    pub branch: Option<String>,
    pub path: Option<PathBuf>,
    /// What the story is meant to do.
    pub intent: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Started {
    pub story: String,
    pub path: PathBuf,
    pub branch: String,
    pub head: CommitId,
    /// The branch was there already, here or on a remote.
    pub resumed: bool,
    /// The remote that alone had the branch.
    pub remote: Option<String>,
    /// Where its intent is kept, if it has one.
    pub intent: Option<PathBuf>,
}

/// The gate's trunk; where it has none, the local `main` or `master`.
pub fn trunk(repo: &Repo) -> Result<Option<CommitId>> {
    let gate = Gate::open(repo.clone(), Destination::default())?;
    gate.require_a_known_trunk()?;
    let of_gate = gate.trunk().and_then(|rules| rules.commit);
    Ok(of_gate
        .or(repo.commit_at("refs/heads/main")?)
        .or(repo.commit_at("refs/heads/master")?))
}

pub fn start(repo: &Repo, story_options: NewStory, notify: &dyn Notify) -> Result<Started> {
    let id = story_options.id;
    if !story::is_plain(&id) {
        return Err(Error::usage(format!(
            "`{id}` cannot be a story's id, which names a folder and a branch"
        ))
        .hint("start with a letter or a digit, and go on with those, `.`, `_` and `-`"));
    }
    for worktree in repo.open_worktrees()? {
        if story::of_worktree(&worktree)?.to_lowercase() == id.to_lowercase() {
            return Err(Error::usage(format!(
                "story {id} has a worktree already: {}",
                worktree.top().display()
            ))
            .hint("work there, or choose another id"));
        }
    }
    let branch = story_options
        .branch
        .unwrap_or_else(|| format!("story/{id}"));
    let source = Source::of(repo, &branch, story_options.from.as_deref())?;
    let resumed = !matches!(source, Source::New(_));
    // Beside the repository, where no build, search or `git clean` of the main worktree meets it.
    let path = story_options.path.unwrap_or_else(|| {
        repo.canonical_root()
            .with_added_extension("stories")
            .join(&id)
    });
    let path = std::path::absolute(&path).cannot(format_args!("resolve {}", path.display()))?;
    if path.is_file()
        || path
            .read_dir()
            .is_ok_and(|mut entries| entries.next().is_some())
    {
        return Err(Error::usage(format!("{} exists already", path.display()))
            .hint("name another folder with --path"));
    }
    check_out(repo, &path, &branch, &source, notify)?;

    let worktree = Repo::open(&path)?;
    let mut state = WorktreeState::load(worktree.git_dir())?;
    state.story = Some(id.clone());
    state.save(worktree.git_dir())?;
    let intent_file = story::intent_file(repo, &id);
    match &story_options.intent {
        Some(text) => files::replace(&intent_file, text.as_bytes())?,
        // That of an earlier story with this id must not pass for this one's.
        None if !resumed && intent_file.exists() => {
            std::fs::rename(&intent_file, intent_file.with_added_extension("old"))
                .cannot("set an old intent aside")?;
        }
        None => {}
    }
    let intent = intent_file.exists().then_some(intent_file);
    let ungated = format!(
        "{} was made, but a push from it is not gated",
        path.display()
    );
    init::ensure(&worktree).map_err(|error| error.after(ungated))?;
    agent_hooks::spread(&worktree, notify)?;
    Ok(Started {
        story: id,
        path: worktree.top().to_owned(),
        branch,
        head: worktree.head()?,
        resumed,
        remote: match source {
            Source::Remote(remote, _) => Some(remote),
            Source::Local | Source::New(_) => None,
        },
        intent,
    })
}

/// Where a story's branch comes from.
enum Source {
    Local,
    /// Only this remote had it at the last fetch.
    Remote(String, CommitId),
    New(CommitId),
}

impl Source {
    fn of(repo: &Repo, branch: &str, from: Option<&str>) -> Result<Self> {
        let existing = if repo.has_ref(&format!("refs/heads/{branch}")) {
            Some(Self::Local)
        } else {
            Self::on_a_remote(repo, branch)?
        };
        let place = match (existing, from) {
            (None, Some(from)) => return Ok(Self::New(repo.resolve(from)?)),
            (None, None) => return Ok(Self::New(trunk(repo)?.map_or_else(|| repo.head(), Ok)?)),
            (Some(existing), None) => return Ok(existing),
            (Some(Self::Remote(remote, _)), Some(_)) => format!(" on {remote}"),
            (Some(_), Some(_)) => String::new(),
        };
        Err(
            Error::usage(format!("the branch {branch} exists already{place}"))
                .hint("leave out --from to go on with it, or name another --branch"),
        )
    }

    /// The remote that a push goes to has the first word.
    fn on_a_remote(repo: &Repo, branch: &str) -> Result<Option<Self>> {
        let mut found = Vec::new();
        for remote in repo.remotes() {
            if let Some(commit) = repo.commit_at(&format!("refs/remotes/{remote}/{branch}"))? {
                found.push((remote, commit));
            }
        }
        let usual = repo.push_remote(None);
        let chosen = found
            .iter()
            .find(|(remote, _)| Some(remote) == usual.as_ref());
        match (chosen, &found[..]) {
            (None, []) => Ok(None),
            (Some((remote, commit)), _) | (None, [(remote, commit)]) => {
                Ok(Some(Self::Remote(remote.clone(), *commit)))
            }
            (None, [(one, _), (other, _), ..]) => Err(Error::usage(format!(
                "both {one} and {other} have a branch {branch}"
            ))
            .hint(format!(
                "choose with `git branch --track {branch} {one}/{branch}`, or name another --branch"
            ))),
        }
    }
}

/// Makes the branch and the worktree, or neither.
fn check_out(
    repo: &Repo,
    path: &Path,
    branch: &str,
    source: &Source,
    notify: &dyn Notify,
) -> Result<()> {
    // A step of its own, so that a branch is taken back only by the command that made it.
    let made_at = match source {
        Source::Local => None,
        Source::Remote(remote, commit) => {
            repo.add_tracking_branch(branch, remote)?;
            Some(*commit)
        }
        Source::New(commit) => {
            repo.add_branch(branch, *commit)?;
            Some(*commit)
        }
    };
    let had_a_folder = path.is_dir();
    match repo.add_worktree(path, branch) {
        Ok(None) => Ok(()),
        Ok(Some(complaint)) => {
            notify.warn(&format!(
                "the story is checked out, but your post-checkout hook failed there: {complaint}"
            ));
            Ok(())
        }
        Err(error) => {
            if let Some(start) = made_at {
                repo.take_back_branch(branch, start)?;
            }
            if had_a_folder {
                files::make_dir(path)?;
            }
            Err(error
                .after(format_args!("cannot check out {branch}"))
                .hint("no story was made; mend what git reports, and run this again"))
        }
    }
}
