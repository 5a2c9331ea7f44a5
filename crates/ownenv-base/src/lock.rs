//! File locks. The holder writes its name into the file, so that whoever waits can say for whom.

use std::fs::{File, TryLockError};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use fs_err::os::unix::fs::OpenOptionsExt;

use crate::error::Result;

/// A shorter wait is not worth a word.
const PATIENCE: Duration = Duration::from_millis(300);

/// An exclusive lock, held until this is dropped or the process dies.
#[must_use]
pub struct Lock(File);

impl Lock {
    /// A wait that lasts is logged as a warning.
    pub(crate) fn wait_for(path: &Path) -> Result<Self> {
        if let Some(lock) = Self::try_take(path)? {
            return Ok(lock);
        }
        let (file, (waiting, taken)) = (open(path)?, mpsc::channel::<()>());
        std::thread::scope(|scope| {
            // Without a thread for it, the wait is a silent one.
            let _ = std::thread::Builder::new().spawn_scoped(scope, move || {
                let mut announced = own_name();
                while taken.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
                    let holder = holder_of(path);
                    if holder != announced && holder != own_name() {
                        log::warn!("waiting for {holder}, which holds {}", path.display());
                        announced = holder;
                    }
                }
            });
            let outcome = file.lock();
            drop(waiting);
            outcome
        })?;
        Ok(Self::signed(file))
    }

    /// `None` if someone holds it.
    pub(crate) fn try_take(path: &Path) -> Result<Option<Self>> {
        let file = open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self::signed(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    fn signed(file: File) -> Self {
        // The name is a courtesy: on a full disk the lock must still work.
        let _ = file.write_all_at(format!("{}\n", own_name()).as_bytes(), 0);
        Self(file)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self.0.write_all_at(b"\n", 0);
    }
}

fn open(path: &Path) -> Result<File> {
    Ok(fs_err::OpenOptions::new().create(true).truncate(false).write(true).mode(0o666).open(path)?.into())
}

fn holder_of(path: &Path) -> String {
    let content = std::fs::read_to_string(path).unwrap_or_default();
    content.lines().next().filter(|name| !name.is_empty()).unwrap_or("another process").into()
}

/// Such as "`ownenv prune` (process 4711)". The other arguments are left out, since they may hold a secret.
fn own_name() -> String {
    let mut words = std::env::args_os();
    let program = words.next().unwrap_or_default();
    let mut command = Path::new(&program).file_name().unwrap_or_default().to_string_lossy().into_owned();
    while let Some(word) = words.next() {
        match word.to_str() {
            Some("-C" | "--color") => _ = words.next(),
            Some(option) if option.starts_with('-') => {}
            subcommand => {
                command.extend(subcommand.map(|name| format!(" {name}")));
                break;
            }
        }
    }
    format!("`{command}` (process {})", std::process::id())
}
