//! Makes a worktree, from a branch or a pull request.

use std::path::{Path, PathBuf};

use ownenv_base::config::Config;
use ownenv_base::{BranchName, CommitId, Error, ErrorCode, Progress, Result, paths, remedy};
use ownenv_git::program::{self, SKIP_HOOK};
use ownenv_git::{Checkout, Kind, Record, remote};
use ownenv_project::{Worktree, inputs, preflight};
use ownenv_worktree::policy::RemovalPermit;
use ownenv_worktree::removal;

use crate::provision::report::ProvisionReport;
use crate::provision::sync::{self, SyncOptions};
use ownenv_git::Repo;

/// What a new worktree is made from.
#[derive(Debug)]
pub enum Source {
    /// A new, local or remote branch. `from` is where a new one starts.
    Branch {
        /// The branch.
        name: String,
        /// Any revision. By default HEAD.
        from: Option<String>,
    },
    /// The head of a pull request, on a branch `pr-N`.
    PullRequest {
        /// Its number.
        number: u64,
        /// Install it even if it comes from a fork.
        trust: bool,
    },
}

/// What `new` is asked.
#[derive(Debug)]
pub struct NewOptions {
    /// What to check out.
    pub source: Source,
    /// Where to put it. By default beside the repository.
    pub path: Option<PathBuf>,
    /// The issue that it belongs to.
    pub issue: Option<u64>,
    /// What it is for.
    pub kind: Option<Kind>,
    /// Build its environments too.
    pub sync: bool,
}

/// What a new worktree checks out.
pub(crate) enum Start<'a> {
    Existing { branch: &'a BranchName },
    Fresh { branch: &'a BranchName, from: String, track: bool },
    Detached { commit: &'a CommitId },
}

/// Makes a worktree, and its environments.
pub fn new(repo: &crate::Repo, options: &NewOptions, progress: &dyn Progress) -> crate::Result<ProvisionReport> {
    let repo = &repo.0;
    let mut record = Record { kind: options.kind, issue: options.issue, ..Record::default() };
    let (branch, mut from) = match &options.source {
        Source::Branch { name, from } => (BranchName::new(name), from.clone()),
        Source::PullRequest { number, .. } => (BranchName::new(format!("pr-{number}")), None),
    };
    if let Ok(current) = repo.current() {
        Config::load(&current.root)?;
    }
    require_free(repo, &branch)?;
    let path = match &options.path {
        Some(path) => paths::resolve(&repo.cwd.join(path)),
        None => paths::resolve(&repo.worktrees_dir()?.join(&*branch)),
    };
    require_vacant(repo, &path)?;
    if let Source::PullRequest { number, trust } = options.source {
        progress.step(&format!("fetching pull request {number}"));
        let (commit, is_from_fork) = remote::fetch_pull_request(repo, number)?;
        let tip = repo.tip(&branch.to_ref())?;
        from = tip.is_none().then(|| commit.to_string());
        if tip.is_some_and(|tip| *tip != commit) {
            let message = format!("the branch {branch} exists, and is not at the pull request's head");
            let remedy = remedy!["git", "branch", "-m", branch, format!("{branch}-old")].then(remedy![
                "ownenv",
                "new",
                "--pr",
                number.to_string()
            ]);
            return Err(Error::new(ErrorCode::BranchInUse, message).fix(remedy).into());
        }
        let kind = record.kind.or(Some(Kind::Review));
        record = Record { kind, pull_request: Some(number), untrusted: is_from_fork && !trust, ..record };
    }
    let start = choose_start(repo, &branch, from)?;
    if let Start::Fresh { from, track: true, .. } = &start {
        progress.note(&format!("{branch} goes on from {}", from.trim_start_matches("refs/remotes/")));
    }

    progress.step(&format!("checking out {branch}"));
    let (repo, checkout) = add_worktree(repo, &path, &start, &record)?;
    let provision = || {
        if options.sync && !record.untrusted {
            return sync::build(&repo, &checkout, None, &SyncOptions::default(), progress);
        }
        let mut findings = Vec::new();
        // A fork's code gets none of the secrets that `.worktreeinclude` tends to name.
        match Worktree::from_index(&repo, &checkout) {
            Ok(worktree) if record.untrusted => {
                findings.extend(preflight::findings(&worktree, &[]).into_iter().map(|finding| finding.warning()))
            }
            Ok(worktree) => inputs::copy_included(&worktree)?,
            Err(error) => progress.note(&error.message),
        }
        Ok(ProvisionReport {
            worktree: checkout.root.clone(),
            branch: Some(branch.to_string()),
            environments: Vec::new(),
            findings: crate::Finding::list(findings),
        })
    };
    let head = repo.head(&checkout)?.commit.map(String::from).unwrap_or_default();
    let report = provision().inspect_err(|_| take_back(&repo, &checkout, &start, &head))?;
    if !record.untrusted && has_checkout_hook(&repo)? {
        // As `git worktree add` calls it.
        let hook = checkout.git().args([
            "hook",
            "run",
            "--ignore-missing",
            "post-checkout",
            "--",
            &"0".repeat(head.len()),
            &head,
            "1",
        ]);
        if let Err(error) = hook.env(SKIP_HOOK, "1").run() {
            progress.note(&error.message);
        }
    }
    Ok(report)
}

fn has_checkout_hook(repo: &Repo) -> Result<bool> {
    Ok(repo.settings()?.get("core.hookspath").is_some() || repo.common_dir.join("hooks/post-checkout").exists())
}

fn require_free(repo: &Repo, branch: &BranchName) -> Result<()> {
    let is_valid = repo.git().args(["check-ref-format", &branch.to_ref()]).answer()?.is_some();
    if !is_valid || branch.starts_with('-') || ["HEAD", "@"].contains(&&**branch) {
        return Err(Error::usage(format!("{:?} is not a valid name for a branch", &**branch)));
    }
    match repo.checkouts.iter().find(|checkout| checkout.branch().as_ref() == Some(branch)) {
        Some(other) => {
            Err(Error::new(ErrorCode::BranchInUse, format!("{branch} is checked out in {}", other.root.display()))
                .fix(remedy!["cd", other.require_present()?.root]))
        }
        None => Ok(()),
    }
}

fn require_vacant(repo: &Repo, path: &Path) -> Result<()> {
    let is_empty_dir = std::fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none());
    if paths::is_taken(path) && !is_empty_dir || repo.checkouts.iter().any(|checkout| checkout.root == path) {
        let message = format!("{} is taken: choose another place with --path", path.display());
        return Err(Error::new(ErrorCode::PathTaken, message).fix(remedy!["ls", "-A", path]));
    }
    Ok(())
}

fn choose_start<'a>(repo: &Repo, branch: &'a BranchName, from: Option<String>) -> Result<Start<'a>> {
    if repo.tip(&branch.to_ref())?.is_some() {
        let taken = || {
            Error::new(ErrorCode::BranchInUse, format!("the branch {branch} exists, and so cannot start anywhere else"))
                .fix(remedy!["ownenv", "new", branch])
        };
        return if from.is_some() { Err(taken()) } else { Ok(Start::Existing { branch }) };
    }
    if from.is_none() {
        let settings = repo.settings()?;
        let remotes = ["origin"].into_iter().chain(settings.remote().ok().flatten()).chain(settings.remotes());
        let mut tracking = remotes.map(|remote| format!("refs/remotes/{remote}/{branch}"));
        if let Some(from) = tracking.find(|name| repo.tip(name).is_ok_and(|tip| tip.is_some())) {
            return Ok(Start::Fresh { branch, from, track: true });
        }
    }
    let commit = match &from {
        Some(revision) => {
            repo.commit(revision)?.ok_or_else(|| Error::usage(format!("{revision:?} names no commit")))?
        }
        None => repo
            .current()
            .map_or_else(|_| repo.commit("HEAD"), |current| Ok(repo.head(current)?.commit))?
            .ok_or_else(|| {
                Error::new(ErrorCode::NoCommit, "there is no commit yet to start a worktree from")
                    .fix(remedy!["git", "commit"])
            })?,
    };
    Ok(Start::Fresh { branch, from: commit.into(), track: false })
}

