//! A baseline for when git's directory is read-only, and so can take no further worktree.

use ownenv_base::{CommitId, Result};
use ownenv_git::{Record, Repo, program};
use tempfile::TempDir;

use crate::trees;

/// A clone in the temporary directory that borrows the repository's objects. It is deleted when this is dropped.
pub struct PrivateClone {
    /// The clone, which is its own primary checkout.
    pub repo: Repo,
    _dir: TempDir,
}

impl PrivateClone {
    /// Checks a commit out there, running no hook.
    pub fn check_out(original: &Repo, commit: &CommitId, record: &Record) -> Result<Self> {
        let dir = tempfile::Builder::new().prefix("ownenv-baseline-").tempdir()?;
        let clone =
            program::git(dir.path()).args(["clone", "--quiet", "--shared", "--no-checkout", "--template=", "--"]);
        clone.arg(&original.common_dir).arg("baseline").run()?;
        let root = dir.path().join("baseline");
        // A filter is a setting of the repository, and without it the files would come out as git stores them.
        for (key, value) in original.settings()?.under("filter.") {
            program::git(&root).args(["config", "--", &format!("filter.{key}"), &value]).run()?;
        }
        for name in
            ["git-crypt/keys", "info/exclude"].into_iter().filter(|name| original.common_dir.join(name).exists())
        {
            trees::duplicate(&original.common_dir.join(name), &root.join(".git").join(name))?;
        }
        program::git(&root)
            .args(["-c", "core.hooksPath=/dev/null", "checkout", "--quiet", "--detach", commit])
            .run()?;
        let repo = Repo::open(&root)?;
        Record::update(&repo, repo.current()?, |own| *own = record.clone())?;
        Ok(Self { repo, _dir: dir })
    }
}
