//! `diff`: the results here against those of a baseline that really ran its own code.

mod compare;
mod measure;
mod scaffold;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::inspect::Site;
use crate::process::Supervisor;
use crate::record::Record;
use crate::repo::{Repo, files};
use crate::results::{Counts, Results, State};
use crate::run::{self, Launch, Output, WitnessChoice};
use crate::{Error, ErrorCode, Finding, Progress, Result, paths, store, text};
use compare::{Change, Key};
use measure::{Measurement, Stop, measure};
use scaffold::Scaffold;

/// How often the tests that differ are run again on the baseline. On the branch it is once.
const RERUNS: usize = 3;

#[derive(Debug, Default)]
pub struct DiffOptions {
    /// The configured or detected test command, if empty.
    pub command: Vec<OsString>,
    pub base: Option<String>,
    pub junit: Option<PathBuf>,
    pub allow_missing: bool,
    pub reuse_baseline: bool,
    pub witness: WitnessChoice,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DiffVerdict {
    NoRegression,
    Regression,
    Unproven,
    Refused,
    Leak,
}

#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct DiffReport {
    pub verdict: DiffVerdict,
    /// Why the diff is unproven.
    pub reason: Option<String>,
    #[serde(serialize_with = "paths::lossy")]
    pub worktree: PathBuf,
    pub base_commit: String,
    pub findings: Vec<Finding>,
    /// Fail here, and passed, were skipped or did not exist on the baseline.
    pub regressions: Vec<String>,
    pub fixed: Vec<String>,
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
    pub tests: Option<Counts>,
    pub base_tests: Option<Counts>,
    /// When the baseline's results were measured, if they were reused.
    #[schemars(with = "Option<String>")]
    pub baseline_measured_at: Option<Timestamp>,
    /// The signal that ended the diff, if one did.
    #[serde(skip)]
    pub interruption: Option<i32>,
}

pub fn diff(repo: &Repo, options: &DiffOptions, progress: &dyn Progress) -> Result<DiffReport> {
    let checkout = repo.current()?;
    let files = files::visible(&checkout.root)?;
    let site = Site::new(repo, checkout, &files)?;
    let (dir, command) = run::choose_command(&site, &options.command)?;
    let mut report = DiffReport {
        verdict: DiffVerdict::Unproven,
        reason: None,
        worktree: checkout.root.clone(),
        base_commit: base_commit(&site, options.base.as_deref())?,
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
    let left_out = run::left_out(&site, &options.command);
    if !left_out.is_empty() {
        progress.note(&format!("not tested: {}", text::some_of(&left_out)));
    }
    scaffold::sweep(repo)?;
    Record::update(repo, checkout, |_| {})?;
    let (supervisor, commit) = (Supervisor::new()?, report.base_commit.clone());
    let mut job = Job {
        site: &site,
        files: &files,
        dir: &dir,
        command: &command,
        commit,
        options,
        progress,
        supervisor,
        scaffold: None,
    };
    match job.compare(&mut report) {
        Ok(()) => {}
        Err(Stop::Error(error)) => return Err(error),
        Err(Stop::Refused(findings)) => (report.verdict, report.findings) = (DiffVerdict::Refused, findings),
        Err(Stop::Leak(findings)) => (report.verdict, report.findings) = (DiffVerdict::Leak, findings),
        Err(Stop::Unproven(reason)) => report.reason = Some(reason),
    }
    report.interruption = job.supervisor.interruption();
    Ok(report)
}

fn base_commit(site: &Site, given: Option<&str>) -> Result<String> {
    let repo = site.repo;
    if let Some(revision) = given {
        return repo.commit(revision)?.ok_or_else(|| Error::usage(format!("{revision:?} names no commit")));
    }
    let head = site.checkout.head(repo)?;
    let commit = head
        .commit
        .ok_or_else(|| Error::new(ErrorCode::NoCommit, "there is no commit yet to compare with").fix("git commit"))?;
    if head.branch.map_or(Ok(false), |branch| repo.is_base_branch(&branch))? {
        return Ok(commit);
    }
    // With several tips, git gives the newest commit that the head shares with any of them.
    let tips = repo.base_tips()?;
    let found = if tips.is_empty() { None } else { repo.git().args(["merge-base", &commit]).args(tips).answer()? };
    found.ok_or_else(|| {
        Error::new(
            ErrorCode::Config,
            "HEAD shares no history with a base branch: set ownenv.baseBranch, or give --base",
        )
        .fix("ownenv diff --base HEAD")
    })
}

struct Job<'a> {
    site: &'a Site<'a>,
    files: &'a [PathBuf],
    dir: &'a Path,
    command: &'a [OsString],
    commit: String,
    options: &'a DiffOptions,
    progress: &'a dyn Progress,
    supervisor: Supervisor,
    scaffold: Option<Scaffold>,
}

