//! `run`: preflight, spawn under a witness, judge, record a receipt.

use std::ffi::OsString;
use std::path::PathBuf;

use ownenv_base::process::{Status, Supervisor};
use ownenv_base::{Progress, Silent, paths, text, threads};
use ownenv_evidence::launch::Launch;
use ownenv_evidence::receipt::Pending;
use ownenv_evidence::results::{Counts, Results, State};
use ownenv_evidence::{Output, RunContext};
use ownenv_git::Record;
use ownenv_project::{Worktree, command_line, languages};
use schemars::JsonSchema;
use serde::Serialize;

use crate::current::Current;

pub use ownenv_evidence::runners::is_test_command;
pub use ownenv_evidence::verdict::Verdict;
pub use ownenv_evidence::witness::{WitnessChoice, WitnessKind as Witness};

/// What `run` is asked.
#[derive(Debug, Default)]
pub struct RunOptions {
    /// The configured or detected test command, if empty.
    pub command: Vec<OsString>,
    /// Which witness to use.
    pub witness: WitnessChoice,
    /// A JUnit report that the command writes, to be read in place of the runner's own results.
    pub junit: Option<PathBuf>,
    /// The ids of the tests to run. Such a run leaves no receipt.
    pub only: Vec<String>,
    /// Sends the command's stdout to stderr.
    pub reserve_stdout: bool,
}

/// The document of `run`.
#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct RunReport {
    /// The root of the worktree.
    #[serde(serialize_with = "paths::lossy")]
    pub worktree: PathBuf,
    /// The program and its arguments.
    pub command: Vec<String>,
    /// What it comes to.
    pub verdict: Verdict,
    /// Why the run is unproven.
    pub reason: Option<String>,
    /// The command's, as a shell reports it. Null if it was not started.
    pub exit_code: Option<i32>,
    /// The witness that observed the run.
    pub witness: Witness,
    /// What is wrong, the gravest first.
    pub findings: Vec<crate::Finding>,
    /// Null unless a test runner reported, and to the end.
    pub tests: Option<Counts>,
    /// Why there are no counts, though a test runner began to report.
    pub tests_note: Option<String>,
    /// Why a run that exited 0 and is proven still left no passing receipt, or why the store could not be told of any run.
    pub receipt_note: Option<String>,
    /// Projects with tests of their own, which the detected command does not run.
    pub left_out: Vec<String>,
    /// How the command ended. `None` if it was not started.
    #[serde(skip)]
    pub status: Option<Status>,
}

/// Runs a command in the current worktree's environments. It takes over this process's signals and children.
pub fn run(repo: &crate::Repo, options: &RunOptions) -> crate::Result<RunReport> {
    run_with(repo, options, &Silent)
}

/// [`run`], for somebody who is to be told which command was chosen.
pub fn run_with(repo: &crate::Repo, options: &RunOptions, progress: &dyn Progress) -> crate::Result<RunReport> {
    let (repo, checkout) = (&repo.0, repo.0.current()?);
    let current = Current::with_ports(repo)?;
    let (context, left_out) = current.run_of(&options.command)?;
    let mut report = RunReport {
        worktree: checkout.root.clone(),
        command: context.words(),
        verdict: Verdict::Refused,
        reason: None,
        exit_code: None,
        witness: Witness::None,
        findings: Vec::new(),
        tests: None,
        tests_note: None,
        receipt_note: None,
        left_out,
        status: None,
    };
    let preflight = || {
        // A store that cannot be written, as in a sandbox, must not stop the tests.
        let _ = Record::update(repo, checkout, |_| {});
        context.preflight()
    };
    let (cleared, receipt) = threads::side_by_side(preflight, || Pending::begin(&context));
    let cleared = match cleared? {
        Ok(cleared) => cleared,
        Err(findings) => return Ok(RunReport { findings: crate::Finding::list(findings), ..report }),
    };
    let launch = Launch {
        witness: options.witness,
        output: if options.reserve_stdout { Output::AllToStderr } else { Output::Untouched },
        junit: options.junit.as_deref(),
        is_compared: false,
        only: &options.only,
        bystander: None,
    };
    if options.command.is_empty() {
        progress.announce(&format!("running `{}`", text::command_line(&context.command)));
    }
    let mut supervisor = Supervisor::new()?;
    let outcome = launch.execute(&cleared, &mut supervisor)?;
    (report.verdict, report.reason) = outcome.verdict();
    if options.only.is_empty() && supervisor.interruption().is_none() {
        let is_green = report.verdict == Verdict::Proven && outcome.status == Status::Exited(0);
        report.receipt_note = match receipt.and_then(|receipt| receipt.finish(&outcome)) {
            Ok(note) if is_green => note,
            Ok(_) => None,
            Err(error) => Some(error.message),
        };
    }
    let failures = outcome.results.iter().flat_map(Results::tests).filter(|(.., test)| test.state == State::Failed);
    let explain = |message| {
        context
            .projects
            .iter()
            .find_map(|project| project.ecosystem().explain_failure(context.worktree, project, message))
    };
    let hint = failures.take(50).find_map(|(.., test)| explain(&test.message));
    Ok(RunReport {
        exit_code: Some(outcome.status.code()),
        tests_note: outcome.results.as_ref().and_then(|results| results.defect.clone()),
        status: Some(outcome.status),
        witness: outcome.witness,
        tests: outcome.results.as_ref().and_then(Results::counts),
        findings: crate::Finding::list(
            [outcome.evidence.leaks, outcome.evidence.stale, cleared.warnings, hint.into_iter().collect()].concat(),
        ),
        ..report
    })
}

/// A command itself, and each one that it may start as a wrapper, such as the `pytest` of `uv run --with cov pytest`.
#[doc(hidden)]
pub fn commands_in(command: &[OsString]) -> Vec<&[OsString]> {
    command_line::candidates(command)
}

/// Whether a command builds or repairs an environment, such as `uv sync`.
pub fn is_install_command(command: &[OsString]) -> bool {
    let command = command_line::unwrap(command);
    let program = command.first().map_or("", |program| paths::name(program.as_ref()));
    let mut managers = languages::ALL.iter().flat_map(|ecosystem| ecosystem.managers());
    (program == "ownenv" || managers.any(|manager| manager.name() == program))
        && (command.len() == 1
            || command[1..].iter().any(|word| ["sync", "install", "i", "ci", "add"].iter().any(|verb| word == verb)))
}

/// What the preflight would refuse a command in the current directory for. Nothing is started or written.
pub fn refusals(repo: &crate::Repo, command: &[OsString]) -> crate::Result<Vec<crate::Finding>> {
    let worktree = Worktree::from_index(&repo.0, repo.0.current()?)?;
    let context = RunContext::new(&worktree, &[], repo.0.cwd.clone(), command.into())?;
    Ok(crate::Finding::list(context.preflight()?.err().unwrap_or_default()))
}
