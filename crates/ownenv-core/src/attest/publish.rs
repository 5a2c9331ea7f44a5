//! `attest`: signs HEAD's receipt, pushes it, and tells the forge.

use std::ffi::OsString;

use ownenv_base::{Remedy, Result, remedy, store, text};
use ownenv_evidence::RunContext;
use ownenv_evidence::receipt::{self, Reason, Receipt};
use ownenv_git::shared::{self, Change};
use ownenv_git::signing::Signer;
use ownenv_git::{Repo, Settings, forge};
use schemars::JsonSchema;
use serde::Serialize;

use super::head::Subject;
use crate::current::Current;

/// The document of `attest`.
#[derive(Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct AttestReport {
    /// The statement is on the remote, or has been withdrawn from it.
    pub ok: bool,
    /// Why there is no receipt to sign.
    pub reason: Option<Reason>,
    /// The same in words.
    pub message: Option<String>,
    /// What to type.
    pub remedy: Option<String>,
    /// The commit.
    pub head_sha: Option<String>,
    /// What was signed.
    pub receipt: Option<Receipt>,
    /// How many statements were taken off the remote. Null unless that was asked.
    pub withdrawn: Option<usize>,
    /// The forge has been given a status for the commit.
    pub status_set: bool,
    /// Why it has not, if nothing went wrong.
    pub status_note: Option<String>,
    /// Why it has not, if the forge did not answer or refused.
    pub forge_error: Option<crate::Error>,
}

/// Vouches, with the user's key, for the passing run of `command` on HEAD. An empty `command` is the default one.
/// With `allow_ignored`, the run may have read code that the commit lacks.
pub fn attest(repo: &crate::Repo, command: &[OsString], allow_ignored: bool) -> crate::Result<AttestReport> {
    Ok(with_run(&repo.0, command, |subject, context| {
        let repo = context.worktree.repo;
        let report = AttestReport { head_sha: Some(subject.commit.to_string()), ..AttestReport::default() };
        let refuse = |reason, message: &str, remedy: Remedy| {
            let head_sha = report.head_sha.clone();
            Ok(AttestReport {
                reason: Some(reason),
                message: Some(message.into()),
                remedy: Some(remedy.to_string()),
                head_sha,
                ..AttestReport::default()
            })
        };
        if let Some(message) = subject.uncommitted() {
            return refuse(Reason::ContentChanged, &message, remedy!["git", "status"]);
        }
        if Settings::read(repo.git_here())?.is_on("core.sparsecheckout") {
            return refuse(
                Reason::ContentChanged,
                "a sparse checkout has tested only a part of the commit",
                remedy!["git", "sparse-checkout", "disable"],
            );
        }
        if let Some(path) = absent_submodule(repo)? {
            let message = format!("the submodule {path} is not checked out, so only a part of the commit was tested");
            return refuse(
                Reason::ContentChanged,
                &message,
                remedy!["git", "submodule", "update", "--init", "--recursive"],
            );
        }
        let receipt = match receipt::find(context)?.map_err(|unverified| unverified.reason) {
            Ok(receipt) => receipt,
            Err(Reason::NotPassing) => {
                let withdraw = remedy!["ownenv", "attest", "--withdraw"].args(command);
                return refuse(
                    Reason::NotPassing,
                    "the last run on this content did not pass; if an earlier one was attested, withdraw it",
                    withdraw,
                );
            }
            Err(reason) => {
                return refuse(reason, "this command has no proven, passing run on this content", context.again([]));
            }
        };
        // CI would skip the suite on the very mistake that it is there to catch: a file that was never committed.
        if !allow_ignored && !receipt.ignored_sources.is_empty() {
            let message = format!(
                "the run read code that git ignores, and so the commit lacks: {}; commit it, or give --allow-ignored",
                text::some_of(&receipt.ignored_sources)
            );
            let add = remedy!["git", "-C", context.root(), "add", "--force", "--"];
            return refuse(Reason::ContentChanged, &message, add.args(receipt.ignored_sources.iter().take(100)));
        }
        let (signer, scope) = (Signer::of(repo)?, subject.scope(context)?);
        let statement = scope.statement(&receipt, context.root());
        let commit = shared::commit(repo, &format!("{statement}\n\n{}", signer.sign(&statement)?))?;
        // Each signer has a ref of their own, so that none replaces another's.
        let name = format!("{}{}-{}", subject.prefix(), scope.command, store::digest([signer.public_key()?]));
        let earlier =
            shared::fetch(repo, subject.remote, &subject.prefix())?.into_iter().find(|entry| entry.name == name);
        shared::push(
            repo,
            subject.remote,
            &[Change { name: &name, expected: earlier.as_ref().map(|entry| &entry.id), new: Some(&commit) }],
        )?;
        let tests = receipt
            .tests
            .map_or("exit 0".into(), |tests| format!("{} passed, {} skipped", tests.passed, tests.skipped));
        let description = format!("{tests}; {} witness", format!("{:?}", receipt.witness).to_lowercase());
        Ok(tell_forge(repo, subject, true, &description, AttestReport { ok: true, receipt: Some(receipt), ..report }))
    })?)
}

