//! One removal, step by step, and what settles it if it was cut short.
//!
//! Journal and rescue refs; rename aside; check once more; save; delete; unregister; delete the branch.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use ownenv_base::paths::{self, Exact};
use ownenv_base::{Error, ErrorCode, Result, remedy, store, text};
use ownenv_git::{Checkout, Record, Repo, program, status};
use ownenv_project::Worktree;

use crate::claims::Claims;
use crate::gather::{self, Subject};
use crate::journal::{Removal, Stage};
use crate::policy::RemovalPermit;
use crate::rebuildable::Rebuildable;
use crate::{fault, hazards, processes, refs, trees};

/// The reason in git's lock on a worktree that lies aside. It keeps `git worktree prune` from forgetting it.
pub const LOCK_REASON: &str = "ownenv is removing or restoring this worktree\n";

pub struct Job<'a> {
    pub repo: &'a Repo,
    pub permit: RemovalPermit,
    pub subject: &'a Subject,
    pub rebuildable: &'a Rebuildable,
    pub deletes_branch: bool,
    pub is_named: bool,
}

pub struct Removed {
    pub id: String,
    pub deleted_branch: bool,
}

impl Job<'_> {
    /// The caller holds the cleanup lock. After an error the worktree is whole, unless the message says otherwise.
    pub fn remove(&self) -> Result<Removed> {
        let (repo, checkout, head) = (self.repo, self.permit.checkout(), &self.subject.head);
        let mut removal = Removal {
            id: store::unique_id()[..10].into(),
            stage: Stage::Begun,
            path: Exact(checkout.root.clone()),
            git_dir: Exact(checkout.git_dir.file_name().unwrap_or_default().into()),
            branch: head.branch.clone(),
            head: head.commit.clone(),
            deletes_branch: self.deletes_branch,
            branch_settings: head.branch.as_ref().map_or(Ok(Vec::new()), |branch| refs::settings_of(repo, branch))?,
            environments: outside_environments(repo, checkout).into_iter().map(Exact).collect(),
            rebuildable: Vec::new(),
            checked_at: (0, 0),
            removed_at: Timestamp::now(),
        };
        if let Err(error) = self.put_aside(&mut removal) {
            return Err(match undo(repo, &mut removal) {
                Ok(None) => error,
                Ok(Some(note)) => Error { message: format!("{error}; {note}"), ..error },
                Err(second) => Error::new(ErrorCode::Io, format!("{error}; putting it back failed too: {second}"))
                    .fix(remedy!["ownenv", "prune", "--yes"]),
            });
        }
        let deleted_branch = finish(repo, &mut removal).map_err(|error| {
            Error::new(error.code, format!("everything is saved as {}, but deleting stopped: {error}", removal.id))
                .fix(remedy!["ownenv", "prune", "--yes"])
        })?;
        Ok(Removed { id: removal.id, deleted_branch })
    }

    fn put_aside(&self, removal: &mut Removal) -> Result<()> {
        let (repo, checkout, aside) = (self.repo, self.permit.checkout(), removal.aside());
        fault::step("begin")?;
        repo.store.dir("removals")?;
        std::os::unix::fs::DirBuilderExt::mode(&mut std::fs::DirBuilder::new(), 0o700).create(removal.dir(repo))?;
        removal.advance(repo, Stage::Begun)?;
        fault::step("journal")?;
        refs::rescue(repo, checkout, removal)?;
        fault::step("rescue")?;
        let mut lock = tempfile::NamedTempFile::new_in(&checkout.git_dir)?;
        std::io::Write::write_all(&mut lock, LOCK_REASON.as_bytes())?;
        let lock = lock
            .persist_noclobber(checkout.git_dir.join("locked"))
            .map_err(|_| changed("it was locked"))?
            .metadata()?;
        removal.checked_at = (lock.ctime(), lock.ctime_nsec());
        fault::step("lock")?;
        fs_err::rename(&checkout.root, &aside)?;
        fault::step("rename")?;

        let (rebuildable, to_save): (Vec<_>, Vec<_>) =
            self.check_again(&aside)?.into_iter().partition(|it| self.rebuildable.covers(&aside, it));
        removal.rebuildable = rebuildable.into_iter().map(Exact).collect();
        fault::step("recheck")?;
        for relative in to_save.into_iter().chain(filtered(repo, &aside)?) {
            save(repo, removal, &relative)?;
            fault::step("save")?;
        }
        removal.advance(repo, Stage::Saved)
    }

    /// Now that nobody can reach the worktree by its path. Returns its untracked paths.
    fn check_again(&self, aside: &Path) -> Result<Vec<PathBuf>> {
        let (repo, checkout, head) = (self.repo, self.permit.checkout(), &self.subject.head);
        let processes = processes::scan(|path| path.starts_with(aside).then(|| aside.into()))?;
        if let Some(holder) = processes.holders.values().flatten().find(|holder| !(self.is_named && holder.is_ancestor))
        {
            return Err(changed(&format!("{} ({}) began to use it", holder.name, holder.pid)));
        }
        let tree = gather::trees_of(repo, head.commit.as_ref().into_iter())?.into_values().next();
        let found = status::survey(aside, &checkout.git_dir, tree.as_deref())?;
        if !found.changes.is_empty() {
            return Err(changed(&format!("{} was written", text::some_of(&found.changes))));
        }
        let mut hazards = hazards::under_way(checkout).chain(hazards::nested(aside, found.others.iter())?);
        if let Some(hazard) = hazards.next() {
            return Err(changed(&hazard.message));
        }
        let is_claimed = Claims::load(repo, Timestamp::now())?.on_worktree(repo, checkout).is_some();
        if is_claimed || repo.afresh().head(checkout)? != *head {
            return Err(changed("its head moved"));
        }
        Ok(found.others)
    }
}

