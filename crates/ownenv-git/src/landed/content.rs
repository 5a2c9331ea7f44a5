//! Looks in a base branch for the squash or rebase of a head, when no pull request says where it is.
//!
//! It is a run of consecutive commits whose last tree is what merging the head before the first would have given.
//! That the head's changes are *in* the base branch is not enough: a later commit may have undone a part of them.

use std::collections::{BTreeMap, BTreeSet};

use ownenv_base::{CommitId, Result, paths};

use crate::landed::replay::Replayer;
use crate::program;
use crate::repo::Repo;

/// How many merges are tried for one head. Past this it counts as not landed.
const REPLAY_LIMIT: usize = 50;
/// With more files than this, the log is read whole in place of naming them to git.
const PATHSPEC_LIMIT: usize = 500;

/// For each path, the mode and blob before and after.
type Changes = BTreeMap<Vec<u8>, (String, String)>;

struct Commit {
    id: CommitId,
    /// The first one. `None` for a root commit.
    parent: Option<CommitId>,
    changes: Changes,
}

const RAW: [&str; 6] = ["--raw", "-z", "--no-renames", "--no-abbrev", "--no-ext-diff", "--ignore-submodules=none"];

/// Reads `--raw -z` output, in which a field that does not start with a colon heads a commit.
fn parse(output: &[u8]) -> Result<Vec<Commit>> {
    let (mut commits, mut fields) = (Vec::new(), program::nul_separated(output));
    while let Some(field) = fields.next() {
        let field = String::from_utf8_lossy(field);
        let words: Vec<_> = field.trim().trim_start_matches(':').split(' ').collect();
        match (field.trim_start().starts_with(':'), &words[..], commits.last_mut()) {
            (true, [old_mode, new_mode, old, new, _], Some(Commit { changes, .. })) => {
                changes.insert(
                    fields.next().unwrap_or_default().into(),
                    (format!("{old_mode} {old}"), format!("{new_mode} {new}")),
                );
            }
            _ => commits.push(Commit {
                id: program::commit_id(words[0])?,
                parent: words.get(1).and_then(|id| CommitId::parse(id)),
                changes: Changes::new(),
            }),
        }
    }
    Ok(commits)
}

/// What some consecutive commits change, taken together.
fn net(commits: &[Commit]) -> Changes {
    let mut net = Changes::new();
    for (path, (old, new)) in commits.iter().flat_map(|commit| &commit.changes) {
        net.entry(path.clone()).or_insert((old.clone(), String::new())).1 = new.clone();
    }
    net.retain(|_, (old, new)| old != new);
    net
}

/// The first-parent commits of `to` that `from` lacks, oldest first. With `touching`, only those that touch one.
fn log(repo: &Repo, from: &CommitId, to: &CommitId, touching: &BTreeSet<&[u8]>) -> Result<Vec<Commit>> {
    let settings = ["log.showSignature=false", "log.follow=false", "log.diffMerges=first-parent"];
    let log = repo.git().each("-c", settings).args([
        "--literal-pathspecs",
        "log",
        "--first-parent",
        "-m",
        "--reverse",
        "--full-diff",
    ]);
    let log =
        log.args(["--format=%H %P", "--no-color", "--no-notes"]).args(RAW).arg(to).args([&format!("^{from}"), "--"]);
    let log = if touching.len() <= PATHSPEC_LIMIT {
        log.args(touching.iter().map(|path| paths::from_bytes(path)))
    } else {
        log
    };
    parse(&log.stdout()?)
}

fn changes(repo: &Repo, from: &CommitId, to: &CommitId) -> Result<Changes> {
    let listing = repo.git().args(["diff-tree", "-r"]).args(RAW).args([from, to]).stdout()?;
    Ok(parse(&[to.as_bytes(), b"\0", &listing].concat())?.remove(0).changes)
}

/// Whether `tip` has a squash or rebase of `head`. `fork` is the merge base of `head` and `tip`.
pub(super) fn has_landed(
    repo: &Repo,
    replayer: &Replayer,
    head: &CommitId,
    fork: &CommitId,
    tip: &CommitId,
) -> Result<bool> {
    let own = log(repo, fork, head, &BTreeSet::new())?;
    let is_linear = own.first().is_some_and(|first| first.parent.as_ref() == Some(fork));
    let wanted = if is_linear { net(&own) } else { changes(repo, fork, head)? };
    if wanted.is_empty() {
        return Ok(false);
    }
    let touched: BTreeSet<_> =
        own.iter().flat_map(|commit| commit.changes.keys()).chain(wanted.keys()).map(Vec::as_slice).collect();
    let candidates = log(repo, fork, tip, &touched)?;
    let mut search =
        Search { repo, replayer, candidates: &candidates, touched: &touched, longest: own.len(), replays: 0 };
    let Some(end) = search.find(head, &wanted, 0)? else { return Ok(false) };
    if end + 1 == candidates.len() {
        return Ok(true);
    }
    // A head that undoes the end of a rebased branch matches the start of it. An earlier commit then matches more.
    for earlier in own.iter().rev().skip(1) {
        let changes = changes(repo, fork, &earlier.id)?;
        if changes != wanted
            && search.find(&earlier.id, &changes, end + 1)?.is_some_and(|later| {
                search.find(head, &wanted, later).is_ok_and(|again| again.is_none())
                    && candidates[end..=later].windows(2).all(|pair| pair[1].parent.as_ref() == Some(&pair[0].id))
            })
        {
            return Ok(false);
        }
    }
    Ok(true)
}

struct Search<'a> {
    repo: &'a Repo,
    replayer: &'a Replayer,
    candidates: &'a [Commit],
    /// Every path that a commit of the branch touches.
    touched: &'a BTreeSet<&'a [u8]>,
    longest: usize,
    replays: usize,
}

impl Search<'_> {
    /// The first candidate from `skip` on that ends a run which amounts to `head`, whose changes are `wanted`.
    fn find(&mut self, head: &CommitId, wanted: &Changes, skip: usize) -> Result<Option<usize>> {
        let mut untouched: BTreeSet<_> = wanted.keys().collect();
        for (end, last) in self.candidates.iter().enumerate() {
            untouched.retain(|path| !last.changes.contains_key(*path));
            if end < skip || !untouched.is_empty() {
                continue;
            }
            for start in (0..=end).rev().take(self.longest) {
                let (first, run) = (&self.candidates[start], &self.candidates[start..=end]);
                let is_unrelated = first.changes.keys().any(|path| !self.touched.contains(path.as_slice()));
                if is_unrelated || run.get(1).is_some_and(|second| second.parent.as_ref() != Some(&first.id)) {
                    break;
                }
                let found = net(run);
                if found == *wanted {
                    return Ok(Some(end));
                }
                if !found.is_empty()
                    && found.keys().all(|path| wanted.contains_key(path))
                    && self.replays < REPLAY_LIMIT
                    && let Some(before) = &first.parent
                {
                    self.replays += 1;
                    if self.replayer.gives(self.repo, before, head, &last.id)? {
                        return Ok(Some(end));
                    }
                }
            }
        }
        Ok(None)
    }
}
