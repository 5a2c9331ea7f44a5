//! The variables of a child, and how a program is found through them.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::error::{Error, ErrorCode};

/// A whole environment for a child.
pub type Variables = BTreeMap<OsString, OsString>;

/// The variables that ownenv itself was started with.
pub fn inherited_variables() -> Variables {
    std::env::vars_os().collect()
}

/// Whether a shell can have a variable of this name.
pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Puts a directory first on `PATH`.
pub fn prepend_to_path(variables: &mut Variables, dir: &Path) {
    let rest = variables.get(OsStr::new("PATH")).into_iter().flat_map(std::env::split_paths);
    let dirs = std::iter::once(dir.to_path_buf()).chain(rest.filter(|other| other != dir));
    if let Ok(path) = std::env::join_paths(dirs) {
        variables.insert("PATH".into(), path);
    }
}

/// The error for a program that [`which`] does not find.
pub fn not_installed(program: impl AsRef<OsStr>) -> Error {
    Error::new(ErrorCode::ToolNotFound, format!("{} is not installed, or not on PATH", program.as_ref().display()))
}

/// Whether a path leads to a file that can be executed.
pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|meta| meta.is_file() && meta.permissions().mode() & 0o111 != 0)
}

/// Where a shell with these variables would find `name`.
pub fn which(name: impl AsRef<Path>, variables: &Variables) -> Option<PathBuf> {
    let dirs = std::env::split_paths(variables.get(OsStr::new("PATH"))?);
    dirs.map(|dir| dir.join(&name)).find(|path| is_executable(path))
}
