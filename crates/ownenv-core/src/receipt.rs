//! `verify`: is there a proven, passing run of exactly this content?

use std::ffi::OsString;
use std::path::PathBuf;

use ownenv_base::paths;
use ownenv_evidence::receipt;
use ownenv_git::status;
use schemars::JsonSchema;
use serde::Serialize;

use crate::current::Current;

pub use ownenv_evidence::receipt::{Reason, Receipt};

/// A file that differs from the last passing run.
#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Change {
    /// The file.
    #[serde(serialize_with = "paths::lossy")]
    pub path: PathBuf,
    /// `added`, `modified` or `deleted`.
    pub change: &'static str,
}

/// The document of `verify`.
#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct VerifyReport {
    /// There is a passing receipt.
    pub ok: bool,
    /// Why there is none.
    pub reason: Option<Reason>,
    /// Null unless `ok`.
    pub receipt: Option<Receipt>,
    /// The root of the worktree.
    #[serde(serialize_with = "paths::lossy")]
    pub worktree: PathBuf,
    /// HEAD now.
    pub head_sha: Option<String>,
    /// The files that differ from this worktree's last passing run of the command.
    pub changes: Vec<Change>,
    /// The command that would earn a receipt. Null if `ok`.
    pub remedy: Option<String>,
}

/// Whether the worktree's content is that of HEAD, for a report that names the commit.
pub fn is_committed(repo: &crate::Repo) -> crate::Result<bool> {
    let repo = &repo.0;
    let checkout = repo.current()?;
    let survey = status::survey(&checkout.root, &checkout.git_dir, None)?;
    Ok(survey.edited.is_empty() && survey.untracked.is_empty())
}

/// Is there a proven, passing run of exactly this content? An empty `command` is the default test command.
pub fn verify(repo: &crate::Repo, command: &[OsString]) -> crate::Result<VerifyReport> {
    let (repo, checkout) = (&repo.0, repo.0.current()?);
    let current = Current::read(repo)?;
    let (context, _) = current.run_of(command)?;
    let found = receipt::find(&context)?;
    let changes = found.as_ref().err().into_iter().flat_map(|unverified| &unverified.changes);
    Ok(VerifyReport {
        ok: found.is_ok(),
        reason: found.as_ref().err().map(|unverified| unverified.reason),
        worktree: checkout.root.clone(),
        head_sha: repo.head(checkout)?.commit.map(Into::into),
        changes: changes.map(|(path, change)| Change { path: checkout.root.join(path), change }).collect(),
        remedy: found.is_err().then(|| context.again([]).to_string()),
        receipt: found.ok(),
    })
}
