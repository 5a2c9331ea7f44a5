//! Sees through the mounts that a run makes. Without this, a command that binds another checkout over its own
//! directory would seem to read its own files.

use std::collections::HashMap;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use procfs::process::{MountInfo, Process};
use rustix::fs::{AtFlags, StatxFlags, fstat, statx};
use rustix::io::Errno;

#[derive(Default)]
pub(super) struct Mounts {
    /// The observer's mounts, as they were before the run first changed any.
    original: OnceLock<Vec<MountInfo>>,
    /// For the id of another mount: the places where the observer sees the directory that is mounted there.
    sources: Mutex<HashMap<u64, Vec<PathBuf>>>,
}

impl Mounts {
    pub(super) fn have_changed(&self) -> bool {
        self.original.get().is_some()
    }

    /// A process is about to mount something, or to change its root or its namespace.
    pub(super) fn note_change(&self) -> Result<(), Errno> {
        if !self.have_changed() {
            let _ = self.original.set(mounts_of(std::process::id())?);
        }
        // The id of a mount that has gone is used again.
        self.sources.lock().unwrap_or_else(PoisonError::into_inner).clear();
        Ok(())
    }

    /// The observer's path of a file that process `pid` knows as `path`. `ENOENT` if the observer has none.
    pub(super) fn translate(&self, pid: u32, file: &OwnedFd, path: PathBuf) -> Result<PathBuf, Errno> {
        let original = self.original.get().map_or(&[][..], Vec::as_slice);
        let id = statx(file, "", AtFlags::EMPTY_PATH, StatxFlags::MNT_ID)?.stx_mnt_id;
        if original.iter().any(|mount| mount.mnt_id as u64 == id) {
            return Ok(path);
        }
        let known = self.sources.lock().unwrap_or_else(PoisonError::into_inner).get(&id).cloned();
        let sources = known.map_or_else(|| mounts_of(pid).map(|theirs| sources_of(id, &theirs, original)), Ok)?;
        self.sources.lock().unwrap_or_else(PoisonError::into_inner).insert(id, sources.clone());
        // Where in `path` the mount begins is found by trying: only one candidate is the very same file.
        let (stat, parts) = (fstat(file)?, path.iter().collect::<Vec<_>>());
        let under =
            |source: &PathBuf, depth: usize| source.iter().chain(parts[depth..].iter().copied()).collect::<PathBuf>();
        let mut candidates = sources.iter().flat_map(|source| (1..=parts.len()).map(move |depth| under(source, depth)));
        let is_same = |candidate: &PathBuf| {
            candidate.metadata().is_ok_and(|meta| (meta.dev(), meta.ino()) == (stat.st_dev, stat.st_ino))
        };
        // A mount that the run made in the observer's own namespace may have covered the file's first path.
        candidates.find(is_same).ok_or(if sources.is_empty() || stat.st_nlink == 0 {
            Errno::NOENT
        } else {
            Errno::XDEV
        })
    }
}

fn mounts_of(pid: u32) -> Result<Vec<MountInfo>, Errno> {
    Process::new(pid as i32).and_then(|process| process.mountinfo()).map(|mounts| mounts.0).map_err(|_| Errno::IO)
}

/// The places among `original` that show the directory which the mount `id` shows, the most exact first.
fn sources_of(id: u64, theirs: &[MountInfo], original: &[MountInfo]) -> Vec<PathBuf> {
    let unescaped = |path: &Path| PathBuf::from(path.to_string_lossy().replace("\\040", " "));
    let Some(mount) = theirs.iter().find(|mount| mount.mnt_id as u64 == id) else { return Vec::new() };
    let mut same_device: Vec<_> = original.iter().filter(|own| own.majmin == mount.majmin).collect();
    same_device.sort_by_key(|own| (own.mount_point != mount.mount_point, usize::MAX - own.root.len()));
    let place =
        |own: &MountInfo| Some(unescaped(&own.mount_point.join(Path::new(&mount.root).strip_prefix(&own.root).ok()?)));
    same_device.into_iter().filter_map(place).collect()
}
