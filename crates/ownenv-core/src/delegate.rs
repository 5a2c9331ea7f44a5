//! Another ownenv as a child, for a server: `run` and `diff` take over their process's signals and streams.

use std::ffi::OsString;
use std::path::Path;

/// A child ownenv. Dropping it ends the child and all that it started.
pub struct Delegate(ownenv_base::process::Delegate);

impl Delegate {
    /// Starts this very program with other arguments.
    pub fn start(dir: &Path, args: &[OsString]) -> crate::Result<Self> {
        Ok(Self(ownenv_base::process::Delegate::start(dir, args)?))
    }

    /// What it printed on stdout, once it has ended.
    pub fn poll(&mut self) -> crate::Result<Option<Vec<u8>>> {
        Ok(self.0.poll()?)
    }

    /// The last lines of stderr so far.
    pub fn tail(&self, lines: usize) -> String {
        self.0.tail(lines)
    }
}
