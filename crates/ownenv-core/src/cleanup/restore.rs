//! `restore`: lists the removals that can be undone, and undoes one.

use std::path::PathBuf;

use jiff::Timestamp;
use ownenv_base::{Error, ErrorCode, Progress, Remedy, paths, remedy, text};
use ownenv_git::layout;
use ownenv_worktree::journal::{self, Removal, Stage};
use ownenv_worktree::{fault, gather, restore, settle, trees};
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Kept {
    pub id: String,
    #[serde(serialize_with = "paths::lossy")]
    pub path: PathBuf,
    pub branch: Option<String>,
    pub head_sha: Option<String>,
    /// Of what the store holds for it, in bytes.
    pub size: u64,
    #[schemars(with = "String")]
    pub removed_at: Timestamp,
    /// When a `prune` may drop it.
    #[schemars(with = "String")]
    pub expires_at: Timestamp,
}

/// The document of `restore --list`.
#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct KeptReport {
    /// Oldest first.
    pub removals: Vec<Kept>,
}

/// The document of `restore`.
#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct RestoreReport {
    /// The removal that was undone.
    pub id: String,
    /// The root of the worktree.
    #[serde(serialize_with = "paths::lossy")]
    pub worktree: PathBuf,
    /// Null if HEAD is detached.
    pub branch: Option<String>,
    /// The command that rebuilds its environments.
    pub remedy: String,
}

/// The removals that can be undone.
pub fn kept(repo: &crate::Repo, progress: &dyn Progress) -> crate::Result<KeptReport> {
    let repo = &repo.0;
    let keep = gather::policy_of(repo)?.keep;
    let readable = journal::all(repo)?
        .into_iter()
        .filter_map(|removal| removal.inspect_err(|error| progress.note(&error.message)).ok());
    let describe = |removal: Removal| Kept {
        size: ["files", "git"].iter().map(|part| trees::size(&removal.dir(repo).join(part))).sum(),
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
    let fits = |removal: &Removal| {
        name.is_none_or(|name| {
            removal.id == name
                || removal.branch.as_deref() == Some(name)
                || *removal.path == *paths::resolve(&repo.cwd.join(name))
        })
    };
    let report = |removal: Removal| {
        let remedy = Remedy::sync(&removal.path).to_string();
        RestoreReport { id: removal.id, worktree: removal.path.0, branch: removal.branch.map(Into::into), remedy }
    };
    // Settling an interrupted removal or restore may bring the worktree back by itself.
    let is_coming_back =
        |removal: &Removal| matches!(removal.stage, Stage::Begun | Stage::Restoring | Stage::CheckedOut);
    let coming_back = journal::unfinished(repo)?.into_iter().rfind(|removal| fits(removal) && is_coming_back(removal));
    settle::settle(repo, progress)?;
    if let Some(removal) = coming_back.filter(|removal| layout::git_dir_of(&removal.path).is_some()) {
        return Ok(report(removal));
    }
    let mut removal = journal::all(repo)?.into_iter().flatten().rfind(fits).ok_or_else(|| {
        let which = name.map_or(String::new(), |name| format!(" of {}", text::quote(name)));
        Error::new(ErrorCode::UnknownWorktree, format!("no removal{which} is kept"))
            .fix(remedy!["ownenv", "restore", "--list"])
    })?;
    let repo = &repo.reopen()?;
    restore::require_room(repo, &removal)?;
    if removal.stage != Stage::Done {
        return Err(Error::new(
            ErrorCode::Io,
            format!("the removal {} is half done, and could not be settled", removal.id),
        )
        .fix(remedy!["ownenv", "prune", "--yes"])
        .into());
    }
    progress.step(&format!("restoring {}", removal.path.display()));
    fault::step("restore")?;
    removal.advance(repo, Stage::Restoring)?;
    restore::finish(repo, &mut removal, progress)?;
    Ok(report(removal))
}
