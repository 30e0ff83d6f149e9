//! How lower layers speak to the person without knowing about terminals.

use std::io::Write;

pub trait Notify: Sync {
    fn warn(&self, message: &str);
    /// Progress, which `--quiet` drops.
    fn note(&self, message: &str);
    /// Text that the person must see before a question, line for line.
    fn show(&self, text: &str);
    /// Yes or no. `None` where there is no terminal to ask at.
    fn ask(&self, question: &str) -> Option<bool>;
    /// Shows that slow work is under way, until the returned value is dropped.
    fn working(&self, label: &str) -> Box<dyn Send + '_>;
    /// The same for work on a finding, which needs no line of its own.
    fn busy(&self) -> Box<dyn Send + '_>;
    /// Shows where the work on the finding with this id stands, or what came of it.
    fn stage(&self, id: &str, title: &str, stage: &str);
}

/// Progress from work that any command may stumble into, and so has no `Notify`.
pub fn announce(message: &str) {
    let _ = writeln!(std::io::stderr(), "{message}");
}