/// Takes every statement about `command` on HEAD off the remote, whoever signed it: one red run outweighs them all.
pub fn withdraw(repo: &crate::Repo, command: &[OsString]) -> crate::Result<AttestReport> {
    Ok(with_run(&repo.0, command, |subject, context| {
        let (repo, start) =
            (context.worktree.repo, format!("{}{}-", subject.prefix(), subject.scope(context)?.command));
        let mut entries = shared::fetch(repo, subject.remote, &subject.prefix())?;
        entries.retain(|entry| entry.name.starts_with(&start));
        for entry in &entries {
            shared::push(repo, subject.remote, &[Change { name: &entry.name, expected: Some(&entry.id), new: None }])?;
        }
        let head_sha = Some(subject.commit.to_string());
        let report = AttestReport { ok: true, head_sha, withdrawn: Some(entries.len()), ..AttestReport::default() };
        Ok(if entries.is_empty() {
            report
        } else {
            tell_forge(repo, subject, false, "the receipt was withdrawn", report)
        })
    })?)
}

/// The line that admits the user's key to the list of signers, and the key alone.
pub fn signer_line(repo: &crate::Repo) -> crate::Result<(String, String)> {
    let signer = Signer::of(&repo.0)?;
    Ok((signer.line()?, signer.public_key()?))
}

fn absent_submodule(repo: &Repo) -> Result<Option<String>> {
    let checkout = repo.current()?;
    if !checkout.root.join(".gitmodules").exists() {
        return Ok(None);
    }
    let listing = checkout.git().args(["submodule", "status", "--recursive"]).text()?;
    Ok(listing.lines().find_map(|line| Some(line.strip_prefix('-')?.split_once(' ')?.1.into())))
}

fn with_run(
    repo: &Repo,
    command: &[OsString],
    work: impl FnOnce(&Subject, &RunContext) -> Result<AttestReport>,
) -> Result<AttestReport> {
    let current = Current::read(repo)?;
    let (context, _) = current.run_of(command)?;
    work(&Subject::read(repo)?, &context)
}

fn tell_forge(repo: &Repo, subject: &Subject, passed: bool, description: &str, report: AttestReport) -> AttestReport {
    let note = |why: &str| Some(format!("no commit status was set: {why}"));
    match forge::connect(repo).map(|forge| forge.map(|forge| forge.set_status(&subject.commit, passed, description))) {
        Ok(None) => report,
        Err(error) => AttestReport { status_note: note(&error.message), ..report },
        Ok(Some(Ok(true))) => AttestReport { status_set: true, ..report },
        Ok(Some(Ok(false))) => AttestReport {
            status_note: note("the forge does not show this commit; push it, and attest again"),
            ..report
        },
        Ok(Some(Err(error))) => AttestReport { forge_error: Some(error.into()), ..report },
    }
}
