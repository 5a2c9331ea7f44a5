//! Receipts: a record that one command passed on one content in one environment.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use jiff::Timestamp;
use ownenv_base::process::Status;
use ownenv_base::{CommitId, Result, paths, store, text};
use ownenv_git::files;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::content::Content;
use crate::context::RunContext;
use crate::launch::Outcome;
use crate::results::Counts;
use crate::verdict::Verdict;
use crate::witness::WitnessKind;

/// How many receipts a repository keeps. The oldest go first.
const KEPT: usize = 1000;

/// A proven run of one command on one content.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Receipt {
    /// A digest of the content that was tested. It is not a git object.
    pub tree: String,
    /// HEAD at the time of the run.
    pub head_sha: Option<String>,
    /// The program and its arguments.
    pub command: Vec<String>,
    /// Where it ran, relative to the root.
    pub directory: String,
    /// The witness that observed it.
    pub witness: WitnessKind,
    /// Null if no test runner reported.
    pub tests: Option<Counts>,
    /// The files of other checkouts that `witness.allow` excused.
    pub allowed_reads: Vec<String>,
    /// When it ended.
    #[schemars(with = "String")]
    pub finished_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    passing: bool,
    receipt: Receipt,
}

/// Why there is no passing receipt.
#[expect(missing_docs, reason = "the manual explains the reasons, and a comment here would change the JSON schemas")]
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    NoReceipt,
    ContentChanged,
    EnvironmentChanged,
    NotPassing,
}

/// The names under which the store keeps what it knows of one run.
struct Keys<'a>(&'a RunContext<'a>);

impl Keys<'_> {
    fn digest(&self, more: &[&str]) -> String {
        let dir = paths::relative(&self.0.dir, self.0.root()).as_os_str();
        let words = std::iter::once(dir).chain(self.0.command.iter().map(OsString::as_os_str));
        store::digest(more.iter().map(|part| part.as_bytes()).chain(words.map(|word| word.as_encoded_bytes())))
    }

    fn file(&self, tree: &str, environment: &str) -> String {
        format!("receipts/{}.json", self.digest(&[tree, environment]))
    }

    /// Where the content of this worktree's last passing run is kept.
    fn last_pass(&self) -> String {
        format!("cache/passed/{}", self.digest(&[&self.0.worktree.checkout.cache_key()]))
    }

    fn environment(&self) -> Result<String> {
        let fingerprints = self.0.projects.iter().map(|project| project.fingerprint(self.0.root()));
        fingerprints.collect::<Result<Vec<_>>>().map(store::digest)
    }

    fn content(&self) -> Result<Content> {
        let (store, name) =
            (&self.0.worktree.repo.store, format!("cache/content/{}", self.0.worktree.checkout.cache_key()));
        let cached = Content::load(store, &name);
        let content = Content::take(&self.0.worktree.checkout.root, self.0.files, &cached)?;
        if content.improves_on(&cached) {
            content.save(store, &name);
            store.trim("cache/content", KEPT);
        }
        Ok(content)
    }
}

/// The state in which a run began.
pub struct Pending<'a> {
    keys: Keys<'a>,
    content: Content,
    environment: String,
    head: Option<CommitId>,
}

impl<'a> Pending<'a> {
    /// Notes the content and the environment, before the command starts.
    pub fn begin(context: &'a RunContext) -> Result<Self> {
        let keys = Keys(context);
        let head = context.worktree.repo.head(context.worktree.checkout)?.commit;
        Ok(Self { content: keys.content()?, environment: keys.environment()?, head, keys })
    }

    /// Records the run. Says why, if a green one earns no passing receipt.
    pub fn finish(self, outcome: &Outcome) -> Result<Option<String>> {
        let context = self.keys.0;
        let (store, root) = (&context.worktree.repo.store, context.root());
        let (verdict, is_green) = (outcome.verdict().0, outcome.status == Status::Exited(0));
        let tests = outcome.results.as_ref().and_then(|results| results.counts());
        let objection = match (&outcome.results, tests) {
            _ if !is_green || verdict == Verdict::Leak => Some("the run failed".into()),
            (Some(results), None) => results.defect.clone(),
            (_, Some(Counts { failed: 1.., .. })) => Some("a test failed".into()),
            (_, Some(Counts { passed: 0, .. })) => Some("no test passed".into()),
            _ => None,
        };
        if objection.is_none() {
            let after = Content::take(root, &files::visible(root)?, &self.content)?;
            let edits: Vec<_> =
                after.changes_since(&self.content, true).keys().map(|file| file.display().to_string()).collect();
            if !edits.is_empty() {
                return Ok(Some(format!("{} changed during the run", text::some_of(&edits))));
            }
            if verdict != Verdict::Proven || self.keys.environment()? != self.environment {
                return Ok(Some("the environment changed during the run".into()));
            }
            self.content.save(store, &self.keys.last_pass());
            store.trim("cache/passed", KEPT / 5);
        }
        let receipt = Receipt {
            tree: self.content.digest(),
            head_sha: self.head.map(Into::into),
            command: context.words(),
            directory: context.worktree.name(&context.dir),
            witness: outcome.witness,
            tests,
            allowed_reads: outcome.evidence.allowed_reads.clone(),
            finished_at: Timestamp::now(),
        };
        let file = self.keys.file(&receipt.tree, &self.environment);
        store.write(&file, &Stored { passing: objection.is_none(), receipt })?;
        store.trim("receipts", KEPT);
        Ok(objection)
    }
}

/// Why no receipt vouches for a run.
pub struct Unverified {
    /// The reason.
    pub reason: Reason,
    /// The files that differ from this worktree's last passing run of the command, and how.
    pub changes: BTreeMap<PathBuf, &'static str>,
}

/// The passing receipt of exactly this run, on the content and the environment as they are now.
pub fn find(context: &RunContext) -> Result<Result<Receipt, Unverified>> {
    let (keys, store) = (Keys(context), &context.worktree.repo.store);
    let content = keys.content()?;
    let tree = content.digest();
    let (reason, changes) = match store.read::<Stored>(&keys.file(&tree, &keys.environment()?))? {
        Some(Stored { passing: true, receipt }) => return Ok(Ok(receipt)),
        Some(_) => (Reason::NotPassing, BTreeMap::new()),
        None => match Content::load(store, &keys.last_pass()) {
            last if last == Content::default() => (Reason::NoReceipt, BTreeMap::new()),
            last if last.digest() == tree => (Reason::EnvironmentChanged, BTreeMap::new()),
            last => (Reason::ContentChanged, content.changes_since(&last, false)),
        },
    };
    log::debug!("no passing receipt for the content {tree}: {reason:?}");
    Ok(Err(Unverified { reason, changes }))
}