/// Tracked files that may hold more than git stored, as a notebook does whose outputs a filter strips.
fn filtered(repo: &Repo, root: &Path) -> Result<Vec<PathBuf>> {
    let settings = repo.settings()?;
    let drivers = ["clean", "process"].into_iter().flat_map(|key| settings.subsections("filter", key));
    let lossy = drivers.filter(|name| *name != "lfs" && !name.starts_with("git-crypt"));
    let pathspecs: Vec<_> = lossy.map(|name| format!(":(attr:filter={name})")).collect();
    if pathspecs.is_empty() {
        return Ok(Vec::new());
    }
    let listing =
        program::git(root).args(["--no-literal-pathspecs", "ls-files", "-z", "--"]).args(pathspecs).stdout()?;
    Ok(program::nul_separated(&listing).map(|name| paths::from_bytes(name).into()).collect())
}

fn changed(what: &str) -> Error {
    Error::new(ErrorCode::PathTaken, format!("{what} after it was checked, so it stays"))
}

/// Poetry's cache has one for each project. A link's target is left alone: who else uses it cannot be known.
fn outside_environments(repo: &Repo, checkout: &Checkout) -> Vec<PathBuf> {
    let Ok(worktree) = Worktree::from_index(repo, checkout) else { return Vec::new() };
    let outside = worktree
        .projects
        .iter()
        .flat_map(|project| project.manager().outside_environments(project.dir()).unwrap_or_default());
    let mut outside: Vec<_> = outside.filter(|dir| !dir.is_symlink() && dir.join("pyvenv.cfg").exists()).collect();
    let is_borrowed = |dir: &PathBuf| {
        repo.checkouts.iter().any(|other| other != checkout && paths::resolve(&other.root.join(".venv")) == *dir)
    };
    outside.retain(|dir| !is_borrowed(&paths::resolve(dir)));
    outside
}

fn save(repo: &Repo, removal: &Removal, relative: &Path) -> Result<()> {
    let (from, to) = (removal.aside().join(relative), removal.dir(repo).join("files").join(relative));
    if !trees::merge(&from, &to)?.is_empty() {
        // It was written again after it had been saved, and both are kept.
        trees::merge(&from, &to.with_added_extension(&store::unique_id()[..6]))?;
    }
    Ok(())
}

