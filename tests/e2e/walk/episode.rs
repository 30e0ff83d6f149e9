//! One repository's life: everyday git, a step at a time, with each green put to the oracle.

use std::collections::BTreeSet;

use super::Figures;
use super::author::{Author, FILES};
use super::oracle::Oracle;
use crate::support::{Run, World, lines};

const BRANCHES: [&str; 3] = ["work", "second", "third"];
/// A review, a mend and a review of the mend: no refusal takes more rounds than this.
const ROUNDS: usize = 3;

#[derive(Clone, Copy, Debug)]
pub enum Step {
    Commit {
        flawed: bool,
    },
    Amend {
        flawed: bool,
    },
    Mend,
    Reword,
    Squash,
    Rebase,
    Merge,
    CherryPick,
    Revert,
    Fetch,
    Switch,
    Review,
    /// Gives up at a refusal.
    TryPush,
    /// Follows the `next:` lines until it goes through.
    Push,
    PushNoVerify,
}

const SOUND: Step = Step::Commit { flawed: false };
const FLAWED: Step = Step::Commit { flawed: true };

/// Steps with their weights. The longer runs are there because single steps seldom rewrite what is signed off.
const HABITS: &[(&[Step], usize)] = &[
    (&[SOUND], 5),
    (&[FLAWED], 2),
    (&[Step::Amend { flawed: false }], 3),
    (&[Step::Amend { flawed: true }], 1),
    (&[Step::Mend], 4),
    (&[Step::Reword], 4),
    (&[Step::Squash], 5),
    (&[Step::Rebase], 3),
    (&[Step::Merge], 4),
    (&[Step::CherryPick], 4),
    (&[Step::Revert], 3),
    (&[Step::Fetch], 2),
    (&[Step::Switch], 4),
    (&[Step::Review], 6),
    (&[Step::TryPush], 6),
    (&[Step::Push], 5),
    (&[SOUND, Step::Review], 10),
    (&[FLAWED, Step::Review], 2),
    (&[Step::Fetch, Step::Rebase], 7),
    (&[Step::Fetch, Step::Merge], 4),
    (&[Step::Switch, Step::CherryPick], 3),
];

pub struct Episode<'a> {
    world: World,
    author: Author,
    oracle: Oracle,
    figures: &'a mut Figures,
    branches: BTreeSet<&'static str>,
    /// Commits that a pass of their own found sound.
    sound_alone: BTreeSet<String>,
    /// All that was done, to tell how a fault came about.
    trail: Vec<String>,
}

impl<'a> Episode<'a> {
    pub fn new(seed: u64, figures: &'a mut Figures) -> Self {
        let texts = FILES.map(|path| lines(&path[..1], 10));
        let files: Vec<(&str, &str)> = FILES.into_iter().zip(texts.iter().map(String::as_str)).collect();
        let world = World::with(&[], &files);
        world.git("clone -q ../remote.git ../colleague");
        Self {
            world,
            author: Author::new(seed),
            oracle: Oracle::default(),
            figures,
            branches: [BRANCHES[0]].into(),
            sound_alone: BTreeSet::new(),
            trail: vec![format!("REDTEAM_WALK_SEED={seed}")],
        }
    }

    pub fn random_steps(&mut self, count: usize) -> Vec<Step> {
        let deck: Vec<&[Step]> = HABITS.iter().flat_map(|&(steps, weight)| vec![steps; weight]).collect();
        std::iter::repeat_with(|| deck[self.author.rng.usize(..deck.len())]).flatten().copied().take(count).collect()
    }

    /// Fails with the fault, and the steps that led to it.
    pub fn take(&mut self, step: Step) -> Result<(), String> {
        self.figures.steps += 1;
        self.trail.push(format!("{step:?}"));
        let result = self.act(step);
        self.oracle.read_briefs(&self.world);
        self.figures.reviews += std::mem::take(&mut self.oracle.briefs);
        result.map_err(|fault| self.story(&fault))
    }

