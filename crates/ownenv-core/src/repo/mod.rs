//! The repository: its checkouts, refs, files and settings.
//!
//! The layout is read from git's own files, which is quick and cannot trip over a `git worktree add` that is half
//! done. Everything that takes git's judgement is asked of git.

mod checkout;
pub(crate) mod files;
mod git;
pub(crate) mod ignore;
mod owners;
pub(crate) mod reflog;
mod settings;
pub(crate) mod walk;

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

pub(crate) use checkout::{Checkout, Head, git_dir_of};
pub(crate) use git::{LOOKING, REDIRECTING_VARIABLES, git, nul_separated, without_filters};
pub(crate) use owners::{Owner, is_tool_cache};
use settings::Settings;

use crate::process::Cmd;
use crate::store::Store;
use crate::{Error, ErrorCode, Result, paths, text};

/// A repository as it was when it was opened, seen from one directory.
pub struct Repo {
    pub(crate) cwd: PathBuf,
    pub(crate) common_dir: PathBuf,
    /// The primary checkout first, unless the repository is bare.
    pub(crate) checkouts: Vec<Checkout>,
    pub(crate) store: Store,
    /// The checkout that holds `cwd`. It is not among `checkouts` if it was moved or copied behind git's back.
    current: Option<Checkout>,
    roots: HashMap<PathBuf, Owner>,
    clones: Mutex<HashMap<PathBuf, bool>>,
    refs: OnceLock<Result<BTreeMap<String, Ref>>>,
    settings: OnceLock<Result<Settings>>,
    /// The remote's default branch, once the remote has been asked.
    pub(crate) remote_default: OnceLock<String>,
}

pub(crate) struct Ref {
    pub(crate) commit: String,
    /// The ref that a symbolic one stands for.
    pub(crate) target: Option<String>,
}

impl Repo {
    /// Opens the repository that holds `dir`. `GIT_DIR` and its kind are ignored: a git hook sets them to a checkout
    /// that need not be this one.
    pub fn open(dir: &Path) -> Result<Self> {
        let cwd = fs_err::canonicalize(dir)?;
        let (root, git_dir) = checkout::discover(&cwd)?;
        let common_dir = checkout::common_dir(&git_dir);
        let current = root.and_then(|root| Checkout::at(root, git_dir, &common_dir));
        Self::assemble(cwd, common_dir, current)
    }

    /// The same repository as it is now.
    pub(crate) fn reopen(&self) -> Result<Self> {
        Self::assemble(self.cwd.clone(), self.common_dir.clone(), self.current.clone().filter(Checkout::is_present))
    }

    /// For reading a ref as it is now. It knows of no checkout.
    pub(crate) fn afresh(&self) -> Self {
        let (cwd, common_dir, store) = (self.cwd.clone(), self.common_dir.clone(), self.store.clone());
        let (checkouts, roots, clones, refs, settings, remote_default) = Default::default();
        Self { cwd, common_dir, checkouts, store, current: None, roots, clones, refs, settings, remote_default }
    }

    /// Whether a worktree has this branch checked out at this moment.
    pub(crate) fn is_checked_out(&self, branch: &str) -> bool {
        let linked = paths::entries(&self.common_dir.join("worktrees")).map(|entry| entry.path());
        let mut git_dirs = linked.chain(self.primary().map(|primary| primary.git_dir.clone()));
        git_dirs.any(|git_dir| {
            Checkout { root: PathBuf::new(), git_dir, is_primary: false }.branch().as_deref() == Some(branch)
        })
    }

    fn assemble(cwd: PathBuf, common_dir: PathBuf, current: Option<Checkout>) -> Result<Self> {
        let checkouts = checkout::list(&common_dir, current.as_ref());
        let roots = (checkouts.iter().chain(&current))
            .map(|checkout| (checkout.root.clone(), Owner::Checkout(checkout.root.clone())))
            .chain([(common_dir.clone(), Owner::Git)])
            .collect();
        let store = Store::open(&common_dir)?;
        let (clones, refs, settings, remote_default) = Default::default();
        Ok(Self { cwd, common_dir, checkouts, store, current, roots, clones, refs, settings, remote_default })
    }

    /// Git's directory that all worktrees share. Two directories belong to one repository if this is the same.
    pub fn common_dir(&self) -> &Path {
        &self.common_dir
    }

    /// The root of the current worktree.
    pub fn root(&self) -> Result<&Path> {
        Ok(&self.current()?.root)
    }

    /// Whether the current worktree is a linked one.
    pub fn is_linked(&self) -> bool {
        self.current.as_ref().is_some_and(|current| !current.is_primary)
    }

    /// Whether the primary checkout is on this branch.
    pub fn is_primary_branch(&self, branch: &str) -> bool {
        self.primary().and_then(Checkout::branch).as_deref() == Some(branch)
    }

    /// Where git looks for hooks.
    pub fn hooks_dir(&self) -> Result<PathBuf> {
        let answer = self.git_here().args(["rev-parse", "--path-format=absolute", "--git-path", "hooks"]).stdout()?;
        Ok(paths::from_bytes(answer.strip_suffix(b"\n").unwrap_or(&answer)).into())
    }

    pub(crate) fn current(&self) -> Result<&Checkout> {
        self.current.as_ref().ok_or_else(|| {
            Error::new(ErrorCode::UnknownWorktree, format!("{} is not inside a worktree", self.cwd.display()))
                .fix("git worktree list")
        })
    }

