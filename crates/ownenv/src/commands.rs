//! Each command: call the library, render what it returns, choose the exit code.

use std::path::Path;

use ownenv_core::audit::{self, AuditOptions};
use ownenv_core::baseline::{self, DiffOptions, DiffVerdict};
use ownenv_core::cleanup::{self, PruneOptions};
use ownenv_core::inspect::{self, CheckOptions};
use ownenv_core::lease::{self, Action};
use ownenv_core::provision::{self, NewOptions, Source, SyncOptions};
use ownenv_core::run::{self, RunOptions, Verdict};
use ownenv_core::{ErrorCode, Finding, Progress, Repo, Result, Status, attest, env, receipt, status, text};

use crate::args::{Command, Lease, New};
use crate::exit::{self, Exit};
use crate::integrations::{hook, init, mcp};
use crate::terminal::Terminal;
use crate::{generate, provisioned, render};

pub(crate) fn dispatch(command: Command, dir: &Path, terminal: &Terminal) -> Result<Exit> {
    let repo = || Repo::open(dir);
    match command {
        Command::New(args) => new(&repo()?, args, terminal),
        Command::Sync { worktree, recreate, extra, group, trust, more } => {
            // A remedy names the worktree by its absolute path, and has to work wherever it is typed.
            let place = worktree.as_ref().map(Path::new).filter(|path| path.is_absolute() && path.is_dir());
            let repo = Repo::open(place.unwrap_or(dir))?;
            let report = provision::sync_with(
                &repo,
                &SyncOptions { worktree, recreate, extras: extra, groups: group, trust },
                &more.into(),
                terminal,
            )?;
            terminal.answer(&report, String::new)?;
            Ok(provisioned::show(&report, terminal))
        }
        Command::Run { only, test } => {
            let (witness, reserve_stdout) = (test.witness.into(), terminal.is_json);
            run(
                &repo()?,
                &RunOptions { command: test.command, witness, junit: test.junit, only, reserve_stdout },
                terminal,
            )
        }
        Command::Check { worktrees, fix_wheels, deep } => {
            let report = inspect::check(&repo()?, &CheckOptions { worktrees, fix_wheels, deep })?;
            terminal.answer(&report, || render::health::check(&report, terminal.is_quiet))?;
            Ok(exit::holds(report.ok))
        }
        Command::Doctor { worktree } => {
            let report = inspect::doctor(&repo()?, worktree.as_deref())?;
            terminal.answer(&report, || render::health::doctor(&report))?;
            Ok(exit::holds(!report.findings.iter().any(Finding::is_error)))
        }
        Command::Diff { base, allow_missing, reuse_baseline, parallel, baseline_side, test } => {
            let (command, junit, witness) = (test.command, test.junit, test.witness.into());
            let options = DiffOptions { command, base, junit, allow_missing, reuse_baseline, witness };
            if baseline_side {
                return baseline::run_baseline_side(&repo()?, &options, |answer| terminal.print(answer))
                    .map(|()| exit::HOLDS);
            }
            diff(&repo()?, &options, parallel, terminal)
        }
        Command::Verify { remote: true, markdown, command } => {
            let report = attest::verify(&repo()?, &command)?;
            match &report.receipt {
                Some(found) if markdown => {
                    terminal.print(&render::tests::markdown(found, report.head_sha.as_deref(), true))?
                }
                None if markdown => terminal.warn(&render::team::verify(&report)),
                _ => terminal.answer(&report, || render::team::verify(&report))?,
            }
            Ok(exit::holds(report.ok))
        }
        Command::Attest { withdraw, allow_ignored, command } => {
            let report = if withdraw {
                attest::withdraw(&repo()?, &command)?
            } else {
                attest::attest(&repo()?, &command, allow_ignored)?
            };
            terminal.answer(&report, || render::team::attest(&report))?;
            report.forge_error.iter().for_each(|error| terminal.warn(&render::unproven(error)));
            Ok(if report.forge_error.is_some() { exit::UNPROVEN } else { exit::holds(report.ok) })
        }
        Command::Verify { markdown, command, .. } => {
            let repo = repo()?;
            let report = receipt::verify(&repo, &command)?;
            match &report.receipt {
                Some(found) if markdown => {
                    terminal.print(&render::tests::markdown(
                        found,
                        report.head_sha.as_deref(),
                        receipt::is_committed(&repo)?,
                    ))?;
                }
                None if markdown => terminal.warn(&render::tests::verify(&report)),
                _ => terminal.answer(&report, || render::tests::verify(&report))?,
            }
            Ok(exit::holds(report.ok))
        }
        Command::Env { worktree, shell } => {
            let report = env::env(&repo()?, worktree.as_deref())?;
            terminal.tell(&render::findings(&report.findings));
            terminal.answer(&report, || render::env::script(&report, shell)).map(|()| exit::HOLDS)
        }
        Command::Status { size } => {
            let report = status::status(&repo()?, size)?;
            terminal.answer(&report, || render::status::status(&report, size)).map(|()| exit::HOLDS)
        }
        Command::Audit { pr, offline } => {
            terminal.step("looking at the worktrees");
            let report = audit::audit(&repo()?, &AuditOptions { pull_request: pr, offline })?;
            terminal.answer(&report, || render::cleanup::audit(&report, terminal.is_verbose))?;
            report.forge_error.iter().for_each(|error| terminal.warn(&render::unproven(error)));
            Ok(if report.forge_error.is_some() { exit::UNPROVEN } else { exit::HOLDS })
        }
        Command::Prune { worktrees, pr, dry_run, yes, delete_remote } => {
            let options = PruneOptions {
                worktrees,
                pull_request: pr,
                execute: yes && !dry_run,
                delete_remote,
                ..Default::default()
            };
            prune(&repo()?, options, !dry_run, terminal)
        }
        Command::Remove { worktree, yes } => {
            let options =
                PruneOptions { worktrees: vec![worktree], execute: yes, unfinished_too: true, ..Default::default() };
            prune(&repo()?, options, true, terminal)
        }
        Command::Restore { list: true, .. } => {
            let report = cleanup::kept(&repo()?, terminal)?;
            terminal.answer(&report, || render::cleanup::kept(&report)).map(|()| exit::HOLDS)
        }
        Command::Restore { name, .. } => {
            let report = cleanup::restore(&repo()?, name.as_deref(), terminal)?;
            terminal.answer(&report, || render::cleanup::restored(&report)).map(|()| exit::HOLDS)
        }
        Command::Lease(command) => {
            let report = match &command {
                Lease::Acquire(claim) => {
                    lease::change(&repo()?, &claim.target(), &claim.owner, Action::Acquire(claim.ttl))
                }
                Lease::Renew(claim) => lease::change(&repo()?, &claim.target(), &claim.owner, Action::Renew(claim.ttl)),
                Lease::Release(claim) => lease::change(&repo()?, &claim.target(), &claim.owner, Action::Release),
                Lease::List => lease::list(&repo()?),
            }?;
            terminal.answer(&report, || render::cleanup::leases(&report)).map(|()| exit::HOLDS)
        }
        Command::Init(args) => {
            let report = init::init(&repo()?, &args)?;
            terminal.answer(&report, || render::health::init(&report)).map(|()| exit::HOLDS)
        }
        Command::Hook { event, agent } => hook::answer(event, agent, dir, terminal),
        Command::Mcp => mcp::serve(&repo()?).map(|()| exit::HOLDS),
        Command::Completions { shell } => generate::completions(&shell).map(|()| exit::HOLDS),
        Command::Generate { into } => generate::files(&dir.join(into)).map(|()| exit::HOLDS),
    }
}

