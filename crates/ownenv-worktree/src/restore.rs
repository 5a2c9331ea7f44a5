//! Undoing a removal. The worktree is put together beside its place, and appears there whole.

use std::path::PathBuf;

use ownenv_base::paths::{self, Exact};
use ownenv_base::{Error, ErrorCode, Progress, Result, remedy};
use ownenv_git::{Checkout, Record, Repo, layout, program};
use ownenv_project::inputs;

use crate::journal::{Removal, Stage};
use crate::removal::{self, LOCK_REASON};
use crate::{fault, refs, trees};

/// Fails if the worktree's place or its branch's name has been taken since.
pub fn require_room(repo: &Repo, removal: &Removal) -> Result<()> {
    let (path, again) = (&*removal.path, remedy!["ownenv", "restore", removal.id]);
    if repo.checkouts.iter().any(|checkout| checkout.root == path && checkout.git_dir != removal.private_git_dir(repo))
        || layout::git_dir_of(path).is_some()
    {
        let remedy = remedy!["git", "worktree", "move", path, path.with_added_extension("new")].then(again);
        return Err(Error::new(ErrorCode::PathTaken, format!("{} is a worktree again", path.display())).fix(remedy));
    }
    if paths::is_taken(path) && !std::fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none()) {
        let remedy = remedy!["mv", path, path.with_added_extension("new")].then(again);
        return Err(Error::new(ErrorCode::PathTaken, format!("{} is taken", path.display())).fix(remedy));
    }
    let Some(branch) = &removal.branch else { return Ok(()) };
    // A branch that was kept may have gone on since, as long as it still holds what was removed.
    let has_moved = match (refs::tip(repo, branch)?, &removal.head) {
        (Some(tip), Some(head)) => tip != *head && (removal.deletes_branch || !repo.is_ancestor(head, &tip)?),
        _ => false,
    };
    let is_in_use = has_moved || removal.stage == Stage::Done && repo.is_checked_out(branch)?;
    // git cannot have both `fix` and `fix/tax`.
    let is_in_the_way = |other: &&str| match *other == &**branch {
        true => is_in_use,
        false => other.starts_with(&format!("{branch}/")) || branch.starts_with(&format!("{other}/")),
    };
    if let Some(other) = repo.refs()?.keys().filter_map(|name| name.strip_prefix("refs/heads/")).find(is_in_the_way) {
        let aside = format!("{}-new", other.replace('/', "-"));
        let remedy = remedy!["git", "branch", "-m", other, aside].then(again);
        return Err(Error::new(ErrorCode::BranchInUse, format!("the name {branch} is in use again")).fix(remedy));
    }
    Ok(())
}

/// From [`Stage::Restoring`] on.
pub fn finish(repo: &Repo, removal: &mut Removal, progress: &dyn Progress) -> Result<()> {
    let (aside, dir) = (removal.aside(), removal.dir(repo));
    let line = |prefix: &str, path: PathBuf| [prefix.as_bytes(), path.as_os_str().as_encoded_bytes(), b"\n"].concat();
    if removal.stage == Stage::Restoring {
        fault::step("restoring")?;
        refs::restore_branch(repo, removal)?;
        fault::step("rebranch")?;
        if dir.join("git").exists() {
            let _lock = repo.lock_worktrees()?;
            if removal.private_git_dir(repo).exists() {
                removal.git_dir = Exact(removal.git_dir.with_added_extension(&removal.id));
                removal.advance(repo, Stage::Restoring)?;
            }
            fs_err::write(dir.join("git/locked"), LOCK_REASON)?;
            fs_err::write(dir.join("git/gitdir"), line("", removal.path.join(".git")))?;
            fs_err::create_dir_all(repo.common_dir.join("worktrees"))?;
            fs_err::rename(dir.join("git"), removal.private_git_dir(repo))?;
        }
        fault::step("register")?;
        let private = removal.private_git_dir(repo);
        for stale in ["index", "index.lock"] {
            let _ = fs_err::remove_file(private.join(stale));
        }
        fs_err::create_dir_all(&aside)?;
        fs_err::write(aside.join(".git"), line("gitdir: ", private.clone()))?;
        let git = || program::git(&aside).args(["-c", "core.hooksPath=/dev/null"]);
        let checkout = Checkout { root: aside.clone(), git_dir: private, is_primary: false };
        let git = if Record::load(repo, &checkout).is_ok_and(|record| !record.untrusted) {
            git()
        } else {
            program::without_filters(git)?
        };
        if removal.head.is_some() {
            git.args(["read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD"]).run()?;
        }
        fault::step("checkout")?;
        removal.advance(repo, Stage::CheckedOut)?;
    }
    if aside.exists() {
        fs_err::rename(&aside, &*removal.path)?;
    }
    fault::step("appear")?;
    removal::unlock(&removal.private_git_dir(repo))?;
    let repo = &repo.reopen()?;
    let checkout = repo.worktree(Some(removal.path.as_os_str()))?;
    if Record::load(repo, checkout).is_ok_and(|record| !record.untrusted) {
        inputs::fill_submodules(repo, checkout, progress)?;
    }
    // Where the branch now has a file of the same name, the saved one goes beside it.
    for clash in trees::merge(&dir.join("files"), &removal.path)? {
        let beside = clash.with_added_extension(&removal.id);
        if !trees::merge(&dir.join("files").join(paths::relative(&clash, &removal.path)), &beside)?.is_empty() {
            return Err(Error::new(
                ErrorCode::PathTaken,
                format!("{} is in the way of a saved file", beside.display()),
            ));
        }
        progress.note(&format!("{} exists, so the saved one is {}", clash.display(), beside.display()));
    }
    fault::step("unsave")?;
    let _ = Record::update(repo, checkout, |_| {});
    removal::drop_kept(repo, removal)
}
