//! Codex: the script that sets a new worktree up.

use std::path::Path;

use ownenv_core::Result;
use toml_edit::{DocumentMut, Item, TableLike, value};

use super::setup::{Setup, with_sync};

pub(super) fn set_up(setup: Setup) -> Result<()> {
    setup.edits.toml(&setup.root.join(".codex/environments/environment.toml"), |file| add_sync(file, setup.root))?;
    setup.instruct("AGENTS.md")
}

fn add_sync(file: &mut DocumentMut, root: &Path) -> Result<(), String> {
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
