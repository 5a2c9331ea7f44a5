//! Deleting a branch on the remote, on proof about that very tip.

use std::collections::HashMap;

use ownenv_base::{BranchName, CommitId, Result};
use ownenv_git::landed::Prover;
use ownenv_git::{Repo, remote};

use crate::gather::{Gathered, Subject};

/// The branches on the remote as they are now, which the remote-tracking refs need not show.
pub struct RemoteBranches<'a> {
    tips: HashMap<BranchName, CommitId>,
    prover: Prover<'a>,
}

impl<'a> RemoteBranches<'a> {
    pub fn read(repo: &'a Repo, gathered: &Gathered, subjects: &[&Subject]) -> Self {
        let is_worth_asking =
            !gathered.remote_tips.is_empty() && subjects.iter().any(|it| matches!(it.facts.landed, Ok(Some(_))));
        let remote = repo.settings().ok().and_then(|settings| settings.remote().ok()?).filter(|_| is_worth_asking);
        Self {
            tips: remote.and_then(|remote| remote::branches(repo, remote).ok()).unwrap_or_default(),
            prover: Prover::new(repo, gathered.remote_tips.clone()),
        }
    }

    /// The remote branch's tip, if that very commit is proven to have landed on the remote.
    pub fn proven_tip(&self, subject: &Subject) -> Option<&CommitId> {
        let (branch, head) = (subject.head.branch.as_ref()?, subject.head.commit.as_ref()?);
        let tip = self.tips.get(branch).filter(|_| matches!(subject.facts.landed, Ok(Some(_))))?;
        let is_proven = match &subject.merged {
            Some(pull) if pull.is_from_fork => false,
            Some(pull) => {
                tip == head
                    || Some(tip) == pull.head_commit.as_ref()
                        && self.prover.is_in_merge(tip, tip, pull.merge_commit.as_ref()?).ok()?
            }
            None => {
                tip == head
                    && self.prover.by_git(&subject.facts.checkout, branch, head).is_ok_and(|proof| proof.is_some())
            }
        };
        is_proven.then_some(tip)
    }
}

pub fn delete_remote(repo: &Repo, branch: &BranchName, tip: &CommitId) -> Result<()> {
    let remote = repo.settings()?.remote()?.unwrap_or_default();
    let push = remote::remote_git(repo).args([
        "push",
        "--quiet",
        "--no-follow-tags",
        &format!("--force-with-lease=refs/heads/{branch}:{tip}"),
    ]);
    push.args(["--", remote, &format!(":refs/heads/{branch}")]).run()
}
