//! `hook EVENT`: answers the hooks of git and of the coding agents, with the exit codes that the host expects.

use std::io::Read;
use std::path::{Path, PathBuf};

use ownenv_core::cleanup::{self, PruneOptions};
use ownenv_core::lease::{self, Action, Target};
use ownenv_core::provision::{self, NewOptions, Source, SyncOptions};
use ownenv_core::{Error, ErrorCode, Repo, Result, receipt, text};
use serde::Deserialize;
use serde_json::Value;

use super::agents::Agent;
use super::bare_tests::{self, Ruling};
use crate::args::Event;
use crate::exit::{self, Exit};
use crate::terminal::Terminal;
use crate::{provisioned, render};

const OWNER: &str = "claude-code";
/// A working day. The hook that removes the worktree ends the lease sooner.
const LEASE: &str = "12h";

const UNWATCHED: &str = "A bare test command may run another checkout's code, and pass for that reason.";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload {
    cwd: PathBuf,
    name: Option<String>,
    worktree_path: Option<PathBuf>,
    /// Where the agent has just gone.
    new_cwd: Option<PathBuf>,
    /// Copilot's name for it is `toolArgs`, and it may be JSON inside a string.
    #[serde(alias = "toolArgs")]
    tool_input: Value,
    stop_hook_active: bool,
}

pub(crate) fn answer(event: Event, agent: Agent, dir: &Path, terminal: &Terminal) -> Result<Exit> {
    let read = || {
        let stdin = std::io::stdin().lock().take(text::SETTINGS_LIMIT);
        let payload: Payload =
            serde_json::from_reader(stdin).map_err(|error| Error::usage(format!("the hook's input: {error}")))?;
        Ok::<_, Error>(Payload { cwd: dir.join(&payload.cwd), ..payload })
    };
    match event {
        Event::WorktreeCreate => create(read()?, terminal),
        Event::WorktreeRemove => remove(read()?, terminal),
        Event::SessionStart => provision_if_new(&read()?, terminal),
        Event::PreToolUse => before_tool(read()?, agent, terminal),
        Event::Stop => stop(&read()?, terminal),
        Event::PostCheckout => after_checkout(&Repo::open(dir)?, terminal),
    }
}

/// `init` no longer writes this hook or the next. They stay for the settings that it once wrote.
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

/// For a worktree that the agent has made in its own way.
fn provision_if_new(payload: &Payload, terminal: &Terminal) -> Result<Exit> {
    let project = std::env::var_os("CLAUDE_PROJECT_DIR").map_or(payload.cwd.clone(), PathBuf::from);
    let dir = payload.new_cwd.as_ref().unwrap_or(&payload.cwd);
    let Some(repo) = bare_tests::own_repository(dir, &project).filter(Repo::is_linked) else {
        return Ok(exit::HOLDS);
    };
    // Claude Code checks a pull request out under this name. An install would run code that nobody has read yet.
    let name = repo.root()?.file_name().unwrap_or_default().to_string_lossy();
    let is_pull_request = name.strip_prefix("pr-").is_some_and(|number| number.parse::<u64>().is_ok());
    if !is_pull_request && !provision::has_been_synced(&repo)? {
        provisioned::show(&provision::sync(&repo, &SyncOptions::default(), terminal)?, terminal);
    }
    Ok(exit::HOLDS)
}

fn before_tool(payload: Payload, agent: Agent, terminal: &Terminal) -> Result<Exit> {
    let mut input =
        payload.tool_input.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or(payload.tool_input);
    // Gemini CLI and Codex can run a command in a directory of its own.
    let dir = payload.cwd.join(["dir_path", "workdir"].iter().find_map(|key| input[*key].as_str()).unwrap_or_default());
    let reason = match bare_tests::judge(input["command"].as_str().unwrap_or_default(), dir.components().as_path())? {
        Ruling::Passes => return Ok(exit::HOLDS),
        Ruling::Refused(findings) => render::findings(&findings),
        Ruling::Hidden(command) => {
            format!("{UNWATCHED} In place of `{command}`, write `{}{command}`.\n", bare_tests::PREFIX)
        }
        Ruling::Rewritten { line, commands } => {
            input["command"] = line.as_str().into();
            if let Some(answer) = agent.rewrite(input, &commands, &payload.cwd) {
                return terminal.print(&format!("{answer}\n")).map(|()| exit::HOLDS);
            }
            format!("{UNWATCHED} Run this instead:\n{line}\n")
        }
    };
    match agent.denial(&reason) {
        Some(answer) => terminal.print(&format!("{answer}\n")).map(|()| exit::HOLDS),
        None => {
            terminal.warn(&reason);
            Ok(exit::HOOK_BLOCKS)
        }
    }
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
