//! States of a worktree in which it must not be removed, however finished its branch is.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ownenv_base::{Result, paths, remedy};
use ownenv_git::{Checkout, Owner, Repo, nested, program};

use crate::mounts;
use crate::policy::Obstacle;

/// The files by which git knows of an operation that is under way, and the command that gives it up.
const UNDER_WAY: [(&str, &str, &[&str]); 8] = [
    ("rebase-merge", "a rebase", &["rebase", "--abort"]),
    ("rebase-apply", "a rebase or `git am`", &["status"]),
    ("MERGE_HEAD", "a merge", &["merge", "--abort"]),
    ("CHERRY_PICK_HEAD", "a cherry-pick", &["cherry-pick", "--abort"]),
    ("REVERT_HEAD", "a revert", &["revert", "--abort"]),
    ("sequencer", "a series of cherry-picks or reverts", &["cherry-pick", "--quit"]),
    ("BISECT_LOG", "a bisection", &["bisect", "reset"]),
    ("index.lock", "a git command", &["status"]),
];

/// Those of the files that are refs, and so lie in the reftable if there is one.
const REFS: [&str; 2] = ["CHERRY_PICK_HEAD", "REVERT_HEAD"];

fn operations(git_dir: &Path) -> Result<Vec<(&'static str, &'static [&'static str])>> {
    let mut in_reftable = Vec::new();
    if git_dir.join("reftable").exists() {
        let git = program::git(git_dir).env("GIT_DIR", git_dir).args(["cat-file", "--batch-check=%(objecttype)"]);
        let answers = git.input(REFS.join("\n") + "\n").text()?;
        in_reftable
            .extend(REFS.into_iter().zip(answers.lines()).filter(|(_, kind)| *kind == "commit").map(|(name, _)| name));
    }
    let found = UNDER_WAY.into_iter().filter(|(file, ..)| git_dir.join(file).exists() || in_reftable.contains(file));
    Ok(found.map(|(_, what, words)| (what, words)).collect())
}

/// What git is in the middle of. Its state lives in the private git directory, and holds commits of its own.
pub(crate) fn under_way(checkout: &Checkout) -> Result<Vec<Obstacle>> {
    let obstacle = |(what, words): (&str, &[&str])| Obstacle {
        message: format!("{what} is under way"),
        remedy: remedy!["git", "-C", checkout.root].args(words),
    };
    Ok(operations(&checkout.git_dir)?.into_iter().map(obstacle).collect())
}

/// Repositories among these untracked paths, at any depth. They may hold commits that exist nowhere else.
pub(crate) fn nested(root: &Path, others: &[PathBuf]) -> Result<Vec<Obstacle>> {
    let obstacle = |dir: PathBuf| {
        let mut beside = root.with_file_name(format!("{}-{}", paths::name(root), paths::name(&dir)));
        while paths::is_taken(&beside) {
            beside.as_mut_os_string().push("-moved");
        }
        let message = format!(
            "{} is a repository or worktree of its own; move it out, or delete it if a tool has cloned it",
            paths::relative(&dir, root).display()
        );
        // A plain move would cut a worktree off from its repository.
        let mover =
            if dir.join(".git").is_file() { remedy!["git", "-C", dir, "worktree", "move"] } else { remedy!["mv"] };
        Obstacle { message, remedy: mover.args([dir, beside]) }
    };
    let found = others.iter().map(|other| nested::repositories_in(&root.join(other))).collect::<Result<Vec<_>>>()?;
    Ok(found.into_iter().flatten().map(obstacle).collect())
}

/// Work that would end with the worktree's own copies of submodules.
pub(crate) fn in_submodules(repo: &Repo, checkout: &Checkout) -> Result<Vec<Obstacle>> {
    let mut found = Vec::new();
    for dir in submodule_git_dirs(&checkout.git_dir.join("modules"))? {
        let git = |dir: &Path| program::git(dir).env("GIT_DIR", dir).env("GIT_WORK_TREE", dir);
        let list = |words: &[&str]| git(&dir).arg("rev-list").args(words).stdout();
        // A tag on no branch is taken for the remote's, as those of releases often are.
        let own = [
            list(&["--exclude=refs/tags/*", "--all", "--not", "--remotes", "--tags"])?,
            list(&["--branches", "--not", "--remotes"])?,
        ]
        .concat();
        let name = paths::relative(&dir, &checkout.git_dir);
        let is_in_shared_copy = || {
            let ask = git(&repo.common_dir.join(name)).args(["cat-file", "--batch-check=%(objecttype)"]);
            ask.input(own.clone()).text().is_ok_and(|kinds| kinds.lines().all(|kind| kind == "commit"))
        };
        let (problem, look): (_, &[_]) = if let Some((what, _)) = operations(&dir)?.first() {
            (format!("has {what} under way"), &["status"])
        } else if !paths::entries(&dir.join("worktrees"))?.is_empty() {
            ("has worktrees of its own".into(), &["worktree", "list"])
        } else if !own.is_empty() && !is_in_shared_copy() {
            ("has commits that were never pushed".into(), &["log", "--all", "--not", "--remotes"])
        } else {
            continue;
        };
        // `foreach` would pass over a submodule that is no longer checked out.
        let git = match look[0] {
            "status" => remedy!["git", "-C", checkout.root, "submodule", "foreach", "--recursive", "git"],
            _ => remedy!["git", "--git-dir", dir, "--work-tree", checkout.root],
        };
        found.push(Obstacle {
            message: format!("the submodule {} {problem}", paths::relative(name, "modules".as_ref()).display()),
            remedy: git.args(look),
        });
    }
    Ok(found)
}

/// A submodule's name may have slashes, and a submodule may have its own.
fn submodule_git_dirs(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for inner in paths::children(dir)? {
        if inner.join("HEAD").is_file() {
            found.extend(submodule_git_dirs(&inner.join("modules"))?);
            found.push(inner);
        } else if !inner.is_symlink() {
            found.extend(submodule_git_dirs(&inner)?);
        }
    }
    Ok(found)
}

/// For each worktree, the mount points and the other worktrees that lie inside it, and would go with it.
pub(crate) fn enclosed(repo: &Repo) -> Result<HashMap<PathBuf, Vec<Obstacle>>> {
    let mut all: HashMap<_, Vec<_>> = HashMap::new();
    let mut note = |path: &Path, message, remedy| {
        if let Some(Owner::Checkout(root)) = repo.owner(path) {
            all.entry(root.clone()).or_default().push(Obstacle { message, remedy });
        }
    };
    for inner in repo.checkouts.iter().map(|checkout| &checkout.root) {
        let message = format!("the worktree {} lies inside it", inner.display());
        note(inner.parent().unwrap_or(Path::new("")), message, remedy!["ownenv", "remove", inner]);
    }
    for mount in mounts::all()? {
        note(&mount, format!("{} is a mount point", mount.display()), remedy!["umount", mount]);
    }
    Ok(all)
}
