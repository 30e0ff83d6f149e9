//! `doctor --call`: one tiny real call for each role, on a folder that holds none of the project's code.

use std::sync::Arc;
use std::time::Instant;

use schemars::JsonSchema;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::agent::runner::Runs;
use crate::agent::{Agent, Dispatcher, Doing, Task};
use crate::backend::{AdversaryReport, FixerReport, Part, Role, VerifierReport};
use crate::base::{Error, Kind, Notify, RepoPath, Result, TreeId};
use crate::config::Settings;
use crate::git::{Edit, Repo};
use crate::rules::{Mode, TestPolicy};
use crate::sandbox::{Commits, Sandbox};
use crate::store::random_hex;

const FILE: &str = "word.txt";
const OPENING: &str = "# A test of the connection\n\nThere is nothing to review. This call only tests that your tools and your report work.";

#[derive(Serialize, JsonSchema)]
pub struct TestCall {
    pub agent: String,
    pub role: Role,
    pub works: bool,
    /// What it was seen to do, or why the call failed.
    pub result: String,
    /// The model that answered, where the agent says.
    pub model: Option<String>,
    pub millis: u64,
}

pub struct TestCalls<'a> {
    dispatcher: Dispatcher<'a>,
    /// What the file holds. An agent can know it only by using a tool.
    word: String,
    tree: TreeId,
    runs: Option<Runs>,
}

impl<'a> TestCalls<'a> {
    pub fn new(repo: &Repo, settings: &Settings, notify: &'a dyn Notify) -> Result<Self> {
        let word = random_hex(4)?;
        let file = Edit {
            path: RepoPath::from(FILE.to_owned()),
            new: Some((Mode::File, word.clone().into_bytes())),
        };
        let tree = repo.edited(repo.empty_tree(), &[file])?;
        let head = repo.write_own_commit(tree, &[], "A test of the connection")?;
        let commits = Commits {
            head,
            published: None,
            setup: None,
        };
        let mut sandbox = Sandbox::new(repo, &settings.sandbox, &TestPolicy::default(), commits)?;
        sandbox.lends_history = false;
        let runs = sandbox.is_ready().then(|| Runs {
            sandbox: Arc::new(sandbox.into()),
            before: tree,
            base: tree,
            hides_history: true,
        });
        Ok(Self {
            dispatcher: Dispatcher::new(repo.clone(), &settings.limits, notify),
            word,
            tree,
            runs,
        })
    }

    pub fn make(&self, agent: &Agent, role: Role) -> Result<TestCall> {
        let started = Instant::now();
        let outcome = match role {
            Role::Adversary => self.read(agent),
            Role::Verifier => self.run(agent),
            Role::Fixer => self.edit(agent),
        };
        let (works, result) = match outcome {
            Ok(seen) => (true, seen.to_owned()),
            Err(
                error @ Error {
                    kind: Kind::Interrupted,
                    ..
                },
            ) => return Err(error),
            Err(error) => (false, error.message),
        };
        let model = self
            .dispatcher
            .take_calls()
            .pop()
            .and_then(|call| call.model);
        Ok(TestCall {
            agent: agent.name.clone(),
            role,
            works,
            result,
            model,
            millis: started.elapsed().as_millis() as u64,
        })
    }

    fn task<'t>(&self, agent: &'t Agent, part: Part, request: &str, report: &str) -> Task<'t> {
        let brief = format!(
            "{OPENING} {request}\n\nAnswer with one JSON object, and leave any other field empty:\n\n{report}\n"
        );
        let runs = self.runs.clone().filter(|_| part == Part::Verifier);
        Task {
            agent,
            part,
            tree: self.tree,
            brief,
            runs,
            rubric: &[],
            advisory: false,
            doing: Doing::Work("answering a test call".into()),
        }
    }

    fn read(&self, agent: &Agent) -> Result<&'static str> {
        let request = format!("Read the file `{FILE}` in your folder, if you can.");
        let report = r#"{"ticket": "…", "summary": "what the file holds, or why you cannot read it", "findings": []}"#;
        let answer = self.dispatcher.ask::<AdversaryReport>(self.task(
            agent,
            Part::Adversary,
            &request,
            report,
        ))?;
        let said = &answer.report.summary;
        seen(
            agent,
            said.contains(&self.word),
            ["read a file, and reported", "read a file"],
            said,
        )
    }

    fn run(&self, agent: &Agent) -> Result<&'static str> {
        let request = format!(
            "Run `sha256sum {FILE} || shasum -a 256 {FILE}` as described below, if you can."
        );
        let report = r#"{"ticket": "…", "result": "confirmed", "evidence": "what it printed, or why you cannot run it"}"#;
        let answer = self.dispatcher.ask::<VerifierReport>(self.task(
            agent,
            Part::Verifier,
            &request,
            report,
        ))?;
        if self.runs.is_none() {
            return Ok("reported; there is no sandbox for its commands");
        }
        let said = &answer.report.evidence;
        let sum = base16ct::lower::encode_string(&Sha256::digest(&self.word));
        seen(
            agent,
            said.contains(&sum),
            ["ran a command, and reported", "run a command"],
            said,
        )
    }

    fn edit(&self, agent: &Agent) -> Result<&'static str> {
        let request = "Create the file `done.txt` in your folder, with the word `done` in it.";
        let report = r#"{"ticket": "…", "status": "closed", "summary": "what you did, or why you could not"}"#;
        let answer =
            self.dispatcher
                .ask::<FixerReport>(self.task(agent, Part::Fixer, request, report))?;
        let has_written = answer.edits.refused.is_empty() && !answer.edits.files.is_empty();
        seen(
            agent,
            has_written,
            ["wrote a file, and reported", "write a file"],
            &answer.report.summary,
        )
    }
}

/// An agent that is not known to have tools need not have used one.
fn seen(
    agent: &Agent,
    has_used_a_tool: bool,
    [done, action]: [&'static str; 2],
    said: &str,
) -> Result<&'static str> {
    match (has_used_a_tool, agent.can_search()) {
        (true, _) => Ok(done),
        (false, false) => Ok("reported, and used no tool"),
        (false, true) => Err(Error::new(
            Kind::Agent,
            format!("agent {} did not {action}, and said: {said}", agent.name),
        )),
    }
}
