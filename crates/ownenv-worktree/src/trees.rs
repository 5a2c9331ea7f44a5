//! Moving and deleting trees. Neither follows a link or overwrites, and deleting does not cross a mount.

use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use ownenv_base::{Error, ErrorCode, Result, paths};

use crate::{fault, hazards};

/// A directory without write permission, as Go's module cache has, can be neither emptied nor moved.
fn with_access<T>(dir: &Path, meta: &std::fs::Metadata, work: impl FnOnce() -> Result<T>) -> Result<T> {
    if !meta.is_dir() || meta.mode() & 0o700 == 0o700 {
        return work();
    }
    fs_err::set_permissions(dir, PermissionsExt::from_mode(meta.mode() | 0o700))?;
    let outcome = work();
    let _ = fs_err::set_permissions(dir, meta.permissions());
    outcome
}

fn rename_new(from: &Path, to: &Path) -> std::io::Result<()> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        // Not every file system has the flag.
        Err(rustix::io::Errno::INVAL | rustix::io::Errno::NOSYS) if !paths::is_taken(to) => std::fs::rename(from, to),
        outcome => Ok(outcome?),
    }
}

/// Moves `from` to `to`, merging directories. Where both have a file and the two differ, `from` keeps its own, and
/// that path is returned. Cut short, it can be repeated in either direction.
pub fn merge(from: &Path, to: &Path) -> Result<Vec<PathBuf>> {
    let meta = match fs_err::symlink_metadata(from) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        meta => meta?,
    };
    if !paths::is_taken(to) {
        fs_err::create_dir_all(to.parent().unwrap_or(to))?;
        match rename_new(from, to) {
            Ok(()) => return Ok(Vec::new()),
            Err(error)
                if meta.is_dir() && matches!(error.kind(), ErrorKind::CrossesDevices | ErrorKind::PermissionDenied) =>
            {
                fs_err::create_dir(to)?;
                fs_err::set_permissions(to, meta.permissions())?;
            }
            Err(error) if error.kind() == ErrorKind::CrossesDevices => copy(from, to, &meta)?,
            Err(error) => {
                return Err(Error::new(ErrorCode::Io, format!("{} could not be moved: {error}", from.display())));
            }
        }
    }
    let there = to.symlink_metadata().ok();
    if let Some(there) = there.as_ref().filter(|there| meta.is_dir() && there.is_dir()) {
        let inner = || {
            let names = fs_err::read_dir(from)?.map(|entry| Ok(entry?.file_name())).collect::<Result<Vec<_>>>()?;
            Ok(names.iter().map(|name| merge(&from.join(name), &to.join(name))).collect::<Result<Vec<_>>>()?.concat())
        };
        let kept = with_access(to, there, || with_access(from, &meta, inner))?;
        if kept.is_empty() {
            fs_err::remove_dir(from)?;
        }
        Ok(kept)
    } else if there.is_none() || is_draft(from) || paths::is_same_content(from, to) {
        // With nothing there, it was a socket or a pipe, which holds nothing.
        Ok(fs_err::remove_file(from).map(|()| Vec::new())?)
    } else {
        Ok(vec![to.into()])
    }
}

const DRAFT: &str = ".ownenv-draft";

fn is_draft(path: &Path) -> bool {
    path.ends_with(DRAFT)
}

/// The copy has its name only once it is whole and on the disk.
fn copy(from: &Path, to: &Path, meta: &std::fs::Metadata) -> Result<()> {
    let draft = to.with_file_name(DRAFT);
    if meta.is_symlink() {
        fs_err::os::unix::fs::symlink(fs_err::read_link(from)?, to)?;
    } else if meta.is_file() && !is_draft(from) {
        let _ = fs_err::remove_file(&draft);
        let write = || {
            fs_err::copy(from, &draft)?;
            fault::step("copy")?;
            let file = fs_err::File::open(&draft)?;
            file.file().set_modified(meta.modified()?)?;
            file.sync_all()?;
            rename_new(&draft, to)?;
            Ok(fs_err::File::open(to.parent().unwrap_or(to))?.sync_all()?)
        };
        write().inspect_err(|_: &Error| _ = fs_err::remove_file(&draft))?;
    }
    Ok(())
}

/// Deletes a tree, if it is there.
pub fn delete(path: &Path) -> Result<()> {
    delete_but(path, &|_, _| Ok(false))
}

/// `rescue` is asked about each file first, and says whether it has taken the file away.
pub fn delete_but(path: &Path, rescue: &dyn Fn(&Path, &std::fs::Metadata) -> Result<bool>) -> Result<()> {
    fn within(
        path: &Path,
        meta: &std::fs::Metadata,
        mounts: &[PathBuf],
        rescue: &dyn Fn(&Path, &std::fs::Metadata) -> Result<bool>,
    ) -> Result<()> {
        if !meta.is_dir() {
            return if rescue(path, meta)? { Ok(()) } else { Ok(fs_err::remove_file(path)?) };
        }
        with_access(path, meta, || {
            for entry in fs_err::read_dir(path)?.collect::<std::io::Result<Vec<_>>>()? {
                let (inner, found) = (entry.path(), entry.metadata()?);
                if found.is_dir() && found.dev() != meta.dev() || mounts.contains(&inner) {
                    return Err(Error::new(
                        ErrorCode::Io,
                        format!("{} is a mount point, and was not deleted", inner.display()),
                    ));
                }
                within(&inner, &found, mounts, rescue)?;
            }
            Ok(())
        })?;
        Ok(fs_err::remove_dir(path)?)
    }
    let mut mounts = hazards::mounts();
    mounts.retain(|mount| mount.starts_with(path));
    match fs_err::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        meta => within(path, &meta?, &mounts, rescue),
    }
}

pub fn size(path: &Path) -> u64 {
    let sizes = walkdir::WalkDir::new(path).into_iter().flatten().filter_map(|entry| entry.metadata().ok());
    sizes.filter(|meta| !meta.is_dir()).map(|meta| meta.len()).sum()
}
