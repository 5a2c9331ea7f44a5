//! Building: `new` makes a worktree, and `sync` gives it environments of its own.

mod inputs;
mod new;
mod sync;

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

pub(crate) use inputs::{fill_submodules, fill_vendored};
pub use new::{NewOptions, Source, new};
pub(crate) use new::{Start, add_worktree};
pub(crate) use sync::build;
pub use sync::{SyncOptions, sync};

use crate::toolchain::Environment;
use crate::{Finding, paths};

/// Set for git hooks that ownenv itself causes to run, so that its own hook stands aside.
pub const SKIP_HOOK: &str = "OWNENV_SKIP_HOOK";

#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ProvisionReport {
    #[serde(serialize_with = "paths::lossy")]
    pub worktree: PathBuf,
    pub branch: Option<String>,
    pub environments: Vec<Environment>,
    pub findings: Vec<Finding>,
}
