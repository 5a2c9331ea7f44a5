//! What is known of the process that listens at an address.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::SystemTime;

/// Who listens at an address.
pub(super) enum Listener {
    Nobody,
    /// A process that the run has started.
    OfTheRun,
    /// A process of another user or in a container, which cannot be looked into.
    Hidden,
    Outside(Server),
}

/// A process that listens, and that the run did not start.
#[derive(Debug, Clone)]
pub(super) struct Server {
    pub(super) pid: u32,

    /// The executable, without links in its path.
    pub(super) program: PathBuf,
    /// Its current directory.
    pub(super) dir: PathBuf,
    /// Its command line, with the program's own name.
    pub(super) words: Vec<OsString>,
    /// The files that it has mapped to execute.
    pub(super) libraries: Vec<PathBuf>,
    /// The files that it holds open, such as its log.
    pub(super) open_files: Vec<PathBuf>,
    pub(super) started: SystemTime,
    /// It has started ownenv, as a coding agent or an editor does.
    pub(super) is_ancestor: bool,
}