fn new(repo: &Repo, args: New, terminal: &Terminal) -> Result<Exit> {
    let source = match args.pr {
        Some(number) => Source::PullRequest { number, trust: args.trust },
        None => Source::Branch { name: args.branch.unwrap_or_default(), from: args.from },
    };
    let options = NewOptions { source, path: args.path, issue: args.issue, kind: args.kind, sync: !args.no_sync };
    let report = provision::new_with(repo, &options, &args.more.into(), terminal)?;
    let exit = provisioned::show(&report, terminal);
    terminal.answer(&report, String::new)?;
    if !terminal.is_json {
        provisioned::print_path(&report.worktree)?;
    }
    Ok(exit)
}

fn run(repo: &Repo, options: &RunOptions, terminal: &Terminal) -> Result<Exit> {
    let report = run::run_with(repo, options, terminal)?;
    terminal.warn(&render::findings(&report.findings));
    match report.verdict {
        Verdict::Proven => terminal.tell(&render::tests::run(&report)),
        _ => terminal.warn(&render::tests::run(&report)),
    }
    terminal.answer(&report, String::new)?;
    Ok(match (report.verdict, report.status) {
        (Verdict::Leak, _) => exit::LEAK,
        (Verdict::Refused, _) | (_, None) => exit::REFUSED,
        (Verdict::Unproven, Some(Status::Exited(0))) => exit::UNPROVEN,
        (_, Some(Status::Exited(code))) => Exit::Code(code as u8),
        (_, Some(Status::Signalled(signal))) => Exit::Signal(signal),
    })
}

