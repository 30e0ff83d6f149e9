//! Starting a review whose briefs go to a caller, and taking it up again when a report comes back.

use super::{Options, ReviewContext, Scope, Subject, SubjectOptions};
use crate::backend::report;
use crate::base::{Context, Error, Kind, Notify, Result};
use crate::config::settings::AgentKind;
use crate::git::Repo;
use crate::store::{Request, Ticket};

pub fn start<'a>(subject: &Subject, mut options: Options, notify: &'a dyn Notify) -> Result<ReviewContext<'a>> {
    let identity = &subject.identity;
    options.reviewer = Some(AgentKind::Caller.name().into());
    // A name such as `main` may have moved by the time that the report comes.
    if let Some(scope) = &options.scope
        && let Some(base) = scope.start(&subject.gate, identity.head)?.base
    {
        options.scope = Some(Scope::DiffFrom(base.to_string()));
    }
    let request = Request {
        worktree: identity.worktree.clone(),
        head: identity.head,
        story: identity.story.clone(),
        remote: subject.address.remote.clone(),
        to: subject.gate.destination.to.clone(),
        since: subject.address.since.clone(),
        options: serde_json::to_value(&options).cannot("write a ticket")?,
    };
    let cx = ReviewContext::new(subject, options, notify)?;
    cx.dispatcher.caller.borrow_mut().request = Some(request);
    Ok(cx)
}

/// The review that `said` is a report for, found by its ticket.
pub fn resume<'a>(here: &Repo, said: String, notify: &'a dyn Notify) -> Result<(ReviewContext<'a>, Subject)> {
    let invalid = |why| {
        Error::new(Kind::Agent, format!("that is no valid report: {why}"))
            .hint("submit the JSON object that the brief asks for")
    };
    let ticket = Ticket::find(&here.state_dir(), &report::ticket_in(&said).map_err(invalid)?).ok_or_else(|| {
        Error::usage("the report's ticket was not given out here, or has been used")
            .hint("`git redteam brief` gives a brief and its ticket")
    })?;
    let Request { worktree, head, story, remote, to, since, options } = ticket.request.clone();
    let since = since.iter().map(ToString::to_string).collect();
    let named = SubjectOptions { head: Some(head.to_string()), remote, to, since, ..SubjectOptions::default() };
    let mut subject = Subject::resolve(Repo::open(&worktree)?, &named)?;
    subject.identity.story = story;
    if here.git_dir() != subject.gate.repo().git_dir() {
        subject.address.head = named.head;
        subject.name_the_ref();
    }
    let options: Options = serde_json::from_value(options).cannot("read the ticket")?;
    subject.gate.profile = options.profile;
    let cx = ReviewContext::new(&subject, options, notify)?;
    cx.dispatcher.caller.borrow_mut().handed_in = Some((ticket, said));
    Ok((cx, subject))
}

/// A report that the review never asked for was for a range that has changed since.
pub fn check_report_was_taken(cx: &ReviewContext<'_>) -> Result<()> {
    if cx.dispatcher.caller.borrow().handed_in.is_none() {
        return Ok(());
    }
    Err(Error::usage(
        "the report was not recorded: what is published, covered or configured has changed since its brief was written",
    )
    .hint("`git redteam brief` gives the brief that is wanted now, if any is"))
}
