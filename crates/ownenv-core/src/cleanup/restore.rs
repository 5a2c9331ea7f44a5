//! Undoing a removal. The worktree is put together beside its place, and appears there whole.

use std::path::PathBuf;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::removal::{self, LOCK_REASON};
use super::{fault, files, refs};
use crate::journal::{self, Removal, Stage};
use crate::paths::Exact;
use crate::record::Record;
use crate::repo::{self, Repo};
use crate::{Error, ErrorCode, Progress, Result, audit, paths, provision, text};

#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Kept {
    pub id: String,
    #[serde(serialize_with = "paths::lossy")]
    pub path: PathBuf,
    pub branch: Option<String>,
    pub head_sha: Option<String>,
    /// Of what the store holds for it, in bytes.
    pub size: u64,
    #[schemars(with = "String")]
    pub removed_at: Timestamp,
    /// When a `prune` may drop it.
    #[schemars(with = "String")]
    pub expires_at: Timestamp,
}

#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct KeptReport {
    pub removals: Vec<Kept>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct RestoreReport {
    pub id: String,
    #[serde(serialize_with = "paths::lossy")]
    pub worktree: PathBuf,
    pub branch: Option<String>,
    /// The command that rebuilds its environments.
    pub remedy: String,
}

pub fn kept(repo: &Repo, progress: &dyn Progress) -> Result<KeptReport> {
    let keep = audit::policy_of(repo)?.keep;
    let readable = journal::all(repo)
        .into_iter()
        .filter_map(|removal| removal.inspect_err(|error| progress.note(&error.message)).ok());
    let describe = |removal: Removal| Kept {
        size: ["files", "git"].iter().map(|part| files::size(&removal.dir(repo).join(part))).sum(),
        expires_at: keep.after(removal.removed_at),
        removed_at: removal.removed_at,
        path: removal.path.0,
        branch: removal.branch,
        head_sha: removal.head,
        id: removal.id,
    };
    Ok(KeptReport {
        removals: readable
            .filter(|removal| !matches!(removal.stage, Stage::Begun | Stage::Dropping))
            .map(describe)
            .collect(),
    })
}

/// `name` is an id, a branch or a path. The latest removal that it fits is undone, or with no name the latest of all.
pub fn restore(repo: &Repo, name: Option<&str>, progress: &dyn Progress) -> Result<RestoreReport> {
    let _lock = repo.lock_cleanup()?;
    let fits = |removal: &Removal| {
        name.is_none_or(|name| {
            removal.id == name
                || removal.branch.as_deref() == Some(name)
                || *removal.path == *paths::resolve(&repo.cwd.join(name))
        })
    };
    let report = |removal: Removal| {
        let remedy = crate::finding::sync_command(&removal.path);
        RestoreReport { id: removal.id, worktree: removal.path.0, branch: removal.branch, remedy }
    };
    // Settling an interrupted removal or restore may bring the worktree back by itself.
    let is_coming_back =
        |removal: &Removal| matches!(removal.stage, Stage::Begun | Stage::Restoring | Stage::CheckedOut);
    let coming_back = journal::unfinished(repo).into_iter().rfind(|removal| fits(removal) && is_coming_back(removal));
    super::settle(repo, progress);
    if let Some(removal) = coming_back.filter(|removal| repo::git_dir_of(&removal.path).is_some()) {
        return Ok(report(removal));
    }
    let mut removal = journal::all(repo).into_iter().flatten().rfind(fits).ok_or_else(|| {
        let which = name.map_or(String::new(), |name| format!(" of {}", text::quote(name)));
        Error::new(ErrorCode::UnknownWorktree, format!("no removal{which} is kept")).fix("ownenv restore --list")
    })?;
    let repo = &repo.reopen()?;
    require_room(repo, &removal)?;
    if removal.stage != Stage::Done {
        return Err(Error::new(
            ErrorCode::Io,
            format!("the removal {} is half done, and could not be settled", removal.id),
        )
        .fix("ownenv prune --yes"));
    }
    progress.step(&format!("restoring {}", removal.path.display()));
    fault::step("restore")?;
    removal.advance(repo, Stage::Restoring)?;
    finish(repo, &mut removal, progress)?;
    Ok(report(removal))
}

