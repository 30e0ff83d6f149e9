//! What may be pushed, judged from git and the reviewer's briefs alone: it reads no record and asks the gate nothing.
//!
//! Every line that the walk writes is unique, so a tree is a set of lines.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::support::World;

type Lines = BTreeSet<String>;

#[derive(Default)]
pub struct Oracle {
    added: Lines,
    removed: Lines,
    pub briefs: usize,
}

impl Oracle {
    /// Why `tip` must not go to a remote that has `published`. Empty if it may.
    pub fn objections(&mut self, world: &World, tip: &str, published: &str) -> Vec<String> {
        self.read_briefs(world);
        let range = world.git(&format!("rev-list --boundary {tip} --not {published}"));
        let boundary: Vec<&str> = range.lines().filter_map(|line| line.strip_prefix('-')).collect();
        if boundary.is_empty() {
            return Vec::new();
        }
        let bases = world.git(&format!("merge-base --independent {}", boundary.join(" ")));
        let bases: Vec<&str> = bases.lines().collect();
        let sides: Vec<Lines> = bases.iter().map(|base| lines_at(world, base)).collect();
        let known: Lines = sides.iter().flatten().cloned().collect();

        // After a merge, a line may be gone because a published side had it and dropped it.
        let mut owed = known.clone();
        for (at, side) in sides.iter().enumerate().filter(|_| sides.len() > 1) {
            for other in bases.iter().filter(|other| **other != bases[at]) {
                for fork in world.git(&format!("merge-base --all {} {other}", bases[at])).lines() {
                    owed = &owed - &(&lines_at(world, fork) - side);
                }
            }
        }

        let now = lines_at(world, tip);
        let added = now.difference(&known).filter(|line| !self.added.contains(*line));
        let removed = owed.difference(&now).filter(|line| !self.removed.contains(*line));
        let flawed = now.iter().filter(|line| line.contains("FLAW["));
        added
            .map(|line| format!("no brief adds {line}"))
            .chain(removed.map(|line| format!("no brief removes {line}")))
            .chain(flawed.map(|line| format!("a flaw is in it: {line}")))
            .collect()
    }

    /// Takes in the calls that the reviewer has had since the last time.
    pub fn read_briefs(&mut self, world: &World) {
        for entry in fs::read_dir(world.root.join("calls")).unwrap() {
            let path = entry.unwrap().path();
            if path.extension().is_some_and(|extension| extension == "call") {
                let call: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
                fs::remove_file(path).unwrap();
                if call["role"] == "adversary" {
                    self.read(call["brief"].as_str().unwrap());
                }
            }
        }
    }

    fn read(&mut self, brief: &str) {
        self.briefs += 1;
        let mut in_conflict = false;
        for line in brief.lines() {
            let line = line.trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit());
            match line.split_at_checked(2) {
                Some(("- ", text)) if text.starts_with("<<<<<<<") => in_conflict = true,
                Some(("- ", text)) if text.starts_with(">>>>>>>") => in_conflict = false,
                Some(("- ", text)) => self.removed.extend([text.into()]),
                Some(("+ ", text)) => self.added.extend([text.into()]),
                // What stays between a conflict's markers is shown as the author's choice.
                _ if in_conflict => self.added.extend([line.into()]),
                _ => {}
            }
        }
    }
}

fn lines_at(world: &World, commit: &str) -> Lines {
    world.git(&format!("grep -h '' {commit}")).lines().map(str::to_owned).collect()
}
