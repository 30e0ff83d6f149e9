//! Refs, revisions and remotes.

use gix::lock::acquire::Fail;
use gix::refs::transaction::{Change, LogChange, PreviousValue, RefEdit, RefLog};
use gix::refs::{FullName, Target};
use itertools::Itertools;

use super::{Hash, LOCK_PATIENCE, Repo};
use crate::base::{CommitId, Context, Error, ObjectId, Result, fault};

impl Repo {
    /// What a ref, given by its full name, points at.
    pub fn reference(&self, name: &str) -> Result<Option<ObjectId>> {
        if self.reftable {
            let listed = self.references(name)?;
            return Ok(listed
                .into_iter()
                .find(|(found, _)| found == name)
                .map(|(_, id)| id));
        }
        let Ok(full) = FullName::try_from(name) else {
            return Ok(None);
        };
        let found = self
            .disk
            .try_find_reference(full.as_bstr())
            .cannot(format_args!("read {name}"))?;
        // A symbolic ref whose target is gone is as good as absent.
        Ok(found
            .filter(|r| r.name() == full.as_ref())
            .and_then(|mut r| r.follow_to_object().ok())
            .map(ObjectId::ours))
    }

    pub fn has_ref(&self, name: &str) -> bool {
        self.reference(name).is_ok_and(|id| id.is_some())
    }

    /// Whether `revision` is a tracking ref, as `origin/main` is.
    pub fn is_tracking(&self, revision: &str) -> bool {
        self.ref_named(revision)
            .is_none_or(|name| name.starts_with("refs/remotes/"))
            && self.has_ref(&format!(
                "refs/remotes/{}",
                revision.trim_start_matches("refs/remotes/")
            ))
    }

    /// The refs under `prefix`, by full name. Symbolic refs are left out unless named exactly.
    pub fn references(&self, prefix: &str) -> Result<Vec<(String, ObjectId)>> {
        if self.reftable {
            let listed = self.git([
                "for-each-ref",
                "--format=%(objectname) %(refname) %(symref)",
                prefix,
            ])?;
            let parse = |line: &str| {
                let mut words = line.split_whitespace();
                let id = ObjectId::parse(words.next()?)?;
                let name = words.next()?;
                (words.next().is_none() || name == prefix).then(|| (name.to_owned(), id))
            };
            return Ok(listed.lines().filter_map(parse).collect());
        }
        let platform = self.disk.references().cannot("read the refs")?;
        let all = platform
            .prefixed(prefix)
            .cannot(format_args!("list {prefix}"))?
            .flatten();
        Ok(all
            .filter_map(|r| Some((r.name().as_bstr().to_string(), ObjectId::ours(r.try_id()?))))
            .collect())
    }

    /// The full name that a symbolic ref points at.
    pub fn symbolic_target(&self, name: &str) -> Option<String> {
        if self.reftable {
            return self.git(["symbolic-ref", "--quiet", name]).ok();
        }
        Some(
            self.disk
                .try_find_reference(name)
                .ok()??
                .target()
                .try_name()?
                .as_bstr()
                .to_string(),
        )
    }

    /// The checked-out branch, by its short name. During a rebase, the one being rebased.
    pub fn branch(&self) -> Option<String> {
        let rebasing = |dir| std::fs::read_to_string(self.git_dir.join(dir).join("head-name")).ok();
        let name = self
            .symbolic_target("HEAD")
            .or_else(|| rebasing("rebase-merge"))
            .or_else(|| rebasing("rebase-apply"))?;
        name.trim().strip_prefix("refs/heads/").map(str::to_owned)
    }

    /// The full name of the branch or tag that `revision` names, if it names one.
    pub fn ref_named(&self, revision: &str) -> Option<String> {
        let short = if revision == "HEAD" {
            format!("refs/heads/{}", self.branch()?)
        } else {
            revision.to_owned()
        };
        let names = ["", "refs/tags/", "refs/heads/"].map(|prefix| format!("{prefix}{short}"));
        names
            .into_iter()
            .find(|name| name.starts_with("refs/") && self.has_ref(name))
    }

    pub fn head(&self) -> Result<CommitId> {
        self.try_resolve("HEAD")?.ok_or_else(|| {
            Error::usage("this branch has no commits yet")
                .hint("commit something first: a commit is what is reviewed")
        })
    }

    pub fn resolve(&self, revision: &str) -> Result<CommitId> {
        if revision == "HEAD" {
            return self.head();
        }
        self.try_resolve(revision)?.ok_or_else(|| {
            let hint = match (revision.contains(".."), self.is_shallow()) {
                (true, _) => "name one commit, not a range",
                (_, true) => "this clone is shallow; `git fetch --unshallow` may bring it",
                _ => {
                    "name a branch, a tag or a commit; `git fetch` brings what only the remote has"
                }
            };
            Error::usage(format!("`{revision}` names no commit in this repository")).hint(hint)
        })
    }

    pub fn try_resolve(&self, revision: &str) -> Result<Option<CommitId>> {
        let by_gix = if self.reftable {
            None
        } else {
            self.disk
                .rev_parse_single(revision)
                .ok()
                .map(ObjectId::ours)
        };
        let by_git = || {
            ObjectId::parse(
                &self
                    .git([
                        "rev-parse",
                        "--verify",
                        "--quiet",
                        "--end-of-options",
                        revision,
                    ])
                    .ok()?,
            )
        };
        self.commit_of(by_gix.or_else(by_git))
    }