impl Job<'_> {
    fn compare(&mut self, report: &mut DiffReport) -> Result<(), Stop> {
        self.progress.step("running the tests here");
        let here = self.here(&[])?;
        report.tests = here.results.counts();
        let (store, name) = (&self.site.repo.store, self.cache_name());
        let kept = self.options.reuse_baseline.then(|| store.read::<Measurement>(&name).ok()?).flatten();
        let kept = kept.filter(Measurement::still_holds);
        report.baseline_measured_at = kept.as_ref().map(|kept| kept.measured_at);
        let base = kept.map_or_else(|| self.baseline(&[]), Ok)?;
        if self.options.reuse_baseline && report.baseline_measured_at.is_none() {
            store.write(&name, &base)?;
            store.trim("cache/baselines", 20);
        }
        report.base_tests = base.results.counts();

        let mut changes = compare::compare(&base.results, &here.results);
        let again = self.rerun(&mut changes, &base.results)?;
        let mut to_rerun = Vec::new();
        for (&(suite, id), change) in &changes {
            let label = compare::label((suite, id), [&base.results, &here.results]);
            if *change == Change::Regression {
                let message = here.results.get(suite, id).map(|test| test.message.clone());
                report.messages.insert(label.clone(), message.unwrap_or_default());
                report
                    .intermittent
                    .extend(again.get(suite, id).filter(|test| test.state == State::Passed).map(|_| label.clone()));
                to_rerun.push(format!("--only={}", text::quote(id)));
            }
            if *change == Change::StillFailing && !compare::fail_alike(&base.results, &here.results, (suite, id)) {
                report.failing_differently.push(label.clone());
            }
            match change {
                Change::Regression => &mut report.regressions,
                Change::Fixed => &mut report.fixed,
                Change::StillFailing => &mut report.still_failing,
                Change::Missing => &mut report.missing,
                Change::Flaky => &mut report.flaky,
            }
            .push(label);
        }
        let place =
            if self.dir == self.site.repo.cwd { String::new() } else { format!("-C {} ", text::quote(self.dir)) };
        report.rerun = (!to_rerun.is_empty())
            .then(|| format!("ownenv {place}run {} -- {}", to_rerun.join(" "), text::command_line(self.command)));

        let is_worse = !report.regressions.is_empty() || !report.missing.is_empty() && !self.options.allow_missing;
        let is_explained = here.results.counts().is_some_and(|counts| counts.failed > 0);
        let failed_alike =
            base.exit_code == here.exit_code && base.results.counts().is_some_and(|counts| counts.failed == 0);
        if !is_worse && here.exit_code != 0 && !is_explained && !failed_alike {
            return Err(Stop::Unproven(format!("no test failed here, but the command exited {}", here.exit_code)));
        }
        if !is_worse && !compare::ran_a_test(&here.results) && !compare::ran_a_test(&base.results) {
            return Err(Stop::Unproven("on both sides, every test was skipped or could not be loaded".into()));
        }
        report.verdict = if is_worse { DiffVerdict::Regression } else { DiffVerdict::NoRegression };
        Ok(())
    }

    /// Marks what is flaky, and returns the second try of the branch.
    fn rerun(&mut self, changes: &mut BTreeMap<Key, Change>, first: &Results) -> Result<Results, Stop> {
        // A rerun that breaks down excuses nothing. One that leaks is still a leak.
        let tolerate = |outcome: Result<Measurement, Stop>| match outcome {
            Ok(measurement) => Ok(measurement.results),
            Err(Stop::Unproven(_)) => Ok(Results::default()),
            Err(stop) => Err(stop),
        };
        let ids = |keys: &[Key]| keys.iter().map(|(_, id)| id.to_string()).collect::<Vec<_>>();
        let differs = |(key, change): (&Key<'_>, &Change)| {
            matches!(change, Change::Regression | Change::Fixed)
                && first.get(key.0, key.1).is_some_and(|it| it.state != State::Skipped)
        };
        let keys: Vec<Key> = changes.iter().filter(|entry| differs(*entry)).map(|(key, _)| *key).collect();
        if keys.is_empty() {
            return Ok(Results::default());
        }
        self.progress.step(&format!("rerunning {} here", text::count(keys.len(), "test")));
        let again = tolerate(self.here(&ids(&keys)))?;
        let (mut reruns, mut open) = (Vec::new(), keys.clone());
        while reruns.len() < RERUNS && !open.is_empty() {
            reruns.push(tolerate(self.baseline(&ids(&open)))?);
            let flaky = compare::unsteady(keys.iter().copied(), &reruns.iter().collect::<Vec<_>>());
            open.retain(|key| !flaky.contains(key));
        }
        let mut flaky = compare::unsteady(keys.iter().copied(), &reruns.iter().collect::<Vec<_>>());
        // Alone, a test may fail every time for want of the ones before it. Only a whole run can tell.
        let runs: Vec<_> = reruns.iter().chain([first]).collect();
        let doubtful = compare::unsteady(open.iter().copied().filter(|key| changes[key] == Change::Regression), &runs);
        if !doubtful.is_empty() {
            flaky.extend(compare::unsteady(doubtful.into_iter(), &[first, &tolerate(self.baseline(&[]))?]));
        }
        changes.extend(flaky.into_iter().map(|key| (key, Change::Flaky)));
        Ok(again)
    }

    fn cache_name(&self) -> String {
        let site = self.site;
        // The commit and these choices decide the baseline's environment, whose interpreter is this worktree's.
        let environments = site.projects.iter().map(|project| store::digest(project.fingerprint(&site.checkout.root)));
        let variables =
            ["PYTEST_ADDOPTS", "NODE_OPTIONS", "NODE_ENV", "RUSTFLAGS", "RUSTUP_TOOLCHAIN", "CI"].map(std::env::var_os);
        let choices = format!(
            "{:?}",
            (
                site.name(self.dir),
                self.command,
                &self.options.junit,
                &site.record.extras,
                &site.record.groups,
                variables
            )
        );
        format!(
            "cache/baselines/{}.json",
            store::digest([self.commit.clone(), choices].into_iter().chain(environments))
        )
    }

    fn here(&mut self, only: &[String]) -> Result<Measurement, Stop> {
        // As it is now: the baseline has to be known for a checkout.
        let repo = self.site.repo.reopen()?;
        let site = Site::new(&repo, self.site.checkout, self.files)?;
        let (witness, junit) = (self.options.witness, self.options.junit.as_deref());
        let (files, dir, command) = (self.files, self.dir, self.command);
        let launch =
            Launch { site: &site, files, dir, command, witness, output: Output::Kept, junit, is_compared: true, only };
        measure(launch, &mut self.supervisor, "here")
    }

    fn baseline(&mut self, only: &[String]) -> Result<Measurement, Stop> {
        let unprovisioned = |cause: String| Stop::Unproven(format!("the baseline could not be provisioned: {cause}"));
        let scaffold = match &self.scaffold {
            Some(scaffold) => scaffold,
            None => self.scaffold.insert(
                Scaffold::build(self.site, &self.commit, self.progress)
                    .map_err(|error| unprovisioned(error.message))?,
            ),
        };
        self.progress.step(if only.is_empty() {
            "running the tests on the baseline"
        } else {
            "rerunning on the baseline"
        });
        let checkout = scaffold.repo.current()?;
        let files = files::visible(&checkout.root)?;
        let site = Site::new(&scaffold.repo, checkout, &files)?;
        let moved = |path: &Path| scaffold.counterpart(self.site, path);
        let (own, other) = (self.site.checkout.root.to_string_lossy(), checkout.root.to_string_lossy());
        let word = |word: &OsString| match word.to_str().and_then(|word| word.split_once(&*own)) {
            Some((before, after)) if after.is_empty() || after.starts_with('/') => {
                format!("{before}{other}{after}").into()
            }
            _ => word.clone(),
        };
        let (command, dir): (Vec<_>, _) = (self.command.iter().map(word).collect(), moved(self.dir));
        if !dir.is_dir() {
            return Err(Stop::Unproven(format!("the baseline has no directory {}", self.site.name(self.dir))));
        }
        let (witness, junit) = (self.options.witness, self.options.junit.as_deref().map(moved));
        let (output, junit) = (Output::Kept, junit.as_deref());
        let launch = Launch {
            site: &site,
            files: &files,
            dir: &dir,
            command: &command,
            witness,
            output,
            junit,
            is_compared: true,
            only,
        };
        measure(launch, &mut self.supervisor, "on the baseline").map_err(|stop| match stop {
            Stop::Refused(findings) => unprovisioned(findings[0].message.clone()),
            Stop::Error(error) => unprovisioned(error.message),
            other => other,
        })
    }
}
