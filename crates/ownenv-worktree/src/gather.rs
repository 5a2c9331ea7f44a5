//! Reads the facts that the policy decides on.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use ownenv_base::config::{self, Cleanup, Config};
use ownenv_base::{BranchName, CommitId, Error, Remedy, Result, paths, remedy, text};
use ownenv_git::forge::PullRequest;
use ownenv_git::{Checkout, Head, Kind, Owner, Record, Repo, program, reflog, status};
use rayon::prelude::*;

use crate::claims::Claims;
use crate::hazards;
use crate::journal::{self, Removal};
use crate::ownership::{self, Upstream};
use crate::policy::{self, Fact, Facts, Obstacle, Ownership};
use crate::processes::{self, Processes};
use crate::rebuildable::Rebuildable;

/// One worktree, with what is reported beside its facts.
pub struct Subject {
    pub facts: Facts,
    pub head: Head,
    pub issue: Option<u64>,
    pub pull_request: Option<u64>,
    pub merged: Option<PullRequest>,
    /// It was made by `new --pr`, with a branch that is ownenv's own.
    pub is_review_copy: bool,
    /// The ignored paths that a removal would save.
    pub to_save: Vec<PathBuf>,
}

pub struct Gathered {
    pub subjects: Vec<Subject>,
    pub settings: Cleanup,
    pub now: Timestamp,
    pub uninspected_processes: usize,
    pub forge_error: Option<Error>,
    pub remote_tips: Vec<CommitId>,
    pub interrupted: Vec<Removal>,
}

/// The `[cleanup]` settings, which a branch must not be able to change for itself.
pub fn policy_of(repo: &Repo) -> Result<Cleanup> {
    if let Some(control) = repo.control() {
        return Ok(Config::load(&control.root)?.cleanup);
    }
    // A bare clone with no worktree on a base branch still has that branch's file.
    let Some(name) = repo.base_tips()?.first().map(|tip| format!("{tip}:{}", config::FILE_NAME)) else {
        return Ok(Cleanup::default());
    };
    let Some(blob) = repo.git().args(["rev-parse", "--quiet", "--verify", &name]).answer()? else {
        return Ok(Cleanup::default());
    };
    let copy = tempfile::tempdir()?;
    fs_err::write(copy.path().join(config::FILE_NAME), repo.git().args(["cat-file", "blob", &blob]).stdout()?)?;
    Ok(Config::load(copy.path())?.cleanup)
}

/// What is read once for all worktrees.
struct Shared<'a> {
    repo: &'a Repo,
    settings: &'a Cleanup,
    now: Timestamp,
    are_named: bool,
    rebuildable: Rebuildable,
    upstream: Upstream<'a>,
    claims: Fact<Claims>,
    processes: Fact<Processes>,
    ties: HashMap<PathBuf, Vec<Obstacle>>,
    trees: HashMap<CommitId, String>,
    interrupted: &'a [Removal],
}

/// For worktrees that the user has named, the user's own shell does not count as a live process.
pub fn gather(repo: &Repo, checkouts: &[&Checkout], are_named: bool, offline: bool) -> Result<Gathered> {
    let settings = policy_of(repo)?;
    let heads: Vec<_> = checkouts.iter().map(|checkout| repo.head(checkout)).collect();
    let branches = heads.iter().flatten().filter_map(|head| head.branch.clone());
    let branches =
        branches.flat_map(|branch| ownership::upstream_name(repo, &branch).into_iter().chain([branch])).collect();
    let ask_git = || {
        program::require_recent_git()?;
        let trees = trees_of(repo, heads.iter().flatten().filter_map(|head| head.commit.as_ref()))?;
        Ok::<_, Error>((trees, Upstream::ask(repo, branches, offline)?))
    };
    let (answers, ties) = rayon::join(ask_git, || hazards::entanglements(repo));
    let (trees, upstream) = answers?;
    let (now, interrupted) = (Timestamp::now(), journal::unfinished(repo)?);
    let shared = Shared {
        repo,
        settings: &settings,
        now,
        are_named,
        rebuildable: Rebuildable::new(repo, &settings),
        upstream,
        claims: Claims::load(repo, now),
        processes: processes::scan(|path| match repo.owner(path)? {
            Owner::Checkout(root) => Some(root.clone()),
            Owner::Git => None,
        }),
        ties,
        trees,
        interrupted: &interrupted,
    };
    let subjects = checkouts
        .par_iter()
        .zip(heads)
        .with_max_len(1)
        .map(|(checkout, head)| shared.subject(checkout, head))
        .collect();
    let uninspected_processes = shared.processes.as_ref().map_or(0, |processes| processes.uninspected);
    let (forge_error, remote_tips) = (shared.upstream.error().cloned(), shared.upstream.remote_tips.clone());
    drop(shared);
    Ok(Gathered { subjects, settings, now, uninspected_processes, forge_error, remote_tips, interrupted })
}

