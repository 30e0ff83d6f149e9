//! Records from elsewhere: merging a remote's with ours by union, and reading those that a push brings.

use std::collections::HashSet;
use std::fs::File;
use std::time::{Duration, Instant};

use super::journal::Journal;
use super::outgoing::Outgoing;
use super::{Lines, NOTES_REF, Store, files, index, lines_of, random_hex};
use crate::base::{CommitId, Error, Result, interrupt};
use crate::git::Notes;

/// Each lost race means that another clone has got through, so this many serve a team of that size at once.
const TRIES: u64 = 40;

/// Holds a remote's notes while they are merged.
const INCOMING: &str = "refs/redteam/received";

/// The lock that allows one fetch at a time.
const TURN: &str = "incoming.lock";

/// A remote that has answered may have much to send, so its fetch gets this many times as long.
const FETCH_FACTOR: u32 = 4;

/// How two states of the notes differ, line by line.
#[derive(Default)]
pub struct Difference {
    pub added: Lines,
    /// The commits whose notes lose a line.
    pub lost: Vec<CommitId>,
}

#[derive(Default)]
pub struct Exchanged {
    /// Lines.
    pub received: usize,
    pub sent: usize,
    pub withheld: usize,
}

fn each_line(lines: &Lines) -> impl Iterator<Item = (CommitId, &[u8])> {
    lines
        .iter()
        .flat_map(|(&commit, lines)| lines.iter().map(move |line| (commit, line.as_slice())))
}

impl Store {
    pub fn notes_tip(&self) -> Option<CommitId> {
        self.view.borrow().notes.tip
    }

    pub fn difference(&self, from: Option<CommitId>, to: Option<CommitId>) -> Result<Difference> {
        let mut difference = Difference::default();
        for (commit, [old, new]) in Notes::changed(&self.repo, from, to)? {
            let old = self.note(old)?;
            let new = self.note(new)?;
            let mut known: HashSet<_> = lines_of(&old).collect();
            let kept: HashSet<_> = lines_of(&new).collect();
            if !known.is_subset(&kept) {
                difference.lost.push(commit);
            }
            let added: Vec<Vec<u8>> = lines_of(&new)
                .filter(|line| known.insert(line))
                .map(<[u8]>::to_vec)
                .collect();
            if !added.is_empty() {
                difference.added.insert(commit, added);
            }
        }
        Ok(difference)
    }

    /// From now on the records are read as they would be with the notes ref at `tip`. Nothing is written.
    pub fn read_as_of(&self, tip: CommitId, added: &Lines) -> Result<()> {
        let mut view = self.view.borrow_mut();
        view.index.add(
            each_line(added)
                .flat_map(|(commit, line)| index::entries_of(line, commit))
                .collect(),
        );
        view.notes = Notes::at(&self.repo, Some(tip))?;
        view.parsed.clear();
        Ok(())
    }

    /// Adds a remote's records to ours. Returns the tip of its notes, if it has any, and how many lines were new.
    pub fn receive(&self, remote: &str) -> Result<(Option<CommitId>, usize)> {
        let _turn = files::lock(&self.dir.join(TURN))?;
        self.fetch_and_merge(remote, None)
    }

    /// Each fetch has a ref of its own, which the lock that a killed one has left cannot block.
    fn fetch_and_merge(
        &self,
        remote: &str,
        within: Option<Duration>,
    ) -> Result<(Option<CommitId>, usize)> {
        for (name, _) in self
            .repo
            .references("refs/redteam/")?
            .iter()
            .filter(|(name, _)| name.starts_with(INCOMING))
        {
            let _ = self.repo.drop_ref(name);
        }
        let holder = format!("{INCOMING}-{}", random_hex(4)?);
        let Some(theirs) = self.repo.fetch_ref(remote, NOTES_REF, &holder, within)? else {
            return Ok((None, 0));
        };
        let merged = self.merge(theirs);
        self.repo.delete_ref(&holder, theirs)?;
        Ok((Some(theirs), merged?))
    }