    /// Moves a ref only if it still is at `old`.
    pub fn update_ref(&self, name: &str, new: CommitId, old: Option<CommitId>) -> Result<()> {
        fault::point().cannot(format_args!("update {name}"))?;
        // Git removes a folder below `refs/*/` with its last ref. It tries again if that happens under it; gix fails.
        let may_lose_its_folder = name.split('/').count() > 3;
        if self.reftable || may_lose_its_folder {
            let old = old.map(|id| id.to_string()).unwrap_or_default();
            return self.git_update_ref(&[name, &new.to_string(), &old]);
        }
        let what = format_args!("update {name}");
        let log = LogChange {
            mode: RefLog::AndReference,
            force_create_reflog: false,
            message: "redteam".into(),
        };
        let old = old.map(|id| Target::Object(id.gix()));
        let expected = old.map_or(
            PreviousValue::MustNotExist,
            PreviousValue::MustExistAndMatch,
        );
        let change = Change::Update {
            log,
            expected,
            new: Target::Object(new.gix()),
        };
        let edit = RefEdit {
            change,
            name: FullName::try_from(name).cannot(what)?,
            deref: false,
        };
        let signature = super::objects::own_signature();
        let patiently = Fail::AfterDurationWithBackoff(LOCK_PATIENCE);
        self.disk
            .refs
            .transaction()
            .prepare([edit], patiently, patiently)
            .cannot(what)?
            .commit(Some(signature.to_ref(&mut Default::default())))
            .map(drop)
            .cannot(what)
    }

    /// Deletes a ref, even one whose object is missing.
    pub fn drop_ref(&self, name: &str) -> Result<()> {
        self.git_update_ref(&["-d", name])
    }

    /// Whether every object that the commit `tip` reaches is here, those that `known` reaches aside.
    pub fn is_whole(&self, tip: ObjectId, known: Option<CommitId>) -> bool {
        let walk = self
            .git_with("rev-list --quiet --objects --missing=error")
            .arg(tip.to_string());
        // Only git's own word counts, and not that it could not be started.
        !walk
            .args(known.map(|known| format!("^{known}")))
            .run()
            .is_ok_and(|output| output.status.code() == Some(128))
    }

    /// The same for a commit, its tree and its parents alone.
    pub fn is_whole_at_the_tip(&self, tip: ObjectId) -> bool {
        self.commit(CommitId::from_bytes(tip.as_bytes()))
            .is_ok_and(|commit| {
                (commit.tree == self.empty_tree() || self.has(commit.tree.as_bytes()))
                    && commit.parents.iter().all(|id| self.has(id.as_bytes()))
            })
    }

    pub fn remotes(&self) -> Vec<String> {
        // Not `remote_names`, which finds none in a repository that another user owns.
        let config = self.disk.config_snapshot();
        let sections = config
            .plumbing()
            .sections_by_name("remote")
            .into_iter()
            .flatten();
        let names =
            sections.filter_map(|section| Some(section.header().subsection_name()?.to_string()));
        names.sorted().dedup().collect()
    }

    /// Where a plain `git push` from `branch` goes.
    pub fn push_remote(&self, branch: Option<&str>) -> Option<String> {
        let of_branch = |key: &str| self.config(&format!("branch.{}.{key}", branch?));
        let remotes = self.remotes();
        let named = [
            of_branch("pushRemote"),
            self.config("remote.pushDefault"),
            of_branch("remote"),
            Some("origin".into()),
        ];
        named
            .into_iter()
            .flatten()
            .find(|name| remotes.contains(name))
            .or_else(|| remotes.into_iter().next())
    }

    /// The remote that `name` is, or whose address it is.
    pub fn remote_named(&self, name: &str) -> Option<String> {
        let has_url = |remote: &&String| {
            self.config(&format!("remote.{remote}.url"))
                .is_some_and(|url| self.is_same_repository(&url, name))
        };
        let remotes = self.remotes();
        remotes
            .iter()
            .find(|remote| *remote == name)
            .or_else(|| remotes.iter().find(has_url))
            .cloned()
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    use super::*;
    use crate::base::process::threads;

    #[test]
    fn a_ref_is_made_though_its_folder_goes_with_the_ref_of_another_loop() {
        let folder = tempfile::tempdir().unwrap();
        gix::init(folder.path()).unwrap();
        let repo = Repo::open(folder.path()).unwrap();
        let commit = repo.write_own_commit(repo.empty_tree(), &[], "x").unwrap();
        for round in 0..100 {
            let name = format!("refs/redteam/{round}/fix");
            let emptied = repo.common_dir().join(format!("refs/redteam/{round}"));
            let is_over = AtomicBool::new(false);
            let remove_once = || {
                while fs::remove_dir(&emptied).is_err() && !is_over.load(Relaxed) {
                    std::thread::yield_now();
                }
            };
            let make = || {
                let made = repo.update_ref(&name, commit, None);
                is_over.store(true, Relaxed);
                made
            };
            threads::both(remove_once, make).1.unwrap();
            assert_eq!(repo.commit_at(&name).unwrap(), Some(commit));
        }
    }
}
