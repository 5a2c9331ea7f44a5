//! ownenv's own failures, as callers and documents get them. What is wrong with a worktree is a finding instead.

use std::fmt;
use std::path::Path;

use ownenv_base::process::Failure;
use ownenv_base::{ErrorCode, Remedy};
use schemars::JsonSchema;
use serde::Serialize;

/// A value, or why there is none.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, and what to type.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Error {
    /// The kind.
    pub code: ErrorCode,
    /// What went wrong, and why.
    pub message: String,
    /// A shell command, where one can help.
    pub remedy: Option<String>,
}

impl Error {
    /// An error without a remedy.
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), remedy: None }
    }

    /// A request that makes no sense.
    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::Usage, message)
    }

    /// A file that cannot be understood.
    pub fn invalid(path: &Path, cause: impl fmt::Display) -> Self {
        ownenv_base::Error::invalid(path, cause.to_string()).into()
    }

    /// Says what to type.
    #[must_use]
    pub fn fix(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Here the remedy becomes a shell command, and the chain of causes goes to the log.
#[doc(hidden)]
impl From<ownenv_base::Error> for Error {
    fn from(error: ownenv_base::Error) -> Self {
        // What a tool has printed is in the message, and stays out of the log: it may hold a secret.
        for cause in error.causes().filter(|cause| !cause.is::<Failure>()) {
            log::debug!("{:?} was caused by: {}", error.code, cause.to_string().lines().next().unwrap_or_default());
        }
        Self { code: error.code, message: error.message, remedy: error.remedy.as_ref().map(Remedy::to_string) }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        ownenv_base::Error::from(error).into()
    }
}

impl From<walkdir::Error> for Error {
    fn from(error: walkdir::Error) -> Self {
        ownenv_base::Error::from(error).into()
    }
}
