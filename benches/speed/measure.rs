//! Timing whole commands side by side, and their peak memory.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::support::World;

/// A program that is started directly, with no shell of ours in the way.
pub struct Timed<'a> {
    pub world: &'a World,
    pub argv: Vec<String>,
    pub stdin: Option<PathBuf>,
    pub exit: i32,
    /// A shell line that is run, untimed, before each run.
    pub before: Option<String>,
}

impl<'a> Timed<'a> {
    pub fn new(world: &'a World, line: &str) -> Self {
        let mut argv = shlex::split(line).unwrap();
        argv[0] = world
            .sh(&format!("realpath \"$(command -v {})\"", argv[0]))
            .ok()
            .stdout
            .trim()
            .to_owned();
        Self {
            world,
            argv,
            stdin: None,
            exit: 0,
            before: None,
        }
    }

    fn run(&self, wrapper: &[&str]) -> f64 {
        self.before
            .iter()
            .for_each(|line| drop(self.world.sh(line).ok()));
        let argv: Vec<&str> = wrapper
            .iter()
            .copied()
            .chain(self.argv.iter().map(String::as_str))
            .collect();
        let mut command = Command::new(argv[0]);
        command
            .args(&argv[1..])
            .current_dir(&self.world.repo)
            .env_clear()
            .envs(self.world.env.clone());
        command.stdin(
            self.stdin
                .as_ref()
                .map_or(Stdio::null(), |path| File::open(path).unwrap().into()),
        );
        let started = Instant::now();
        let output = command.stdout(Stdio::null()).output().unwrap();
        let elapsed = started.elapsed().as_secs_f64() * 1000.0;
        assert_eq!(
            output.status.code(),
            Some(self.exit),
            "{argv:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        elapsed
    }

    /// By GNU time.
    pub fn peak_megabytes(&self) -> f64 {
        let report = self.world.root.join("peak");
        self.run(&[
            "/usr/bin/time",
            "-q",
            "-f",
            "%M",
            "-o",
            report.to_str().unwrap(),
        ]);
        self.world.read(report).trim().parse::<f64>().unwrap() / 1024.0
    }
}

/// Median milliseconds. The commands take turns, so that a busy moment falls on all of them alike.
pub fn medians<const N: usize>(rounds: usize, commands: [&Timed<'_>; N]) -> [f64; N] {
    let mut times = [const { Vec::new() }; N];
    for round in 0..=rounds {
        for (command, times) in commands.iter().zip(&mut times) {
            // The first round only warms the caches.
            times.extend(Some(command.run(&[])).filter(|_| round > 0));
        }
    }
    times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    })
}

pub fn report(what: &str, ours: f64, reference: &str, theirs: f64, target: f64) {
    let (ratio, met) = (
        ours / theirs,
        if ours / theirs <= target {
            "met"
        } else {
            "MISSED"
        },
    );
    println!(
        "  {what}: {ours:.1} ms; {reference}: {theirs:.1} ms; ratio {ratio:.2}, target {target}: {met}"
    );
}

pub fn report_memory(what: &str, megabytes: f64, target: f64) {
    println!(
        "  {what}: {megabytes:.1} MB at its peak, target {target}: {}",
        if megabytes < target { "met" } else { "MISSED" }
    );
}
