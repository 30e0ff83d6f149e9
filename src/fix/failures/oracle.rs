//! Failures that are inputs on which a target and its oracle disagree.

use std::collections::{BTreeSet, HashMap};

use serde::Deserialize;

use super::{FailureSource, dirty, some};
use crate::base::{Error, RepoPath, Result, TreeId, clip_line, count, decode_exactly, decode_lossy, one_line};
use crate::fix::{Draft, FixSession};
use crate::sandbox::{Finished, RunResult, SandboxCommand};
use crate::trial::reports::Failure;

/// The word that a command printed, or what it did instead.
type Word = Result<String, String>;

struct Probe {
    /// For a case of the holdout, its place.
    name: String,
    class: Option<String>,
    text: String,
    held_out: bool,
}

pub struct Oracle {
    target: String,
    probes: Vec<Probe>,
    /// The listed cases among the probes, by id.
    listed: HashMap<String, usize>,
    /// The oracle is asked once, on the untouched commit, so no fix can change its mind.
    right: Vec<String>,
    said: Vec<Word>,
    said_in_draft: Vec<Word>,
}

impl Oracle {
    /// Every listed case must disagree, and no case of the holdout may, unless it is of a listed class.
    pub fn baseline(session: &mut FixSession<'_>, failures: &[Failure]) -> Result<Self> {
        let policy = session.in_force.policy.oracle.clone();
        let tree = session.tree()?;
        let (Some(target), Some(oracle)) = (policy.target, policy.oracle) else {
            return Err(Error::usage("these failures are cases for an oracle, and the policy names none")
                .hint("set oracle.target and oracle.oracle in the trunk's .redteam.toml, or in this clone's config"));
        };
        let probe = |failure: &Failure| {
            let case = failure.case.as_ref().ok_or_else(|| {
                Error::usage(format!("{} has no `text`, though other failures have", one_line(&failure.id)))
                    .hint("fix tests and an oracle's cases from separate files")
            })?;
            let name = failure.id.clone();
            let class = Some(failure.class.clone());
            Ok(Probe { name, class, text: case.text.clone(), held_out: false })
        };
        let mut probes = failures.iter().map(probe).collect::<Result<Vec<_>>>()?;
        let listed = probes.iter().enumerate().map(|(n, probe)| (probe.name.clone(), n)).collect();
        let repo = session.subject.gate.repo().clone();
        if let Some(path) = &policy.holdout {
            let missing = || dirty(format_args!("the holdout {path} is not in the commit")).hint("commit it");
            probes.extend(holdout(path, &repo.file(tree, path)?.ok_or_else(missing)?)?);
        }
        for path in paths_in(&oracle).filter(|path| paths_in(&target).all(|own| own != *path)) {
            session.also_frozen.extend(repo.entry(tree, &path).ok().flatten().map(|_| path));
        }
        session.also_frozen.extend(policy.holdout.clone());
        session.hidden = policy.holdout;

        let _working = session.cx.notify.working("running the target and the oracle for a baseline");
        let unusable = |why: String| dirty(why).hint("each command reads a case on stdin and prints one word");
        let right = ask(session, tree, &oracle, &probes)?.map_err(|why| unusable(format!("the oracle {why}")))?;
        let right = right.into_iter().zip(&probes);
        let right = right.map(|(word, probe)| word.map_err(|why| format!("on {}, the oracle {why}", probe.name)));
        let right = right.collect::<Result<_, _>>().map_err(unusable)?;
        let said = ask(session, tree, &target, &probes)?.map_err(|why| unusable(format!("the target {why}")))?;
        if let Some(suite) = &session.suite {
            suite.run(session.sandbox()?, tree)?.map_err(dirty)?;
        }
        let this = Self { target, probes, listed, right, said, said_in_draft: Vec::new() };

        let stale = this.names(|n, probe| !probe.held_out && this.agrees(&this.said, n));
        if !stale.is_empty() {
            return Err(dirty(format_args!("target and oracle agree already on {}", some(&stale)))
                .hint("the commit is what is tested: commit your work, and list the cases that fail on it"));
        }
        let classes: BTreeSet<&str> = failures.iter().map(|failure| failure.class.as_str()).collect();
        let is_listed = |probe: &Probe| probe.class.as_deref().is_some_and(|class| classes.contains(class));
        let stray = this.names(|n, probe| !is_listed(probe) && !this.agrees(&this.said, n));
        if !stray.is_empty() {
            return Err(dirty(format_args!("target and oracle disagree on {}", some(&stray)))
                .hint("move such a case to the failures, or give it the `class` of the failures that it stands for"));
        }
        Ok(this)
    }

    fn agrees(&self, said: &[Word], n: usize) -> bool {
        said[n].as_ref() == Ok(&self.right[n])
    }

