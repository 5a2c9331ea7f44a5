//! What the witness reports.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

/// Something that the observed process tree did.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    /// A regular file was opened for reading.
    Read {
        /// The process.
        pid: u32,
        /// The file, without links in its path.
        path: PathBuf,
    },
    /// A program was started.
    Exec(Exec),
    /// A call went by that could not be read, so the record has a gap.
    Lost {
        /// What went wrong.
        reason: String,
    },
}

/// The start of a program.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Exec {
    /// The process.
    pub pid: u32,
    /// The parent, its parent and so on, as far as the observer.
    pub ancestors: Vec<u32>,
    /// The file that was asked for, then each interpreter that a `#!` line names.
    pub programs: Vec<Program>,
    /// The first few arguments, without the program's own name.
    pub args: Vec<OsString>,
}

/// An executable file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Program {
    /// The real directory, joined with the name as given. A virtual environment's `python` is a link, and only this
    /// path tells which environment was meant.
    pub named: PathBuf,
    /// The file itself.
    pub real: PathBuf,
}

/// Why there is no kernel witness here.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Unavailable(pub(crate) String);

impl fmt::Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Unavailable {}