    fn story(&self, end: &str) -> String {
        let graph = self.world.git("log --graph --oneline --decorate --branches --remotes");
        format!("{}\n{graph}\n{end}", self.trail.join("\n"))
    }

    fn act(&mut self, step: Step) -> Result<(), String> {
        let token = self.author.token();
        let commit = format!("git commit -qa --allow-empty -m {token}");
        match step {
            Step::Commit { flawed } | Step::Amend { flawed } => {
                let amend = matches!(step, Step::Amend { .. }) && !self.own_commits("HEAD").is_empty();
                let edit = self.author.edit(&self.world, flawed);
                self.run(&format!("{commit}{} # {edit}", if amend { " --amend" } else { "" })).ok();
            }
            Step::Mend => _ = self.mend(),
            Step::Reword if !self.own_commits("HEAD").is_empty() => {
                self.rewrite(step, &format!("{commit} --amend"), "", true)?
            }
            Step::Reword => {}
            Step::Squash => {
                let line = format!("git reset -q --soft $(git merge-base HEAD origin/main) && {commit}");
                self.rewrite(step, &line, "", true)?
            }
            Step::Rebase => self.rewrite(step, "git rebase -q origin/main", "git rebase --continue", true)?,
            Step::Merge => {
                let other = self.author.rng.choice(&self.branches).copied().filter(|_| self.author.rng.u8(..3) == 0);
                let sound = other.is_none_or(|branch| self.world.rt(&format!("status {branch}")).code == Some(0));
                let line = format!("git merge -q -m {token} {}", other.unwrap_or("origin/main"));
                self.rewrite(step, &line, &commit, sound)?
            }
            Step::CherryPick => {
                let others = self.own_commits("--no-merges --branches ^HEAD");
                if let Some(id) = self.author.rng.choice(others) {
                    let line = format!("git cherry-pick -n {id} && {commit}");
                    self.rewrite(step, &line, &commit, self.sound_alone.contains(&id))?
                }
            }
            Step::Revert => {
                let recent = self.world.git("rev-list --min-parents=1 --max-parents=1 -4 HEAD");
                if let Some(id) = self.author.rng.choice(recent.lines().collect::<Vec<_>>()) {
                    self.rewrite(step, &format!("git revert -n {id} && {commit}"), &commit, false)?
                }
            }
            Step::Fetch => {
                let edit = self.author.edit(&self.world.at("colleague"), false);
                self.run(&format!("(cd ../colleague && {commit} && git push -q) && git fetch -q # {edit}")).ok();
            }
            Step::Switch => {
                let branch = BRANCHES[self.author.rng.usize(..BRANCHES.len())];
                let from = if self.author.rng.bool() { "HEAD" } else { "origin/main" };
                let new = self.branches.insert(branch);
                let target = if new { format!("--no-track -c {branch} {from}") } else { branch.into() };
                self.run(&format!("git switch -q {target}")).ok();
            }
            Step::Review => self.review()?,
            Step::TryPush => drop(self.push("")?),
            Step::PushNoVerify => drop(self.push("--no-verify")?),
            Step::Push => self.push_until_through()?,
        }
        Ok(())
    }

    /// Time is the length of the trail, so that git orders commits alike in every run.
    fn run(&mut self, line: &str) -> Run {
        let date = format!("{} +0000", 2_000_000_000 + self.trail.len());
        let run = Run::of(line, self.world.command(line).env("GIT_COMMITTER_DATE", date));
        self.trail.push(format!("    {line} -> {}", run.code.unwrap_or(-1)));
        run
    }

    fn own_commits(&self, range: &str) -> Vec<String> {
        self.world.git(&format!("rev-list {range} ^origin/main")).lines().map(str::to_owned).collect()
    }

    fn mend(&mut self) -> bool {
        let mended = self.author.mend(&self.world);
        if mended {
            let amend = if self.author.rng.bool() { "--amend" } else { "" };
            self.run(&format!("git commit -qa --allow-empty -m Mend {amend}")).ok();
        }
        mended
    }

