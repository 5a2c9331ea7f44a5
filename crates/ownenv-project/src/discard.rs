//! Deletes an environment that has to be replaced.

use std::path::Path;

use ownenv_base::{Error, ErrorCode, Remedy, Result, paths, remedy};
use ownenv_git::{files, nested};

use crate::worktree::Worktree;

/// Deletes an environment. Of a link, only the link goes.
pub fn environment(worktree: &Worktree, dir: &Path) -> Result<()> {
    let Ok(meta) = dir.symlink_metadata() else { return Ok(()) };
    let root = &worktree.checkout.root;
    if meta.is_file() && paths::name(dir) == ".pnp.cjs" {
        return Ok(());
    }
    let is_usual = |entry: &fs_err::DirEntry| {
        ["bin", "lib", "lib64", "include", "share", ".gitignore", ".lock"].iter().any(|name| entry.file_name() == *name)
    };
    let is_environment = meta.is_symlink()
        || dir.ends_with("node_modules")
        || ["pyvenv.cfg", "CACHEDIR.TAG", ".rustc_info.json"].iter().any(|mark| dir.join(mark).exists())
        || meta.is_dir() && paths::entries(dir)?.iter().all(is_usual);
    // An editable install from version control, for one, keeps a clone there, in which people do work.
    let holds_clone = !nested::repositories_in(dir)?.is_empty();
    let is_tracked = dir.starts_with(root) && files::is_tracked(root, dir)?;
    if !is_environment || holds_clone || is_tracked {
        let message =
            format!("{} has to be replaced, but it is tracked or holds more than an environment", dir.display());
        let aside = remedy!["mv", dir, dir.with_extension("old")];
        let untrack = remedy!["git", "-C", root, "rm", "-r", "--cached", "--quiet", "--", dir];
        let remedy = if is_tracked { untrack } else { aside }.then(Remedy::sync(root));
        return Err(Error::new(ErrorCode::PathTaken, message).fix(remedy));
    }
    Ok(if meta.is_symlink() { fs_err::remove_file(dir) } else { fs_err::remove_dir_all(dir) }?)
}
