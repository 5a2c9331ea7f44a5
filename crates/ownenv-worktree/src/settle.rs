//! Settles the removals and restores that were cut short.

use ownenv_base::{Progress, Result};
use ownenv_git::Repo;

use crate::journal::{self, Stage};
use crate::{removal, restore};

/// Finishes or undoes whatever was cut short. The caller holds the lock, so nobody else is at work on it.
pub fn settle(repo: &Repo, progress: &dyn Progress) -> Result<()> {
    for mut removal in journal::unfinished(repo)? {
        let outcome = match removal.stage {
            Stage::Begun => {
                removal::undo(repo, &mut removal).map(|note| note.unwrap_or("undid its interrupted removal".into()))
            }
            Stage::Saved => {
                removal::finish(repo, &mut removal).map(|_| format!("finished its interrupted removal, {}", removal.id))
            }
            Stage::Restoring | Stage::CheckedOut => {
                restore::finish(repo, &mut removal, progress).map(|()| "finished restoring it".into())
            }
            Stage::Done | Stage::Dropping => {
                removal::drop_kept(repo, &mut removal).map(|()| "dropped what was kept of it".into())
            }
        };
        progress.note(&format!("{}: {}", removal.path.display(), outcome.unwrap_or_else(|error| error.message)));
    }
    Ok(())
}
