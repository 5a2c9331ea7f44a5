//! The record of a removal: what went, what is kept of it, and how far the work has come.
//!
//! `removals/<id>/` holds `removal.json`, the saved `files`, the branch's `reflog`, and `git`, the worktree's private git directory.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::paths::{self, Exact};
use crate::repo::Repo;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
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
pub(crate) struct Removal {
    pub(crate) id: String,
    pub(crate) stage: Stage,
    pub(crate) path: Exact,
    /// The name of its private git directory under `worktrees/`.
    pub(crate) git_dir: Exact,
    pub(crate) branch: Option<String>,
    pub(crate) head: Option<String>,
    pub(crate) deletes_branch: bool,
    /// The branch's settings, such as its upstream, by their last name.
    pub(crate) branch_settings: Vec<(String, String)>,
    /// Environments of its own that lie outside it.
    pub(crate) environments: Vec<Exact>,
    /// Untracked paths that are deleted without being saved.
    pub(crate) rebuildable: Vec<Exact>,
    /// By the file system's clock. A file that has changed since was not checked, and is saved.
    pub(crate) checked_at: (i64, i64),
    pub(crate) removed_at: Timestamp,
}

impl Removal {
    pub(crate) fn dir(&self, repo: &Repo) -> PathBuf {
        repo.store.path("removals").join(&self.id)
    }

    /// Where the worktree lies while it is taken apart or put together.
    pub(crate) fn aside(&self) -> PathBuf {
        self.path.with_file_name(format!(".ownenv-{}", self.id))
    }

    pub(crate) fn private_git_dir(&self, repo: &Repo) -> PathBuf {
        repo.common_dir.join("worktrees").join(&*self.git_dir)
    }

    pub(crate) fn rescue_prefix(&self) -> String {
        format!("refs/ownenv/rescue/{}", self.id)
    }

    pub(crate) fn advance(&mut self, repo: &Repo, stage: Stage) -> Result<()> {
        repo.store.write_durably(&file_name(&self.id), &Self { stage, ..self.clone() })?;
        self.stage = stage;
        Ok(())
    }
}

fn file_name(id: &str) -> String {
    format!("removals/{id}/removal.json")
}

/// Every removal, oldest first. One whose record is damaged is an error, and its files are left alone.
pub(crate) fn all(repo: &Repo) -> Vec<Result<Removal>> {
    let ids = paths::entries(&repo.store.path("removals")).filter_map(|entry| entry.file_name().into_string().ok());
    let mut all: Vec<Result<Removal>> = ids.filter_map(|id| repo.store.read(&file_name(&id)).transpose()).collect();
    all.sort_by_key(|removal| removal.as_ref().ok().map(|removal| removal.removed_at));
    all
}

pub(crate) fn unfinished(repo: &Repo) -> Vec<Removal> {
    all(repo).into_iter().flatten().filter(|removal| removal.stage != Stage::Done).collect()
}
