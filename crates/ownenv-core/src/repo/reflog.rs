//! Reflogs, oldest entry first.

use std::io::ErrorKind;
use std::path::Path;

use jiff::Timestamp;

use super::{Repo, git};
use crate::Result;

/// The message for a branch that `restore` makes again. It was deleted because its own commits had landed.
pub(crate) const RESTORED: &str = "ownenv: restored";

pub(crate) struct Entry {
    /// Zeros in the entry that made the ref, and empty if it is not known.
    pub(crate) from: String,
    pub(crate) to: String,
    pub(crate) at: Option<Timestamp>,
    pub(crate) message: String,
}

impl Entry {
    /// Whether a commit was written here, and not just moved to.
    pub(crate) fn made_a_commit(&self) -> bool {
        let verb = self.message.split([' ', ':']).next().unwrap_or_default();
        self.message == RESTORED
            || matches!(verb, "commit" | "cherry-pick" | "revert" | "am") && !self.message.ends_with("fast-forward")
    }
}

/// `git_dir` is a worktree's own for `HEAD`, and the common one for a branch.
pub(crate) fn read(repo: &Repo, git_dir: &Path, name: &str) -> Result<Vec<Entry>> {
    let at = |seconds: &str| Timestamp::from_second(seconds.parse().ok()?).ok();
    if repo.common_dir.join("reftable").exists() {
        let log = git(git_dir).env("GIT_DIR", git_dir).args([
            "log",
            "--walk-reflogs",
            "--ignore-missing",
            "--date=unix",
            "--format=%H %gd %gs",
            name,
            "--",
        ]);
        let entry = |line: &str| {
            let (to, rest) = line.split_once(' ')?;
            let (seconds, message) = rest.split_once("@{")?.1.split_once("} ").unwrap_or_default();
            Some(Entry { from: String::new(), to: to.into(), at: at(seconds), message: message.into() })
        };
        return Ok(log.text()?.lines().rev().filter_map(entry).collect());
    }
    let bytes = match fs_err::read(git_dir.join("logs").join(name)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        bytes => bytes?,
    };
    let entry = |line: &str| {
        let (head, message) = line.split_once('\t').unwrap_or((line, ""));
        let mut words = head.split(' ');
        let (from, to) = (words.next()?.into(), words.next()?.into());
        Some(Entry { from, to, at: words.nth_back(1).and_then(at), message: message.into() })
    };
    Ok(String::from_utf8_lossy(&bytes).lines().filter_map(entry).collect())
}

pub(crate) fn of_branch(repo: &Repo, branch: &str) -> Result<Vec<Entry>> {
    read(repo, &repo.common_dir, &format!("refs/heads/{branch}"))
}
