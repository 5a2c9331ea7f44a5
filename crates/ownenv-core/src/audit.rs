//! `audit`: gather facts, and put them to one pure classifier. Nothing here, or reached from here, deletes.

use std::path::PathBuf;

use jiff::Timestamp;
use ownenv_base::{paths, threads};
use ownenv_git::Kind;
use ownenv_git::landed::Proof;
use ownenv_worktree::gather::{self, Gathered, Surveyed};
use ownenv_worktree::policy;
use schemars::JsonSchema;
use serde::Serialize;

pub use ownenv_worktree::policy::{Blocker, Class};

/// What `audit` is asked.
#[derive(Debug, Default)]
pub struct AuditOptions {
    /// Report only the worktrees of this pull request.
    pub pull_request: Option<u64>,
    /// Ask neither the forge nor the remote.
    pub offline: bool,
}

/// What `audit` answers.
#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct AuditReport {
    /// One row for each worktree.
    pub worktrees: Vec<Row>,
    /// Processes of other users, which could not be looked into. They block nothing.
    pub uninspected_processes: usize,
    /// Why the forge or the remote did not answer.
    pub forge_error: Option<crate::Error>,
    /// The ids of removals and restores that were cut short. The next `prune`, `remove` or `restore` settles them.
    pub interrupted: Vec<String>,
}

/// A fact that could not be read is null.
#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Row {
    /// The worktree's directory.
    #[serde(serialize_with = "paths::lossy")]
    pub path: PathBuf,
    /// Null if its head is detached.
    pub branch: Option<String>,
    /// The commit that it has checked out.
    pub head_sha: Option<String>,
    /// What it is for.
    pub workflow_type: Option<Kind>,
    /// From `new --issue`, or from `issue-N` in the name of its branch or directory.
    pub issue_number: Option<u64>,
    /// The pull request that it belongs to.
    pub pr_number: Option<u64>,
    /// The first class that applies.
    pub classification: Class,
    /// Whether `prune` would remove it.
    pub removable: bool,
    /// Every class that keeps it.
    pub block_reasons: Vec<Class>,
    /// Each reason for which it stays, with its remedy.
    pub blockers: Vec<Blocker>,
    /// The proof that its head is in a base branch.
    pub landed_by: Option<Proof>,
    /// It has uncommitted changes.
    pub dirty: Option<bool>,
    /// An open pull request is from, or onto, its branch.
    pub has_open_pr: Option<bool>,
    /// It is leased.
    pub has_active_lease: Option<bool>,
    /// Its issue is locked.
    pub has_active_issue_lock: Option<bool>,
    /// A process uses it.
    pub has_live_process: Option<bool>,
    /// It is locked in git, or `cleanup.protect` matches its branch.
    pub is_protected: Option<bool>,
    /// The latest of ownenv's record, HEAD's reflog and the worktree's making.
    #[schemars(with = "Option<String>")]
    pub last_used_at: Option<Timestamp>,
    /// That is longer ago than `cleanup.ttl`.
    pub ttl_expired: Option<bool>,
}

/// Classifies every worktree.
pub fn audit(repo: &crate::Repo, options: &AuditOptions) -> crate::Result<AuditReport> {
    let repo = &repo.0;
    threads::prepare_pool();
    let gathered = gather::gather(repo, &repo.checkouts.iter().collect::<Vec<_>>(), false, options.offline)?;
    let worktrees = gathered
        .worktrees
        .iter()
        .filter(|worktree| options.pull_request.is_none() || worktree.pull_request == options.pull_request);
    Ok(AuditReport {
        worktrees: worktrees.map(|worktree| row(worktree, &gathered)).collect(),
        uninspected_processes: gathered.uninspected_processes,
        interrupted: gathered.interrupted.iter().map(|removal| removal.id.clone()).collect(),
        forge_error: gathered.forge_error.map(Into::into),
    })
}

pub(crate) fn reasons(blockers: &[Blocker]) -> Vec<Class> {
    let mut reasons: Vec<_> = blockers.iter().map(|blocker| blocker.code).collect();
    reasons.dedup();
    reasons
}

fn row(worktree: &Surveyed, gathered: &Gathered) -> Row {
    let (facts, ttl) = (&worktree.facts, gathered.settings.ttl);
    let blockers = policy::classify(facts, ttl, gathered.now);
    Row {
        path: facts.checkout.root.clone(),
        branch: facts.head.branch.clone().map(Into::into),
        head_sha: facts.head.commit.clone().map(Into::into),
        workflow_type: facts.kind.clone().ok(),
        issue_number: worktree.issue,
        pr_number: worktree.pull_request,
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