pub fn trees_of<'a>(
    repo: &Repo,
    commits: impl Iterator<Item = &'a CommitId> + Clone,
) -> Result<HashMap<CommitId, String>> {
    let questions: String = commits.clone().map(|commit| format!("{commit}^{{tree}}\n")).collect();
    let answers = repo.git().args(["cat-file", "--batch-check=%(objectname)"]).input(questions).text()?;
    Ok(commits.cloned().zip(answers.lines().map(Into::into)).collect())
}

impl Shared<'_> {
    fn subject(&self, checkout: &Checkout, head: Result<Head>) -> Subject {
        let (repo, root) = (self.repo, &checkout.root);
        let record = Record::load(repo, checkout);
        let known_head = head.clone().unwrap_or_default();
        let (branch, commit) = (known_head.branch.as_ref(), known_head.commit.as_ref());
        let proposal = record.as_ref().ok().and_then(|record| record.pull_request);
        let reviewed = proposal.filter(|number| branch.is_none_or(|branch| **branch == format!("pr-{number}")));
        let kind = (|| match (&head.clone()?.branch, record.clone()?.kind) {
            _ if checkout.is_primary => Ok(Kind::Control),
            (Some(branch), _) if repo.is_base_branch(branch)? => Ok(Kind::Control),
            // Made without a branch of its own, it has one now: somebody has taken it over.
            (Some(_), _) if proposal != reviewed => Ok(Kind::IssueWork),
            (Some(_), None | Some(Kind::Detached)) => Ok(Kind::IssueWork),
            (None, None) => Ok(Kind::Detached),
            (_, Some(kind)) => Ok(kind),
        })();
        let kind = if checkout.is_primary { Ok(Kind::Control) } else { kind };
        let is_control = matches!(kind, Ok(Kind::Control));
        let issue = record.as_ref().ok().and_then(|record| record.issue);
        let issue =
            issue.or_else(|| known_head.branch.as_deref().into_iter().chain([paths::name(root)]).find_map(issue_in));

        let removal = self.interrupted.iter().find(|removal| *removal.path == **root);
        let present = match removal {
            Some(_) => Err(Error::usage("a removal or restore of it was interrupted, or is under way")
                .fix(remedy!["ownenv", "prune", "--yes"])),
            None => checkout.require_present().map(drop),
        };
        let found = present.and_then(|()| {
            status::survey(root, &checkout.git_dir, commit.and_then(|it| self.trees.get(it)).map(String::as_str))
        });
        let (rebuilt, to_save): (Vec<_>, Vec<_>) =
            found.iter().flat_map(|it| it.others.clone()).partition(|other| self.rebuildable.covers(root, other));
        let hazards = || {
            let mut hazards: Vec<_> = hazards::under_way(checkout).collect();
            if !is_control {
                hazards.extend(self.ties.get(root).into_iter().flatten().cloned());
                hazards.extend(hazards::in_submodules(repo, checkout)?);
                hazards.extend(hazards::nested(root, to_save.iter())?);
            }
            Ok(hazards)
        };
        let link = self.upstream.link(
            checkout,
            branch.filter(|branch| !is_control || checkout.is_primary && !repo.is_base_branch(branch).unwrap_or(true)),
            commit,
        );
        let pull_request = reviewed.or(match link.pulls.as_ref().map(|pulls| &pulls.ownership) {
            Ok(Ownership::Open(number) | Ownership::Closed(number) | Ownership::Merged(number)) => Some(*number),
            Ok(Ownership::Ambiguous(number, _)) => *number,
            _ => None,
        });
        let claims = || self.claims.as_ref().map_err(Clone::clone);
        let holders = self.processes.as_ref().map_err(Clone::clone).map(|processes| {
            processes
                .holders
                .get(root)
                .into_iter()
                .flatten()
                .filter(|it| !(self.are_named && it.is_ancestor))
                .cloned()
                .collect()
        });
        let ages = !matches!(kind, Ok(Kind::Control | Kind::IssueWork) | Err(_));
        let mut facts = Facts {
            checkout: checkout.clone(),
            protection: if removal.is_some() { Ok(None) } else { self.protection(checkout, branch) },
            hazards: hazards(),
            holders,
            lease: claims().map(|claims| claims.on_worktree(repo, checkout)),
            issue_lock: claims().map(|claims| claims.on_issue(issue?)),
            changes: found.map(|found| found.changes),
            pulls: link.pulls,
            landed: link.landed,
            last_used_at: last_used_at(repo, checkout, record.as_ref().ok()),
            is_held_elsewhere: commit
                .filter(|_| ages)
                .map_or(Ok(false), |commit| is_held_elsewhere(repo, commit, branch)),
            kind,
        };
        // An environment has thousands of directories, so it is searched only if nothing else keeps the worktree.
        if policy::classify(&facts, self.settings.ttl, self.now)
            .iter()
            .all(|it| self.are_named && it.code.is_waived_by_name())
        {
            facts.hazards = hazards::nested(root, rebuilt.iter());
        }
        let is_review_copy = reviewed.is_some() && branch.is_some();
        Subject { facts, head: known_head, issue, pull_request, merged: link.merged, is_review_copy, to_save }
    }

    fn protection(&self, checkout: &Checkout, branch: Option<&BranchName>) -> Fact<Option<Obstacle>> {
        if let Some(reason) = text::read(&checkout.git_dir.join("locked"), text::SETTINGS_LIMIT)? {
            let message =
                format!("locked with `git worktree lock`: {}", reason.trim()).trim_end_matches([':', ' ']).into();
            return Ok(Some(Obstacle { message, remedy: remedy!["git", "worktree", "unlock", checkout.root] }));
        }
        let settings = self.repo.control().map(|control| control.root.join(config::FILE_NAME)).unwrap_or_default();
        let protected = branch.filter(|branch| self.settings.protect.covers(Path::new(&***branch)));
        Ok(protected.map(|branch| Obstacle {
            message: format!("cleanup.protect matches {branch}"),
            remedy: Remedy::edit(&settings),
        }))
    }
}

