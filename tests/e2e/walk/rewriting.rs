//! The steps that make and rewrite the author's commits.

use super::author::Edit;
use super::episode::{BRANCHES, Episode, SIDE_BRANCH};
use super::history::Commits;

/// No rewrite of an episode's commits stops more often than this.
const MOST_CONFLICTS: usize = 100;

struct Rewrite<'a> {
    name: &'static str,
    command: &'a str,
    /// The commits whose changes it brings together with HEAD's.
    others: &'a [String],
    /// It brings in nothing that lacks a sign-off.
    carries: bool,
}

impl Episode<'_> {
    pub fn commit(&mut self, amend: bool) {
        let head = self.head();
        let amend = amend && !self.own_commits(&[head]).is_empty();
        let number = self.author.number();
        self.run(&format!(
            "git commit -qa --allow-empty -m c{number}{}",
            if amend { " --amend" } else { "" }
        ))
        .ok();
    }

    pub fn edit(&mut self, edit: Edit, amend: bool) {
        let Some(what) = self.change_files(|author, tree| author.edit(tree, edit)) else {
            return;
        };
        self.note(&what);
        if matches!(edit, Edit::Rename) {
            self.run("git add -A").ok();
        }
        self.commit(amend);
    }

    pub fn switch(&mut self) {
        let branch = BRANCHES[self.author.rng.usize(..BRANCHES.len())];
        let from = if self.author.rng.bool() {
            "HEAD"
        } else {
            "origin/main"
        };
        if self.branches.insert(branch) {
            self.run(&format!("git switch -q --no-track -c {branch} {from}"))
                .ok();
        } else {
            self.run(&format!("git switch -q {branch}")).ok();
        }
    }

    pub fn reword(&mut self) {
        let head = self.head();
        if !self.own_commits(&[head]).is_empty() {
            let command = format!(
                "git commit -q --allow-empty --amend -m c{}",
                self.author.number()
            );
            self.rewrite(Rewrite {
                name: "Reword",
                command: &command,
                others: &[],
                carries: true,
            });
        }
    }

    pub fn squash(&mut self) {
        let head = self.head();
        let base = self
            .history
            .merge_bases(&head, &[self.trunk()])
            .pop_first()
            .unwrap();
        let command = format!("git reset -q --soft {base:.10}");
        self.rewrite(Rewrite {
            name: "Squash",
            command: &command,
            others: &[],
            carries: true,
        });
    }

    pub fn rebase(&mut self) {
        let head = self.head();
        let own = self.own_commits(std::slice::from_ref(&head));
        if self.head_has(&self.trunk())
            && own
                .iter()
                .all(|commit| self.history.parents(commit).len() == 1)
        {
            return;
        }
        let command = "git rebase -q origin/main";
        self.rewrite(Rewrite {
            name: "Rebase",
            command,
            others: &[self.trunk()],
            carries: true,
        });
    }

    pub fn merge(&mut self) {
        if self.author.rng.u8(..3) > 0 {
            return self.merge_in("origin/main", true);
        }
        let branch = *self.author.rng.choice(&self.branches).unwrap();
        if !self.head_has(branch) {
            let is_signed_off = self.run(&format!("git redteam status {branch}")).code == Some(0);
            self.merge_in(branch, is_signed_off);
        }
    }

    pub fn merge_side_branch(&mut self) {
        self.merge_in(&format!("origin/{SIDE_BRANCH}"), true);
    }

    fn merge_in(&mut self, branch: &str, carries: bool) {
        if self.head_has(branch) {
            return;
        }
        let command = format!("git merge -q -m c{} {branch}", self.author.number());
        let other = self.history.resolve(branch);
        self.rewrite(Rewrite {
            name: "Merge",
            command: &command,
            others: &[other],
            carries,
        });
    }

    fn head_has(&mut self, name: &str) -> bool {
        let head = self.head();
        let commit = self.history.resolve(name);
        self.history.reachable(&[head]).contains(&commit)
    }

    pub fn cherry_pick(&mut self) {
        let head = self.head();
        let ours = self.history.reachable(&[head]);
        let tips: Vec<String> = self
            .branches
            .iter()
            .map(|branch| self.history.resolve(branch))
            .collect();
        let mut others = self.own_commits(&tips);
        others.retain(|commit| !ours.contains(commit) && self.history.parents(commit).len() == 1);
        if let Some(commit) = self.author.rng.choice(others) {
            let command = format!("git cherry-pick -n {commit:.10}");
            let carries = self.sound_alone.contains(&commit);
            self.rewrite(Rewrite {
                name: "CherryPick",
                command: &command,
                others: &[commit],
                carries,
            });
        }
    }

    /// Each commit on HEAD's first-parent line that is no merge, with its parent, newest first.
    fn recent_commits(&mut self) -> Vec<(String, String)> {
        let mut recent = Vec::new();
        let mut commit = self.head();
        while let [parent, others @ ..] = &self.history.parents(&commit)[..] {
            if others.is_empty() {
                recent.push((commit, parent.clone()));
            }
            commit = parent.clone();
        }
        recent
    }

    pub fn revert(&mut self) {
        let recent = self.recent_commits();
        if let Some((commit, _)) = self.author.rng.choice(&recent[..recent.len().min(4)]) {
            self.revert_commit(commit);
        }
    }

    pub fn revert_fix(&mut self) {
        for (commit, parent) in self.recent_commits() {
            if !self
                .history
                .tree(&parent)
                .defects()
                .is_subset(&self.history.tree(&commit).defects())
            {
                return self.revert_commit(&commit);
            }
        }
    }

    fn revert_commit(&mut self, commit: &str) {
        let command = format!("git revert -n {commit:.10}");
        self.rewrite(Rewrite {
            name: "Revert",
            command: &command,
            others: &[],
            carries: false,
        });
    }

    /// Runs the command to its end, through any conflicts. True if there were none.
    fn complete(&mut self, rewrite: &Rewrite) -> bool {
        let mut run = self.run(rewrite.command);
        let mut conflicts = 0;
        while run.code != Some(0) {
            assert!(
                run.all().contains("CONFLICT") && conflicts < MOST_CONFLICTS,
                "{}",
                run.all()
            );
            conflicts += 1;
            self.figures.conflicts += 1;
            self.change_files(|author, tree| author.resolve(tree));
            run = self.run("git add -A").ok();
            if rewrite.name == "Rebase" {
                run = self.run("git rebase --continue");
            }
        }
        let has_committed = matches!(rewrite.name, "Rebase" | "Reword")
            || (rewrite.name == "Merge" && conflicts == 0);
        if !has_committed {
            self.commit(false);
        }
        conflicts == 0
    }

    fn rewrite(&mut self, rewrite: Rewrite) {
        let before = self.head();
        let is_clean = self.complete(&rewrite);
        if self.head() == before {
            return;
        }
        let status = self.run("git redteam status");
        if status.code == Some(0) {
            self.audit_head();
        }
        if is_clean
            && rewrite.carries
            && self.run(&format!("git redteam status {before:.10}")).code == Some(0)
        {
            let kind = self.kind_of_rewrite(&before, rewrite.others);
            let rewrites = self.figures.rewrites.entry(kind).or_default();
            rewrites.clean += 1;
            if status.code != Some(0) && !status.stdout.contains("its tree was not tested") {
                *rewrites
                    .second_reviews
                    .entry(rewrite.name.into())
                    .or_default() += 1;
                self.second_reviews.push(self.story(&status.all()));
            }
        }
    }

    /// The harder kinds are counted apart, so that adding one does not move the figure for the plain ones.
    fn kind_of_rewrite(&mut self, before: &str, others: &[String]) -> &'static str {
        let mut tips = others.to_vec();
        tips.push(before.into());
        if self
            .own_commits(&tips)
            .iter()
            .any(|commit| self.side_commits.contains(commit))
        {
            return "clean rewrites with a colleague's side branch";
        }
        let mut ends: Commits = self.history.merge_bases(before, others);
        ends.extend(tips);
        let first = self.history.tree(before);
        if ends
            .iter()
            .any(|commit| !self.history.tree(commit).0.keys().eq(first.0.keys()))
        {
            return "clean rewrites over a rename";
        }
        "clean rewrites"
    }
}
