//! The project's own tests, as the judge of a fix.

use crate::model::error::Result;
use crate::model::id::TreeId;
use crate::model::policy::TestPolicy;
use crate::repo::Repo;
use crate::snapshot::trial::{Errand, Trials};

pub struct Suite {
    command: String,
}

impl Suite {
    /// `None` where the policy names no test command.
    pub fn of(policy: &TestPolicy) -> Option<Self> {
        Some(Self { command: policy.command.clone()? })
    }

    /// Whether going from `before` to `after` harms no test. Either answer says why, in a line.
    pub fn holds(
        &self,
        _repo: &Repo,
        trials: &Trials,
        _before: TreeId,
        after: TreeId,
    ) -> Result<Result<String, String>> {
        Ok(match trials.run(after, Errand { line: &self.command, ..Errand::default() })? {
            Ok(ran) if ran.code == 0 => Ok("the test command passes".into()),
            Ok(ran) => Err(format!("the test command exits with {}", ran.code)),
            Err(why) => Err(format!("the tests could not run: {why}")),
        })
    }
}
