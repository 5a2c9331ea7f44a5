//! The command itself: chooses the base commit, runs both sides, and reports how they differ.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use jiff::Timestamp;
use ownenv_base::{CommitId, Error, ErrorCode, Progress, Result, Silent, paths, remedy};
use ownenv_evidence::Output;
use ownenv_evidence::compare::{self, Change};
use ownenv_evidence::diff_verdict::{self, DiffVerdict};
use ownenv_evidence::launch::Launch;
use ownenv_evidence::measure::{Measurement, Stop};
use ownenv_evidence::results::{Counts, State};
use ownenv_evidence::witness::WitnessChoice;
use ownenv_git::{Record, Repo};
use ownenv_project::Worktree;
use ownenv_worktree::baselines;
use schemars::JsonSchema;
use serde::Serialize;

use super::helper::{self, Helper};
use crate::baseline::sides::Sides;
use crate::current::Current;
use crate::text;

/// What `diff` is asked.
#[derive(Debug, Default)]
pub struct DiffOptions {
    /// The configured or detected test command, if empty.
    pub command: Vec<OsString>,
    /// The revision to compare with. By default the merge base with a base branch.
    pub base: Option<String>,
    /// A JUnit report that the command writes, to be read in place of the runner's own results.
    pub junit: Option<PathBuf>,
    /// A test that is absent or skipped here is no regression.
    pub allow_missing: bool,
    /// Take the baseline's results from an earlier diff, where they still hold.
    pub reuse_baseline: bool,
    /// Which witness to use.
    pub witness: WitnessChoice,
}

/// The document of `diff`.
#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct DiffReport {
    /// What it comes to.
    pub verdict: DiffVerdict,
    /// Why the diff is unproven.
    pub reason: Option<String>,
    /// The root of the worktree.
    #[serde(serialize_with = "paths::lossy")]
    pub worktree: PathBuf,
    /// The program and its arguments.
    pub command: Vec<String>,
    /// The commit that the baseline has checked out.
    pub base_commit: String,
    /// What is wrong, the gravest first.
    pub findings: Vec<crate::Finding>,
    /// Fail here, and passed, were skipped or did not exist on the baseline.
    pub regressions: Vec<String>,
    /// Failed on the baseline, and pass here.
    pub fixed: Vec<String>,
    /// Fail on both sides.
    pub still_failing: Vec<String>,
    /// Those of `still_failing` whose message is another one here. The baseline's failure may hide a regression.
    pub failing_differently: Vec<String>,
    /// Ran on the baseline, and are absent or skipped here.
    pub missing: Vec<String>,
    /// Both pass and fail on the baseline.
    pub flaky: Vec<String>,
    /// The regressions that passed here on a second try. They stay regressions: the baseline never failed them.
    pub intermittent: Vec<String>,
    /// What each regression failed with.
    pub messages: BTreeMap<String, String>,
    /// A shell command that runs the regressions alone.
    pub rerun: Option<String>,
    /// The counts here.
    pub tests: Option<Counts>,
    /// The counts on the baseline.
    pub base_tests: Option<Counts>,
    /// When the baseline's results were measured, if they were reused.
    #[schemars(with = "Option<String>")]
    pub baseline_measured_at: Option<Timestamp>,
    /// The signal that ended the diff, if one did.
    #[serde(skip)]
    pub interruption: Option<i32>,
}

/// Runs a command here and on a baseline, and compares the results. It takes over this process's signals.
pub fn diff(repo: &crate::Repo, options: &DiffOptions, progress: &dyn Progress) -> crate::Result<DiffReport> {
    run_diff(&repo.0, options, false, progress)
}

/// [`diff`], with both sides at once. It starts this very program again, so only the `ownenv` command can call it.
#[doc(hidden)]
pub fn diff_in_parallel(
    repo: &crate::Repo,
    options: &DiffOptions,
    progress: &dyn Progress,
) -> crate::Result<DiffReport> {
    run_diff(&repo.0, options, true, progress)
}

