//! ownenv's own failures. What is wrong with a worktree is a [`Finding`](crate::Finding) instead.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use crate::remedy::Remedy;

/// A value, or why there is none.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kind of an [`Error`], for programs to match on.
#[expect(missing_docs, reason = "the manual lists the codes, and a comment here would change the JSON schemas")]
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorCode {
    Usage,
    NotARepository,
    NoCommit,
    UnknownWorktree,
    BranchInUse,
    PathTaken,
    ToolNotFound,
    ToolFailed,
    CommandNotFound,
    CommandNotExecutable,
    InvalidFile,
    Config,
    Store,
    Forge,
    ClaimHeld,
    Untrusted,
    Io,
    ReadOnly,
    Remote,
}

/// What went wrong, why, and what to type.
#[derive(Debug, Clone)]
pub struct Error {
    /// The kind.
    pub code: ErrorCode,
    /// All that a user needs to read, the gist of the cause included.
    pub message: String,
    /// What to type, where something can help.
    pub remedy: Option<Remedy>,
    /// The failure that led to this one. It is shared, since one failure can make many facts unknown.
    pub cause: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// An error without a remedy or a cause.
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), remedy: None, cause: None }
    }

    /// A request that makes no sense.
    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::Usage, message)
    }

    /// A file that cannot be understood.
    pub fn invalid(path: &Path, cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        let cause = cause.into();
        let message = format!("{}: {}", path.display(), cause.to_string().trim_end());
        Self::new(ErrorCode::InvalidFile, message).fix(Remedy::edit(path)).caused_by(cause)
    }

    /// Says what to type.
    #[must_use]
    pub fn fix(self, remedy: Remedy) -> Self {
        Self { remedy: Some(remedy), ..self }
    }

    /// Keeps the failure that led to this one.
    #[must_use]
    pub fn caused_by(self, cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self { cause: Some(cause.into().into()), ..self }
    }

    /// The message with the remedy, for an error that is only passed on as a note.
    pub fn explained(&self) -> String {
        self.remedy.as_ref().map_or_else(|| self.message.clone(), |remedy| format!("{self}; fix: {remedy}"))
    }

    /// The failures that led to this one, the nearest first.
    pub fn causes(&self) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
        std::iter::successors(std::error::Error::source(self), |cause| cause.source())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.cause.as_deref()?)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(ErrorCode::Io, error.to_string()).caused_by(error)
    }
}

impl From<walkdir::Error> for Error {
    fn from(error: walkdir::Error) -> Self {
        Self::new(ErrorCode::Io, error.to_string()).caused_by(error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_keeps_its_chain_of_causes() {
        let inner = Error::from(std::io::Error::from(std::io::ErrorKind::StorageFull));
        let outer = Error::new(ErrorCode::Store, "not saved").caused_by(inner);
        let root = outer.causes().last().unwrap().downcast_ref::<std::io::Error>().unwrap();
        assert_eq!(root.kind(), std::io::ErrorKind::StorageFull);
    }
}
