//! Which ignored files a removal may delete without saving them.

use std::path::{Path, PathBuf};

use crate::config::Cleanup;
use crate::paths;
use crate::repo::Repo;
use crate::repo::ignore::Patterns;

/// Ignored files that a tool makes again by itself. `build`, `dist` and `out` are not here: people keep things there.
const REBUILDABLE: &str = ".venv node_modules __pycache__/ *.py[co] *.egg-info/ .pytest_cache/ .mypy_cache/ .ruff_cache/ \
    .tox/ .nox/ .coverage htmlcov/ .pdm-python .pdm-build/ .turbo/ .next/ .nuxt/ .parcel-cache/ .svelte-kit/ .eslintcache \
    *.tsbuildinfo .pnp.cjs .pnp.loader.mjs .DS_Store";

pub(crate) struct Rebuildable {
    patterns: Patterns,
    control: Option<PathBuf>,
}

impl Rebuildable {
    pub(crate) fn new(repo: &Repo, settings: &Cleanup) -> Self {
        let lines = REBUILDABLE.split(' ').chain(settings.rebuildable.iter().map(String::as_str));
        Self { patterns: Patterns::new(lines), control: repo.control().map(|control| control.root.clone()) }
    }

    /// Whether an ignored path needs no saving.
    pub(crate) fn covers(&self, root: &Path, relative: &Path) -> bool {
        let path = root.join(relative);
        let is_dir = path.symlink_metadata().is_ok_and(|meta| meta.is_dir());
        let has = |names: &[&str]| is_dir && names.iter().any(|name| path.join(name).exists());
        let mut levels = relative.ancestors().take_while(|level| !level.as_os_str().is_empty());
        match levels.find_map(|level| self.patterns.ignores(level, is_dir || level != relative)) {
            Some(is_listed) => is_listed,
            None => {
                has(&["CACHEDIR.TAG"])
                    || has(&["pyvenv.cfg"]) && matches!(paths::name(relative), "venv" | "env" | ".env")
                    || relative.ends_with("target") && has(&[".rustc_info.json", "../Cargo.toml"])
                    || self.is_wheels_of_control(root, &path)
            }
        }
    }

    fn is_wheels_of_control(&self, root: &Path, path: &Path) -> bool {
        let is_held = |file: &Path| {
            let twin = self.control.as_ref().map(|control| control.join(paths::relative(file, root)));
            paths::name(file).ends_with(".whl") && twin.is_some_and(|twin| paths::is_same_content(file, &twin))
        };
        let mut files = walkdir::WalkDir::new(path).follow_root_links(false).into_iter();
        let mut files =
            files.by_ref().filter(|entry| !entry.as_ref().is_ok_and(|entry| entry.file_type().is_dir())).peekable();
        files.peek().is_some() && files.all(|entry| entry.is_ok_and(|entry| is_held(entry.path())))
    }
}