/// Adds a worktree and checks its files out, running no hook. Returns the repository as it then is.
pub(crate) fn add_worktree(repo: &Repo, path: &Path, start: &Start, record: &Record) -> Result<(Repo, Checkout)> {
    let lock = repo.lock_worktrees()?;
    // git makes the branch before it looks at the path, and would leave it behind.
    require_vacant(repo, path)?;
    let was_there = path.exists();
    fs_err::create_dir_all(path)?;
    let add = repo.git_here().args(["worktree", "add", "--quiet", "--no-checkout"]);
    let add = match start {
        Start::Existing { branch } => add.arg(path).arg(branch),
        Start::Fresh { branch, from, track } => {
            add.args([if *track { "--track" } else { "--no-track" }, "-b", branch]).arg(path).arg(from)
        }
        Start::Detached { commit } => add.arg("--detach").arg(path).arg(commit),
    };
    add.run().inspect_err(|_| _ = (!was_there).then(|| fs_err::remove_dir(path)))?;
    let repo = repo.reopen()?;
    drop(lock);

    let checkout = repo.worktree(Some(path.as_os_str()))?.clone();
    let head = repo.head(&checkout)?.commit.map(String::from).unwrap_or_default();
    let fill = || {
        Record::update(&repo, &checkout, |stored| *stored = record.clone())?;
        // A hooks directory may be a tracked one, and so a fork's.
        let git = || checkout.git().args(["-c", "checkout.workers=0", "-c", "core.hooksPath=/dev/null"]);
        let git = if record.untrusted { program::without_filters(git)? } else { git() };
        git.args(["read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD"]).run()
    };
    fill().inspect_err(|_| take_back(&repo, &checkout, start, &head))?;
    Ok((repo, checkout))
}

/// Undoes `add_worktree`, before anybody has been told of the worktree.
fn take_back(repo: &Repo, checkout: &Checkout, start: &Start, head: &str) {
    let _ = removal::discard(repo, &RemovalPermit::for_own_scaffold(checkout));
    if let Start::Fresh { branch, .. } = start {
        let _ = repo.git().args(["update-ref", "-d", &branch.to_ref(), head]).run();
    }
}