    fn names(&self, pick: impl Fn(usize, &Probe) -> bool) -> Vec<String> {
        let picked = self.probes.iter().enumerate().filter(|(n, probe)| pick(*n, probe));
        picked.map(|(_, probe)| probe.name.clone()).collect()
    }
}

/// The words of a command line, as the files that they may name.
fn paths_in(line: &str) -> impl Iterator<Item = RepoPath> {
    let words = line.split(|c: char| c.is_whitespace() || "\"'=<;|&".contains(c));
    words.map(|word| word.trim_start_matches("./")).filter(|word| !word.is_empty()).map(RepoPath::new)
}

fn holdout(path: &RepoPath, bytes: &[u8]) -> Result<Vec<Probe>> {
    #[derive(Deserialize)]
    struct Line {
        text: String,
        class: Option<String>,
    }
    let probe = |(n, line): (usize, &str)| {
        let name = format!("{path}:{}", n + 1);
        let Line { text, class } = serde_json::from_str(line).map_err(|error| {
            dirty(format_args!("{name} is not a case: {error}")).hint("each line is a JSON object with a `text`")
        })?;
        Ok(Probe { name, class: class.map(|class| one_line(&class)), text, held_out: true })
    };
    let text = decode_exactly(&path.to_string(), bytes)?;
    text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()).map(probe).collect()
}

/// The inner error says why the command could not run.
fn ask(session: &FixSession<'_>, tree: TreeId, line: &str, probes: &[Probe]) -> Result<Result<Vec<Word>, String>> {
    let commands =
        probes.iter().map(|probe| SandboxCommand { stdin: probe.text.as_bytes(), ..SandboxCommand::of(line) });
    let results = session.sandbox()?.run_all(tree, &Vec::from_iter(commands))?;
    let said = |result: RunResult| result.map(|ran| word(&ran)).map_err(|why| format!("could not run: {why}"));
    Ok(results.into_iter().map(said).collect())
}

/// The exit status is not read: a guard may well exit non-zero when it says no.
fn word(ran: &Finished) -> Word {
    let printed = decode_lossy(&ran.stdout);
    let stderr = decode_lossy(&ran.stderr);
    match printed.split_whitespace().collect::<Vec<_>>()[..] {
        [word] => Ok(word.to_lowercase()),
        ref words => {
            let last = stderr.lines().last().map(|line| format!(": {}", clip_line(line, 200)));
            let words = count(words.len(), "word");
            Err(format!("printed {words} and exited with {}{}", ran.code, last.unwrap_or_default()))
        }
    }
}

impl FailureSource for Oracle {
    fn oracle_target(&self) -> Option<String> {
        Some(one_line(&self.target))
    }

    fn show(&self, failure: &Failure) -> String {
        let n = self.listed[&failure.id];
        let said = self.said[n].as_ref().unwrap_or_else(|why| why);
        let input = serde_json::Value::from(self.probes[n].text.as_str());
        format!("case: {}\noracle: {}\ntarget: {said}\ninput, as JSON: {input}", failure.id, self.right[n])
    }

    fn open(&self) -> BTreeSet<&str> {
        let wrong = self.probes.iter().enumerate().filter(|(n, _)| !self.agrees(&self.said, *n));
        wrong.filter_map(|(_, probe)| probe.class.as_deref()).collect()
    }

    fn measure(&mut self, session: &FixSession<'_>, class: &str, draft: &mut Draft) -> Result<Option<usize>> {
        let working = session.cx.notify.working("running the target");
        // The next fixer reads the reason, and the target's own complaint may quote the holdout.
        let Ok(said) = ask(session, draft.tree, &self.target, &self.probes)? else {
            draft.discard("the target did not run to its end on every case".into());
            return Ok(None);
        };
        drop(working);
        let in_class = |probe: &Probe| probe.class.as_deref() == Some(class);
        let regressed = |n| self.agrees(&self.said, n) && !self.agrees(&said, n);
        let wrong = |n, probe: &Probe| regressed(n) || (in_class(probe) && !self.agrees(&said, n));
        let mut faults = self.names(|n, probe| !probe.held_out && wrong(n, probe));
        let unseen = self.names(|n, probe| probe.held_out && wrong(n, probe)).len();
        if unseen > 0 {
            faults.insert(0, format!("{} of the holdout", count(unseen, "case")));
        }
        if faults.is_empty() {
            let agreed = |held_out| self.names(|n, probe| probe.held_out == held_out && self.agrees(&said, n)).len();
            let cases = count(agreed(false), "listed case");
            let held = agreed(true);
            draft.attempt.proof.push(format!("target and oracle agree on {cases}, and on {held} of the holdout"));
            session.run_suite(draft)?;
        } else {
            draft.discard(format!("target and oracle disagree on {}", some(&faults)));
        }
        let regressions = self.names(|n, _| regressed(n)).len();
        self.said_in_draft = said;
        Ok(Some(regressions))
    }

    fn advance(&mut self) {
        self.said = std::mem::take(&mut self.said_in_draft);
    }
}
