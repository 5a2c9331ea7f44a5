//! What is wrong with a worktree, and the command that mends it.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use crate::{Error, paths, text};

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
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Finding {
    pub code: FindingCode,
    pub severity: Severity,
    #[serde(serialize_with = "paths::lossy")]
    pub worktree: PathBuf,
    /// The file or directory that the finding is about.
    #[serde(serialize_with = "paths::lossy")]
    pub path: PathBuf,
    pub message: String,
    /// A shell command.
    pub remedy: String,
    /// The other checkout that is involved, if there is one.
    #[serde(serialize_with = "paths::lossy_option")]
    pub other_checkout: Option<PathBuf>,
}

impl Finding {
    /// An error that `ownenv sync` mends.
    pub(crate) fn new(code: FindingCode, worktree: &Path, path: &Path, message: impl Into<String>) -> Self {
        Self {
            code,
            severity: Severity::Error,
            worktree: worktree.into(),
            path: path.into(),
            message: message.into(),
            remedy: sync_command(worktree),
            other_checkout: None,
        }
    }

    /// Something could not be read, so nothing can be said for it.
    pub(crate) fn unreadable(worktree: &Path, path: &Path, error: Error) -> Self {
        let remedy = error.remedy.unwrap_or_else(|| format!("chmod -R u+rX {}", text::quote(path)));
        Self::new(FindingCode::Unreadable, worktree, path, error.message).fix(remedy)
    }

    pub(crate) fn fix(self, remedy: impl Into<String>) -> Self {
        Self { remedy: remedy.into(), ..self }
    }

    pub(crate) fn warning(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    pub(crate) fn involving(self, other: &Path) -> Self {
        Self { other_checkout: Some(other.into()), ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

pub(crate) fn sync_command(worktree: &Path) -> String {
    format!("ownenv sync {}", text::quote(worktree))
}
