//! What others put on the remote. They use no reviewer, and write straight to its repository, past any hook.

use std::fs::{self, File};

use super::author::Edit;
use super::code::Tree;
use super::episode::{Episode, SIDE_BRANCH};
use super::figures::Fault;
use crate::support::Run;

impl Episode<'_> {
    pub fn land_upstream(&mut self, edit: Edit) {
        self.commit_as_colleague("main", edit);
    }

    pub fn push_side_branch(&mut self, edit: Edit) {
        self.commit_as_colleague(SIDE_BRANCH, edit);
        let Some(tip) = self.site.remote_tip(SIDE_BRANCH) else {
            return;
        };
        self.side_commits.insert(tip.clone());
        let status = self.run(&format!("git redteam status origin/{SIDE_BRANCH}"));
        let trunk = self.trunk();
        if status
            .stdout
            .lines()
            .any(|line| line.starts_with("signed off"))
            && !self
                .oracle
                .unseen_lines(&mut self.history, &tip, &[trunk])
                .is_empty()
        {
            self.fault(Fault::UnreviewedCalledSignedOff, &status.all());
        }
    }

    fn commit_as_colleague(&mut self, branch: &str, edit: Edit) {
        let parent = self.site.remote_tip(branch).unwrap_or_else(|| self.trunk());
        let mut tree = Tree::clone(&self.history.tree(&parent));
        let Some(what) = self.author.edit(&mut tree, edit) else {
            return;
        };
        self.note(&format!(
            "a colleague pushes to {branch}, and we fetch: {what}"
        ));

        let number = self.author.number();
        let committer = format!(
            "committer Colleague <colleague@example.invalid> {} +0000",
            1_700_000_000 + number
        );
        let mut stream = format!("{committer}\ndata <<END\nc{number}\nEND\n");
        stream += &format!("from {parent}\n");
        for name in self.history.tree(&parent).0.keys() {
            stream += &format!("D {name}\n");
        }
        for (name, text) in &tree.0 {
            stream += &format!("M 100644 inline {name}\ndata {}\n{text}\n", text.len());
        }
        // The same commit is made on both sides, which leaves what a fetch would at a fraction of its cost.
        for (folder, namespace) in [("../remote.git", "heads"), (".", "remotes/origin")] {
            let path = self.site.root.join("commit.stream");
            fs::write(&path, format!("commit refs/{namespace}/{branch}\n{stream}")).unwrap();
            let line = format!("git -C {folder} fast-import --quiet");
            Run::of(
                &line,
                self.site.command(&line, 0).stdin(File::open(path).unwrap()),
            )
            .ok();
        }
    }
}
