//! `test.start`: services that are started in a command's own sandbox, and so end with it.

use std::fs::File;
use std::io::Read;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use super::{NotRun, script};
use crate::base::{Context, Output, Result, decode_lossy, os, tail};
use crate::checks::mask;
use crate::rules::test_policy::Step;

/// A start that keeps its server in the foreground never returns, and nobody should wait long to learn that.
const START_SECS: u64 = 180;
const MOST_OUTPUT: u64 = 1 << 20;

/// Both lie in the command's `TMPDIR`. The first is removed once all services are ready.
const STARTING: &str = ".starting";
const OUTPUT: &str = ".services.log";

pub struct Services<'a> {
    starts: &'a [Step],
    starting: PathBuf,
    /// Opened before the command runs, which could put a link in its place.
    output: File,
}

impl<'a> Services<'a> {
    /// `None` where there are none to start.
    pub fn of(starts: &'a [Step], temporary: &Path) -> Result<Option<Self>> {
        if starts.is_empty() {
            return Ok(None);
        }
        let create = |name| os::create_new(&temporary.join(name), false);
        let output = create(STARTING)
            .and_then(|_| create(OUTPUT))
            .and_then(|_| File::open(temporary.join(OUTPUT)))
            .cannot("prepare the services")?;
        Ok(Some(Self {
            starts,
            starting: temporary.join(STARTING),
            output,
        }))
    }

    fn seconds(&self) -> u64 {
        let chosen = self.starts.iter().filter_map(|start| start.timeout_secs);
        chosen.max().map_or(START_SECS, NonZeroU64::get)
    }

    /// What the services print is kept apart, since it would differ in every run of a repro.
    pub fn script(&self) -> String {
        let starting = format!("\"$TMPDIR\"/{STARTING}");
        let mut script = format!(
            "( (sleep {}; [ -e {starting} ] && kill -s ALRM $$) & ) </dev/null >/dev/null 2>&1\n",
            self.seconds()
        );
        for start in self.starts {
            script += &format!(
                "[ ! -d {} ] || (\n{}) </dev/null >>\"$TMPDIR\"/{OUTPUT} 2>&1 || exit 1\n",
                script::folder(&start.dir),
                script::exec(start, "-ec"),
            );
        }
        script + &format!("rm {starting}\n")
    }

    /// All that they printed.
    pub fn output(&self) -> Vec<u8> {
        let mut printed = Vec::new();
        let _ = (&self.output).take(MOST_OUTPUT).read_to_end(&mut printed);
        printed
    }

    /// Why the command never ran, if the services are the reason.
    pub fn fault(&self, ended: &Result<Output, NotRun>, printed: &[u8]) -> Option<NotRun> {
        if !self.starting.exists() {
            return None;
        }
        let how = match ended {
            Ok(_) => "failed".to_owned(),
            Err(NotRun::TimedOut(seconds)) => format!("did not return within {seconds} s"),
            Err(NotRun::Killed(_)) => format!("did not return within {} s", self.seconds()),
            Err(_) => return None,
        };
        let said = mask(&tail(&decode_lossy(printed), 600)).into_owned();
        Some(NotRun::StartFailed(match said.as_str() {
            "" => how,
            said => format!("{how}: {said}"),
        }))
    }
}
