//! `verify --remote`: has a key that the base branch trusts signed a passing run of HEAD? It needs no environment.

use std::ffi::OsString;

use ownenv_base::config::{self, Config};
use ownenv_base::{CommitId, Error, ErrorCode, Result, remedy, text};
use ownenv_evidence::RunContext;
use ownenv_evidence::receipt::Receipt;
use ownenv_evidence::statement::{Objection, Scope};
use ownenv_git::signing::{self, Trust};
use ownenv_git::{Repo, remote, shared};
use ownenv_project::{Worktree, test_command};
use schemars::JsonSchema;
use serde::Serialize;

use super::head::Subject;

/// The list of signers, in the format of ssh-keygen's `allowed_signers`.
pub const SIGNERS_FILE: &str = ".ownenv/allowed_signers";
/// How many statements about one content are looked at.
const STATEMENT_LIMIT: usize = 100;

/// Why no signed receipt vouches for HEAD.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RemoteReason {
    /// The remote has none for this command and repository.
    NoReceipt,
    /// The worktree is not HEAD, or the statement is about other content.
    ContentChanged,
    /// The run had other values of the variables that its runner heeds.
    EnvironmentChanged,
    /// The statement does not say that the tests passed.
    NotPassing,
    /// No key that the base branch lists has signed it as it stands.
    UntrustedSigner,
}

/// A statement that was turned down.
#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Rejection {
    /// Its ref on the remote.
    pub name: String,
    /// Why.
    pub code: Objection,
    /// The same in words.
    pub message: String,
}

/// The document of `verify --remote`.
#[derive(Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct RemoteReport {
    /// A trusted key has signed a passing run.
    pub ok: bool,
    /// Why none has.
    pub reason: Option<RemoteReason>,
    /// The same in words.
    pub message: Option<String>,
    /// Null unless `ok`.
    pub receipt: Option<Receipt>,
    /// As the list of signers names whoever signed it.
    pub signer: Option<String>,
    /// The commit.
    pub head_sha: Option<String>,
    /// The statements that were turned down.
    pub rejected: Vec<Rejection>,
    /// What would earn a receipt. Null if `ok`.
    pub remedy: Option<String>,
}

/// An empty `command` is the one that the base branch's `ownenv.toml` names, or else the detected one.
pub fn verify(repo: &crate::Repo, command: &[OsString]) -> crate::Result<RemoteReport> {
    let (repo, checkout) = (&repo.0, repo.0.current()?);
    let subject = Subject::read(repo)?;
    let mut report = RemoteReport { head_sha: Some(subject.commit.to_string()), ..RemoteReport::default() };
    if let Some(message) = subject.uncommitted() {
        return Ok(RemoteReport {
            reason: Some(RemoteReason::ContentChanged),
            message: Some(message),
            remedy: Some(remedy!["git", "status"].to_string()),
            ..report
        });
    }
    let mut entries = shared::fetch(repo, subject.remote, &subject.prefix())?;
    // A branch must not admit its own signer, nor choose an easier command or variables that leave tests out.
    remote::ask_for_default_branch(repo, subject.remote)?;
    let bases = remote::fetch_bases(repo, subject.remote)?;
    let signers = bases.iter().map(|base| Ok(file_of(repo, base, SIGNERS_FILE)? + "\n")).collect::<Result<String>>()?;
    let Config { test, env, .. } = config::parse(&file_of(repo, &bases[0], config::FILE_NAME)?)?;
    let mut worktree = Worktree::from_index(repo, checkout)?;
    (worktree.config.test, worktree.config.env) = (test, env);
    let command = test_command::choose(&worktree, command)?;
    let context = RunContext::new(&worktree, &[], command.dir, command.words)?;
    let scope = subject.scope(&context)?;
    entries.sort_by_key(|entry| !entry.name.contains(&scope.command));
    for entry in entries.into_iter().take(STATEMENT_LIMIT) {
        match judge(&scope, &entry.text.unwrap_or_default(), &signers)? {
            Ok((receipt, signer)) => {
                return Ok(RemoteReport { ok: true, receipt: Some(receipt), signer: Some(signer), ..report });
            }
            Err(code) => report.rejected.push(Rejection { name: entry.name, code, message: explain(code).1.into() }),
        }
    }
    let closest = report.rejected.iter().map(|rejection| rejection.code).max();
    let message = format!(
        "no trusted key has signed a passing run of `{}` on this content",
        text::command_line(&context.command)
    );
    let remedy = context.again([]).then(remedy!["ownenv", "-C", context.dir, "attest", "--"].args(&context.command));
    Ok(RemoteReport {
        reason: Some(closest.map_or(RemoteReason::NoReceipt, |code| explain(code).0)),
        message: Some(message),
        remedy: Some(remedy.to_string()),
        ..report
    })
}

/// `text` is a statement, an empty line and a signature. Returns the receipt and its signer.
fn judge(scope: &Scope, text: &str, signers: &str) -> Result<Result<(Receipt, String), Objection>> {
    let Some((statement, signature)) = text.split_once("\n\n") else { return Ok(Err(Objection::Unreadable)) };
    Ok(match (signing::check(statement, signature, signers)?, scope.judge(statement)) {
        (Trust::Invalid, _) => Err(Objection::BadSignature),
        (_, Err(objection)) => Err(objection),
        (Trust::Unlisted, _) => Err(Objection::UntrustedSigner),
        (Trust::Signer(signer), Ok(receipt)) => Ok((receipt, signer)),
    })
}

fn explain(objection: Objection) -> (RemoteReason, &'static str) {
    match objection {
        Objection::OtherRepository => (RemoteReason::NoReceipt, "it was made for another repository"),
        Objection::OtherCommand => (RemoteReason::NoReceipt, "it is about another command"),
        Objection::OtherContent => (RemoteReason::ContentChanged, "it is about other content"),
        Objection::OtherVariables => {
            (RemoteReason::EnvironmentChanged, "the run had other values of variables such as PYTEST_ADDOPTS")
        }
        Objection::NotPassing => (RemoteReason::NotPassing, "it does not say that the tests passed"),
        Objection::BadSignature => (RemoteReason::UntrustedSigner, "it was changed after it had been signed"),
        Objection::UntrustedSigner => {
            (RemoteReason::UntrustedSigner, "its key is not in the base branch's .ownenv/allowed_signers")
        }
        _ => (RemoteReason::NoReceipt, "it is no signed statement, or is too large to be one"),
    }
}

/// The text of a file in a commit. Empty if there is none.
fn file_of(repo: &Repo, commit: &CommitId, name: &str) -> Result<String> {
    let Some(blob) = repo.git().args(["rev-parse", "--quiet", "--verify", &format!("{commit}:{name}")]).answer()?
    else {
        return Ok(String::new());
    };
    if repo.git().args(["cat-file", "-s", &blob]).text()?.parse().map_or(true, |size: u64| size > text::SETTINGS_LIMIT)
    {
        return Err(Error::new(
            ErrorCode::InvalidFile,
            format!("{name} on the base branch is over the limit of {} MiB", text::SETTINGS_LIMIT >> 20),
        ));
    }
    Ok(text::decode(&repo.git().args(["cat-file", "blob", &blob]).stdout()?).replace("\r\n", "\n"))
}
