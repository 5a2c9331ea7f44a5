//! States in which a worktree must not be removed, however finished its branch is.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ownenv_base::{Remedy, Result, paths, remedy};
use ownenv_git::{Checkout, Owner, Repo, nested, program};
use ownenv_project::Worktree;
use rayon::prelude::*;

use crate::policy::Obstacle;

/// The files by which git knows of an operation that is under way, and the command that gives it up.
const UNDER_WAY: [(&str, &str, &str); 8] = [
    ("rebase-merge", "a rebase", "rebase --abort"),
    ("rebase-apply", "a rebase or `git am`", "status"),
    ("MERGE_HEAD", "a merge", "merge --abort"),
    ("CHERRY_PICK_HEAD", "a cherry-pick", "cherry-pick --abort"),
    ("REVERT_HEAD", "a revert", "revert --abort"),
    ("sequencer", "a series of cherry-picks or reverts", "cherry-pick --quit"),
    ("BISECT_LOG", "a bisection", "bisect reset"),
    ("index.lock", "a git command", "status"),
];

fn obstacle(message: String, remedy: Remedy) -> Obstacle {
    Obstacle { message, remedy }
}

fn operations(git_dir: &Path) -> impl Iterator<Item = &(&'static str, &'static str, &'static str)> {
    UNDER_WAY.iter().filter(|(file, ..)| git_dir.join(file).exists())
}

pub(crate) fn under_way(checkout: &Checkout) -> impl Iterator<Item = Obstacle> {
    let found = operations(&checkout.git_dir);
    found.map(|(_, what, verb)| {
        obstacle(format!("{what} is under way"), remedy!["git", "-C", checkout.root].args(verb.split(' ')))
    })
}

/// Repositories among the untracked paths, at any depth.
pub(crate) fn nested<'a>(root: &Path, others: impl Iterator<Item = &'a PathBuf>) -> Result<Vec<Obstacle>> {
    let mut found = Vec::new();
    for other in others {
        for dir in nested::repositories_in(&root.join(other))? {
            let message = format!("{} is a repository or worktree of its own", paths::relative(&dir, root).display());
            found.push(obstacle(message, remedy!["git", "-C", dir, "status"]));
        }
    }
    Ok(found)
}

/// Work that would end with the worktree's own copies of submodules.
pub(crate) fn in_submodules(repo: &Repo, checkout: &Checkout) -> Result<Vec<Obstacle>> {
    let mut found = Vec::new();
    let is_on_the_way = |entry: &walkdir::DirEntry| {
        entry.file_type().is_dir() && (entry.file_name() == "modules" || !entry.path().with_file_name("HEAD").exists())
    };
    let dirs =
        walkdir::WalkDir::new(checkout.git_dir.join("modules")).into_iter().filter_entry(is_on_the_way).flatten();
    for dir in dirs.map(walkdir::DirEntry::into_path).filter(|dir| dir.join("HEAD").exists()) {
        let git = |dir: &Path| program::git(dir).env("GIT_DIR", dir).env("GIT_WORK_TREE", dir);
        let list = |words: &[&str]| git(&dir).arg("rev-list").args(words).stdout();
        // A tag on no branch is taken for the remote's, as those of releases often are.
        let own = [
            list(&["--exclude=refs/tags/*", "--all", "--not", "--remotes", "--tags"])?,
            list(&["--branches", "--not", "--remotes"])?,
        ]
        .concat();
        let name = paths::relative(&dir, &checkout.git_dir);
        let shared = || git(&repo.common_dir.join(name)).args(["cat-file", "--batch-check"]).input(own.clone()).text();
        let (problem, look) = if let Some((_, what, _)) = operations(&dir).next() {
            (format!("has {what} under way"), "status")
        } else if !paths::entries(&dir.join("worktrees"))?.is_empty() {
            ("has worktrees of its own".into(), "worktree list")
        } else if !own.is_empty() && !shared().is_ok_and(|answers| !answers.contains("missing")) {
            ("has commits that were never pushed".into(), "log --all --not --remotes")
        } else {
            continue;
        };
        found.push(obstacle(
            format!("the submodule {} {problem}", paths::relative(name, "modules".as_ref()).display()),
            remedy!["git", "-C", checkout.root, "submodule", "foreach", "--recursive", "git"].args(look.split(' ')),
        ));
    }
    Ok(found)
}

/// The mount points of this machine, where it says.
pub(crate) fn mounts() -> Vec<PathBuf> {
    let table = String::from_utf8_lossy(&std::fs::read("/proc/self/mounts").unwrap_or_default()).into_owned();
    let plain = |field: &str| {
        field.replace("\\040", " ").replace("\\011", "\t").replace("\\012", "\n").replace("\\134", "\\").into()
    };
    table.lines().filter_map(|line| line.split(' ').nth(1)).map(plain).collect()
}

/// For each worktree, what ties it to its surroundings: a mount or a worktree inside it, or another's environment.
pub(crate) fn entanglements(repo: &Repo) -> HashMap<PathBuf, Vec<Obstacle>> {
    let owner = |path: &Path| match repo.owner(path) {
        Some(Owner::Checkout(root)) => Some(root.clone()),
        _ => None,
    };
    let lenders = |borrower: &Checkout| {
        let worktree = borrower.is_present().then(|| Worktree::from_index(repo, borrower).ok()).flatten();
        let mut needed: Vec<_> = worktree
            .iter()
            .flat_map(|worktree| &worktree.projects)
            .flat_map(|project| project.needed_paths().unwrap_or_default())
            .collect();
        needed.extend(
            [".venv", "node_modules", "target"]
                .map(|name| borrower.root.join(name))
                .into_iter()
                .filter(|it| it.is_symlink()),
        );
        needed.sort();
        needed.dedup();
        let mut roots: Vec<_> = needed
            .iter()
            .filter_map(|path| owner(&paths::resolve(path)))
            .filter(|root| *root != borrower.root)
            .collect();
        roots.dedup();
        let message = format!("the environment of {} depends on it", borrower.root.display());
        let tie = obstacle(message, Remedy::sync(&borrower.root));
        roots.into_iter().map(|root| (root, tie.clone())).collect::<Vec<_>>()
    };
    let borrowed: Vec<_> = repo.checkouts.par_iter().flat_map_iter(lenders).collect();
    let nested = repo.checkouts.iter().filter_map(|inner| {
        let message = format!("the worktree {} lies inside it", inner.root.display());
        Some((owner(inner.root.parent()?)?, obstacle(message, remedy!["ownenv", "remove", inner.root])))
    });
    let mounted = mounts().into_iter().filter_map(|mount| {
        Some((owner(&mount)?, obstacle(format!("{} is a mount point", mount.display()), remedy!["umount", mount])))
    });
    let mut all: HashMap<_, Vec<_>> = HashMap::new();
    for (root, obstacle) in borrowed.into_iter().chain(nested).chain(mounted) {
        all.entry(root).or_default().push(obstacle);
    }
    all
}
