//! `audit`: gather facts, and put them to one pure classifier. Nothing here, or reached from here, deletes.

mod gather;
pub(crate) mod hazards;
mod ownership;
mod policy;
pub(crate) mod processes;
mod rebuildable;
mod survey;

use std::path::PathBuf;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

pub(crate) use gather::{Gathered, Subject, gather, policy_of, trees_of};
pub(crate) use policy::RemovalPermit;
pub use policy::{Blocker, Class};
pub(crate) use rebuildable::Rebuildable;
pub(crate) use survey::survey;

use crate::landed::Proof;
use crate::record::Kind;
use crate::repo::Repo;
use crate::{Error, Result, paths};

#[derive(Debug, Default)]
pub struct AuditOptions {
    /// Report only the worktrees of this pull request.
    pub pull_request: Option<u64>,
    pub offline: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct AuditReport {
    pub worktrees: Vec<Row>,
    /// Processes of other users, which could not be looked into. They block nothing.
    pub uninspected_processes: usize,
    /// Why the forge or the remote did not answer.
    pub forge_error: Option<Error>,
    /// The ids of removals and restores that were cut short. The next `prune`, `remove` or `restore` settles them.
    pub interrupted: Vec<String>,
}

/// A fact that could not be read is null.
#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Row {
    #[serde(serialize_with = "paths::lossy")]
    pub path: PathBuf,
    pub branch: Option<String>,
    pub head_sha: Option<String>,
    pub workflow_type: Option<Kind>,
    pub issue_number: Option<u64>,
    pub pr_number: Option<u64>,
    pub classification: Class,
    pub removable: bool,
    pub block_reasons: Vec<Class>,
    pub blockers: Vec<Blocker>,
    pub landed_by: Option<Proof>,
    pub dirty: Option<bool>,
    pub has_open_pr: Option<bool>,
    pub has_active_lease: Option<bool>,
    pub has_active_issue_lock: Option<bool>,
    pub has_live_process: Option<bool>,
    pub is_protected: Option<bool>,
    #[schemars(with = "Option<String>")]
    pub last_used_at: Option<Timestamp>,
    pub ttl_expired: Option<bool>,
}

pub fn audit(repo: &Repo, options: &AuditOptions) -> Result<AuditReport> {
    let gathered = gather(repo, &repo.checkouts.iter().collect::<Vec<_>>(), false, options.offline)?;
    let subjects =
        gathered.subjects.iter().filter(|it| options.pull_request.is_none() || it.pull_request == options.pull_request);
    Ok(AuditReport {
        worktrees: subjects.map(|subject| row(subject, &gathered)).collect(),
        uninspected_processes: gathered.uninspected_processes,
        interrupted: gathered.interrupted.iter().map(|removal| removal.id.clone()).collect(),
        forge_error: gathered.forge_error,
    })
}

pub(crate) fn reasons(blockers: &[Blocker]) -> Vec<Class> {
    let mut reasons: Vec<_> = blockers.iter().map(|blocker| blocker.code).collect();
    reasons.dedup();
    reasons
}

fn row(subject: &Subject, gathered: &Gathered) -> Row {
    let (facts, ttl) = (&subject.facts, gathered.settings.ttl);
    let blockers = policy::classify(facts, ttl, gathered.now);
    Row {
        path: facts.checkout.root.clone(),
        branch: subject.head.branch.clone(),
        head_sha: subject.head.commit.clone(),
        workflow_type: facts.kind.clone().ok(),
        issue_number: subject.issue,
        pr_number: subject.pull_request,
        classification: blockers.first().map_or(Class::CleanStaleRemovable, |blocker| blocker.code),
        removable: blockers.is_empty(),
        block_reasons: reasons(&blockers),
        blockers,
        landed_by: facts.landed.clone().ok().flatten(),
        dirty: facts.changes.as_ref().ok().map(|changes| !changes.is_empty()),
        has_open_pr: facts.pulls.as_ref().ok().map(|pulls| !pulls.open.is_empty()),
        has_active_lease: facts.lease.as_ref().ok().map(Option::is_some),
        has_active_issue_lock: facts.issue_lock.as_ref().ok().map(Option::is_some),
        has_live_process: facts.holders.as_ref().ok().map(|holders| !holders.is_empty()),
        is_protected: facts.protection.as_ref().ok().map(Option::is_some),
        last_used_at: facts.last_used_at,
        ttl_expired: facts.ttl_expired(ttl, gathered.now),
    }
}
