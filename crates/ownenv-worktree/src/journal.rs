//! The record of a removal: what went, what is kept of it, and how far the work has come.
//!
//! `removals/<id>/` holds `removal.json`, the saved `files`, the branch's `reflog`, and `git`, the worktree's private git directory.

use std::path::PathBuf;

use jiff::Timestamp;
use ownenv_base::paths::{self, Exact};
use ownenv_base::{BranchName, CommitId, Result};
use ownenv_git::Repo;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Nothing has been deleted. Cut short here, a removal is undone.
    Begun,
    /// All that matters is saved. Cut short here, a removal is finished.
    Saved,
    Done,
    /// The worktree is being rebuilt beside its place. Cut short here or later, a restore is finished.
    Restoring,
    /// Its tracked files are back.
    CheckedOut,
    /// What was kept is being deleted.
    Dropping,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Removal {
    pub id: String,
    pub stage: Stage,
    pub path: Exact,
    /// The name of its private git directory under `worktrees/`.
    pub git_dir: Exact,
    pub branch: Option<BranchName>,
    pub head: Option<CommitId>,
    pub deletes_branch: bool,
    /// The branch's settings, such as its upstream, by their last name.
    pub branch_settings: Vec<(String, String)>,
    /// Environments of its own that lie outside it.
    pub environments: Vec<Exact>,
    /// Untracked paths that are deleted without being saved.
    pub rebuildable: Vec<Exact>,
    /// By the file system's clock. A file that has changed since was not checked, and is saved.
    pub checked_at: (i64, i64),
    pub removed_at: Timestamp,
}

impl Removal {
    pub fn dir(&self, repo: &Repo) -> PathBuf {
        repo.store.path("removals").join(&self.id)
    }

    /// Where the worktree lies while it is taken apart or put together.
    pub fn aside(&self) -> PathBuf {
        self.path.with_file_name(format!(".ownenv-{}", self.id))
    }

    pub fn private_git_dir(&self, repo: &Repo) -> PathBuf {
        repo.common_dir.join("worktrees").join(&*self.git_dir)
    }

    pub fn rescue_prefix(&self) -> String {
        format!("refs/ownenv/rescue/{}", self.id)
    }

    pub fn advance(&mut self, repo: &Repo, stage: Stage) -> Result<()> {
        repo.store.write_durably(&file_name(&self.id), &Self { stage, ..self.clone() })?;
        self.stage = stage;
        Ok(())
    }
}

fn file_name(id: &str) -> String {
    format!("removals/{id}/removal.json")
}

/// Every removal, oldest first. One whose record is damaged is an error, and its files are left alone.
pub fn all(repo: &Repo) -> Result<Vec<Result<Removal>>> {
    let ids = paths::entries(&repo.store.path("removals"))?
        .into_iter()
        .filter_map(|entry| entry.file_name().into_string().ok());
    let mut all: Vec<Result<Removal>> = ids.filter_map(|id| repo.store.read(&file_name(&id)).transpose()).collect();
    all.sort_by_key(|removal| removal.as_ref().ok().map(|removal| removal.removed_at));
    Ok(all)
}

pub fn unfinished(repo: &Repo) -> Result<Vec<Removal>> {
    Ok(all(repo)?.into_iter().flatten().filter(|removal| removal.stage != Stage::Done).collect())
}
