//! The forges, one file each behind [`Forge`]. A failed or partial answer is an error, never "no pull request".

mod address;
mod gitea;
mod github;
mod gitlab;
mod http;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub(crate) use address::slug_of;
use address::{Address, Kind};

use crate::repo::Repo;
use crate::{Error, ErrorCode, Result, text};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    Open,
    Merged,
    Closed,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PullRequest {
    pub(crate) number: u64,
    pub(crate) state: State,
    pub(crate) head_branch: String,
    /// Of a merged one: the head that was merged.
    pub(crate) head_commit: String,
    pub(crate) is_from_fork: bool,
    /// `owner/name` of the fork, in lower case, unless it has been deleted.
    pub(crate) fork: Option<String>,
    pub(crate) base_branch: String,
    pub(crate) merge_commit: Option<String>,
    pub(crate) merged_at: Option<Timestamp>,
}

pub(crate) trait Forge: Send + Sync {
    /// At least every pull request from one of these branches, and every open one onto one of them.
    fn pull_requests(&self, branches: &[String]) -> Result<Vec<PullRequest>>;

    fn pull_request(&self, number: u64) -> Result<PullRequest>;

    /// The ref under which the remote offers a pull request's head.
    fn head_ref(&self, number: u64) -> String {
        format!("refs/pull/{number}/head")
    }
}

/// `None` where git's own evidence stands in for pull requests.
pub(crate) fn connect(repo: &Repo) -> Result<Option<Box<dyn Forge>>> {
    let Some(address) = Address::of(repo)? else { return Ok(None) };
    Ok(Some(match address.kind {
        Kind::Gitea => Box::new(gitea::Gitea::new(&address, &repo.store)),
        Kind::GitHub => Box::new(github::GitHub::new(&address)),
        Kind::GitLab => Box::new(gitlab::GitLab::new(&address)),
    }))
}

pub(crate) fn describe(repo: &Repo) -> String {
    match Address::of(repo) {
        Ok(None) => "none: git's own evidence is used".into(),
        Ok(Some(address)) => {
            let token = if address.token().is_some() { "with a token" } else { "without a token" };
            format!("{} at {}/{}, {token}", address.kind.name(), address.url, address.slug)
        }
        Err(Error { message, remedy: Some(remedy), .. }) => format!("unusable: {message} ({remedy})"),
        Err(error) => format!("unusable: {error}"),
    }
}

/// git, for talking to the remote: it never asks a question, runs no hook and gives up on a stalled transfer.
pub(crate) fn remote_git(repo: &Repo) -> crate::process::Cmd {
    let settings = [
        "core.hooksPath=/dev/null",
        "http.lowSpeedLimit=1",
        "http.lowSpeedTime=20",
        "maintenance.auto=false",
        "gc.auto=0",
    ];
    let git = repo.control().filter(|control| control.is_present()).map_or_else(|| repo.git(), |control| control.git());
    git.env("GIT_TERMINAL_PROMPT", "0").each("-c", settings)
}

/// Writes the refs that `refspecs` name, and no other.
pub(crate) fn fetch(repo: &Repo, refspecs: &[String]) -> Result<()> {
    let remote = repo.settings()?.remote()?.unwrap_or_default();
    // A fetch reads every worktree's HEAD, and fails on one that is half made.
    let _lock = repo.lock_worktrees()?;
    let flags =
        ["--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap=", "--"];
    remote_git(repo).arg("fetch").args(flags).arg(remote).args(refspecs).run().map_err(|error| {
        let said = error.message.split_once('\n').map_or(&*error.message, |(_, said)| said);
        Error::new(ErrorCode::Forge, format!("fetching from {remote} failed: {said}"))
            .fix(format!("git fetch {}", text::quote(remote)))
    })
}

/// Asks the remote for its default branch if this clone has no note of it. A guess could make that branch removable.
pub(crate) fn learn_default_branch(repo: &Repo, remote: &str) -> Result<()> {
    if repo.stated_bases(Some(remote))?.is_empty() {
        // A remote that does not answer fails the fetch that follows.
        let listing = remote_git(repo).args(["ls-remote", "--symref", "--", remote, "HEAD"]).text().unwrap_or_default();
        let name = listing.lines().find_map(|line| line.strip_prefix("ref: refs/heads/")?.strip_suffix("\tHEAD"));
        name.into_iter().for_each(|name| _ = repo.remote_default.set(name.into()));
    }
    Ok(())
}

/// Fetches the base branches, and returns their tips.
pub(crate) fn fetch_bases(repo: &Repo, remote: &str) -> Result<Vec<String>> {
    let (bases, quoted) = (repo.base_branches()?, text::quote(remote));
    let unknown = |message: String, remedy: String| Error::new(ErrorCode::Config, message).fix(remedy);
    let set_head = format!("git fetch {quoted} && git remote set-head {quoted} --auto");
    if bases.is_empty() {
        return Err(unknown("no base branch is known".into(), set_head));
    }
    let refspecs: Vec<_> = bases.iter().map(|base| format!("+refs/heads/{base}:refs/ownenv/base/{base}")).collect();
    if let Err(error) = fetch(repo, &refspecs) {
        let Ok(heads) = remote_git(repo).args(["ls-remote", "--heads", "--", remote]).text() else { return Err(error) };
        let is_gone = |base: &&String| !heads.lines().any(|line| line.ends_with(&format!("\trefs/heads/{base}")));
        let Some(gone) = bases.iter().find(is_gone) else { return Err(error) };
        let unset = format!("git config --fixed-value --unset-all ownenv.baseBranch {}", text::quote(gone));
        let remedy = if repo.stated_bases(None)?.is_empty() { set_head } else { unset };
        return Err(unknown(format!("{remote} has no base branch {gone}"), remedy));
    }
    let tips = repo.git().arg("rev-parse").args(bases.iter().map(|base| format!("refs/ownenv/base/{base}"))).text()?;
    Ok(tips.lines().map(Into::into).collect())
}

/// Fetches a pull request's head. Returns its commit, and whether it comes from a fork.
pub(crate) fn fetch_pull_request(repo: &Repo, number: u64) -> Result<(String, bool)> {
    let forge =
        connect(repo)?.ok_or_else(|| Error::new(ErrorCode::Config, "there is no forge to read pull requests from"))?;
    let (pull, kept) = (forge.pull_request(number)?, format!("refs/ownenv/pull/{number}"));
    fetch(repo, &[format!("+{}:{kept}", forge.head_ref(number))])?;
    Ok((repo.git().args(["rev-parse", &kept]).text()?, pull.is_from_fork))
}

/// What a forge calls a commit becomes an argument of git's, so it has to be an id.
fn commit_id(text: Option<String>) -> Option<String> {
    text.filter(|id| matches!(id.len(), 40 | 64) && id.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
