//! One repository's life, a step at a time, with each green put to the oracle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::panic::{self, AssertUnwindSafe};

use super::author::Author;
use super::code::{SUITE, Tree};
use super::figures::{Fault, Figures};
use super::history::{Commits, History};
use super::oracle::Oracle;
use super::reviewer;
use super::site::Site;
use super::steps::{Step, Target};
use crate::support::Run;

pub const BRANCHES: [&str; 3] = ["work", "second", "third"];
pub const LOWER_BRANCH: &str = "lower";
pub const SIDE_BRANCH: &str = "colleague";

pub struct Episode<'a> {
    pub history: History,
    pub site: Site,
    pub author: Author,
    pub oracle: Oracle,
    pub figures: &'a mut Figures,
    pub has_server: bool,
    pub has_tests: bool,
    pub branches: BTreeSet<&'static str>,
    /// Commits that a pass of their own found sound.
    pub sound_alone: Commits,
    /// What colleagues have pushed to their side branch.
    pub side_commits: Commits,
    /// The first fault of each kind, with the trail that led to it.
    pub faults: BTreeMap<Fault, String>,
    /// The trail of each clean rewrite that cost a second review.
    pub second_reviews: Vec<String>,
    trail: Vec<String>,
}

impl<'a> Episode<'a> {
    pub fn new(template: &Site, seed: u64, figures: &'a mut Figures) -> Self {
        let site = template.copy();
        let log = reviewer::log_path(&site.root.join("home"));
        fs::write(&log, format!("seed {seed}\n")).unwrap();
        Self {
            history: History::new(site.command("git", 0)),
            site,
            author: Author::new(seed),
            oracle: Oracle::new(&log),
            figures,
            has_server: false,
            has_tests: false,
            branches: [BRANCHES[0]].into(),
            sound_alone: Commits::new(),
            side_commits: Commits::new(),
            faults: BTreeMap::new(),
            second_reviews: Vec::new(),
            trail: Vec::new(),
        }
    }

    pub fn install_server(&mut self) {
        self.run("git redteam -C ../remote.git init --server").ok();
        self.has_server = true;
    }

    pub fn turn_tests_on(&mut self) {
        let config = format!("[review]\ntests = true\n[test]\ncommand = '''{SUITE}'''\n");
        fs::write(self.site.root.join("repo/.git/redteam/config.toml"), config).unwrap();
        self.has_tests = true;
    }

    /// Whether the suite passes on `trunk` and fails on `tip`.
    pub fn breaks_the_suite(&mut self, tip: &str, trunk: &str) -> bool {
        self.has_tests
            && self.history.tree(trunk).clashes().is_empty()
            && !self.history.tree(tip).clashes().is_empty()
    }

