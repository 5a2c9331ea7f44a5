//! Repositories that lie among a worktree's untracked files. People do work in those, so nothing deletes one.

use std::path::{Path, PathBuf};

use ownenv_base::Result;

/// The repositories and worktrees in a directory, at any depth.
pub fn repositories_in(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    let mut entries = walkdir::WalkDir::new(dir).follow_root_links(false).same_file_system(true).into_iter();
    while let Some(entry) = entries.next().transpose()? {
        let is_link = || std::fs::read(entry.path()).is_ok_and(|content| content.starts_with(b"gitdir: "));
        let is_checkout = entry.file_name() == ".git"
            && (entry.path().join("HEAD").exists() || entry.file_type().is_file() && is_link());
        let is_bare = entry.file_name() == "HEAD"
            && ["objects", "refs"].iter().all(|name| entry.path().with_file_name(name).is_dir());
        if is_checkout || is_bare {
            found.push(entry.path().parent().unwrap_or(dir).into());
            entries.skip_current_dir();
        }
    }
    Ok(found)
}
