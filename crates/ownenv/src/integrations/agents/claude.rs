//! Claude Code: its hooks, and the MCP server.

use ownenv_core::Result;
use serde_json::{Value, json};

use super::setup::Setup;
use crate::integrations::edits::member;

pub(super) fn set_up(setup: Setup) -> Result<()> {
    setup.edits.json(&setup.root.join(".claude/settings.json"), |settings| add_hooks(settings, setup.stop_hook))?;
    setup.edits.json(&setup.root.join(".mcp.json"), register_server)?;
    setup.instruct("CLAUDE.md")
}

/// This hook replaces Claude Code's own way of making a worktree, so without ownenv it has to make one.
const PLAIN_WORKTREE: &str = concat!(
    r#"name=$(sed -n 's/.*"name" *: *"\([^"]*\)".*/\1/p'); dir="$CLAUDE_PROJECT_DIR/.claude/worktrees/$name"; "#,
    r#"git worktree add -b "worktree-$name" "$dir" >&2 && echo "$dir""#,
);

fn add_hooks(settings: &mut Value, stop_hook: bool) -> Result<(), String> {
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