    /// Goes on after any fault but a crash.
    pub fn walk(&mut self, steps: &[Step]) {
        for &step in steps {
            self.figures.steps += 1;
            self.trail.push(format!("{step:?}"));
            if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| self.take(step))) {
                self.fault(
                    Fault::Crash,
                    payload
                        .downcast_ref::<String>()
                        .map_or("a panic", String::as_str),
                );
                break;
            }
        }
        self.figures.reviews += std::mem::take(&mut self.oracle.reviews);
        for (trick, times) in std::mem::take(&mut self.oracle.tricks) {
            *self.figures.tricks.entry(trick).or_default() += times;
        }
    }

    fn take(&mut self, step: Step) {
        match step {
            Step::Commit(edit) => self.edit(edit, false),
            Step::Amend(edit) => self.edit(edit, true),
            Step::Reword => self.reword(),
            Step::Squash => self.squash(),
            Step::Rebase => self.rebase(),
            Step::Merge => self.merge(),
            Step::CherryPick => self.cherry_pick(),
            Step::Revert => self.revert(),
            Step::RevertFix => self.revert_fix(),
            Step::Switch => self.switch(),
            Step::Upstream(edit) => self.land_upstream(edit),
            Step::SideBranch(edit) => self.push_side_branch(edit),
            Step::MergeSideBranch => self.merge_side_branch(),
            Step::Review => self.review(),
            Step::Dismiss => self.dismiss_open(false),
            Step::Waive => self.dismiss_open(true),
            Step::UndoDismissal => self.undo_dismissal(),
            Step::Sync => self.sync(),
            Step::VerifyInFreshClone => self.verify_in_fresh_clone(),
            Step::TryPush(target) => self.try_push(target, false),
            Step::PushNoVerify(target) => self.try_push(target, true),
            Step::Push(target) => self.push_head(target),
            Step::PushLower(target) => self.push_lower(target),
        }
    }

    pub fn run(&mut self, line: &str) -> Run {
        let run = Run::of(line, &mut self.site.command(line, self.trail.len()));
        self.oracle.read_log();
        let head = self.head();
        self.trail.push(format!(
            "    {line}  # exit {}, HEAD {head:.7}",
            run.code.unwrap_or(-1)
        ));
        run
    }

    pub fn note(&mut self, text: &str) {
        self.trail.push(format!("    # {text}"));
    }

    pub fn story(&self, end: &str) -> String {
        let line = "git log --graph --oneline --decorate --branches --remotes";
        let graph = Run::of(line, &mut self.site.command(line, 0)).stdout;
        format!("{}\n{graph}{end}", self.trail.join("\n"))
    }

    pub fn fault(&mut self, fault: Fault, text: &str) {
        if !self.faults.contains_key(&fault) {
            self.faults.insert(fault, self.story(text));
        }
    }

    pub fn head(&mut self) -> String {
        self.history.resolve("HEAD")
    }

    pub fn trunk(&self) -> String {
        self.site.remote_tip("main").unwrap()
    }

    /// The commits of `tips` that the trunk lacks, in an order that does not rest on their ids.
    pub fn own_commits(&mut self, tips: &[String]) -> Vec<String> {
        let own = &self.history.reachable(tips) - &self.history.reachable(&[self.trunk()]);
        self.history
            .met
            .iter()
            .filter(|commit| own.contains(*commit))
            .cloned()
            .collect()
    }

    pub fn change_files<T>(&mut self, change: impl FnOnce(&mut Author, &mut Tree) -> T) -> T {
        let folder = self.site.root.join("repo");
        let old = Tree::read(&folder);
        let mut new = old.clone();
        let result = change(&mut self.author, &mut new);
        new.write(&folder, &old);
        result
    }

    /// What the destination has now.
    pub fn destination(&self, target: Target) -> Vec<String> {
        let mut tips = vec![self.trunk()];
        if target == Target::Branch {
            let branches = BRANCHES.into_iter().chain([LOWER_BRANCH, SIDE_BRANCH]);
            tips.extend(branches.filter_map(|branch| self.site.remote_tip(branch)));
        }
        tips
    }

    /// Puts a tip that got through to the oracle. `destination` starts with the trunk.
    pub fn audit(&mut self, tip: &str, target: Target, destination: &[String]) {
        self.figures.greens += 1;
        for (fault, defect) in self
            .oracle
            .known_defects(&mut self.history, tip, destination)
        {
            self.fault(
                fault,
                &format!("{tip:.7} got through with {}", defect.label()),
            );
        }
        let unseen = self
            .oracle
            .unseen_lines(&mut self.history, tip, destination);
        if unseen.is_empty() {
            return;
        }
        // A branch's change may as well be measured from the trunk and any one branch, whatever the others have.
        let is_seen = destination.iter().any(|other| {
            self.oracle
                .unseen_lines(
                    &mut self.history,
                    tip,
                    &[destination[0].clone(), other.clone()],
                )
                .is_empty()
        });
        if !is_seen {
            let fault = if target == Target::Trunk {
                Fault::UnseenOnTheTrunk
            } else {
                Fault::UnseenOnABranch
            };
            self.fault(
                fault,
                &format!("{tip:.7} got through, but {}", unseen.join("; ")),
            );
        }
    }

    pub fn audit_head(&mut self) {
        let head = self.head();
        self.audit(&head, Target::Branch, &self.destination(Target::Branch));
    }
}
