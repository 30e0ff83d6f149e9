//! Standard output and standard error: results on the one, progress and complaints on the other.

use std::collections::HashSet;
use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::progress::{self, Progress};
use super::style::{BAD, HINT, WARY, labelled};
use crate::base::{Error, Kind, Notify, one_line, pager};
use crate::git::Repo;

#[derive(Default)]
pub struct Console {
    quiet: bool,
    /// From the first slow work until the result.
    progress: Mutex<Option<Progress>>,
    warnings: Mutex<HashSet<String>>,
}

impl Console {
    pub fn new(quiet: bool) -> Self {
        Self {
            quiet,
            ..Self::default()
        }
    }

    fn progress(&self) -> MutexGuard<'_, Option<Progress>> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn without_progress<T>(&self, speak: impl FnOnce() -> T) -> T {
        match &*self.progress() {
            Some(progress) => progress.suspend(speak),
            None => speak(),
        }
    }

    /// A reader who has gone away, as `head` does, is no error.
    pub fn out(&self, text: &str) -> io::Result<()> {
        self.progress().take();
        let mut stdout = anstream::stdout();
        match stdout
            .write_all(text.as_bytes())
            .and_then(|()| stdout.flush())
        {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            other => other,
        }
    }

    /// The same, through git's pager if there is a terminal to page in.
    pub fn page(&self, text: &str) -> io::Result<()> {
        if text.is_empty() || !io::stdout().is_terminal() {
            return self.out(text);
        }
        let Some(pager) = Repo::discover().ok().and_then(|repo| repo.pager()) else {
            return self.out(text);
        };
        let plain = anstream::AutoStream::choice(&io::stdout()) == anstream::ColorChoice::Never;
        let shown = if plain {
            anstream::adapter::strip_str(text).to_string()
        } else {
            text.to_owned()
        };
        if pager::show(&pager, &shown) {
            Ok(())
        } else {
            self.out(text)
        }
    }

    /// A line from the person at the terminal. `None` once their input has ended.
    pub fn read_line(&self, prompt: &str) -> Option<String> {
        let mut answer = String::new();
        let ask = || {
            progress::write(prompt);
            io::stdin().read_line(&mut answer)
        };
        let length = self.without_progress(ask).ok()?;
        if length == 0 {
            None
        } else {
            Some(answer.trim().to_owned())
        }
    }

    pub fn err(&self, text: &str) {
        self.without_progress(|| progress::write(text));
    }

    pub fn error(&self, error: &Error) {
        let label = if error.kind == Kind::Preflight {
            "dispatch-error"
        } else {
            "error"
        };
        let hint = error.hint.as_ref().map(|hint| labelled(HINT, "hint", hint));
        self.err(&(labelled(BAD, label, &error.message) + &hint.unwrap_or_default()));
    }
}

impl Notify for Console {
    /// Each round of a loop may come upon the same thing, which is said once.
    fn warn(&self, message: &str) {
        let mut said = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        if said.insert(message.to_owned()) {
            self.err(&labelled(WARY, "warning", message));
        }
    }

    fn note(&self, message: &str) {
        if !self.quiet {
            self.err(&format!("{}\n", one_line(message)));
        }
    }

    fn show(&self, text: &str) {
        self.err(&crate::base::visible(text));
    }

    fn ask(&self, question: &str) -> Option<bool> {
        if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
            return None;
        }
        let answer = self.read_line(&format!("{} [y/N] ", one_line(question)));
        Some(answer.is_some_and(|answer| answer.to_lowercase().starts_with('y')))
    }

    fn working(&self, label: &str) -> Box<dyn Send + '_> {
        if self.quiet {
            return Box::new(());
        }
        Box::new(
            self.progress()
                .get_or_insert_with(Progress::start)
                .working(label),
        )
    }

    fn busy(&self) -> Box<dyn Send + '_> {
        Box::new(self.progress().as_mut().and_then(Progress::busy))
    }

    fn stage(&self, id: &str, title: &str, stage: &str) {
        if !self.quiet {
            self.progress()
                .get_or_insert_with(Progress::start)
                .stage(id, title, stage);
        }
    }
}