fn diff(repo: &Repo, options: &DiffOptions, is_parallel: bool, terminal: &Terminal) -> Result<Exit> {
    let report = if is_parallel {
        baseline::diff_in_parallel(repo, options, terminal)?
    } else {
        baseline::diff(repo, options, terminal)?
    };
    terminal.warn(&render::findings(&report.findings));
    terminal.answer(&report, || render::tests::diff(&report, terminal.is_verbose))?;
    Ok(match (report.interruption, report.verdict) {
        (Some(signal), _) => Exit::Signal(signal),
        (_, DiffVerdict::NoRegression) => exit::HOLDS,
        (_, DiffVerdict::Regression) => exit::DOES_NOT_HOLD,
        (_, DiffVerdict::Unproven) => exit::UNPROVEN,
        (_, DiffVerdict::Refused) => exit::REFUSED,
        (_, DiffVerdict::Leak) => exit::LEAK,
    })
}

fn prune(repo: &Repo, mut options: PruneOptions, may_ask: bool, terminal: &Terminal) -> Result<Exit> {
    let is_named = !options.worktrees.is_empty() || options.pull_request.is_some();
    let text =
        |report: &_, options: &PruneOptions| render::cleanup::prune(report, options, is_named || terminal.is_verbose);
    let mut report = cleanup::prune(repo, &options, terminal)?;
    let planned: Vec<_> =
        report.entries.iter().filter(|entry| entry.safe_to_remove_worktree).map(|entry| entry.path.clone()).collect();
    let has_plan = report.dry_run && (!planned.is_empty() || report.interrupted > 0);
    if has_plan && may_ask && terminal.can_ask() {
        terminal.print(&text(&report, &options))?;
        if !terminal.confirm(&format!("Remove {}?", text::count(planned.len(), "worktree")))? {
            return Ok(exit::HOLDS);
        }
        (options.execute, options.agreed) = (true, Some(planned));
        report = cleanup::prune(repo, &options, terminal)?;
    }
    terminal.answer(&report, || text(&report, &options))?;
    if has_plan && report.dry_run && !terminal.is_json {
        terminal.tell("Nothing was removed. To go ahead, add --yes.\n");
    }
    // A worktree that somebody began to use meanwhile is no failure of a sweep.
    let has_failed = report
        .entries
        .iter()
        .filter_map(|entry| entry.error.as_ref())
        .any(|error| is_named || error.code != ErrorCode::PathTaken);
    let is_blocked = is_named && report.entries.iter().any(|entry| !entry.safe_to_remove_worktree);
    Ok(match &report.forge_error {
        Some(error) if !options.unfinished_too || error.code == ErrorCode::Remote && is_blocked => {
            terminal.warn(&render::unproven(error));
            exit::UNPROVEN
        }
        _ => exit::holds(!has_failed && !is_blocked),
    })
}
