//! What `attest` and `verify --remote` both need to know of the current worktree.

use ownenv_base::{CommitId, Error, ErrorCode, Result, remedy};
use ownenv_evidence::RunContext;
use ownenv_evidence::statement::Scope;
use ownenv_git::{Record, Repo, forge, status};
use ownenv_worktree::untracked;

/// HEAD, and the remote that keeps statements about it.
pub(super) struct Subject<'a> {
    pub(super) remote: &'a str,
    pub(super) commit: CommitId,
    tree: String,
    /// The first path in which the worktree is not HEAD.
    difference: Option<String>,
}

impl<'a> Subject<'a> {
    pub(super) fn read(repo: &'a Repo) -> Result<Self> {
        let checkout = repo.current()?;
        let no_remote = || {
            Error::new(ErrorCode::Config, "there is no remote to keep signed receipts")
                .fix(remedy!["git", "remote", "-v"])
        };
        let remote = repo.settings()?.remote()?.ok_or_else(no_remote)?;
        let no_commit = || Error::new(ErrorCode::NoCommit, "there is no commit yet").fix(remedy!["git", "commit"]);
        let commit = repo.head(checkout)?.commit.ok_or_else(no_commit)?;
        let tree = repo.git().args(["rev-parse", &format!("{commit}^{{tree}}")]).text()?;
        let survey = status::survey(&checkout.root, &checkout.git_dir, Some(&tree))?;
        let difference =
            untracked::changes(&checkout.root, &survey, &Record::load(repo, checkout)?)?.into_iter().next();
        Ok(Self { remote, commit, tree, difference })
    }

    /// Why no statement about HEAD is about this worktree. `None` if the worktree is as committed.
    pub(super) fn uncommitted(&self) -> Option<String> {
        let path = self.difference.as_ref()?;
        Some(format!("a signed receipt is about a commit, and {path} is changed or untracked"))
    }

    pub(super) fn scope(&self, context: &RunContext) -> Result<Scope> {
        let url = context.worktree.repo.git().args(["remote", "get-url", "--", self.remote]).text()?;
        Ok(Scope::of(context, &self.tree, &forge::slug_of(&url)))
    }

    /// Where the statements about this content are. The remote lists these alone, however many others it has.
    pub(super) fn prefix(&self) -> String {
        format!("refs/ownenv/receipts/{}/", self.tree)
    }
}
