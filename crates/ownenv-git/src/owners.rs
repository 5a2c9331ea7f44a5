//! Whose file is it? A checkout is a worktree of this repository, or another clone that shares its root commit.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use ownenv_base::process::Cmd;
use ownenv_base::{Error, Result, paths, store};
use serde::{Deserialize, Serialize};

use crate::checkout::Checkout;
use crate::repo::{Owner, Repo};
use crate::{layout, program};

/// What was found out about another repository.
#[derive(Serialize, Deserialize)]
struct Answer {
    /// Changes when either repository gains commits.
    stamp: String,
    is_clone: bool,
}

/// Whether a directory lies in a tool's own storage, such as uv's cache or cargo's git checkouts.
pub fn is_tool_cache(dir: &Path) -> bool {
    dir.ancestors().skip(1).any(|above| {
        matches!(paths::name(above), "pre-commit" | "prek" | "pipx" | "hatch")
            || above.ends_with("uv/tools")
            || above.join("CACHEDIR.TAG").exists()
    })
}

impl Repo {
    /// The checkout other than `own` that a path leads into.
    pub fn foreign_owner(&self, path: &Path, own: &Checkout) -> Option<PathBuf> {
        let real = paths::resolve(path);
        match self.owner(&real) {
            Some(Owner::Checkout(root)) => (*root != own.root).then(|| root.clone()),
            Some(Owner::Git) => None,
            None => {
                real.ancestors().find(|dir| dir.join(".git").exists()).filter(|dir| self.is_clone(dir)).map(Into::into)
            }
        }
    }

    /// Whether the repository at `root`, which is no known worktree, is a checkout of the same project.
    pub fn is_clone(&self, root: &Path) -> bool {
        let mut known = self.clones.lock().expect("no holder panics");
        *known.entry(root.into()).or_insert_with(|| {
            layout::git_dir_of(root).is_some_and(|dir| !is_tool_cache(root) && self.shares_history_cached(&dir))
        })
    }

    fn shares_history_cached(&self, git_dir: &Path) -> bool {
        // The same few others, such as pyenv's or Homebrew's own repository, turn up in every run.
        let theirs = layout::common_dir(git_dir);
        let stamp = |path: PathBuf| path.metadata().map(|meta| (meta.ino(), meta.mtime(), meta.mtime_nsec())).ok();
        let stamps = [&theirs, &self.common_dir].map(|dir| stamp(dir.join("objects/pack")));
        let stamp = format!("{stamps:?} {:?}", stamp(git_dir.into()));
        let name = format!("cache/clones/{}.json", store::digest([git_dir.as_os_str().as_encoded_bytes()]));
        if let Ok(Some(Answer { stamp: then, is_clone })) = self.store.read(&name)
            && then == stamp
        {
            return is_clone;
        }
        // A repository that git will not read, such as another user's, shares nothing that can be shown.
        let Ok(is_clone) = self.shares_history(git_dir) else { return false };
        let _ = self.store.write(&name, &Answer { stamp, is_clone });
        self.store.trim("cache/clones", 200);
        is_clone
    }

    fn shares_history(&self, git_dir: &Path) -> Result<bool> {
        let ours = || self.git().env("GIT_NO_LAZY_FETCH", "1");
        let theirs = || program::git(git_dir).env("GIT_DIR", git_dir).env("GIT_NO_LAZY_FETCH", "1");
        let has_any = |git: Cmd, commits: String| {
            let found = git.args(["cat-file", "--batch-check=%(objecttype)"]).input(commits + "\n").text()?;
            Ok::<_, Error>(found.lines().any(|line| line == "commit"))
        };
        let roots = ours().args(["rev-list", "--max-parents=0", "--first-parent", "--branches"]).text()?;
        // A shallow clone lacks the root commit, but its own oldest commits are among ours.
        let shallow = std::fs::read_to_string(layout::common_dir(git_dir).join("shallow"));
        Ok(has_any(theirs(), roots)? || shallow.map_or(Ok(false), |commits| has_any(ours(), commits))?)
    }
}