/// From `issue-N` as a word of a name.
fn issue_in(name: &str) -> Option<u64> {
    let name = name.to_lowercase();
    let words = name.match_indices("issue-").filter(|(at, _)| !name[..*at].ends_with(char::is_alphanumeric));
    words
        .filter_map(|(at, word)| name[at + word.len()..].split(|c: char| !c.is_ascii_digit()).next()?.parse().ok())
        .next()
}

fn last_used_at(repo: &Repo, checkout: &Checkout, record: Option<&Record>) -> Option<Timestamp> {
    let logged = reflog::read(repo, &checkout.git_dir, "HEAD").ok()?.iter().filter_map(|entry| entry.at).max();
    let written = |name: &str| Timestamp::try_from(checkout.git_dir.join(name).metadata().ok()?.modified().ok()?).ok();
    [record?.last_used_at, logged, written("commondir").or_else(|| written("HEAD"))].into_iter().flatten().max()
}

/// Rescue refs do not count, since they expire.
fn is_held_elsewhere(repo: &Repo, commit: &CommitId, branch: Option<&BranchName>) -> Result<bool> {
    let places = ["refs/heads", "refs/tags", "refs/remotes", "refs/ownenv/base", "refs/ownenv/pull"];
    let holders = repo
        .git()
        .args(["for-each-ref", "--count=2", "--format=%(refname)", "--contains", commit])
        .args(places)
        .text()?;
    Ok(holders.lines().any(|name| branch.is_none() || BranchName::from_ref(name).as_ref() != branch))
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_issue_number_is_a_whole_word() {
        let found = ["fix/issue-63-tax", "Issue-7", "tissue-9", "issue-x", "issue-x-issue-12"].map(super::issue_in);
        assert_eq!(found, [Some(63), Some(7), None, None, Some(12)]);
    }
}