fn require_room(repo: &Repo, removal: &Removal) -> Result<()> {
    let (path, again) = (&*removal.path, format!("ownenv restore {}", removal.id));
    if repo.checkouts.iter().any(|checkout| checkout.root == path && checkout.git_dir != removal.private_git_dir(repo))
        || repo::git_dir_of(path).is_some()
    {
        let remedy = format!(
            "git worktree move {} {} && {again}",
            text::quote(path),
            text::quote(path.with_added_extension("new"))
        );
        return Err(Error::new(ErrorCode::PathTaken, format!("{} is a worktree again", path.display())).fix(remedy));
    }
    if paths::is_taken(path) && !std::fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none()) {
        let remedy = format!("mv {} {} && {again}", text::quote(path), text::quote(path.with_added_extension("new")));
        return Err(Error::new(ErrorCode::PathTaken, format!("{} is taken", path.display())).fix(remedy));
    }
    let Some(branch) = &removal.branch else { return Ok(()) };
    // A branch that was kept may have gone on since, as long as it still holds what was removed.
    let has_moved = match (refs::tip(repo, branch)?, &removal.head) {
        (Some(tip), Some(head)) => tip != *head && (removal.deletes_branch || !repo.is_ancestor(head, &tip)?),
        _ => false,
    };
    let is_in_use = has_moved || removal.stage == Stage::Done && repo.is_checked_out(branch);
    // git cannot have both `fix` and `fix/tax`.
    let is_in_the_way = |other: &&str| match *other == branch {
        true => is_in_use,
        false => other.starts_with(&format!("{branch}/")) || branch.starts_with(&format!("{other}/")),
    };
    if let Some(other) = repo.refs()?.keys().filter_map(|name| name.strip_prefix("refs/heads/")).find(is_in_the_way) {
        let aside = format!("{}-new", other.replace('/', "-"));
        let remedy = format!("git branch -m {} {} && {again}", text::quote(other), text::quote(aside));
        return Err(Error::new(ErrorCode::BranchInUse, format!("the name {branch} is in use again")).fix(remedy));
    }
    Ok(())
}

/// From [`Stage::Restoring`] on.
pub(super) fn finish(repo: &Repo, removal: &mut Removal, progress: &dyn Progress) -> Result<()> {
    let (aside, dir) = (removal.aside(), removal.dir(repo));
    let line = |prefix: &str, path: PathBuf| [prefix.as_bytes(), path.as_os_str().as_encoded_bytes(), b"\n"].concat();
    if removal.stage == Stage::Restoring {
        fault::step("restoring")?;
        refs::restore_branch(repo, removal)?;
        fault::step("rebranch")?;
        if dir.join("git").exists() {
            let _lock = repo.lock_worktrees()?;
            if removal.private_git_dir(repo).exists() {
                removal.git_dir = Exact(removal.git_dir.with_added_extension(&removal.id));
                removal.advance(repo, Stage::Restoring)?;
            }
            fs_err::write(dir.join("git/locked"), LOCK_REASON)?;
            fs_err::write(dir.join("git/gitdir"), line("", removal.path.join(".git")))?;
            fs_err::create_dir_all(repo.common_dir.join("worktrees"))?;
            fs_err::rename(dir.join("git"), removal.private_git_dir(repo))?;
        }
        fault::step("register")?;
        let private = removal.private_git_dir(repo);
        for stale in ["index", "index.lock"] {
            let _ = fs_err::remove_file(private.join(stale));
        }
        fs_err::create_dir_all(&aside)?;
        fs_err::write(aside.join(".git"), line("gitdir: ", private.clone()))?;
        let git = || repo::git(&aside).args(["-c", "core.hooksPath=/dev/null"]);
        let checkout = repo::Checkout { root: aside.clone(), git_dir: private, is_primary: false };
        let git = if Record::load(repo, &checkout).is_ok_and(|record| !record.untrusted) {
            git()
        } else {
            repo::without_filters(git)?
        };
        if removal.head.is_some() {
            git.args(["read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD"]).run()?;
        }
        fault::step("checkout")?;
        removal.advance(repo, Stage::CheckedOut)?;
    }
    if aside.exists() {
        fs_err::rename(&aside, &*removal.path)?;
    }
    fault::step("appear")?;
    removal::unlock(&removal.private_git_dir(repo))?;
    let repo = &repo.reopen()?;
    let checkout = repo.worktree(Some(removal.path.as_os_str()))?;
    if Record::load(repo, checkout).is_ok_and(|record| !record.untrusted) {
        provision::fill_submodules(repo, checkout, progress)?;
    }
    // Where the branch now has a file of the same name, the saved one goes beside it.
    for clash in files::merge(&dir.join("files"), &removal.path)? {
        let beside = clash.with_added_extension(&removal.id);
        if !files::merge(&dir.join("files").join(paths::relative(&clash, &removal.path)), &beside)?.is_empty() {
            return Err(Error::new(
                ErrorCode::PathTaken,
                format!("{} is in the way of a saved file", beside.display()),
            ));
        }
        progress.note(&format!("{} exists, so the saved one is {}", clash.display(), beside.display()));
    }
    fault::step("unsave")?;
    let _ = Record::update(repo, checkout, |_| {});
    removal::drop_kept(repo, removal)
}
