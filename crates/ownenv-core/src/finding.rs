//! What is wrong with a worktree, as callers and documents get it.

use std::path::PathBuf;

use ownenv_base::{FindingCode, Severity, paths};
use schemars::JsonSchema;
use serde::Serialize;

/// One thing that is wrong with a worktree, and the command that mends it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Finding {
    /// The kind.
    pub code: FindingCode,
    /// Whether it stops a run.
    pub severity: Severity,
    /// The root of the worktree.
    #[serde(serialize_with = "paths::lossy")]
    pub worktree: PathBuf,
    /// The file or directory that the finding is about.
    #[serde(serialize_with = "paths::lossy")]
    pub path: PathBuf,
    /// What is wrong.
    pub message: String,
    /// A shell command.
    pub remedy: String,
    /// The other checkout that is involved, if there is one.
    #[serde(serialize_with = "paths::lossy_option")]
    pub other_checkout: Option<PathBuf>,
}

impl Finding {
    /// Whether it stops a run.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Here the remedies become shell commands.
    pub(crate) fn list(findings: impl IntoIterator<Item = ownenv_base::Finding>) -> Vec<Self> {
        let render = |finding: ownenv_base::Finding| {
            let ownenv_base::Finding { code, severity, worktree, path, message, remedy, other_checkout } = finding;
            Self { code, severity, worktree, path, message, remedy: remedy.to_string(), other_checkout }
        };
        findings.into_iter().map(render).collect()
    }
}
