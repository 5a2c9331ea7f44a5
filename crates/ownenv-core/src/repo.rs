//! The repository that every command is given.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use ownenv_base::paths;
use ownenv_git::Checkout;

/// A repository as it was when it was opened, seen from one directory.
pub struct Repo(pub(crate) ownenv_git::Repo);

impl Repo {
    /// Opens the repository that holds `dir`. `GIT_DIR` and its kind are ignored: a git hook sets them to a checkout
    /// that need not be this one.
    pub fn open(dir: &Path) -> crate::Result<Self> {
        Ok(Self(ownenv_git::Repo::open(dir)?))
    }

    /// Git's directory that all worktrees share. Two directories belong to one repository if this is the same.
    pub fn common_dir(&self) -> &Path {
        &self.0.common_dir
    }

    /// The root of the current worktree.
    pub fn root(&self) -> crate::Result<&Path> {
        Ok(&self.0.current()?.root)
    }

    /// Whether the current worktree is a linked one.
    pub fn is_linked(&self) -> bool {
        self.0.current().is_ok_and(|current| !current.is_primary)
    }

    /// Whether the primary checkout is on this branch.
    pub fn is_primary_branch(&self, branch: &str) -> bool {
        self.0.primary().and_then(Checkout::branch).as_deref() == Some(branch)
    }

    /// Where git looks for hooks.
    pub fn hooks_dir(&self) -> crate::Result<PathBuf> {
        let answer = self.0.git_here().args(["rev-parse", "--path-format=absolute", "--git-path", "hooks"]).stdout()?;
        Ok(paths::from_bytes(answer.strip_suffix(b"\n").unwrap_or(&answer)).into())
    }

    /// Whether the user's or the system's settings send git to one directory of hooks for every repository.
    #[doc(hidden)]
    pub fn shares_hooks(&self) -> crate::Result<bool> {
        let answer = self.0.git_here().args(["config", "--show-scope", "--type=path", "core.hooksPath"]).answer()?;
        Ok(answer.is_some_and(|line| line.starts_with("global\t/") || line.starts_with("system\t/")))
    }

    /// What can stand for a worktree on the command line: its branch, or else its path.
    pub fn worktree_names(&self) -> Vec<OsString> {
        let name = |checkout: &Checkout| {
            checkout.branch().map_or_else(|| checkout.root.clone().into(), |branch| OsString::from(&branch))
        };
        self.0.checkouts.iter().map(name).collect()
    }
}
