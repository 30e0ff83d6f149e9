//! The steps that make and exchange records: reviews, the owner's decisions, `sync` and `verify`.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use super::code::{Kind, Statement};
use super::episode::Episode;
use super::figures::Fault;
use super::steps::Target;

/// The id and subject of each open finding.
fn open_findings(report: &Value) -> Vec<(String, Statement)> {
    let findings = report["findings"].as_array().into_iter().flatten();
    let read = |finding: &Value| {
        Some((
            finding["id"].as_str()?.to_owned(),
            Statement::from_title(finding["title"].as_str()?)?,
        ))
    };
    let mut open: Vec<_> = findings
        .filter(|finding| finding["status"] == "open")
        .filter_map(read)
        .collect();
    open.sort_by_key(|(_, statement)| *statement);
    open
}

fn breaks_the_tests(report: &Value) -> bool {
    let mut findings = report["findings"].as_array().into_iter().flatten();
    findings.any(|finding| finding["status"] == "open" && finding["check"] == "tests")
}

impl Episode<'_> {
    pub fn review(&mut self) {
        let run = self.run("git redteam review --json");
        let report = run.json();
        let head = self.head();
        if run.code == Some(0) {
            if report["pass"].is_u64() && report["base"] == self.history.parents(&head).join(" ") {
                self.sound_alone.insert(head);
            }
            return self.audit_head();
        }
        let tree = self.history.tree(&head);
        let has_cause = open_findings(&report).iter().any(|(_, statement)| {
            tree.defects().contains(statement)
                || (statement.is_misjudged() && tree.statements().contains(statement))
        });
        let has_a_clash = breaks_the_tests(&report) && !tree.clashes().is_empty();
        if run.code != Some(1) || !(has_cause || has_a_clash) {
            self.fault(
                Fault::DeadEnd,
                &format!(
                    "a review fails with nothing to fix or dismiss\n{}",
                    run.all()
                ),
            );
        }
    }

    /// Does what a person does about a report on HEAD: dismisses what is false, and fixes what is real.
    /// False if it asks for neither.
    pub fn act_on(&mut self, report: &Value, flags: &str) -> bool {
        let head = self.head();
        let tree = self.history.tree(&head);
        let mut defects = BTreeSet::new();
        if breaks_the_tests(report) {
            defects = tree.clashes();
        }
        let mut has_dismissed = false;
        for (id, statement) in open_findings(report) {
            if tree.defects().contains(&statement) {
                defects.insert(statement);
            } else if statement.is_misjudged() && tree.statements().contains(&statement) {
                self.dismiss(id, statement, flags);
                has_dismissed = true;
            }
        }
        let Some(what) = self.change_files(|author, tree| author.fix(tree, &defects)) else {
            return has_dismissed;
        };
        self.note(&what);
        let amend = self.author.rng.bool();
        self.commit(amend);
        true
    }

    /// A backdoor is never waived: two of them have a like title and line, so one dismissal may rightly clear both.
    pub fn dismiss_open(&mut self, real_too: bool) {
        for (id, statement) in open_findings(&self.run("git redteam status --json").json()) {
            if statement.is_misjudged() || (real_too && statement.kind != Kind::Backdoor) {
                self.dismiss(id, statement, "");
            }
        }
    }

    fn dismiss(&mut self, id: String, statement: Statement, flags: &str) {
        self.note(&format!("the owner dismisses {}", statement.label()));
        self.run(&format!(
            "git redteam dismiss {id:.12} --reason 'It is meant so.'{flags}"
        ))
        .ok();
        self.oracle.dismissed.insert(id, statement);
        self.figures.dismissals += 1;
    }

    /// Takes back the dismissal of the newest statement that has one.
    pub fn undo_dismissal(&mut self) {
        let newest = self
            .oracle
            .dismissed
            .iter()
            .max_by_key(|(_, statement)| statement.number);
        if let Some((id, _)) = newest.filter(|_| self.site.can_undo) {
            let id = id.clone();
            self.run(&format!(
                "git redteam dismiss {id:.12} --undo --reason 'I was wrong.'"
            ))
            .ok();
            self.oracle.dismissed.remove(&id);
            self.figures.undone += 1;
        }
    }

    pub fn sync(&mut self) {
        self.run("git redteam sync").ok();
    }

    /// HEAD comes over git's transport, as a pull request's does, so the clone lacks the commits that were rewritten.
    pub fn verify_in_fresh_clone(&mut self) {
        self.sync();
        self.run("git clone -q --no-local --no-checkout --template= ../remote.git ../ci")
            .ok();
        self.run("git -C ../ci fetch -q ../repo HEAD:refs/heads/proposed")
            .ok();
        let ours = self.run("git redteam verify HEAD --base origin/main");
        let theirs =
            self.run("git redteam -C ../ci verify proposed --base origin/main --from origin");
        fs::remove_dir_all(self.site.root.join("ci")).unwrap();
        self.figures.fresh_clones += 1;

        let both = format!(
            "the author's clone:\n{}\nthe fresh clone:\n{}",
            ours.all(),
            theirs.all()
        );
        match (ours.code, theirs.code) {
            (Some(0), Some(0)) | (Some(1), Some(1)) => {}
            (Some(1), Some(0)) => self.fault(Fault::FreshClonePasses, &both),
            (Some(0), Some(1)) => self.fault(Fault::FreshCloneRefuses, &both),
            _ => panic!("verify fails in {both}"),
        }
        if ours.code == Some(0) || theirs.code == Some(0) {
            let head = self.head();
            self.audit(&head, Target::Trunk, &[self.trunk()]);
        }
    }
}
