//! The refs that a removal makes and deletes. Each change names the value that it expects.

use std::collections::BTreeSet;

use ownenv_base::process::Cmd;
use ownenv_base::{BranchName, CommitId, Result, paths};
use ownenv_git::{Checkout, Repo, program, reflog};

use crate::journal::Removal;

/// A git that is killed leaves its lock files behind, so this one is out of reach of a signal to ownenv's group.
fn git(repo: &Repo) -> Cmd {
    repo.git().own_group().args(["-c", "core.packedRefsTimeout=10000"])
}

/// Gives the head, and every commit that only this worktree or its branch's reflog holds, a ref.
pub(crate) fn rescue(repo: &Repo, checkout: &Checkout, removal: &Removal) -> Result<()> {
    let mut logs = reflog::read(repo, &checkout.git_dir, "HEAD")?;
    if let Some(branch) = removal.branch.as_ref().filter(|_| removal.head.is_some()) {
        logs.extend(reflog::of_branch(repo, branch)?);
        if let Ok(log) = std::fs::read(log_file(repo, branch)) {
            fs_err::write(removal.dir(repo).join("reflog"), log)?;
        }
    }
    let mut logged: BTreeSet<_> = logs.into_iter().flat_map(|entry| entry.from.into_iter().chain([entry.to])).collect();
    logged.extend(std::fs::read_to_string(checkout.git_dir.join("ORIG_HEAD")).ok().and_then(|id| CommitId::parse(&id)));
    logged.retain(|id| !id.is_null() && Some(id) != removal.head.as_ref());

    let mut tips = Vec::new();
    if !paths::entries(&checkout.git_dir.join("refs"))?.is_empty() || checkout.git_dir.join("reftable").exists() {
        let private = checkout.git().args([
            "for-each-ref",
            "--format=%(objectname)",
            "refs/worktree",
            "refs/bisect",
            "refs/rewritten",
        ]);
        tips.extend(private.text()?.lines().map(String::from));
    }
    if !logged.is_empty() {
        let input: String =
            logged.iter().map(|id| format!("{id}\n")).chain(removal.head.iter().map(|id| format!("^{id}\n"))).collect();
        let list =
            repo.git().args(["rev-list", "--ignore-missing", "--parents", "--stdin", "--not"]).args(repo.base_tips()?);
        let listing = list.input(input).text()?;
        let parents: BTreeSet<_> = listing.lines().flat_map(|line| line.split(' ').skip(1)).collect();
        tips.extend(
            listing
                .lines()
                .filter_map(|line| line.split(' ').next())
                .filter(|id| !parents.contains(id))
                .map(String::from),
        );
    }
    let prefix = removal.rescue_prefix();
    let head = removal.head.iter().map(|id| format!("update {prefix}/head {id}\n"));
    let orders: String =
        head.chain(tips.iter().enumerate().map(|(at, id)| format!("update {prefix}/{at} {id}\n"))).collect();
    git(repo).args(["update-ref", "--stdin"]).input(orders).run()
}

fn log_file(repo: &Repo, branch: &BranchName) -> std::path::PathBuf {
    repo.common_dir.join("logs/refs/heads").join(&**branch)
}

pub(crate) fn drop_rescued(repo: &Repo, removal: &Removal) -> Result<()> {
    let orders = repo.git().args(["for-each-ref", "--format=delete %(refname)", &removal.rescue_prefix()]).stdout()?;
    if orders.is_empty() { Ok(()) } else { git(repo).args(["update-ref", "--stdin"]).input(orders).run() }
}

pub(crate) fn tip(repo: &Repo, branch: &BranchName) -> Result<Option<CommitId>> {
    repo.git()
        .args(["rev-parse", "--quiet", "--verify", &format!("refs/heads/{branch}")])
        .answer()?
        .as_deref()
        .map(program::commit_id)
        .transpose()
}

pub(crate) fn settings_of(repo: &Repo, branch: &BranchName) -> Result<Vec<(String, String)>> {
    let settings = repo.settings()?.under(&format!("branch.{branch}."));
    Ok(settings.into_iter().filter(|(key, _)| !key.contains('.')).collect())
}

/// A branch that has moved, or that another worktree has checked out, stays. Returns whether it is gone.
pub(crate) fn delete_branch(repo: &Repo, removal: &Removal) -> Result<bool> {
    let (Some(branch), Some(head), true) = (&removal.branch, &removal.head, removal.deletes_branch) else {
        return Ok(false);
    };
    let _lock = repo.lock_worktrees()?;
    if repo.is_checked_out(branch)? {
        return Ok(false);
    }
    if let Err(error) = git(repo).args(["update-ref", "--no-deref", "-d", &format!("refs/heads/{branch}"), head]).run()
    {
        match tip(repo, branch)? {
            Some(tip) if tip == *head => return Err(error),
            Some(_) => return Ok(false),
            None => {}
        }
    }
    if !removal.branch_settings.is_empty() {
        // They may be gone already, or be in a file that is not the repository's.
        let _ = git(repo).args(["config", "--remove-section", &format!("branch.{branch}")]).run();
    }
    Ok(true)
}

/// Makes the branch again if it is gone.
pub(crate) fn restore_branch(repo: &Repo, removal: &Removal) -> Result<()> {
    let (Some(branch), Some(head)) = (&removal.branch, &removal.head) else { return Ok(()) };
    if tip(repo, branch)?.is_none() {
        for (key, value) in &removal.branch_settings {
            git(repo).args(["config", "--replace-all", &format!("branch.{branch}.{key}"), value]).run()?;
        }
        let (name, log) = (format!("refs/heads/{branch}"), log_file(repo, branch));
        if let (Ok(kept), Some(dir)) = (std::fs::read(removal.dir(repo).join("reflog")), log.parent()) {
            fs_err::create_dir_all(dir)?;
            fs_err::write(&log, kept)?;
        }
        git(repo).args(["update-ref", "--create-reflog", "-m", reflog::RESTORED, &name, head, ""]).run()?;
    }
    Ok(())
}
