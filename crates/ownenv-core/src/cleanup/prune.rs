//! `prune` and `remove`: removes the worktrees for which the policy gives a permit.

use std::ffi::OsString;
use std::path::PathBuf;

use ownenv_base::{Error, ErrorCode, Progress, paths, remedy};
use ownenv_worktree::gather::{self, Subject};
use ownenv_worktree::journal::{self, Stage};
use ownenv_worktree::policy::{Blocker, Class, RemovalPermit};
use ownenv_worktree::rebuildable::Rebuildable;
use ownenv_worktree::remote_branches::{self, RemoteBranches};
use ownenv_worktree::{removal, settle};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use crate::audit;

/// What `prune` or `remove` is asked.
#[derive(Debug, Clone, Default)]
pub struct PruneOptions {
    /// All of them, if none is named.
    pub worktrees: Vec<OsString>,
    /// Only the worktrees of this pull request.
    pub pull_request: Option<u64>,
    /// Otherwise it only plans.
    pub execute: bool,
    /// Delete a branch on the remote too, where its tip is proven to have landed.
    pub delete_remote: bool,
    /// As `remove` does: the named worktrees need not be finished.
    pub unfinished_too: bool,
    /// If the user has agreed to a plan, the paths in it. Nothing else is removed.
    pub agreed: Option<Vec<PathBuf>>,
}

/// The document of `prune` and `remove`.
#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct PruneReport {
    /// It is only a plan.
    pub dry_run: bool,
    /// One for each worktree that was considered.
    pub entries: Vec<Entry>,
    /// The ids of removals that were older than `cleanup.keep`, and can no longer be undone.
    pub dropped: Vec<String>,
    /// How many removals and restores were cut short, and are not yet finished or undone.
    pub interrupted: usize,
    /// Why the forge or the remote did not answer.
    pub forge_error: Option<crate::Error>,
    /// Where to go if the current directory was removed.
    #[serde(serialize_with = "paths::lossy_option")]
    pub go_to: Option<PathBuf>,
}

/// What is, or was, to become of one worktree.
#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Entry {
    /// The root of the worktree.
    #[serde(serialize_with = "paths::lossy")]
    pub path: PathBuf,
    /// Null if HEAD is detached.
    pub branch: Option<String>,
    /// The pull request that it belongs to.
    pub pr_number: Option<u64>,
    /// Nothing blocks its removal.
    pub safe_to_remove_worktree: bool,
    /// The tip of its branch on the remote is proven to have landed.
    pub safe_to_delete_remote: bool,
    /// The classes of all that blocks its removal.
    pub block_reasons: Vec<Class>,
    /// All that blocks its removal, with what to type.
    pub blockers: Vec<Blocker>,
    /// The ignored paths that are saved, relative to the worktree.
    pub saves: Vec<String>,
    /// Whether the local branch goes, or went, too.
    pub deletes_branch: bool,
    /// It has been removed.
    pub removed: bool,
    /// Its branch on the remote has been deleted.
    pub remote_deleted: bool,
    /// What `restore` takes to undo the removal.
    pub restore_id: Option<String>,
    /// What went wrong while it was being removed.
    pub error: Option<crate::Error>,
}

