//! The refs of a push, as git lists them to a hook.

use crate::base::{Error, ObjectId, Result};

#[derive(Debug, PartialEq, Eq)]
pub struct Update {
    /// Whatever was typed.
    pub local: String,
    /// `None` for a deletion.
    pub new: Option<ObjectId>,
    pub remote_ref: String,
    pub old: Option<ObjectId>,
}

impl Update {
    /// Deletions and notes pass unjudged.
    pub fn brings_code(&self) -> bool {
        self.new.is_some() && !self.remote_ref.starts_with("refs/notes/")
    }
}

/// Lines of `<local ref> <local id> <remote ref> <remote id>`. Only the first field can hold spaces.
pub fn of_pre_push(input: &str) -> Result<Vec<Update>> {
    let id = |text: &str| {
        ObjectId::parse(text).map(|id| id.as_bytes().iter().any(|&byte| byte != 0).then_some(id))
    };
    let update = |line: &str| {
        let mut fields = line.rsplitn(4, ' ');
        let old = id(fields.next()?)?;
        let remote_ref = fields.next()?;
        let new = id(fields.next()?)?;
        let local = fields.next()?;
        Some(Update {
            local: local.into(),
            new,
            remote_ref: remote_ref.into(),
            old,
        })
    };
    let lines = input
        .lines()
        .map(str::trim_end)
        .filter(|line| !line.is_empty());
    let strange = |line: &str| {
        Error::usage(format!(
            "this is not a line that git gives a pre-push hook: {line:.200?}"
        ))
        .hint("have your hook manager pass git's standard input on unchanged")
    };
    lines
        .map(|line| update(line).ok_or_else(|| strange(line)))
        .collect()
}

/// Lines of `<old id> <new id> <ref>`.
pub fn of_pre_receive(input: &str) -> Result<Vec<Update>> {
    let as_pre_push = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [old, new, name] => Ok(format!("{name} {new} {name} {old}\n")),
        _ => Err(Error::usage(format!(
            "this is not a line that git gives a pre-receive hook: {line:.200?}"
        ))),
    };
    of_pre_push(
        &input
            .lines()
            .filter(|line| !line.trim().is_empty())
            .map(as_pre_push)
            .collect::<Result<String>>()?,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_local_ref_may_hold_spaces_and_zeros_mean_none() {
        let id = "ab".repeat(32);
        let zeros = "0".repeat(64);
        let updates = of_pre_push(&format!("\n:/fix a bug {id} refs/heads/x {zeros}\r\n")).unwrap();
        assert_eq!(
            updates,
            [Update {
                local: ":/fix a bug".into(),
                new: ObjectId::parse(&id),
                remote_ref: "refs/heads/x".into(),
                old: None
            }]
        );
        assert!(of_pre_push(&format!("refs/heads/x {id} refs/heads/x")).is_err());
    }
}