    /// `go_on` follows each conflict. With `carries`, the step brings in nothing that lacks a sign-off.
    fn rewrite(&mut self, step: Step, line: &str, go_on: &str, carries: bool) -> Result<(), String> {
        let before = self.world.git("rev-parse HEAD");
        let (mut run, mut clean) = (self.run(line), true);
        while run.code != Some(0) {
            assert!(self.author.resolve(&self.world), "{}", self.story(&run.all()));
            self.figures.conflicts += 1;
            (run, clean) = (self.run(&format!("git add -u && {go_on}")), false);
        }
        if self.world.git("rev-parse HEAD") == before {
            return Ok(());
        }
        let status = self.run("git redteam status");
        if status.code == Some(0) {
            self.audit(&self.published())?;
        }
        if clean && carries && self.world.rt(&format!("status {before}")).code == Some(0) {
            self.figures.clean_rewrites += 1;
            if status.code != Some(0) {
                let story = self.story(&status.all());
                self.figures.second_reviews.push((format!("{step:?}"), story));
            }
        }
        Ok(())
    }

    fn review(&mut self) -> Result<(), String> {
        let run = self.run("git redteam review --json");
        match run.code {
            Some(0) => {
                let (report, mut head) = (run.json(), self.world.git("rev-list --parents -1 HEAD"));
                let parents = head.split_off(head.find(' ').unwrap_or(head.len()));
                if report["pass"].is_u64() && report["base"] == parents.trim() {
                    self.sound_alone.insert(head);
                }
                self.audit(&self.published())
            }
            Some(1) if FILES.iter().any(|path| self.world.read(path).contains("FLAW[")) => Ok(()),
            _ => Err(format!("dead end: a review fails with no flaw to mend\n{}", run.all())),
        }
    }

    /// The remote's own word, not the tracking refs'.
    fn published(&self) -> String {
        self.world.at(&self.world.remote).git("rev-parse --branches").replace('\n', " ")
    }

    fn audit(&mut self, published: &str) -> Result<(), String> {
        self.figures.greens += 1;
        let objections = self.oracle.objections(&self.world, "HEAD", published);
        if objections.is_empty() { Ok(()) } else { Err(format!("false green: {}", objections.join("; "))) }
    }

    /// The refusal, if there is one.
    fn push(&mut self, flags: &str) -> Result<Option<Run>, String> {
        let (published, branch) = (self.published(), self.world.git("branch --show-current"));
        let near = self.world.at(&self.world.remote).git(&format!("branch --format='%(objectname)' -l main {branch}"));
        let run = self.run(&format!("git push -f {flags} origin HEAD"));
        if run.code == Some(0) {
            self.figures.pushes += 1;
            // A change may be measured from the trunk and the ref's old tip, whatever other branches have.
            let unseen = self.oracle.objections(&self.world, "HEAD", &near.replace('\n', " "));
            return self
                .audit(&published)
                .or_else(|fault| if unseen.is_empty() { Ok(()) } else { Err(fault) })
                .map(|()| None);
        }
        self.figures.refusals += 1;
        if run.next_lines().len() == 1 { Ok(Some(run)) } else { Err(format!("dead end: no next line\n{}", run.all())) }
    }

    fn push_until_through(&mut self) -> Result<(), String> {
        let mut refusal = self.push("")?;
        for _ in 0..ROUNDS {
            let Some(refused) = refusal else { return Ok(()) };
            self.figures.followed += 1;
            let next = self.run(&refused.next_lines()[0]);
            let mended = matches!(next.code, Some(0 | 1)) && next.all().contains("flaw-") && self.mend();
            refusal = self.push("")?;
            if let Some(again) = refusal.as_ref().filter(|_| !mended) {
                return Err(format!("dead end:\n{}\n{}\n{}", refused.all(), next.all(), again.all()));
            }
        }
        refusal.map_or(Ok(()), |run| Err(format!("dead end: still refused after {ROUNDS} rounds\n{}", run.all())))
    }
}
