//! The variables that a command gets: this worktree's environments first, and nothing that leads into another checkout.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::inspect::Site;
use crate::paths;
use crate::process::Variables;
use crate::repo::REDIRECTING_VARIABLES;
use crate::toolchain::Project;

/// They choose a project, an environment or an interpreter, which is the worktree's to do.
const CHOOSING: [&str; 9] = [
    "UV_PROJECT",
    "UV_PROJECT_ENVIRONMENT",
    "UV_WORKING_DIR",
    "UV_WORKING_DIRECTORY",
    "UV_PYTHON",
    "UV_SYSTEM_PYTHON",
    "PDM_PROJECT",
    "PDM_PYTHON",
    "PYTHONPYCACHEPREFIX",
];

/// They would make an install partial, or send it elsewhere.
const DIVERTING: [&str; 11] = [
    "VIRTUAL_ENV",
    "PYTHONHOME",
    "UV_NO_SYNC",
    "UV_FROZEN",
    "UV_LOCKED",
    "UV_NO_DEV",
    "UV_NO_EDITABLE",
    "UV_NO_INSTALL_PROJECT",
    "PIP_TARGET",
    "PIP_PREFIX",
    "PIP_USER",
];

/// They say where the user is or has been, and no tool loads a project from them.
const HARMLESS: [&str; 7] = ["HOME", "PWD", "OLDPWD", "TMPDIR", "SHELL", "_", "CLAUDE_PROJECT_DIR"];

/// Lists of source roots. An entry in another checkout becomes the same one here.
const SOURCE_LISTS: [&str; 3] = ["PYTHONPATH", "NODE_PATH", "MYPYPATH"];

pub(crate) fn drop_foreign(site: &Site, variables: &mut Variables) {
    let foreign = |path: &Path| {
        let path = site.repo.cwd.join(path);
        site.foreign(&path).filter(|other| !site.may_read(other, &path)).map(|other| (paths::resolve(&path), other))
    };
    variables.retain(|name, value| {
        let name = name.to_str().unwrap_or_default();
        if CHOOSING.contains(&name) || REDIRECTING_VARIABLES.contains(&name) {
            return false;
        }
        let bytes = value.as_encoded_bytes();
        if HARMLESS.contains(&name) || !bytes.contains(&b'/') {
            return true;
        }
        if name.ends_with("PATH") {
            let mend = |entry: PathBuf| match foreign(&entry) {
                None => Some(entry),
                Some((real, other)) => Some(site.checkout.root.join(paths::relative(&real, &other)))
                    .filter(|own| SOURCE_LISTS.contains(&name) && own.exists() && site.foreign(own).is_none()),
            };
            let entries: Vec<_> = std::env::split_paths(value).filter_map(mend).collect();
            *value = std::env::join_paths(&entries).unwrap_or_default();
            return !entries.is_empty();
        }
        let words = shlex::bytes::split(bytes).unwrap_or_default();
        let pieces = words.iter().flat_map(|word| word.split(|byte| b"=:,".contains(byte))).chain([bytes]);
        let mut paths =
            pieces.filter(|piece| piece.starts_with(b"/") || piece.starts_with(b"../")).map(paths::from_bytes);
        paths.all(|path| foreign(path).is_none())
    });
}

fn inherited(site: &Site) -> Variables {
    let mut variables = std::env::vars_os().collect();
    drop_foreign(site, &mut variables);
    variables
}

pub(crate) fn for_install(site: &Site) -> Variables {
    let mut variables = inherited(site);
    variables.retain(|name, _| !DIVERTING.iter().any(|diverting| name == diverting));
    variables
}

pub(crate) fn for_run(site: &Site, projects: &[&Project], dir: &Path) -> Variables {
    let mut variables = inherited(site);
    // The last one to be activated comes first on `PATH`.
    for project in projects.iter().rev() {
        project.toolchain.activate(site, project, &mut variables);
    }
    // With one of several active, Poetry would use it for all.
    let mut pythons = projects.iter().filter(|project| project.language() == crate::toolchain::Language::Python);
    if pythons.next().is_some_and(|first| first.dir() != site.checkout.root) && pythons.next().is_some() {
        variables.remove(OsStr::new("VIRTUAL_ENV"));
    }
    variables.insert("UV_NO_SYNC".into(), "1".into());
    variables.insert("PWD".into(), OsString::from(dir));
    variables
}
