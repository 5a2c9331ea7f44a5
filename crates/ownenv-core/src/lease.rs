//! `lease`: expiring claims on a worktree, or on every worktree of an issue.

use ownenv_worktree::claims;

pub use ownenv_worktree::claims::{Action, Lease, LeaseReport, Target};

/// The claims that have not expired.
pub fn list(repo: &crate::Repo) -> crate::Result<LeaseReport> {
    Ok(claims::list(&repo.0)?)
}

/// Acquires, renews or releases a claim. Returns it as it then stands: none, after a release.
pub fn change(repo: &crate::Repo, target: &Target, owner: &str, action: Action) -> crate::Result<LeaseReport> {
    Ok(claims::change(&repo.0, target, owner, action)?)
}