    pub(crate) fn primary(&self) -> Option<&Checkout> {
        self.checkouts.first().filter(|checkout| checkout.is_primary)
    }

    /// The checkout that shared things come from: the primary, or in a bare clone the worktree on a base branch.
    pub(crate) fn control(&self) -> Option<&Checkout> {
        let on_base = |checkout: &&Checkout| {
            let branch = checkout.head(self).ok().and_then(|head| head.branch);
            checkout.is_present() && branch.is_some_and(|branch| self.is_base_branch(&branch).unwrap_or(false))
        };
        self.primary().or_else(|| self.checkouts.iter().find(on_base))
    }

    /// A worktree by its path or its branch, or the current one.
    pub(crate) fn worktree(&self, name: Option<&OsStr>) -> Result<&Checkout> {
        let Some(name) = name else { return self.current() };
        let path = paths::resolve(&self.cwd.join(name));
        let known = || self.checkouts.iter().chain(&self.current);
        let at_path = known().find(|checkout| checkout.root == path);
        let on_branch = known().find(|checkout| checkout.branch().is_some_and(|branch| name == branch.as_str()));
        // Only what is spelt as a path may name a worktree by a directory inside it: `docs` may be a mistyped branch.
        let spelt_as_path = Path::new(name).is_absolute() || name.as_encoded_bytes().starts_with(b".");
        let around = || match self.owner(&path) {
            Some(Owner::Checkout(root)) if spelt_as_path && path.is_dir() => {
                let innermost = checkout::discover(&path).ok()?.0?;
                known().find(|checkout| checkout.root == *root && *root == innermost)
            }
            _ => None,
        };
        match (at_path, on_branch) {
            (Some(one), Some(other)) if one != other => Err(Error::usage(format!(
                "{} names both the worktree {} and the branch of {}: give an absolute path",
                text::quote(name),
                one.root.display(),
                other.root.display()
            ))),
            _ => at_path.or(on_branch).or_else(around).ok_or_else(|| {
                let message = format!("no worktree of this repository has the path or branch {}", text::quote(name));
                Error::new(ErrorCode::UnknownWorktree, message).fix("git worktree list")
            }),
        }
    }

    /// The worktrees that are named, each once, or all of them.
    pub(crate) fn worktrees(&self, names: &[std::ffi::OsString]) -> Result<Vec<&Checkout>> {
        let mut named = if names.is_empty() { self.checkouts.iter().collect() } else { Vec::new() };
        for name in names {
            let checkout = self.worktree(Some(name))?;
            if !named.contains(&checkout) {
                named.push(checkout);
            }
        }
        Ok(named)
    }

    /// What can stand for a worktree on the command line: its branch, or else its path.
    pub fn worktree_names(&self) -> Vec<std::ffi::OsString> {
        let name = |checkout: &Checkout| checkout.branch().map_or_else(|| checkout.root.clone().into(), Into::into);
        self.checkouts.iter().map(name).collect()
    }

    /// git, for what concerns no one worktree.
    pub(crate) fn git(&self) -> Cmd {
        git(&self.common_dir).env("GIT_DIR", &self.common_dir)
    }

    /// git, as the user would run it here: `HEAD` and a remote's relative path mean what they expect.
    pub(crate) fn git_here(&self) -> Cmd {
        self.current.as_ref().map_or_else(|| self.git(), Checkout::git)
    }

    /// Local and remote-tracking branches, by full name.
    pub(crate) fn refs(&self) -> Result<&BTreeMap<String, Ref>> {
        let read = || {
            let format = "--format=%(refname) %(objectname) %(symref)";
            let listing = self.git().args(["for-each-ref", format, "refs/heads", "refs/remotes"]).text()?;
            let parse = |line: &str| {
                let mut words = line.split(' ').filter(|word| !word.is_empty()).map(String::from);
                Some((words.next()?, Ref { commit: words.next()?, target: words.next() }))
            };
            Ok(listing.lines().filter_map(parse).collect())
        };
        self.refs.get_or_init(read).as_ref().map_err(Clone::clone)
    }

    pub(crate) fn tip(&self, full_name: &str) -> Result<Option<&str>> {
        Ok(self.refs()?.get(full_name).map(|found| found.commit.as_str()))
    }

    /// The commit that a revision names, from the current worktree's point of view.
    pub(crate) fn commit(&self, revision: &str) -> Result<Option<String>> {
        let revision = format!("{revision}^{{commit}}");
        self.git_here().args(["rev-parse", "--quiet", "--verify", "--end-of-options", &revision]).answer()
    }

    pub(crate) fn is_ancestor(&self, older: &str, newer: &str) -> Result<bool> {
        Ok(older == newer || self.git().args(["merge-base", "--is-ancestor", older, newer]).answer()?.is_some())
    }

    pub(crate) fn merge_base(&self, one: &str, other: &str) -> Result<Option<String>> {
        self.git().args(["merge-base", one, other]).answer()
    }

    /// Held by a removal, and by whoever changes a claim.
    pub(crate) fn lock_cleanup(&self) -> Result<crate::store::Lock> {
        self.store.lock("cleanup")
    }

    /// Held while worktrees are added or removed: git's own commands fail when they race with that.
    pub(crate) fn lock_worktrees(&self) -> Result<crate::store::Lock> {
        self.store.lock("worktrees")
    }
}
