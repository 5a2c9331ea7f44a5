//! Receipts: a record that one command passed on one content in one environment, and `verify`, which looks it up.

mod content;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::inspect::Site;
use crate::process::Status;
use crate::repo::{Repo, files};
use crate::results::Counts;
use crate::run::{self, Outcome, Verdict, Witness};
use crate::store::digest;
use crate::{Result, paths, text};
use content::Content;

/// How many receipts a repository keeps. The oldest go first.
const KEPT: usize = 1000;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Receipt {
    /// A digest of the content that was tested. It is not a git object.
    pub tree: String,
    /// HEAD at the time of the run.
    pub head_sha: Option<String>,
    pub command: Vec<String>,
    /// Where it ran, relative to the root.
    pub directory: String,
    pub witness: Witness,
    pub tests: Option<Counts>,
    /// The files of other checkouts that `witness.allow` excused.
    pub allowed_reads: Vec<String>,
    #[schemars(with = "String")]
    pub finished_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    passing: bool,
    receipt: Receipt,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    NoReceipt,
    ContentChanged,
    EnvironmentChanged,
    NotPassing,
}

#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Change {
    #[serde(serialize_with = "paths::lossy")]
    pub path: PathBuf,
    /// `added`, `modified` or `deleted`.
    pub change: &'static str,
}

#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct VerifyReport {
    pub ok: bool,
    pub reason: Option<Reason>,
    /// Null unless `ok`.
    pub receipt: Option<Receipt>,
    #[serde(serialize_with = "paths::lossy")]
    pub worktree: PathBuf,
    /// HEAD now.
    pub head_sha: Option<String>,
    /// The files that differ from this worktree's last passing run of the command.
    pub changes: Vec<Change>,
    /// The command that would earn a receipt. Null if `ok`.
    pub remedy: Option<String>,
}

/// What a receipt stands for, beside the content and the environment.
struct Subject<'a> {
    site: &'a Site<'a>,
    dir: &'a Path,
    command: &'a [OsString],
}

impl Subject<'_> {
    fn digest(&self, more: &[&str]) -> String {
        let dir = paths::relative(self.dir, &self.site.checkout.root).as_os_str();
        let words = std::iter::once(dir).chain(self.command.iter().map(OsString::as_os_str));
        digest(more.iter().map(|part| part.as_bytes()).chain(words.map(|word| word.as_encoded_bytes())))
    }

    fn file(&self, tree: &str, environment: &str) -> String {
        format!("receipts/{}.json", self.digest(&[tree, environment]))
    }

    /// Where the content of this worktree's last passing run is kept.
    fn last_pass(&self) -> String {
        format!("cache/passed/{}", self.digest(&[&self.site.checkout.cache_key()]))
    }

    fn environment(&self) -> Result<String> {
        let (root, projects) = (&self.site.checkout.root, self.site.projects_serving(self.dir)?);
        Ok(digest(projects.iter().map(|project| digest(project.fingerprint(root)))))
    }

    fn content(&self, files: &[PathBuf]) -> Result<Content> {
        let (store, name) = (&self.site.repo.store, format!("cache/content/{}", self.site.checkout.cache_key()));
        let cached = Content::load(store, &name);
        let content = Content::take(&self.site.checkout.root, files, &cached)?;
        if content.improves_on(&cached) {
            content.save(store, &name);
            store.trim("cache/content", KEPT);
        }
        Ok(content)
    }
}

/// The state in which a run began.
pub(crate) struct Pending<'a> {
    subject: Subject<'a>,
    content: Content,
    environment: String,
    head: Option<String>,
}

impl<'a> Pending<'a> {
    pub(crate) fn begin(site: &'a Site, files: &[PathBuf], dir: &'a Path, command: &'a [OsString]) -> Result<Self> {
        let subject = Subject { site, dir, command };
        let head = site.checkout.head(site.repo)?.commit;
        Ok(Self { content: subject.content(files)?, environment: subject.environment()?, head, subject })
    }

    /// Records the run. Says why, if a green one earns no passing receipt.
    pub(crate) fn finish(self, outcome: &Outcome) -> Result<Option<String>> {
        let Subject { site, dir, command } = self.subject;
        let (store, root) = (&site.repo.store, &site.checkout.root);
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
            if verdict != Verdict::Proven || self.subject.environment()? != self.environment {
                return Ok(Some("the environment changed during the run".into()));
            }
            self.content.save(store, &self.subject.last_pass());
            store.trim("cache/passed", KEPT / 5);
        }
        let receipt = Receipt {
            tree: self.content.digest(),
            head_sha: self.head,
            command: command.iter().map(|word| word.to_string_lossy().into()).collect(),
            directory: site.name(dir),
            witness: outcome.witness,
            tests,
            allowed_reads: outcome.evidence.allowed_reads.clone(),
            finished_at: Timestamp::now(),
        };
        let file = self.subject.file(&receipt.tree, &self.environment);
        store.write(&file, &Stored { passing: objection.is_none(), receipt })?;
        store.trim("receipts", KEPT);
        Ok(objection)
    }
}

/// Is there a proven, passing run of exactly this content? An empty `command` is the default test command.
pub fn verify(repo: &Repo, command: &[OsString]) -> Result<VerifyReport> {
    let checkout = repo.current()?;
    let files = files::visible(&checkout.root)?;
    let site = Site::new(repo, checkout, &files)?;
    let (dir, command) = run::choose_command(&site, command)?;
    let subject = Subject { site: &site, dir: &dir, command: &command };
    let content = subject.content(&files)?;
    let tree = content.digest();
    let (mut receipt, mut changes) = (None, Vec::new());
    let reason = match repo.store.read::<Stored>(&subject.file(&tree, &subject.environment()?))? {
        Some(Stored { passing: true, receipt: found }) => {
            receipt = Some(found);
            None
        }
        Some(_) => Some(Reason::NotPassing),
        None => Some(match Content::load(&repo.store, &subject.last_pass()) {
            last if last == Content::default() => Reason::NoReceipt,
            last if last.digest() == tree => Reason::EnvironmentChanged,
            last => {
                let change = |(path, change)| Change { path: checkout.root.join::<PathBuf>(path), change };
                changes.extend(content.changes_since(&last, false).into_iter().map(change));
                Reason::ContentChanged
            }
        }),
    };
    let place = if dir == repo.cwd { String::new() } else { format!("-C {} ", text::quote(&dir)) };
    Ok(VerifyReport {
        ok: reason.is_none(),
        reason,
        receipt,
        worktree: checkout.root.clone(),
        head_sha: checkout.head(repo)?.commit,
        changes,
        remedy: reason.map(|_| format!("ownenv {place}run -- {}", text::command_line(&command))),
    })
}

/// Whether the worktree's content is that of HEAD, for a report that names the commit.
pub fn is_committed(repo: &Repo) -> Result<bool> {
    let checkout = repo.current()?;
    Ok(crate::audit::survey(&checkout.root, &checkout.git_dir, None)?.changes.is_empty())
}
