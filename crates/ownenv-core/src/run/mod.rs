//! `run`: preflight, spawn under a witness, judge, record a receipt.

pub(crate) mod activate;
mod hooks;
mod launch;
mod leaks;
mod observer;
mod rule;
mod test_command;

use std::ffi::OsString;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use launch::{Launch, Outcome, Output};
pub use test_command::is_test_command;
pub(crate) use test_command::{choose_command, left_out};

use crate::inspect::Site;
use crate::process::{Status, Supervisor};
use crate::receipt::Pending;
use crate::record::Record;
use crate::repo::{Repo, files};
use crate::results::{Counts, Results};
use crate::{Finding, Result, paths};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum WitnessChoice {
    #[default]
    Auto,
    Kernel,
    Runtime,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Witness {
    Kernel,
    Runtime,
    None,
}

/// Speaks of provenance: a red run can be proven.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Proven,
    Refused,
    Leak,
    Unproven,
}

#[derive(Debug, Default)]
pub struct RunOptions {
    /// The configured or detected test command, if empty.
    pub command: Vec<OsString>,
    pub witness: WitnessChoice,
    pub junit: Option<PathBuf>,
    /// The ids of the tests to run. Such a run leaves no receipt.
    pub only: Vec<String>,
    /// Sends the command's stdout to stderr.
    pub reserve_stdout: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct RunReport {
    #[serde(serialize_with = "paths::lossy")]
    pub worktree: PathBuf,
    pub command: Vec<String>,
    pub verdict: Verdict,
    /// Why the run is unproven.
    pub reason: Option<String>,
    /// The command's, as a shell reports it. Null if it was not started.
    pub exit_code: Option<i32>,
    pub witness: Witness,
    pub findings: Vec<Finding>,
    /// Null unless a test runner reported, and to the end.
    pub tests: Option<Counts>,
    /// Why a run that exited 0 and is proven still left no passing receipt.
    pub receipt_note: Option<String>,
    /// Projects with tests of their own, which the detected command does not run.
    pub left_out: Vec<String>,
    #[serde(skip)]
    pub status: Option<Status>,
}

pub fn run(repo: &Repo, options: &RunOptions) -> Result<RunReport> {
    let checkout = repo.current()?;
    let files = files::visible(&checkout.root)?;
    let site = Site::new(repo, checkout, &files)?;
    let (dir, command) = choose_command(&site, &options.command)?;
    let mut report = RunReport {
        worktree: checkout.root.clone(),
        command: command.iter().map(|word| word.to_string_lossy().into()).collect(),
        verdict: Verdict::Refused,
        reason: None,
        exit_code: None,
        witness: Witness::None,
        findings: Vec::new(),
        tests: None,
        receipt_note: None,
        left_out: left_out(&site, &options.command),
        status: None,
    };
    let launch = Launch {
        site: &site,
        files: &files,
        dir: &dir,
        command: &command,
        witness: options.witness,
        output: if options.reserve_stdout { Output::AllToStderr } else { Output::Untouched },
        junit: options.junit.as_deref(),
        is_compared: false,
        only: &options.only,
    };
    let (cleared, receipt) = std::thread::scope(|scope| {
        let receipt = scope.spawn(|| {
            // A store that cannot be written, as in a sandbox, must not stop the tests.
            let _ = Record::update(repo, checkout, |_| {});
            Pending::begin(&site, &files, &dir, &command)
        });
        (launch.preflight(), receipt.join().expect("reading files does not panic"))
    });
    let cleared = match cleared? {
        Ok(cleared) => cleared,
        Err(findings) => return Ok(RunReport { findings, ..report }),
    };
    let mut supervisor = Supervisor::new()?;
    let outcome = cleared.execute(&mut supervisor)?;
    (report.verdict, report.reason) = outcome.verdict();
    if options.only.is_empty() && supervisor.interruption().is_none() {
        let note = receipt.and_then(|receipt| receipt.finish(&outcome)).unwrap_or_else(|error| Some(error.message));
        report.receipt_note = note.filter(|_| report.verdict == Verdict::Proven && outcome.status == Status::Exited(0));
    }
    Ok(RunReport {
        exit_code: Some(outcome.status.code()),
        status: Some(outcome.status),
        witness: outcome.witness,
        tests: outcome.results.as_ref().and_then(Results::counts),
        findings: outcome.evidence.leaks.into_iter().chain(cleared.warnings).collect(),
        ..report
    })
}

/// What the preflight would refuse a command in the current directory for. Nothing is started or written.
pub fn refusals(repo: &Repo, command: &[OsString]) -> Result<Vec<Finding>> {
    let site = Site::from_index(repo, repo.current()?)?;
    let (witness, output) = (WitnessChoice::Auto, Output::Kept);
    let launch = Launch {
        site: &site,
        files: &[],
        dir: &repo.cwd,
        command,
        witness,
        output,
        junit: None,
        is_compared: false,
        only: &[],
    };
    Ok(launch.preflight()?.err().unwrap_or_default())
}

impl Outcome {
    pub(crate) fn verdict(&self) -> (Verdict, Option<String>) {
        self.evidence.verdict(self.results.as_ref().is_some_and(|results| results.is_first_hand))
    }
}

pub(crate) fn kernel_witness_problem() -> Option<String> {
    ownenv_witness::observe(&mut |_| {}, || (), |()| ()).err().map(|reason| reason.to_string())
}
