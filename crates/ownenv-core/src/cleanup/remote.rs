//! Deleting a branch on the remote, on proof about that very tip.

use std::collections::HashMap;

use crate::audit::{Gathered, Subject};
use crate::landed::Prover;
use crate::repo::Repo;
use crate::{Result, forge};

/// The branches on the remote as they are now, which the remote-tracking refs need not show.
pub(super) struct RemoteBranches<'a> {
    tips: HashMap<String, String>,
    prover: Prover<'a>,
}

impl<'a> RemoteBranches<'a> {
    pub(super) fn read(repo: &'a Repo, gathered: &Gathered, subjects: &[&Subject]) -> Self {
        let is_worth_asking =
            !gathered.remote_tips.is_empty() && subjects.iter().any(|it| matches!(it.facts.landed, Ok(Some(_))));
        let remote = repo.settings().ok().and_then(|settings| settings.remote().ok()?).filter(|_| is_worth_asking);
        let listing =
            remote.and_then(|remote| forge::remote_git(repo).args(["ls-remote", "--heads", "--", remote]).text().ok());
        let tips =
            listing.iter().flat_map(|listing| listing.lines()).filter_map(|line| line.split_once("\trefs/heads/"));
        Self {
            tips: tips.map(|(tip, name)| (name.into(), tip.into())).collect(),
            prover: Prover::new(repo, gathered.remote_tips.clone()),
        }
    }

    /// The remote branch's tip, if that very commit is proven to have landed on the remote.
    pub(super) fn proven_tip(&self, subject: &Subject) -> Option<&str> {
        let (branch, head) = (subject.head.branch.as_ref()?, subject.head.commit.as_ref()?);
        let tip = self.tips.get(branch).filter(|_| matches!(subject.facts.landed, Ok(Some(_))))?;
        let is_proven = match &subject.merged {
            Some(pull) if pull.is_from_fork => false,
            Some(pull) => {
                tip == head
                    || *tip == pull.head_commit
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

pub(super) fn delete_remote(repo: &Repo, branch: &str, tip: &str) -> Result<()> {
    let remote = repo.settings()?.remote()?.unwrap_or_default();
    let push = forge::remote_git(repo).args([
        "push",
        "--quiet",
        "--no-follow-tags",
        &format!("--force-with-lease=refs/heads/{branch}:{tip}"),
    ]);
    push.args(["--", remote, &format!(":refs/heads/{branch}")]).run()
}
