//! `prune`, `remove` and `restore`. They act on the audit's classifier alone, on facts gathered under the lock.

mod fault;
mod files;
mod refs;
mod remote;
mod removal;
mod restore;

use std::ffi::OsString;
use std::path::PathBuf;

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use remote::{RemoteBranches, delete_remote};
pub(crate) use removal::discard;
pub use restore::{KeptReport, RestoreReport, kept, restore};

pub(crate) use crate::audit::RemovalPermit;
use crate::audit::{self, Blocker, Class, Rebuildable, Subject};
use crate::journal::{self, Stage};
use crate::repo::Repo;
use crate::{Error, ErrorCode, Progress, Result, paths};

#[derive(Debug, Clone, Default)]
pub struct PruneOptions {
    /// All of them, if none is named.
    pub worktrees: Vec<OsString>,
    pub pull_request: Option<u64>,
    /// Otherwise it only plans.
    pub execute: bool,
    pub delete_remote: bool,
    /// As `remove` does: the named worktrees need not be finished.
    pub unfinished_too: bool,
    /// If the user has agreed to a plan, the paths in it. Nothing else is removed.
    pub agreed: Option<Vec<PathBuf>>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct PruneReport {
    pub dry_run: bool,
    pub entries: Vec<Entry>,
    /// The ids of removals that were older than `cleanup.keep`, and can no longer be undone.
    pub dropped: Vec<String>,
    /// How many removals and restores were cut short, and are not yet finished or undone.
    pub interrupted: usize,
    /// Why the forge or the remote did not answer.
    pub forge_error: Option<Error>,
    /// Where to go if the current directory was removed.
    #[serde(serialize_with = "paths::lossy_option")]
    pub go_to: Option<PathBuf>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Entry {
    #[serde(serialize_with = "paths::lossy")]
    pub path: PathBuf,
    pub branch: Option<String>,
    pub pr_number: Option<u64>,
    pub safe_to_remove_worktree: bool,
    pub safe_to_delete_remote: bool,
    pub block_reasons: Vec<Class>,
    pub blockers: Vec<Blocker>,
    /// The ignored paths that are saved, relative to the worktree.
    pub saves: Vec<String>,
    /// Whether the local branch goes, or went, too.
    pub deletes_branch: bool,
    pub removed: bool,
    pub remote_deleted: bool,
    pub restore_id: Option<String>,
    /// What went wrong while it was being removed.
    pub error: Option<Error>,
}

pub fn prune(repo: &Repo, options: &PruneOptions, progress: &dyn Progress) -> Result<PruneReport> {
    let _lock = options.execute.then(|| repo.lock_cleanup()).transpose()?;
    if let Some(stray) = repo.worktrees(&options.worktrees)?.into_iter().find(|it| !repo.checkouts.contains(it)) {
        let message = format!("git does not know {}: it was copied or moved by hand", stray.root.display());
        return Err(Error::new(ErrorCode::UnknownWorktree, message).fix("git worktree list"));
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
        settle(repo, progress);
    }
    let repo = &repo.reopen()?;
    let is_named = !options.worktrees.is_empty();
    let checkouts = match options.execute && is_named {
        true => repo.checkouts.iter().filter(|checkout| names.iter().any(|name| checkout.root == *name)).collect(),
        false => repo.worktrees(&names)?,
    };
    progress.step("looking at the worktrees");
    let gathered = audit::gather(repo, &checkouts, is_named || options.pull_request.is_some(), false)?;
    let subjects =
        gathered.subjects.iter().filter(|it| options.pull_request.is_none() || it.pull_request == options.pull_request);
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
            branch: subject.head.branch.clone(),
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
            Err(error) => (entry.error, entry.deletes_branch) = (Some(error), false),
        }
        if let (Some(tip), Some(branch), true) = (remote_tip, &entry.branch, entry.removed && options.delete_remote) {
            entry.error = delete_remote(repo, branch, tip).err();
            entry.remote_deleted = entry.error.is_none();
        }
        entry
    };
    let entries: Vec<_> = subjects.par_iter().map(handle).collect();

    let mut dropped = Vec::new();
    let is_old = |removal: &journal::Removal| {
        removal.stage == Stage::Done && gathered.settings.keep.after(removal.removed_at) < gathered.now
    };
    for mut removal in
        journal::all(repo).into_iter().flatten().filter(|it| options.execute && !options.unfinished_too && is_old(it))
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
        forge_error: gathered.forge_error.clone(),
        go_to,
    })
}

/// Finishes or undoes whatever was cut short. The caller holds the lock, so nobody else is at work on it.
fn settle(repo: &Repo, progress: &dyn Progress) {
    for mut removal in journal::unfinished(repo) {
        let outcome = match removal.stage {
            Stage::Begun => {
                removal::undo(repo, &mut removal).map(|note| note.unwrap_or("undid its interrupted removal".into()))
            }
            Stage::Saved => {
                removal::finish(repo, &mut removal).map(|_| format!("finished its interrupted removal, {}", removal.id))
            }
            Stage::Restoring | Stage::CheckedOut => {
                restore::finish(repo, &mut removal, progress).map(|()| "finished restoring it".into())
            }
            Stage::Done | Stage::Dropping => {
                removal::drop_kept(repo, &mut removal).map(|()| "dropped what was kept of it".into())
            }
        };
        progress.note(&format!("{}: {}", removal.path.display(), outcome.unwrap_or_else(|error| error.message)));
    }
}
