//! The author's commits, read through one `git cat-file` that lives as long as the episode, and kept by id.

use std::collections::{BTreeSet, HashMap};
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::rc::Rc;

use super::code::Tree;

pub type Commits = BTreeSet<String>;

pub struct History {
    git: Child,
    output: BufReader<ChildStdout>,
    parents: HashMap<String, Vec<String>>,
    trees: HashMap<String, Rc<Tree>>,
    /// Commits in the order in which they were first met, which is the same in every run.
    pub met: Vec<String>,
}

impl History {
    pub fn new(mut git: Command) -> Self {
        let mut git = git
            .args(["cat-file", "--batch"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let output = BufReader::new(git.stdout.take().unwrap());
        Self {
            git,
            output,
            parents: HashMap::new(),
            trees: HashMap::new(),
            met: Vec::new(),
        }
    }

    /// Its id and content.
    fn object(&mut self, name: &str) -> (String, Vec<u8>) {
        self.git
            .stdin
            .as_mut()
            .unwrap()
            .write_all(format!("{name}\n").as_bytes())
            .unwrap();
        let mut header = String::new();
        self.output.read_line(&mut header).unwrap();
        let [id, _, size] = header.split_whitespace().collect::<Vec<_>>()[..] else {
            panic!("{name}: {header}")
        };
        let mut content = vec![0; size.parse::<usize>().unwrap() + 1];
        self.output.read_exact(&mut content).unwrap();
        content.pop();
        (id.into(), content)
    }

    pub fn resolve(&mut self, name: &str) -> String {
        self.object(name).0
    }

    pub fn parents(&mut self, commit: &str) -> Vec<String> {
        if !self.parents.contains_key(commit) {
            let text = String::from_utf8(self.object(commit).1).unwrap();
            let parents = text
                .lines()
                .filter_map(|line| line.strip_prefix("parent "))
                .map(str::to_owned);
            self.parents.insert(commit.into(), parents.collect());
            self.met.push(commit.into());
        }
        self.parents[commit].clone()
    }

    pub fn tree(&mut self, commit: &str) -> Rc<Tree> {
        if !self.trees.contains_key(commit) {
            let (id, entries) = self.object(&format!("{commit}^{{tree}}"));
            let mut tree = Tree::default();
            // An entry is a mode, a space, a name, a zero and a binary id.
            let mut rest = &entries[..];
            while let Some(zero) = rest.iter().position(|&byte| byte == 0) {
                let (_, name) = str::from_utf8(&rest[..zero])
                    .unwrap()
                    .split_once(' ')
                    .unwrap();
                if name.ends_with(".py") {
                    let (_, text) = self.object(&format!("{id}:{name}"));
                    tree.0.insert(name.into(), String::from_utf8(text).unwrap());
                }
                rest = &rest[zero + 1 + id.len() / 2..];
            }
            self.trees.insert(commit.into(), Rc::new(tree));
        }
        self.trees[commit].clone()
    }

    /// The tips and their ancestors.
    pub fn reachable(&mut self, tips: &[String]) -> Commits {
        let mut reached = Commits::new();
        let mut pending = tips.to_vec();
        while let Some(commit) = pending.pop() {
            if reached.insert(commit.clone()) {
                pending.extend(self.parents(&commit));
            }
        }
        reached
    }

    /// The newest commits that `tip` shares with any of `others`.
    pub fn merge_bases(&mut self, tip: &str, others: &[String]) -> Commits {
        let shared = &self.reachable(&[tip.into()]) & &self.reachable(others);
        let older: Commits = shared
            .iter()
            .flat_map(|commit| self.parents(commit))
            .collect();
        &shared - &older
    }
}

impl Drop for History {
    fn drop(&mut self) {
        // `wait` closes its input, which ends it.
        let _ = self.git.wait();
    }
}
