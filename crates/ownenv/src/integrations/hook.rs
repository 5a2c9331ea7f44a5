//! `hook EVENT`: answers git's and Claude Code's hooks, with the exit codes that the host expects.

use std::io::Read;
use std::path::{Path, PathBuf};

use ownenv_core::cleanup::{self, PruneOptions};
use ownenv_core::lease::{self, Action, Target};
use ownenv_core::provision::{self, NewOptions, Source, SyncOptions};
use ownenv_core::{Error, ErrorCode, Repo, Result, receipt, run, text};
use serde::Deserialize;

use super::shell::{self, Step};
use crate::args::Event;
use crate::exit::{self, Exit};
use crate::terminal::Terminal;
use crate::{provisioned, render};

const OWNER: &str = "claude-code";
/// A working day. The hook that removes the worktree ends the lease sooner.
const LEASE: &str = "12h";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload {
    cwd: PathBuf,
    name: Option<String>,
    worktree_path: Option<PathBuf>,
    tool_input: ToolInput,
    stop_hook_active: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ToolInput {
    command: String,
}

pub(crate) fn answer(event: Event, dir: &Path, terminal: &Terminal) -> Result<Exit> {
    let read = || {
        let stdin = std::io::stdin().lock().take(text::SETTINGS_LIMIT);
        let payload: Payload =
            serde_json::from_reader(stdin).map_err(|error| Error::usage(format!("the hook's input: {error}")))?;
        Ok::<_, Error>(Payload { cwd: dir.join(&payload.cwd), ..payload })
    };
    match event {
        Event::WorktreeCreate => create(read()?, terminal),
        Event::WorktreeRemove => remove(read()?, terminal),
        Event::PreToolUse => before_tool(read()?, terminal),
        Event::Stop => stop(&read()?, terminal),
        Event::PostCheckout => after_checkout(&Repo::open(dir)?, terminal),
    }
}

fn create(payload: Payload, terminal: &Terminal) -> Result<Exit> {
    let name = payload.name.ok_or_else(|| Error::usage("the hook's input has no `name`"))?;
    let source = Source::Branch { name: name.clone(), from: None };
    let options = NewOptions { source, path: None, issue: None, kind: None, sync: true };
    let repo = Repo::open(&payload.cwd)?;
    // The same name again resumes the work. A worktree whose install failed is still one in which to mend that.
    let report = match provision::new(&repo, &options, terminal) {
        Err(error) if error.code == ErrorCode::BranchInUse && !repo.is_primary_branch(&name) => {
            provision::sync(&repo, &SyncOptions { worktree: Some(name.into()), ..Default::default() }, terminal)?
        }
        Err(error) if matches!(error.code, ErrorCode::ToolNotFound | ErrorCode::InvalidFile) => {
            terminal.warn(&render::error(&error));
            provision::new(&repo, &NewOptions { sync: false, ..options }, terminal)?
        }
        outcome => outcome?,
    };
    provisioned::show(&report, terminal);
    let ttl = LEASE.parse().map_err(Error::usage)?;
    lease::change(&Repo::open(&report.worktree)?, &Target::Worktree(None), OWNER, Action::Acquire(ttl))?;
    provisioned::print_path(&report.worktree).map(|()| exit::HOLDS)
}

fn remove(payload: Payload, terminal: &Terminal) -> Result<Exit> {
    let path = payload.worktree_path.ok_or_else(|| Error::usage("the hook's input has no `worktree_path`"))?;
    let repo = Repo::open(&path)?;
    lease::change(&repo, &Target::Worktree(Some(path.clone().into())), OWNER, Action::Release)?;
    let options =
        PruneOptions { worktrees: vec![path.into()], execute: true, unfinished_too: true, ..Default::default() };
    let report = cleanup::prune(&repo, &options, terminal)?;
    terminal.warn(&render::cleanup::prune(&report, &options, true));
    Ok(exit::holds(report.entries.iter().all(|entry| entry.removed)))
}

/// Sees every shell command, so it opens no file unless one is a test command.
fn before_tool(payload: Payload, terminal: &Terminal) -> Result<Exit> {
    let (mut dir, mut outer_dirs) = (payload.cwd, Vec::new());
    for step in shell::steps(&payload.tool_input.command) {
        let command = match step {
            Step::Run(command) => command,
            Step::EnterSubshell => {
                outer_dirs.push(dir.clone());
                continue;
            }
            Step::LeaveSubshell => {
                dir = outer_dirs.pop().unwrap_or(dir);
                continue;
            }
        };
        match &command[..] {
            [program, target] if program == "cd" => dir.push(target),
            _ if run::is_test_command(&command) => {
                let Ok(repo) = Repo::open(&dir) else { continue };
                let findings = run::refusals(&repo, &command)?;
                if !findings.is_empty() {
                    terminal.warn(&render::findings(&findings));
                    return Ok(exit::HOOK_BLOCKS);
                }
            }
            // The line mends the environment itself before it tests.
            [_, words @ ..]
                if words.iter().any(|word| ["sync", "install", "ci", "new"].iter().any(|verb| word == verb)) =>
            {
                break;
            }
            _ => {}
        }
    }
    Ok(exit::HOLDS)
}

fn stop(payload: &Payload, terminal: &Terminal) -> Result<Exit> {
    // It has been sent back once already.
    if payload.stop_hook_active {
        return Ok(exit::HOLDS);
    }
    let report = receipt::verify(&Repo::open(&payload.cwd)?, &[])?;
    terminal.warn(&render::tests::verify(&report));
    Ok(if report.ok { exit::HOLDS } else { exit::HOOK_BLOCKS })
}

fn after_checkout(repo: &Repo, terminal: &Terminal) -> Result<Exit> {
    if !repo.is_linked() || std::env::var_os(provision::SKIP_HOOK).is_some() {
        return Ok(exit::HOLDS);
    }
    Ok(provisioned::show(&provision::sync(repo, &SyncOptions::default(), terminal)?, terminal))
}