/// From [`Stage::Saved`] on. Returns whether the branch was deleted.
pub fn finish(repo: &Repo, removal: &mut Removal) -> Result<bool> {
    let aside = removal.aside();
    fault::step("saved")?;
    for relative in &removal.rebuildable {
        trees::delete(&aside.join(&**relative))?;
    }
    fault::step("clear")?;
    trees::delete_but(&aside, &|file, meta| {
        let is_unchecked = (meta.ctime(), meta.ctime_nsec()) >= removal.checked_at && !file.ends_with(".git");
        if is_unchecked { save(repo, removal, paths::relative(file, &aside)).map(|()| true) } else { Ok(false) }
    })?;
    fault::step("delete")?;
    for environment in &removal.environments {
        trees::delete(environment)?;
    }
    let (private, kept) = (removal.private_git_dir(repo), removal.dir(repo).join("git"));
    // Once this one's has been moved, a later worktree may have got the same name.
    if !kept.exists() && private.exists() {
        let _lock = repo.lock_worktrees()?;
        fs_err::rename(private, &kept)?;
    }
    let _ = fs_err::remove_file(kept.join("index"));
    fault::step("unregister")?;
    let deleted_branch = refs::delete_branch(repo, removal)?;
    fault::step("branch")?;
    removal.advance(repo, Stage::Done)?;
    forget_place(repo, &removal.path);
    Ok(deleted_branch)
}

/// Drops the caches of a worktree that is gone, and the directories that `new` made for a branch such as `fix/tax`.
fn forget_place(repo: &Repo, root: &Path) {
    let key = store::digest([root.as_os_str().as_encoded_bytes()]);
    for name in [format!("cache/content/{key}"), format!("locks/sync-{key}")] {
        let _ = fs_err::remove_file(repo.store.path(name));
    }
    if let (Ok(home), Ok(_lock)) = (repo.worktrees_dir(), repo.lock_worktrees()) {
        let _ = root
            .ancestors()
            .skip(1)
            .take_while(|dir| dir.starts_with(&home) && *dir != home)
            .try_for_each(fs_err::remove_dir);
    }
}

/// Before [`Stage::Saved`]. Says so if the worktree could not go back to its place.
pub fn undo(repo: &Repo, removal: &mut Removal) -> Result<Option<String>> {
    let (aside, private, mut note) = (removal.aside(), removal.private_git_dir(repo), None);
    if aside.exists() {
        if let Some(clash) = trees::merge(&removal.dir(repo).join("files"), &aside)?.first() {
            return Err(Error::new(
                ErrorCode::PathTaken,
                format!("{} differs from its saved copy in {}", clash.display(), removal.dir(repo).display()),
            ));
        }
        // A writer has made the directory anew. Its files join the worktree, unless one of them would replace another.
        let mut home = removal.path.to_path_buf();
        if paths::is_taken(&home.join(".git")) || !trees::merge(&home, &aside)?.is_empty() {
            home = home.with_added_extension(&removal.id);
            fs_err::write(private.join("gitdir"), [home.join(".git").as_os_str().as_encoded_bytes(), b"\n"].concat())?;
            note = Some(format!("its place was taken meanwhile, so it is now at {}", home.display()));
        }
        fs_err::rename(&aside, home)?;
    } else if removal.dir(repo).join("files").exists() {
        return Err(Error::new(
            ErrorCode::Io,
            format!("{} is missing; its saved files stay in {}", aside.display(), removal.dir(repo).display()),
        ));
    }
    unlock(&private)?;
    drop_kept(repo, removal)?;
    Ok(note)
}

pub fn unlock(private: &Path) -> Result<()> {
    if std::fs::read(private.join("locked")).is_ok_and(|reason| reason == LOCK_REASON.as_bytes()) {
        fs_err::remove_file(private.join("locked"))?;
    }
    Ok(())
}

/// Deletes the rescue refs and whatever the store still has of a removal. Its record goes last.
pub fn drop_kept(repo: &Repo, removal: &mut Removal) -> Result<()> {
    let dir = removal.dir(repo);
    if removal.stage == Stage::Done {
        removal.advance(repo, Stage::Dropping)?;
    }
    refs::drop_rescued(repo, removal)?;
    Record::forget(repo, &dir.join("git"));
    [dir.join("files"), dir.join("git"), dir].iter().try_for_each(|part| trees::delete(part))
}

/// Deletes a worktree that never was anybody's, without saving.
pub fn discard(repo: &Repo, permit: &RemovalPermit) -> Result<()> {
    let checkout = permit.checkout();
    assert!(permit.is_scaffold() && !checkout.is_primary, "somebody's worktree goes through the journal");
    for environment in outside_environments(repo, checkout) {
        trees::delete(&environment)?;
    }
    trees::delete(&checkout.root)?;
    Record::forget(repo, &checkout.git_dir);
    let lock = repo.lock_worktrees()?;
    trees::delete(&checkout.git_dir)?;
    drop(lock);
    forget_place(repo, &checkout.root);
    Ok(())
}
