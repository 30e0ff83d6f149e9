//! What a person does to files: write lines, mend flaws and resolve conflicts.

use std::collections::HashSet;

use fastrand::Rng;

use crate::support::World;

/// Few and short, so that changes often meet.
pub const FILES: [&str; 3] = ["a.py", "b.py", "c.py"];

pub struct Author {
    pub rng: Rng,
    serial: usize,
}

impl Author {
    pub fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), serial: 0 }
    }

    /// A word that has not been used before.
    pub fn token(&mut self) -> String {
        self.serial += 1;
        format!("t{}", self.serial)
    }

    /// Adds, replaces or removes one line. Returns which.
    pub fn edit(&mut self, world: &World, flawed: bool) -> String {
        let path = FILES[self.rng.usize(..FILES.len())];
        let mut lines: Vec<String> = world.read(path).lines().map(|line| format!("{line}\n")).collect();
        let (at, token) = (self.rng.usize(..lines.len()), self.token());
        let new = if flawed { format!("{token} = 'FLAW[{token}]'\n") } else { format!("{token} = 1\n") };
        let what = match self.rng.u8(..4) {
            0 if !flawed && lines.len() > 1 => format!("-{}", lines.remove(at)),
            1 => format!("-{} +{new}", std::mem::replace(&mut lines[at], new.clone())),
            _ => {
                lines.insert(at, new.clone());
                format!("+{new}")
            }
        };
        world.write(path, lines.concat());
        format!("{path}:{} {}", at + 1, what.replace('\n', ""))
    }

    /// Rewrites every flawed line. False if there is none.
    pub fn mend(&mut self, world: &World) -> bool {
        let flawed: Vec<&str> = FILES.into_iter().filter(|path| world.read(path).contains("FLAW[")).collect();
        for path in &flawed {
            let sound = |line: &str| {
                if line.contains("FLAW[") { format!("{} = 1\n", self.token()) } else { format!("{line}\n") }
            };
            world.write(path, world.read(path).lines().map(sound).collect::<String>());
        }
        !flawed.is_empty()
    }

    /// In each file with a conflict, keeps one side or both. False if there is none.
    pub fn resolve(&mut self, world: &World) -> bool {
        let conflicted: Vec<&str> = FILES.into_iter().filter(|path| world.read(path).contains("<<<<<<<")).collect();
        for path in &conflicted {
            let (ours, theirs) = [(true, true), (true, true), (true, false), (false, true)][self.rng.usize(..4)];
            let (text, mut kept, mut seen, mut keep) = (world.read(path), String::new(), HashSet::new(), true);
            for line in text.split_inclusive('\n') {
                match line.as_bytes()[0] {
                    b'<' => keep = ours,
                    b'=' => keep = theirs,
                    b'>' => keep = true,
                    _ if keep && seen.insert(line) => kept.push_str(line),
                    _ => {}
                }
            }
            world.write(path, kept);
        }
        !conflicted.is_empty()
    }
}
