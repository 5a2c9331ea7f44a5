//! Which ignored files a removal may delete without saving them.

use std::path::{Path, PathBuf};

use ownenv_base::config::Cleanup;
use ownenv_base::paths;
use ownenv_git::Repo;
use ownenv_git::ignore::Patterns;
use ownenv_project::languages;

pub struct Rebuildable {
    patterns: Patterns,
    control: Option<PathBuf>,
}

impl Rebuildable {
    pub fn new(repo: &Repo, settings: &Cleanup) -> Self {
        let mut lines: Vec<&str> = languages::names(|language| language.rebuildable).chain([".DS_Store"]).collect();
        lines.extend(settings.rebuildable.iter().map(String::as_str));
        Self { patterns: Patterns::new(lines.into_iter()), control: repo.control().map(|control| control.root.clone()) }
    }

    /// Whether an ignored path needs no saving.
    pub fn covers(&self, root: &Path, relative: &Path) -> bool {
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
