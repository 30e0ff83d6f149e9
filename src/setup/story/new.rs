//! `story new`: a branch and a worktree, with the id recorded and the hook in reach.

use std::path::PathBuf;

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
    /// The branch was there already.
    pub resumed: bool,
    /// Where its intent is kept, if it has one.
    pub intent: Option<PathBuf>,
}

/// The gate's trunk; where it has none, the local `main` or `master`.
pub fn trunk(repo: &Repo) -> Result<Option<CommitId>> {
    let of_gate = Gate::open(repo.clone(), Destination::default())?
        .trunk()
        .and_then(|rules| rules.commit);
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
    let resumed = repo.reference(&format!("refs/heads/{branch}"))?.is_some();
    let start = match (&story_options.from, resumed) {
        (Some(_), true) => {
            return Err(Error::usage(format!("the branch {branch} exists already"))
                .hint("leave out --from to go on with it, or name another --branch"));
        }
        (None, true) => None,
        (Some(from), false) => Some(repo.resolve(from)?),
        (None, false) => Some(trunk(repo)?.map_or_else(|| repo.head(), Ok)?),
    };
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
    repo.add_worktree(&path, &branch, start)?;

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
        intent,
    })
}