/// What the program does that [`diff_in_parallel`] has started. It gives one line to `answer`.
#[doc(hidden)]
pub fn run_baseline_side(
    repo: &crate::Repo,
    options: &DiffOptions,
    answer: impl Fn(&str) -> crate::Result<()>,
) -> crate::Result<()> {
    let (current, parent) = (Current::with_ports(&repo.0)?, std::os::unix::process::parent_id());
    let (context, _) = current.run_of(&options.command)?;
    let base_commit = base_commit(context.worktree, options.base.as_deref())?;
    let mut sides = Sides::new(&context, launch(options), &base_commit, &Silent)?;
    let measurement = sides.baseline(&[]).ok();
    sides.scaffold = None;
    answer(&format!("{}\n", serde_json::json!(measurement)))?;
    helper::stay(parent, &mut sides.supervisor);
    Ok(())
}

fn launch(options: &DiffOptions) -> Launch<'_> {
    Launch {
        witness: options.witness,
        output: Output::Kept,
        junit: options.junit.as_deref(),
        is_compared: true,
        only: &[],
        bystander: None,
    }
}

fn run_diff(
    repo: &Repo,
    options: &DiffOptions,
    is_parallel: bool,
    progress: &dyn Progress,
) -> crate::Result<DiffReport> {
    let (checkout, current) = (repo.current()?, Current::with_ports(repo)?);
    let (context, left_out) = current.run_of(&options.command)?;
    let base_commit = base_commit(context.worktree, options.base.as_deref())?;
    let mut report = DiffReport {
        verdict: DiffVerdict::Unproven,
        reason: None,
        worktree: checkout.root.clone(),
        command: context.words(),
        base_commit: base_commit.to_string(),
        findings: Vec::new(),
        regressions: Vec::new(),
        fixed: Vec::new(),
        still_failing: Vec::new(),
        failing_differently: Vec::new(),
        missing: Vec::new(),
        flaky: Vec::new(),
        intermittent: Vec::new(),
        messages: BTreeMap::new(),
        rerun: None,
        tests: None,
        base_tests: None,
        baseline_measured_at: None,
        interruption: None,
    };

    if options.command.is_empty() {
        progress.announce(&format!("comparing `{}`", text::command_line(&context.command)));
    }
    if !left_out.is_empty() {
        progress.note(&format!("not tested: {}", text::some_of(&left_out)));
    }
    if repo.store.is_writable() {
        baselines::sweep(repo, progress)?;
        Record::update(repo, checkout, |_| {})?;
    }
    let mut sides = Sides::new(&context, launch(options), &base_commit, progress)?;
    if is_parallel && context.preflight()?.is_ok() {
        let helper = Helper::start(&repo.cwd, &base_commit, sides.launch, &options.command)?;
        (sides.launch.bystander, sides.helper) = (Some(helper.pid()), Some(helper));
    }
    match compare_sides(&mut sides, options, &mut report) {
        Ok(()) => {}
        Err(Stop::Error(error)) => return Err(error.into()),
        Err(Stop::Refused(findings)) => {
            (report.verdict, report.findings) = (DiffVerdict::Refused, crate::Finding::list(findings))
        }
        Err(Stop::Leak(findings)) => {
            (report.verdict, report.findings) = (DiffVerdict::Leak, crate::Finding::list(findings))
        }
        Err(Stop::Stale(findings)) => {
            report.reason = Some("a side tested something that is older than its code".into());
            report.findings = crate::Finding::list(findings);
        }
        Err(Stop::Unproven(reason)) => report.reason = Some(reason),
    }
    report.interruption = sides.supervisor.interruption();
    Ok(report)
}

fn base_commit(worktree: &Worktree, given: Option<&str>) -> Result<CommitId> {
    let repo = worktree.repo;
    if let Some(revision) = given {
        return repo.commit(revision)?.ok_or_else(|| Error::usage(format!("{revision:?} names no commit")));
    }
    let head = repo.head(worktree.checkout)?;
    let commit = head.commit.ok_or_else(|| {
        Error::new(ErrorCode::NoCommit, "there is no commit yet to compare with").fix(remedy!["git", "commit"])
    })?;
    if head.branch.map_or(Ok(false), |branch| repo.is_base_branch(&branch))? {
        return Ok(commit);
    }
    // With several tips, git gives the newest commit that the head shares with any of them.
    let tips = repo.base_tips()?;
    let found = if tips.is_empty() { None } else { repo.git().args(["merge-base", &commit]).args(tips).answer()? };
    found.and_then(|id| CommitId::parse(&id)).map_or_else(|| Err(no_base(repo)?), Ok)
}

