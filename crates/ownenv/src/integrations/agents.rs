//! The settings that `init --agent` adds. Each command does without ownenv where a teammate has not installed it.

use std::path::Path;

use ownenv_core::Result;
use serde_json::{Value, json};
use toml_edit::{DocumentMut, Item, TableLike, value};

use super::edits::{Edits, member};
use crate::args::Agent;

const INSTRUCTIONS: &str = include_str!("../../templates/instructions.md");
const SYNC: &str = "if command -v ownenv >/dev/null; then ownenv sync; fi";

/// This hook replaces Claude Code's own way of making a worktree, so without ownenv it has to make one.
const PLAIN_WORKTREE: &str = concat!(
    r#"name=$(sed -n 's/.*"name" *: *"\([^"]*\)".*/\1/p'); dir="$CLAUDE_PROJECT_DIR/.claude/worktrees/$name"; "#,
    r#"git worktree add -b "worktree-$name" "$dir" >&2 && echo "$dir""#,
);

pub(super) fn set_up(agent: Agent, root: &Path, stop_hook: bool, edits: &mut Edits) -> Result<()> {
    match agent {
        Agent::Claude => {
            edits.json(&root.join(".claude/settings.json"), |settings| claude_hooks(settings, stop_hook))?;
            edits.json(&root.join(".mcp.json"), register_server)?;
        }
        Agent::Codex => {
            edits.toml(&root.join(".codex/environments/environment.toml"), |file| codex_setup(file, root))?
        }
        Agent::Cursor => {
            let mut script = None;
            edits.json(&root.join(".cursor/worktrees.json"), |settings| {
                cursor_setup(settings).map(|found| script = found)
            })?;
            if let Some(script) = script {
                edits.text(&root.join(".cursor").join(script), |text| Ok(with_sync(text)))?;
            }
        }
    }
    edits.text(&root.join(if agent == Agent::Claude { "CLAUDE.md" } else { "AGENTS.md" }), |text| {
        let gap = if text.is_empty() {
            ""
        } else if text.ends_with('\n') {
            "\n"
        } else {
            "\n\n"
        };
        Ok(if text.contains("`ownenv run") { text.into() } else { format!("{text}{gap}{INSTRUCTIONS}") })
    })
}

fn claude_hooks(settings: &mut Value, stop_hook: bool) -> Result<(), String> {
    let hooks = member(settings, "hooks", json!({}))?;
    let events =
        [("WorktreeCreate", "worktree-create"), ("WorktreeRemove", "worktree-remove"), ("PreToolUse", "pre-tool-use")];
    for (event, name) in events.into_iter().chain(stop_hook.then_some(("Stop", "stop"))) {
        let groups = member(hooks, event, json!([]))?;
        if groups.to_string().contains("ownenv hook") {
            continue;
        }
        let groups = groups.as_array_mut().ok_or(format!("`hooks.{event}` is not a list"))?;
        let call = format!("if command -v ownenv >/dev/null; then exec ownenv hook {name}; fi");
        groups.extend(match event {
            // Two hooks would make two worktrees. `--git-hooks` provisions those that the user's own makes.
            "WorktreeCreate" if !groups.is_empty() => None,
            "WorktreeCreate" => {
                Some(json!({ "hooks": [{ "type": "command", "command": format!("{call}; {PLAIN_WORKTREE}") }] }))
            }
            "PreToolUse" => Some(json!({ "matcher": "Bash", "hooks": [{ "type": "command", "command": call }] })),
            _ => Some(json!({ "hooks": [{ "type": "command", "command": call }] })),
        });
    }
    Ok(())
}

fn register_server(settings: &mut Value) -> Result<(), String> {
    member(member(settings, "mcpServers", json!({}))?, "ownenv", json!({ "command": "ownenv", "args": ["mcp"] }))
        .map(drop)
}

fn with_sync(script: &str) -> String {
    match script.trim_end() {
        _ if script.contains("ownenv sync") => script.into(),
        "" => SYNC.into(),
        earlier => format!("{earlier}\n{SYNC}\n"),
    }
}

fn codex_setup(file: &mut DocumentMut, root: &Path) -> Result<(), String> {
    file.entry("version").or_insert(value(1));
    file.entry("name").or_insert(value(&*root.file_name().unwrap_or_default().to_string_lossy()));
    let setup: &mut dyn TableLike =
        file.entry("setup").or_insert(toml_edit::table()).as_table_like_mut().ok_or("`setup` is not a table")?;
    let script = setup.get("script").map_or(Some(""), Item::as_str).ok_or("`setup.script` is not a string")?;
    if !script.contains("ownenv sync") {
        setup.insert("script", value(with_sync(script)));
    }
    Ok(())
}

/// Returns the name of the set-up script, if the settings give one in place of a list of commands.
fn cursor_setup(settings: &mut Value) -> Result<Option<String>, String> {
    let key = if settings.get("setup-worktree-unix").is_some() { "setup-worktree-unix" } else { "setup-worktree" };
    match member(settings, key, json!([]))? {
        Value::String(script) => Ok(Some(script.clone())),
        Value::Array(commands) => {
            if !commands.iter().filter_map(Value::as_str).any(|command| command.contains("ownenv sync")) {
                commands.push(SYNC.into());
            }
            Ok(None)
        }
        _ => Err(format!("`{key}` is neither a list nor a script's name")),
    }
}
