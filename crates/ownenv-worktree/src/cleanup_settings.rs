//! The `[cleanup]` settings. They come from the control checkout, so that a branch cannot change them for itself.

use ownenv_base::config::{self, Cleanup, Config};
use ownenv_base::{Result, text};
use ownenv_git::Repo;

/// The defaults, if there is no `ownenv.toml`.
pub fn load(repo: &Repo) -> Result<Cleanup> {
    if let Some(control) = repo.control() {
        return Ok(Config::load(&control.root)?.cleanup);
    }
    // A bare clone with no worktree on a base branch still has that branch's file.
    let Some(name) = repo.base_tips()?.first().map(|tip| format!("{tip}:{}", config::FILE_NAME)) else {
        return Ok(Cleanup::default());
    };
    let Some(blob) = repo.git().args(["rev-parse", "--quiet", "--verify", &name]).answer()? else {
        return Ok(Cleanup::default());
    };
    Ok(config::parse(&text::decode(&repo.git().args(["cat-file", "blob", &blob]).stdout()?))?.cleanup)
}