/// The remedy is never `--base HEAD`, which would clear every regression that has been committed.
fn no_base(repo: &Repo) -> Result<Error> {
    let Some(remote) = repo.settings()?.remote()? else {
        let message = "HEAD shares no history with a base branch: name one in ownenv.baseBranch, or give --base";
        return Ok(Error::new(ErrorCode::Config, message).fix(remedy!["git", "branch", "--list"]));
    };
    let message = "this clone has no history that HEAD shares with a base branch: fetch it, set ownenv.baseBranch, or give --base";
    let fetch = remedy!["git", "fetch"].args(repo.common_dir.join("shallow").exists().then_some("--unshallow"));
    let fetch = fetch.args([remote, &format!("+refs/heads/*:refs/remotes/{remote}/*")]);
    Ok(Error::new(ErrorCode::Config, message).fix(fetch.then(remedy!["git", "remote", "set-head", remote, "--auto"])))
}

fn compare_sides(sides: &mut Sides, options: &DiffOptions, report: &mut DiffReport) -> Result<(), Stop> {
    sides.progress.step("running the tests here");
    let here = sides.here(&[])?;
    report.tests = here.results.counts();
    let base = if options.reuse_baseline { reused_baseline(sides, report)? } else { sides.whole_baseline()? };
    report.base_tests = base.results.counts();

    let mut changes = compare::compare(&base.results, &here.results);
    sides.clear_renamed(&mut changes, &base.results, &here.results)?;
    let second_try = sides.rerun(&mut changes, &base.results)?;
    (report.verdict, report.reason) = diff_verdict::judge(&base, &here, &changes, options.allow_missing);
    log::debug!("diff against {}: {:?}", report.base_commit, report.verdict);

    let mut selection = Vec::new();
    for (&(suite, id), change) in &changes {
        let label = compare::label((suite, id), [&base.results, &here.results]);
        if *change == Change::Regression {
            let message = here.results.get(suite, id).map(|test| test.message.clone());
            report.messages.insert(label.clone(), message.unwrap_or_default());
            if second_try.get(suite, id).is_some_and(|test| test.state == State::Passed) {
                report.intermittent.push(label.clone());
            }
            selection.push(format!("--only={id}"));
        }
        if *change == Change::StillFailing && !compare::fail_alike(&base.results, &here.results, (suite, id)) {
            report.failing_differently.push(label.clone());
        }
        let list = match change {
            Change::Regression => &mut report.regressions,
            Change::Fixed => &mut report.fixed,
            Change::StillFailing => &mut report.still_failing,
            Change::Missing => &mut report.missing,
            Change::Flaky => &mut report.flaky,
        };
        list.push(label);
    }
    if let Some(file) = &base.shortfall.lent
        && report.verdict == DiffVerdict::NoRegression
        && !report.still_failing.is_empty()
    {
        sides.progress.note(&format!(
            "the baseline got this worktree's {file}; if a build writes that file, add the build to sync.setup, or it may hide a regression"
        ));
    }
    // With more than anybody would read, it is the whole command that runs again.
    let is_short = selection.len() <= 20;
    report.rerun =
        (!selection.is_empty()).then(|| sides.context.again(if is_short { selection } else { Vec::new() }).to_string());
    Ok(())
}

/// The baseline's results from an earlier diff if they still hold, or else new ones, which are kept.
fn reused_baseline(sides: &mut Sides, report: &mut DiffReport) -> Result<Measurement, Stop> {
    let (store, name) = (&sides.context.worktree.repo.store, sides.cache_name()?);
    if let Ok(Some(kept)) = store.read::<Measurement>(&name)
        && kept.still_holds(sides.context)
    {
        report.baseline_measured_at = Some(kept.measured_at);
        return Ok(kept);
    }
    let base = sides.baseline(&[])?;
    if let Err(error) = store.write(&name, &base) {
        sides.progress.note(&format!("the baseline's results are not kept: {error}"));
    }
    store.trim("cache/baselines", 20);
    Ok(base)
}
