//! ownenv's own failures. What is wrong with a worktree is a [`Finding`](crate::Finding) instead.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kind of an [`Error`], for programs to match on.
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
}

/// What went wrong, and what to type.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Error {
    pub code: ErrorCode,
    pub message: String,
    /// A shell command, where one can help.
    pub remedy: Option<String>,
}

impl Error {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), remedy: None }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::Usage, message)
    }

    /// A file that cannot be understood.
    pub fn invalid(path: &std::path::Path, cause: impl fmt::Display) -> Self {
        Self::new(ErrorCode::InvalidFile, format!("{}: {}", path.display(), cause.to_string().trim_end()))
            .fix(crate::text::edit(path))
    }

    #[must_use]
    pub fn fix(mut self, remedy: impl Into<String>) -> Self {
        self.remedy = Some(remedy.into());
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(ErrorCode::Io, error.to_string())
    }
}

impl From<walkdir::Error> for Error {
    fn from(error: walkdir::Error) -> Self {
        Self::new(ErrorCode::Io, error.to_string())
    }
}
