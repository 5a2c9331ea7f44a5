//! `new`: makes a worktree from a branch or a pull request, or finishes one whose making was cut short.

use std::path::{Path, PathBuf};

use ownenv_base::config::Config;
use ownenv_base::{BranchName, CommitId, Error, ErrorCode, Progress, Remedy, Result, paths, remedy, text};
use ownenv_git::program::SKIP_HOOK;
use ownenv_git::{Checkout, Distance, Kind, Record, Repo, WorktreeId, remote};
use ownenv_project::{Worktree, inputs, preflight};
use ownenv_worktree::creation::{self, Creation, Start};
use ownenv_worktree::{journal, removal};

use super::additions::Additions;
use crate::provision::report::ProvisionReport;
use crate::provision::sync::{self, SyncOptions};

/// What a new worktree is for.
#[derive(Debug)]
pub enum Source {
    /// A new, local or remote branch.
    Branch {
        /// Its short name.
        name: String,
        /// Where a new one starts.
        from: Option<String>,
    },
    /// The head of a pull request, on the branch `pr-N`.
    PullRequest {
        /// Its number on the forge.
        number: u64,
        /// Vouches for the code, if that comes from a fork.
        trust: bool,
    },
}

/// What `new` is asked.
#[derive(Debug)]
pub struct NewOptions {
    /// What to check out.
    pub source: Source,
    /// Where, if not in the usual place.
    pub path: Option<PathBuf>,
    /// The issue that the work belongs to.
    pub issue: Option<u64>,
    /// What the worktree is for.
    pub kind: Option<Kind>,
    /// Whether to build its environments.
    pub sync: bool,
}

/// Makes a worktree and its environments. An install that fails is a finding, and the worktree stays.
pub fn new(repo: &crate::Repo, options: &NewOptions, progress: &dyn Progress) -> crate::Result<ProvisionReport> {
    new_with(repo, options, &Additions::default(), progress)
}

/// [`new`], with more to install than the usual.
pub fn new_with(
    repo: &crate::Repo,
    options: &NewOptions,
    additions: &Additions,
    progress: &dyn Progress,
) -> crate::Result<ProvisionReport> {
    let repo = &repo.0;
    let branch = match &options.source {
        Source::Branch { name, .. } => BranchName::new(name),
        Source::PullRequest { number, .. } => BranchName::new(format!("pr-{number}")),
    };
    if let Ok(current) = repo.current() {
        Config::load(&current.root)?;
    }
    require_valid(repo, &branch)?;
    repo.store.require_writable()?;
    let path = match &options.path {
        Some(path) => paths::resolve(&repo.cwd.join(path)),
        None => paths::resolve(&repo.worktrees_dir()?.join(&*branch)),
    };
    let settled = settle_what_is_in_the_way(repo, &branch, &path, progress)?;
    let repo = settled.as_ref().unwrap_or(repo);
    let creation = match repo.checkouts.iter().find(|checkout| checkout.branch().as_ref() == Some(&branch)) {
        Some(other) => resume(repo, other, &branch, &path, progress)?,
        None => begin(repo, options, &branch, &path, progress)?,
    };
    let (repo, checkout) = (&creation.repo, &creation.checkout);
    let is_trusted = !Record::load(repo, checkout)?.untrusted;
    let report = if options.sync && is_trusted {
        sync::build(repo, checkout, None, &SyncOptions::default(), additions, progress)
    } else {
        Record::update(repo, checkout, |record| additions.note_in(record))?;
        without_environments(repo, checkout, progress)
    };
    let report = report.inspect_err(|_| creation.take_back())?;
    if is_trusted {
        run_checkout_hook(repo, checkout, progress)?;
    }
    creation.complete()?;
    Ok(report)
}

/// A removal that was cut short may still hold the branch or the path. Returns the repository, if that has changed.
fn settle_what_is_in_the_way(
    repo: &Repo,
    branch: &BranchName,
    path: &Path,
    progress: &dyn Progress,
) -> Result<Option<Repo>> {
    if !journal::unfinished(repo)?
        .iter()
        .any(|removal| removal.branch.as_ref() == Some(branch) || *removal.path == *path)
    {
        return Ok(None);
    }
    let _lock = repo.lock_cleanup()?;
    removal::settle(repo, progress)?;
    repo.reopen().map(Some)
}

/// For a branch that `checkout` has already.
fn resume(
    repo: &Repo,
    checkout: &Checkout,
    branch: &BranchName,
    path: &Path,
    progress: &dyn Progress,
) -> Result<Creation> {
    let root = &checkout.require_present()?.root;
    if root == path
        && let Some(creation) = Creation::resume(repo, checkout)?
    {
        progress.note(&format!("going on with {}, whose making was interrupted", root.display()));
        return Ok(creation);
    }
    let is_unfinished = Record::load(repo, checkout).is_ok_and(|record| record.creating);
    let remedy = if is_unfinished { Remedy::sync(root).then(remedy!["cd", root]) } else { remedy!["cd", root] };
    Err(Error::new(ErrorCode::BranchInUse, format!("{branch} is checked out in {}", root.display())).fix(remedy))
}

