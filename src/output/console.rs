//! Standard output and standard error: results on the one, progress and complaints on the other.

use std::io::{self, IsTerminal, Write};
use std::sync::OnceLock;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use super::style::{BAD, HINT, WARY, labelled};
use crate::base::{Error, Kind, Notify, one_line, pager};
use crate::git::Repo;

#[derive(Default)]
pub struct Console {
    quiet: bool,
    progress: OnceLock<MultiProgress>,
}

impl Console {
    pub fn new(quiet: bool) -> Self {
        Self {
            quiet,
            progress: OnceLock::new(),
        }
    }

    /// A reader who has gone away, as `head` does, is no error.
    pub fn out(&self, text: &str) -> io::Result<()> {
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
        self.err(prompt);
        let mut answer = String::new();
        let length = io::stdin().read_line(&mut answer).ok()?;
        if length == 0 {
            None
        } else {
            Some(answer.trim().to_owned())
        }
    }

    pub fn err(&self, text: &str) {
        let write = || drop(anstream::stderr().write_all(text.as_bytes()));
        self.progress
            .get()
            .map_or_else(write, |progress| progress.suspend(write));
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
    fn warn(&self, message: &str) {
        self.err(&labelled(WARY, "warning", message));
    }

    fn note(&self, message: &str) {
        if !self.quiet {
            self.err(&format!("{}\n", one_line(message)));
        }
    }

    fn ask(&self, question: &str) -> Option<bool> {
        if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
            return None;
        }
        let answer = self.read_line(&format!("{} [y/N] ", one_line(question)));
        Some(answer.is_some_and(|answer| answer.to_lowercase().starts_with('y')))
    }

    fn working(&self, label: &str) -> Box<dyn Send + '_> {
        if self.quiet
            || !io::stderr().is_terminal()
            || std::env::var_os("TERM").is_none_or(|term| term == "dumb")
        {
            self.note(label);
            return Box::new(());
        }
        let style = ProgressStyle::with_template("{spinner} {elapsed_precise} {wide_msg}")
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        let line = ProgressBar::new_spinner()
            .with_style(style)
            .with_finish(ProgressFinish::AndClear);
        line.set_message(one_line(label));
        let line = self.progress.get_or_init(MultiProgress::new).add(line);
        line.enable_steady_tick(Duration::from_millis(120));
        Box::new(line)
    }
}
