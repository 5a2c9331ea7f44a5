//! Looks in a base branch for the squash or rebase of a head, when no pull request says where it is.
//!
//! It is a run of consecutive commits whose last tree is what merging the head before the first would have given.
//! That the head's changes are *in* the base branch is not enough: a later commit may have undone a part of them.

use std::collections::{BTreeMap, BTreeSet};

use super::Prover;
use crate::repo::nul_separated;
use crate::{Result, paths};

/// How many merges are tried for one head. Past this it counts as not landed.
const REPLAY_LIMIT: usize = 50;
/// With more files than this, the log is read whole in place of naming them to git.
const PATHSPEC_LIMIT: usize = 500;

/// For each path, the mode and blob before and after.
type Changes = BTreeMap<Vec<u8>, (String, String)>;

struct Commit {
    id: String,
    parent: String,
    changes: Changes,
}

const RAW: [&str; 6] = ["--raw", "-z", "--no-renames", "--no-abbrev", "--no-ext-diff", "--ignore-submodules=none"];

/// Reads `--raw -z` output, in which a field that does not start with a colon heads a commit.
fn parse(output: &[u8]) -> Vec<Commit> {
    let (mut commits, mut fields) = (Vec::new(), nul_separated(output));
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
                id: words[0].into(),
                parent: words.get(1).copied().unwrap_or_default().into(),
                changes: Changes::new(),
            }),
        }
    }
    commits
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

impl Prover<'_> {
    /// The first-parent commits of `to` that `from` lacks, oldest first. With `touching`, only those that touch one.
    fn log(&self, from: &str, to: &str, touching: &BTreeSet<&[u8]>) -> Result<Vec<Commit>> {
        let settings = ["log.showSignature=false", "log.follow=false", "log.diffMerges=first-parent"];
        let log = self.repo.git().each("-c", settings).args([
            "--literal-pathspecs",
            "log",
            "--first-parent",
            "-m",
            "--reverse",
            "--full-diff",
        ]);
        let log =
            log.args(["--format=%H %P", "--no-color", "--no-notes"]).args(RAW).args([to, &format!("^{from}"), "--"]);
        let named = touching.iter().filter(|_| touching.len() <= PATHSPEC_LIMIT).map(|path| paths::from_bytes(path));
        Ok(parse(&log.args(named).stdout()?))
    }

    fn changes(&self, from: &str, to: &str) -> Result<Changes> {
        let listing = self.repo.git().args(["diff-tree", "-r"]).args(RAW).args([from, to]).stdout()?;
        Ok(parse(&[b"-\0", &listing[..]].concat()).remove(0).changes)
    }

    /// `fork` is the merge base of `head` and `tip`.
    pub(super) fn has_content(&self, head: &str, fork: &str, tip: &str) -> Result<bool> {
        let own = self.log(fork, head, &BTreeSet::new())?;
        let is_linear = own.first().is_some_and(|first| first.parent == fork);
        let wanted = if is_linear { net(&own) } else { self.changes(fork, head)? };
        if wanted.is_empty() {
            return Ok(false);
        }
        let touched: BTreeSet<_> =
            own.iter().flat_map(|it| it.changes.keys()).chain(wanted.keys()).map(Vec::as_slice).collect();
        let candidates = self.log(fork, tip, &touched)?;
        let mut search =
            Search { prover: self, candidates: &candidates, touched: &touched, longest: own.len(), replays: 0 };
        let Some(end) = search.find(head, &wanted, 0)? else { return Ok(false) };
        // A head that undoes the end of a rebased branch matches the start of it. An earlier commit then matches more.
        for earlier in own.iter().rev().skip(1).filter(|_| end + 1 < candidates.len()) {
            let changes = self.changes(fork, &earlier.id)?;
            if changes != wanted
                && search.find(&earlier.id, &changes, end + 1)?.is_some_and(|later| {
                    search.find(head, &wanted, later).is_ok_and(|again| again.is_none())
                        && candidates[end..=later].windows(2).all(|it| it[1].parent == it[0].id)
                })
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

struct Search<'a> {
    prover: &'a Prover<'a>,
    candidates: &'a [Commit],
    /// Every path that a commit of the branch touches.
    touched: &'a BTreeSet<&'a [u8]>,
    longest: usize,
    replays: usize,
}

impl Search<'_> {
    /// The first candidate from `skip` on that ends a run which amounts to `head`, whose changes are `wanted`.
    fn find(&mut self, head: &str, wanted: &Changes, skip: usize) -> Result<Option<usize>> {
        let mut untouched: BTreeSet<_> = wanted.keys().collect();
        for (end, last) in self.candidates.iter().enumerate() {
            untouched.retain(|path| !last.changes.contains_key(*path));
            if end < skip || !untouched.is_empty() {
                continue;
            }
            for start in (0..=end).rev().take(self.longest) {
                let (first, run) = (&self.candidates[start], &self.candidates[start..=end]);
                let is_foreign = first.changes.keys().any(|path| !self.touched.contains(path.as_slice()));
                if is_foreign || run.get(1).is_some_and(|second| second.parent != first.id) {
                    break;
                }
                let found = net(run);
                if found == *wanted {
                    return Ok(Some(end));
                }
                if !found.is_empty()
                    && found.keys().all(|path| wanted.contains_key(path))
                    && self.replays < REPLAY_LIMIT
                {
                    self.replays += 1;
                    if self.prover.replayer.gives(self.prover.repo, &first.parent, head, &last.id)? {
                        return Ok(Some(end));
                    }
                }
            }
        }
        Ok(None)
    }
}