    /// The same for a command that is about something else: it fetches only what is new, asks for no login, and gives
    /// up on a remote that does not answer `within` that time.
    pub fn catch_up(&self, remote: &str, within: Duration) -> Result<()> {
        let Some(theirs) = self.repo.ref_on(remote, NOTES_REF, within)? else {
            return Ok(());
        };
        self.refresh()?;
        // A fetch that was cut short may have left the tip here without its history.
        if let Some(ours) = self.notes_tip()
            && self.repo.has(theirs.as_bytes())
            && self.repo.is_ancestor(theirs, ours).unwrap_or(false)
        {
            return Ok(());
        }
        let _turn = self.turn_within(within)?;
        self.fetch_and_merge(remote, Some(within * FETCH_FACTOR))
            .map(drop)
    }

    /// Whoever has the turn may be waiting for a password.
    fn turn_within(&self, time: Duration) -> Result<File> {
        let deadline = Instant::now() + time;
        while Instant::now() < deadline {
            if let Some(turn) = files::try_lock(&self.dir.join(TURN))? {
                return Ok(turn);
            }
            interrupt::check()?;
            std::thread::sleep(Duration::from_millis(20));
        }
        Err(Error::io("another command is still fetching them"))
    }

    fn merge(&self, theirs: CommitId) -> Result<usize> {
        let _lock = files::lock(&self.dir.join("lock"))?;
        if let Some(error) = self.reconcile(true)? {
            return Err(error);
        }
        let ours = self.notes_tip();
        let Difference { added, lost } = self.difference(ours, Some(theirs))?;
        // The journal puts a line on the note that it names, so one that sits on another's is left out of it.
        let own =
            each_line(&added).filter(|(commit, line)| Journal::addressee(line) == Some(*commit));
        Journal::in_dir(&self.dir).append(&Vec::from_iter(own.map(|(_, line)| line)))?;

        let fork = ours
            .map(|ours| self.repo.merge_bases(ours, theirs))
            .transpose()?
            .unwrap_or_default();
        if lost.is_empty() && ours.is_none_or(|ours| fork.contains(&ours)) {
            self.move_ref(NOTES_REF, theirs, ours)?;
        } else if !added.is_empty() || !fork.contains(&theirs) {
            self.write_notes(ours, &added, Some(theirs))?;
        }
        self.reconcile(true)?
            .map_or(Ok(each_line(&added).count()), Err)
    }

    /// Fetch, union, push; and again when another clone was quicker.
    pub fn sync(&self, remote: &str) -> Result<Exchanged> {
        let mut exchanged = Exchanged::default();
        let mut refused: Option<(Option<CommitId>, Error)> = None;
        for attempt in 0..TRIES {
            interrupt::check()?;
            let (theirs, received) = self.receive(remote)?;
            exchanged.received += received;
            // With the remote's notes where they were, it was no race. One more try allows for a ref that was just locked.
            if let Some((_, error)) =
                refused.take_if(|(before, _)| *before == theirs && attempt % 3 == 2)
            {
                return Err(error);
            }
            self.refresh()?;
            let Some(ours) = self.notes_tip().filter(|&ours| Some(ours) != theirs) else {
                return Ok(exchanged);
            };
            let Outgoing { lines, withheld } = self.outgoing(theirs, ours)?;
            exchanged.withheld = withheld;
            // The history of our own notes holds what is withheld, so the rest goes on top of theirs.
            let tip = match withheld {
                0 => ours,
                _ if lines.is_empty() => return Ok(exchanged),
                _ => self.commit_notes(theirs, &lines, None)?,
            };
            match self.repo.push_ref(remote, tip, NOTES_REF) {
                Ok(()) => {
                    exchanged.sent = each_line(&lines).count();
                    if tip != ours {
                        self.merge(tip)?;
                    }
                    return Ok(exchanged);
                }
                Err(error) => {
                    let hint = "every record is still here; run `git redteam sync` again when that is mended";
                    refused = Some((theirs, error.hint(hint)));
                }
            }
            let jitter = u64::from_str_radix(&random_hex(1)?, 16).unwrap_or(0);
            std::thread::sleep(Duration::from_millis(
                20 + jitter * (attempt + 1).min(8) / 4,
            ));
        }
        refused.map_or(Ok(exchanged), |(_, error)| Err(error))
    }
}