/// Plans the removal of worktrees, and carries it out if the options say so.
pub fn prune(repo: &crate::Repo, options: &PruneOptions, progress: &dyn Progress) -> crate::Result<PruneReport> {
    let repo = &repo.0;
    let _lock = options.execute.then(|| repo.lock_cleanup()).transpose()?;
    if let Some(stray) =
        repo.worktrees(&options.worktrees)?.into_iter().find(|checkout| !repo.checkouts.contains(checkout))
    {
        let message = format!("git does not know {}: it was copied or moved by hand", stray.root.display());
        return Err(Error::new(ErrorCode::UnknownWorktree, message).fix(remedy!["git", "worktree", "list"]).into());
    }
    let mut names = options.worktrees.clone();
    if options.execute {
        // By path from here on: settling may finish the very removal that is asked for.
        names = repo
            .worktrees(&names)?
            .iter()
            .filter(|_| !names.is_empty())
            .map(|checkout| checkout.root.clone().into())
            .collect();
        settle::settle(repo, progress)?;
    }
    let repo = &repo.reopen()?;
    let is_named = !options.worktrees.is_empty();
    let checkouts = match options.execute && is_named {
        true => repo.checkouts.iter().filter(|checkout| names.iter().any(|name| checkout.root == *name)).collect(),
        false => repo.worktrees(&names)?,
    };
    progress.step("looking at the worktrees");
    let gathered = gather::gather(repo, &checkouts, is_named || options.pull_request.is_some(), false)?;
    let subjects = gathered
        .subjects
        .iter()
        .filter(|subject| options.pull_request.is_none() || subject.pull_request == options.pull_request);
    let subjects: Vec<_> = subjects.collect();
    if let (Some(number), [], None) = (options.pull_request, &subjects[..], &gathered.forge_error) {
        progress.note(&format!("no worktree belongs to pull request {number}"));
    }
    let rebuildable = Rebuildable::new(repo, &gathered.settings);
    let remote = RemoteBranches::read(repo, &gathered, &subjects);
    let go_to = repo.control().map_or(repo.common_dir.clone(), |control| control.root.clone());

    let handle = |subject: &&Subject| {
        let (facts, root) = (&subject.facts, &subject.facts.checkout.root);
        let permit = RemovalPermit::grant(facts, gathered.settings.ttl, gathered.now, options.unfinished_too);
        let blockers = permit.as_ref().err().cloned().unwrap_or_default();
        let is_finished = RemovalPermit::grant(facts, gathered.settings.ttl, gathered.now, false).is_ok();
        let is_needed = facts.pulls.as_ref().map_or(true, |pulls| !pulls.open.is_empty());
        let is_spare = matches!(facts.landed, Ok(Some(_)))
            || subject.is_review_copy && matches!(facts.is_held_elsewhere, Ok(true));
        let remote_tip = remote.proven_tip(subject).filter(|_| is_finished);
        let mut entry = Entry {
            path: root.clone(),
            branch: subject.head.branch.clone().map(Into::into),
            pr_number: subject.pull_request,
            safe_to_remove_worktree: permit.is_ok(),
            safe_to_delete_remote: remote_tip.is_some(),
            block_reasons: audit::reasons(&blockers),
            blockers,
            saves: subject.to_save.iter().filter(|_| permit.is_ok()).map(|path| path.display().to_string()).collect(),
            deletes_branch: permit.is_ok() && is_spare && !is_needed,
            removed: false,
            remote_deleted: false,
            restore_id: None,
            error: None,
        };
        let is_agreed = options.execute && options.agreed.as_ref().is_none_or(|agreed| agreed.contains(root));
        let Some(permit) = permit.ok().filter(|_| is_agreed) else { return entry };
        progress.step(&format!("removing {}", root.display()));
        let is_named = is_named || options.pull_request.is_some();
        let job = removal::Job {
            repo,
            permit,
            subject,
            rebuildable: &rebuildable,
            deletes_branch: entry.deletes_branch,
            is_named,
        };
        match job.remove() {
            Ok(removed) => {
                (entry.removed, entry.restore_id, entry.deletes_branch) =
                    (true, Some(removed.id), removed.deleted_branch)
            }
            Err(error) => (entry.error, entry.deletes_branch) = (Some(error.into()), false),
        }
        if let (Some(tip), Some(branch), true) =
            (remote_tip, &subject.head.branch, entry.removed && options.delete_remote)
        {
            entry.error = remote_branches::delete_remote(repo, branch, tip).err().map(Into::into);
            entry.remote_deleted = entry.error.is_none();
        }
        entry
    };
    let entries: Vec<_> = subjects.par_iter().map(handle).collect();

    let mut dropped = Vec::new();
    let is_old = |removal: &journal::Removal| {
        removal.stage == Stage::Done && gathered.settings.keep.after(removal.removed_at) < gathered.now
    };
    for mut removal in journal::all(repo)?
        .into_iter()
        .flatten()
        .filter(|removal| options.execute && !options.unfinished_too && is_old(removal))
    {
        match removal::drop_kept(repo, &mut removal) {
            Ok(()) => dropped.push(removal.id),
            Err(error) => progress.note(&error.message),
        }
    }
    let go_to = entries.iter().any(|entry| entry.removed && repo.cwd.starts_with(&entry.path)).then_some(go_to);
    Ok(PruneReport {
        dry_run: !options.execute,
        entries,
        dropped,
        interrupted: gathered.interrupted.len(),
        forge_error: gathered.forge_error.clone().map(Into::into),
        go_to,
    })
}
