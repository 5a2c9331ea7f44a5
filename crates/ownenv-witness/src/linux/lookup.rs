//! Finds what a path means to the process that named it, without opening the file for real.
//!
//! It may mean something else to the observer: `/proc/self` is whoever looks, and a process may have mounts of its own.

use std::ffi::OsString;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rustix::fs::{
    CWD, FileType, Mode, OFlags, PROC_SUPER_MAGIC, ResolveFlags, Stat, fstat, fstatfs, openat, openat2, readlinkat,
};
use rustix::io::Errno;

use super::mounts::Mounts;

const LOOK: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);
/// The kernel's own limit on the links in one path.
const LINK_LIMIT: usize = 40;

pub(super) struct Lookup<'a> {
    pub(super) pid: u32,
    pub(super) mounts: &'a Mounts,
}

/// A file or directory that exists.
pub(super) struct Found {
    file: OwnedFd,
    pub(super) stat: Stat,
    /// The name that it was asked for by, if that is its real path already. Asking the kernel is the dearest step.
    real_path: Option<PathBuf>,
}

impl Found {
    pub(super) fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.stat.st_mode)
    }
}

impl Lookup<'_> {
    /// `dir` is the caller's descriptor that a relative name starts from.
    pub(super) fn find(&self, dir: i32, name: &Path) -> Result<Found, Errno> {
        let found = |file: OwnedFd, real_path| Ok(Found { stat: fstat(&file)?, file, real_path });
        let start = match dir {
            _ if name.is_absolute() => None,
            libc::AT_FDCWD => Some(self.in_proc("cwd")?),
            _ => Some(self.in_proc(&format!("fd/{dir}"))?),
        };
        if !self.mounts.have_changed() && !name.as_os_str().is_empty() {
            let open = |flags| openat2(start.as_ref().map_or(CWD, AsFd::as_fd), name, LOOK, Mode::empty(), flags);
            match open(ResolveFlags::NO_SYMLINKS) {
                Ok(file) => return found(file, is_plain(name).then(|| name.into())),
                Err(Errno::NOENT) => return Err(Errno::NOENT),
                Err(_) => {}
            }
            // Ordinary links mean the same to everybody. Those under `/proc/PID` are refused here.
            if let Ok(file) = open(ResolveFlags::NO_MAGICLINKS) {
                return found(file, None);
            }
        }
        found(self.walk(start, name)?, None)
    }

    /// The path by which the observer knows it. `ENOENT` if it has none, as on a file system of the caller's own.
    pub(super) fn real_path(&self, found: &Found) -> Result<PathBuf, Errno> {
        if let Some(path) = &found.real_path {
            return Ok(path.clone());
        }
        // The file exists, so no error here means that the caller's open will fail.
        let link = rustix::fs::readlink(format!("/proc/self/fd/{}", found.file.as_raw_fd()), Vec::new())
            .map_err(|_| Errno::IO)?;
        let path = OsString::from_vec(link.into_bytes()).into();
        if self.mounts.have_changed() { self.mounts.translate(self.pid, &found.file, path) } else { Ok(path) }
    }

    /// The real directory, joined with the last name as it was given. That name need not exist.
    pub(super) fn name_in_real_dir(&self, dir: i32, name: &Path) -> Result<PathBuf, Errno> {
        let (parent, last) = name.parent().zip(name.file_name()).ok_or(Errno::NOENT)?;
        Ok(self.real_path(&self.find(dir, parent)?)?.join(last))
    }

    fn in_proc(&self, name: &str) -> Result<OwnedFd, Errno> {
        openat(CWD, format!("/proc/{}/{name}", self.pid), LOOK, Mode::empty())
    }

    /// Follows a path one name at a time, from the caller's own root, as the kernel would for the caller.
    fn walk(&self, start: Option<OwnedFd>, name: &Path) -> Result<OwnedFd, Errno> {
        let mut here = start.map_or_else(|| self.in_proc("root"), Ok)?;
        let mut ahead: Vec<OsString> = name.iter().rev().map(Into::into).collect();
        let mut links = 0;
        while let Some(part) = ahead.pop() {
            if part == "/" {
                here = self.in_proc("root")?;
                continue;
            }
            let next = openat(&here, &part, LOOK | OFlags::NOFOLLOW, Mode::empty())?;
            if FileType::from_raw_mode(fstat(&next)?.st_mode) != FileType::Symlink {
                here = next;
                continue;
            }
            links += 1;
            if links > LINK_LIMIT {
                return Err(Errno::LOOP);
            } else if fstatfs(&here)?.f_type != PROC_SUPER_MAGIC {
                let target = PathBuf::from(OsString::from_vec(readlinkat(&next, "", Vec::new())?.into_bytes()));
                ahead.extend(target.iter().rev().map(Into::into));
            } else if part == "self" || part == "thread-self" {
                here = self.in_proc("")?;
            } else {
                // A link such as `cwd` or `fd/3` leads to the file itself, whatever its text says.
                here = openat(&here, &part, LOOK, Mode::empty())?;
            }
        }
        Ok(here)
    }
}

/// Whether a path is absolute, and has no `.`, `..` or doubled slash.
fn is_plain(name: &Path) -> bool {
    let rest = name.as_os_str().as_bytes().strip_prefix(b"/");
    rest.is_some_and(|rest| rest.split(|byte| *byte == b'/').all(|part| !matches!(part, b"" | b"." | b"..")))
}
