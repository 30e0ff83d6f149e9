//! What is under way, on standard error: live lines at a terminal, and elsewhere a line for each change.

use std::collections::HashMap;
use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use crate::base::{clip_line, one_line};

/// With no terminal, a silence of this length gets a dot.
const SILENCE: Duration = Duration::from_secs(5);
const TICK: Duration = Duration::from_millis(120);
/// The columns of a finding's stage.
const STAGE: usize = 18;

pub struct Progress {
    screen: Screen,
    /// Each finding's stage, and at a terminal its line.
    findings: HashMap<String, (String, Option<ProgressBar>)>,
    ticking: Weak<Ticking>,
}

/// The clock ticks only while slow work holds this. Else it would wipe out a prompt of git's, as for a passphrase.
pub struct Ticking(ProgressBar);

impl Drop for Ticking {
    fn drop(&mut self) {
        self.0.disable_steady_tick();
    }
}

enum Screen {
    /// The lines, and the clock that stands below them.
    Live(MultiProgress, ProgressBar),
    Plain(Arc<Mutex<Dots>>),
}

struct Dots {
    since: Instant,
    /// Some are on a line that has not ended.
    are_open: bool,
}

fn locked(dots: &Mutex<Dots>) -> MutexGuard<'_, Dots> {
    dots.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn write(text: &str) {
    drop(anstream::stderr().write_all(text.as_bytes()));
}

fn live_line(template: &str) -> ProgressBar {
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
    ProgressBar::hidden()
        .with_style(style)
        .with_finish(ProgressFinish::AndClear)
}

fn dot_each_silence(dots: &Weak<Mutex<Dots>>) {
    while let Some(dots) = dots.upgrade() {
        let mut own = locked(&dots);
        if own.since.elapsed() >= SILENCE {
            write(".");
            own.since = Instant::now();
            own.are_open = true;
        }
        drop(own);
        drop(dots);
        std::thread::sleep(SILENCE / 10);
    }
}

impl Progress {
    pub fn start() -> Self {
        let is_live = io::stderr().is_terminal()
            && std::env::var_os("TERM").is_some_and(|term| term != "dumb");
        let screen = if is_live {
            let lines = MultiProgress::new();
            let clock = lines.add(live_line("{spinner} {elapsed_precise}"));
            Screen::Live(lines, clock)
        } else {
            let dots = Arc::new(Mutex::new(Dots {
                since: Instant::now(),
                are_open: false,
            }));
            let watched = Arc::downgrade(&dots);
            std::thread::spawn(move || dot_each_silence(&watched));
            Screen::Plain(dots)
        };
        Self {
            screen,
            findings: HashMap::new(),
            ticking: Weak::new(),
        }
    }

    /// Nothing of the progress is drawn while `speak` runs.
    pub fn suspend<T>(&self, speak: impl FnOnce() -> T) -> T {
        match &self.screen {
            Screen::Live(lines, _) => lines.suspend(speak),
            Screen::Plain(dots) => {
                let mut dots = locked(dots);
                if std::mem::take(&mut dots.are_open) {
                    write("\n");
                }
                let spoken = speak();
                dots.since = Instant::now();
                spoken
            }
        }
    }

    pub fn busy(&mut self) -> Option<Arc<Ticking>> {
        let Screen::Live(_, clock) = &self.screen else {
            return None;
        };
        let ticking = self.ticking.upgrade().unwrap_or_else(|| {
            clock.enable_steady_tick(TICK);
            Arc::new(Ticking(clock.clone()))
        });
        self.ticking = Arc::downgrade(&ticking);
        Some(ticking)
    }

    /// A live line lasts until it is dropped.
    pub fn working(&mut self, label: &str) -> Option<(ProgressBar, Arc<Ticking>)> {
        let Screen::Live(lines, clock) = &self.screen else {
            self.suspend(|| write(&format!("{}\n", one_line(label))));
            return None;
        };
        let line = lines.insert_before(clock, live_line("  {wide_msg}"));
        line.set_message(one_line(label));
        Some((line, self.busy()?))
    }

    /// With no terminal, a finding's title is given the first time only.
    pub fn stage(&mut self, id: &str, title: &str, stage: &str) {
        let (was, line) = self.findings.remove(id).unwrap_or_default();
        let full = format!("{id} {stage:STAGE$} {}", clip_line(title, 72));
        let line = match &self.screen {
            Screen::Live(lines, _) => {
                let line = line.unwrap_or_else(|| {
                    lines.insert(self.findings.len(), live_line("  {wide_msg}"))
                });
                line.set_message(full);
                Some(line)
            }
            Screen::Plain(_) => {
                if was.is_empty() {
                    self.suspend(|| write(&format!("{full}\n")));
                } else if was != stage {
                    self.suspend(|| write(&format!("{id} {stage}\n")));
                }
                None
            }
        };
        self.findings
            .insert(id.to_owned(), (stage.to_owned(), line));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        match &self.screen {
            Screen::Live(lines, clock) => {
                self.findings.clear();
                clock.finish_and_clear();
                drop(lines.clear());
            }
            Screen::Plain(_) => self.suspend(|| ()),
        }
    }
}
