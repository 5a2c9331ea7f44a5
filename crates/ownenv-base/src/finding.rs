//! What is wrong with a worktree, and the command that mends it.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::Error;
use crate::remedy;
use crate::remedy::Remedy;

/// The kind of a finding. The graver ones come first.
#[expect(missing_docs, reason = "the manual lists the codes, and a comment here would change the JSON schemas")]
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FindingCode {
    Untrusted,
    Unreadable,
    EnvShared,
    EnvMissing,
    EnvIncomplete,
    VendorMissing,
    InterpreterOffPin,
    ForeignPath,
    EnvOutdated,
    StaleInstall,
    EnvModified,
    ToolMissing,
    MergedStale,
    ForeignRead,
    InheritedVariable,
    ForeignServer,
    StaleServer,
    StaleBuild,
    UnsupportedProject,
}

/// An error stops a run and fails `check`. A warning does neither.
#[expect(missing_docs, reason = "a comment here would change the JSON schemas")]
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    Warning,
}

/// One thing that is wrong with a worktree.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    /// The kind.
    pub code: FindingCode,
    /// Whether it stops a run.
    pub severity: Severity,
    /// The root of the worktree.
    pub worktree: PathBuf,
    /// The file or directory that the finding is about.
    pub path: PathBuf,
    /// What is wrong.
    pub message: String,
    /// What to type.
    pub remedy: Remedy,
    /// The other checkout that is involved, if there is one.
    pub other_checkout: Option<PathBuf>,
}

impl Finding {
    /// An error that `ownenv sync` mends.
    pub fn new(code: FindingCode, worktree: &Path, path: &Path, message: impl Into<String>) -> Self {
        Self {
            code,
            severity: Severity::Error,
            worktree: worktree.into(),
            path: path.into(),
            message: message.into(),
            remedy: Remedy::sync(worktree),
            other_checkout: None,
        }
    }

    /// Something could not be read, so nothing can be said for it.
    pub fn unreadable(worktree: &Path, path: &Path, error: Error) -> Self {
        let remedy = error.remedy.unwrap_or_else(|| remedy!["chmod", "-R", "u+rX", path]);
        Self::new(FindingCode::Unreadable, worktree, path, error.message).fix(remedy)
    }

    /// Gives it another remedy.
    pub fn fix(self, remedy: Remedy) -> Self {
        Self { remedy, ..self }
    }

    /// Makes it a warning, which stops nothing.
    pub fn warning(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    /// Names the other checkout.
    pub fn involving(self, other: &Path) -> Self {
        Self { other_checkout: Some(other.into()), ..self }
    }

    /// Whether it stops a run.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}
