//! `restore`: lists the removals that can be undone, and undoes one.

use std::path::PathBuf;

use jiff::Timestamp;
use ownenv_base::{Error, ErrorCode, Progress, Remedy, paths, remedy, text};
use ownenv_worktree::journal::{self, Removal, Stage};
use ownenv_worktree::{cleanup_settings, removal};
use schemars::JsonSchema;
use serde::Serialize;

/// A removal that can be undone.
#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Kept {
    /// What `restore` takes.
    pub id: String,
    /// Where the worktree was.
    #[serde(serialize_with = "paths::lossy")]
    pub path: PathBuf,
    /// Null if its head was detached.
    pub branch: Option<String>,
    /// The commit that it had checked out.
    pub head_sha: Option<String>,
    /// Of what the store holds for it, in bytes.
    pub size: u64,
    /// When it was removed.
    #[schemars(with = "String")]
    pub removed_at: Timestamp,
    /// When a `prune` may drop it.
    #[schemars(with = "String")]
    pub expires_at: Timestamp,
}

/// What `restore --list` answers.
#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct KeptReport {
    /// Oldest first.
    pub removals: Vec<Kept>,
}

/// What `restore` answers.
#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct RestoreReport {
    /// The removal that was undone.
    pub id: String,
    /// Where the worktree is.
    #[serde(serialize_with = "paths::lossy")]
    pub worktree: PathBuf,
    /// The branch that it was removed with.
    pub branch: Option<String>,
    /// The command that rebuilds its environments.
    pub remedy: String,
}

/// Lists the removals that can be undone.
pub fn kept(repo: &crate::Repo, progress: &dyn Progress) -> crate::Result<KeptReport> {
    let repo = &repo.0;
    let keep = cleanup_settings::load(repo)?.keep;
    let readable = journal::all(repo)?
        .into_iter()
        .filter_map(|removal| removal.inspect_err(|error| progress.note(&error.message)).ok());
    let describe = |removal: Removal| Kept {
        size: removal.size(repo),
        expires_at: keep.after(removal.removed_at),
        removed_at: removal.removed_at,
        path: removal.path.0,
        branch: removal.branch.map(Into::into),
        head_sha: removal.head.map(Into::into),
        id: removal.id,
    };
    Ok(KeptReport {
        removals: readable
            .filter(|removal| !matches!(removal.stage, Stage::Begun | Stage::Dropping))
            .map(describe)
            .collect(),
    })
}

/// `name` is an id, a branch or a path. The latest removal that it fits is undone, or with no name the latest of all.
pub fn restore(repo: &crate::Repo, name: Option<&str>, progress: &dyn Progress) -> crate::Result<RestoreReport> {
    let repo = &repo.0;
    let _lock = repo.lock_cleanup()?;
    // With no name, the user means what they removed, and not a baseline that a `diff` has cleared away since.
    let fits = |removal: &Removal| name.map_or(!removal.is_scaffold, |name| removal.is_named(repo, name.as_ref()));
    let report = |removal: Removal| {
        let remedy = Remedy::sync(&removal.path).to_string();
        RestoreReport { id: removal.id, worktree: removal.path.0, branch: removal.branch.map(Into::into), remedy }
    };
    // Settling an interrupted removal or restore may bring the worktree back by itself.
    let interrupted = journal::unfinished(repo)?.into_iter().rfind(fits).map(|removal| removal.id);
    if let Some(settled) =
        removal::settle(repo, progress)?.into_iter().find(|one| Some(&one.removal.id) == interrupted.as_ref())
    {
        if let Some(error) = settled.error {
            return Err(error.into());
        }
        if settled.back.is_some() {
            settled.note_restored(repo)?;
            return Ok(report(settled.removal));
        }
    }
    let is_meant = |removal: &Removal| removal.stage == Stage::Done && fits(removal);
    let mut kept = journal::all(repo)?.into_iter().flatten().rfind(is_meant).ok_or_else(|| {
        let which = name.map_or(String::new(), |name| format!(" of {}", text::quote(name)));
        Error::new(ErrorCode::UnknownWorktree, format!("no removal{which} is kept"))
            .fix(remedy!["ownenv", "restore", "--list"])
    })?;
    removal::restore(&repo.reopen()?, &mut kept, progress)?;
    Ok(report(kept))
}