fn begin(
    repo: &Repo,
    options: &NewOptions,
    branch: &BranchName,
    path: &Path,
    progress: &dyn Progress,
) -> Result<Creation> {
    creation::require_vacant(repo, path)?;
    let mut record = Record { kind: options.kind, issue: options.issue, ..Record::default() };
    let start = match options.source {
        Source::Branch { ref from, .. } => {
            let start = choose_start(repo, branch, from.as_deref())?;
            if let Start::Fresh(_, commit) = &start {
                warn_if_behind(repo, commit, progress)?;
            }
            start
        }
        Source::PullRequest { number, trust } => {
            progress.step(&format!("fetching pull request {number}"));
            let (commit, is_from_fork) = remote::fetch_pull_request(repo, number)?;
            let kind = record.kind.or(Some(Kind::Review));
            record = Record { kind, pull_request: Some(number), untrusted: is_from_fork && !trust, ..record };
            match repo.tip(&branch.to_ref())? {
                None => Start::Fresh(branch, commit),
                Some(tip) if *tip == commit => Start::Existing(branch),
                Some(_) => {
                    let message = format!("the branch {branch} exists, and is not at the pull request's head");
                    let rename = remedy!["git", "branch", "-m", branch, format!("{branch}-old")];
                    let again = remedy!["ownenv", "new", "--pr", number.to_string()];
                    return Err(Error::new(ErrorCode::BranchInUse, message).fix(rename.then(again)));
                }
            }
        }
    };
    if let Start::Tracking(_, upstream) = &start {
        progress.note(&format!("{branch} goes on from {}", upstream.trim_start_matches("refs/remotes/")));
    }
    progress.step(&format!("checking out {branch}"));
    Creation::begin(repo, WorktreeId::fresh(), path, &start, &record)
}

/// Work that starts from an old base branch meets its conflicts late. Nothing is fetched to find that out.
fn warn_if_behind(repo: &Repo, start: &CommitId, progress: &dyn Progress) -> Result<()> {
    let Ok(Some(remote)) = repo.settings()?.remote() else { return Ok(()) };
    for base in repo.base_branches()? {
        if repo.tip(&base.to_ref())? == Some(start)
            && let Some(theirs) = repo.tip(&format!("refs/remotes/{remote}/{base}"))?.filter(|theirs| *theirs != start)
            && let behind @ 1.. = Distance::of(repo, start, theirs)?.behind
        {
            let behind = text::count(behind, "commit");
            progress.note(&format!(
                "{base} is {behind} behind {remote}/{base}; to start from there, give --from {remote}/{base}"
            ));
        }
    }
    Ok(())
}

fn without_environments(repo: &Repo, checkout: &Checkout, progress: &dyn Progress) -> Result<ProvisionReport> {
    let mut findings = Vec::new();
    match Worktree::from_index(repo, checkout) {
        // A fork's code gets none of the secrets that `.worktreeinclude` tends to name.
        Ok(worktree) if worktree.record.untrusted => {
            findings.extend(preflight::findings(&worktree, &[]).into_iter().map(|finding| finding.warning()))
        }
        Ok(worktree) => inputs::copy_included(&worktree)?,
        Err(error) => progress.note(&error.message),
    }
    Ok(ProvisionReport {
        worktree: checkout.root.clone(),
        branch: checkout.branch().map(Into::into),
        environments: Vec::new(),
        findings: crate::Finding::list(findings),
    })
}

/// As `git worktree add` calls it. A job that the hook leaves in the background is not waited for.
fn run_checkout_hook(repo: &Repo, checkout: &Checkout, progress: &dyn Progress) -> Result<()> {
    if repo.settings()?.get("core.hookspath").is_none() && !repo.common_dir.join("hooks/post-checkout").exists() {
        return Ok(());
    }
    let head = repo.head(checkout)?.commit.map(String::from).unwrap_or_default();
    let hook = checkout.git().args(["hook", "run", "--ignore-missing", "post-checkout", "--"]);
    if let Err(error) = hook.args([&"0".repeat(head.len()), &head, "1"]).env(SKIP_HOOK, "1").run_shown(progress) {
        progress.note(&error.message);
    }
    Ok(())
}

fn require_valid(repo: &Repo, branch: &BranchName) -> Result<()> {
    let is_valid = repo.git().args(["check-ref-format", &branch.to_ref()]).answer()?.is_some();
    if !is_valid || branch.starts_with('-') || ["HEAD", "@"].contains(&&**branch) {
        return Err(Error::usage(format!("{:?} is not a valid name for a branch", &**branch)));
    }
    Ok(())
}

fn choose_start<'a>(repo: &Repo, branch: &'a BranchName, from: Option<&str>) -> Result<Start<'a>> {
    if repo.tip(&branch.to_ref())?.is_some() {
        let taken = || {
            Error::new(ErrorCode::BranchInUse, format!("the branch {branch} exists, and so cannot start anywhere else"))
                .fix(remedy!["ownenv", "new", branch])
        };
        return if from.is_some() { Err(taken()) } else { Ok(Start::Existing(branch)) };
    }
    if from.is_none() {
        let settings = repo.settings()?;
        let remotes = ["origin"].into_iter().chain(settings.remote().ok().flatten()).chain(settings.remotes());
        let mut tracking = remotes.map(|remote| format!("refs/remotes/{remote}/{branch}"));
        if let Some(from) = tracking.find(|name| repo.tip(name).is_ok_and(|tip| tip.is_some())) {
            return Ok(Start::Tracking(branch, from));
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
    Ok(Start::Fresh(branch, commit))
}
