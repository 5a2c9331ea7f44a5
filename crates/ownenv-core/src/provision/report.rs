//! The document of `new` and `sync`.

use std::path::PathBuf;

use ownenv_base::paths;
use ownenv_project::Environment;
use schemars::JsonSchema;
use serde::Serialize;

/// The document of `new` and `sync`.
#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ProvisionReport {
    /// The root of the worktree.
    #[serde(serialize_with = "paths::lossy")]
    pub worktree: PathBuf,
    /// Null if HEAD is detached.
    pub branch: Option<String>,
    /// One for each project.
    pub environments: Vec<Environment>,
    /// What is wrong, the gravest first.
    pub findings: Vec<crate::Finding>,
}
