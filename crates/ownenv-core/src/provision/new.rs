//! Makes a worktree, from a branch or a pull request.

use std::path::{Path, PathBuf};

use super::{ProvisionReport, SKIP_HOOK, SyncOptions, build, inputs};
use crate::config::Config;
use crate::inspect::{self, Site};
use crate::record::{Kind, Record};
use crate::repo::{Checkout, Repo};
use crate::{Error, ErrorCode, Progress, Result, cleanup, forge, paths, text};

#[derive(Debug)]
pub enum Source {
    /// A new, local or remote branch. `from` is where a new one starts.
    Branch {
        name: String,
        from: Option<String>,
    },
    PullRequest {
        number: u64,
        trust: bool,
    },
}

#[derive(Debug)]
pub struct NewOptions {
    pub source: Source,
    pub path: Option<PathBuf>,
    pub issue: Option<u64>,
    pub kind: Option<Kind>,
    pub sync: bool,
}

/// What a new worktree checks out.
pub(crate) enum Start<'a> {
    Existing { branch: &'a str },
    Fresh { branch: &'a str, from: String, track: bool },
    Detached { commit: &'a str },
}

pub fn new(repo: &Repo, options: &NewOptions, progress: &dyn Progress) -> Result<ProvisionReport> {
    let mut record = Record { kind: options.kind, issue: options.issue, ..Record::default() };
    let (branch, mut from) = match &options.source {
        Source::Branch { name, from } => (name.clone(), from.clone()),
        Source::PullRequest { number, .. } => (format!("pr-{number}"), None),
    };
    if let Ok(current) = repo.current() {
        Config::load(&current.root)?;
    }
    require_free(repo, &branch)?;
    let path = match &options.path {
        Some(path) => paths::resolve(&repo.cwd.join(path)),
        None => paths::resolve(&repo.worktrees_dir()?.join(&branch)),
    };
    require_vacant(repo, &path)?;
    if let Source::PullRequest { number, trust } = options.source {
        progress.step(&format!("fetching pull request {number}"));
        let (commit, is_from_fork) = forge::fetch_pull_request(repo, number)?;
        from = Some(commit).filter(|commit| repo.tip(&format!("refs/heads/{branch}")).ok().flatten() != Some(commit));
        if from.is_some() && repo.tip(&format!("refs/heads/{branch}"))?.is_some() {
            let message = format!("the branch {branch} exists, and is not at the pull request's head");
            let remedy = format!("git branch -m {branch} {branch}-old && ownenv new --pr {number}");
            return Err(Error::new(ErrorCode::BranchInUse, message).fix(remedy));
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
            return build(&repo, &checkout, None, &SyncOptions::default(), progress);
        }
        let mut findings = Vec::new();
        // A fork's code gets none of the secrets that `.worktreeinclude` tends to name.
        match Site::from_index(&repo, &checkout) {
            Ok(site) if record.untrusted => {
                findings.extend(inspect::findings(&site, &[]).into_iter().map(|it| it.warning()))
            }
            Ok(site) => inputs::copy_included(&site)?,
            Err(error) => progress.note(&error.message),
        }
        Ok(ProvisionReport {
            worktree: checkout.root.clone(),
            branch: Some(branch.clone()),
            environments: Vec::new(),
            findings,
        })
    };
    let head = checkout.head(&repo)?.commit.unwrap_or_default();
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

fn require_free(repo: &Repo, branch: &str) -> Result<()> {
    let is_valid = repo.git().args(["check-ref-format", &format!("refs/heads/{branch}")]).answer()?.is_some();
    if !is_valid || branch.starts_with('-') || ["HEAD", "@"].contains(&branch) {
        return Err(Error::usage(format!("{branch:?} is not a valid name for a branch")));
    }
    match repo.checkouts.iter().find(|checkout| checkout.branch().as_deref() == Some(branch)) {
        Some(other) => {
            Err(Error::new(ErrorCode::BranchInUse, format!("{branch} is checked out in {}", other.root.display()))
                .fix(format!("cd {}", text::quote(&other.require_present()?.root))))
        }
        None => Ok(()),
    }
}

fn require_vacant(repo: &Repo, path: &Path) -> Result<()> {
    let is_empty_dir = std::fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none());
    if paths::is_taken(path) && !is_empty_dir || repo.checkouts.iter().any(|checkout| checkout.root == path) {
        let message = format!("{} is taken: choose another place with --path", path.display());
        return Err(Error::new(ErrorCode::PathTaken, message).fix(format!("ls -A {}", text::quote(path))));
    }
    Ok(())
}

fn choose_start<'a>(repo: &Repo, branch: &'a str, from: Option<String>) -> Result<Start<'a>> {
    if repo.tip(&format!("refs/heads/{branch}"))?.is_some() {
        let taken = || {
            Error::new(ErrorCode::BranchInUse, format!("the branch {branch} exists, and so cannot start anywhere else"))
                .fix(format!("ownenv new {}", text::quote(branch)))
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
        None => {
            repo.current().map_or_else(|_| repo.commit("HEAD"), |current| Ok(current.head(repo)?.commit))?.ok_or_else(
                || Error::new(ErrorCode::NoCommit, "there is no commit yet to start a worktree from").fix("git commit"),
            )?
        }
    };
    Ok(Start::Fresh { branch, from: commit, track: false })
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
    let head = checkout.head(&repo)?.commit.unwrap_or_default();
    let fill = || {
        Record::update(&repo, &checkout, |stored| *stored = record.clone())?;
        // A hooks directory may be a tracked one, and so a fork's.
        let git = || checkout.git().args(["-c", "checkout.workers=0", "-c", "core.hooksPath=/dev/null"]);
        let git = if record.untrusted { crate::repo::without_filters(git)? } else { git() };
        git.args(["read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD"]).run()
    };
    fill().inspect_err(|_| take_back(&repo, &checkout, start, &head))?;
    Ok((repo, checkout))
}

/// Undoes `add_worktree`, before anybody has been told of the worktree.
fn take_back(repo: &Repo, checkout: &Checkout, start: &Start, head: &str) {
    let _ = cleanup::discard(repo, &cleanup::RemovalPermit::for_own_scaffold(checkout));
    if let Start::Fresh { branch, .. } = start {
        let _ = repo.git().args(["update-ref", "-d", &format!("refs/heads/{branch}"), head]).run();
    }
}
