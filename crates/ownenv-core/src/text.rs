//! Text on its way in and out: files that people write, and users' words in a shell command or on a terminal.

use std::path::Path;

use serde::de::DeserializeOwned;

pub use ownenv_base::text::{SETTINGS_LIMIT, command_line, count, printable, quote, some_of, tail};

/// The text of a file, without its byte order mark. `None` if there is no such file.
pub fn read(path: &Path, limit: u64) -> crate::Result<Option<String>> {
    Ok(ownenv_base::text::read(path, limit)?)
}

/// A JSON file. `None` if there is no such file.
pub fn read_json<T: DeserializeOwned>(path: &Path, limit: u64) -> crate::Result<Option<T>> {
    Ok(ownenv_base::text::read_json(path, limit)?)
}
