//! Which directories of a worktree are projects.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Language, Manifest, Project, cargo, lock_file, node, python, toolchain_for};
use crate::config::Projects;
use crate::{Error, Result, paths};

/// A manifest under a directory of such a name is test data, an example or a docs build.
const SIDE_DIRECTORIES: &str = "test tests testing testdata test-data test_data __tests__ spec e2e fixture fixtures \
    __fixtures__ example examples sample samples demo demos doc docs documentation website bench benches benchmark \
    benchmarks vendor vendored third_party third-party template templates playground playgrounds fuzz node_modules \
    site-packages";

#[derive(Default)]
pub(crate) struct Discovery {
    /// Outer ones first.
    pub(crate) projects: Vec<Project>,
    /// Directories whose manifests could not be read.
    pub(crate) broken: Vec<(PathBuf, Error)>,
}

fn language_of(file: &[u8]) -> Option<Language> {
    let name = file.rsplit(|byte| *byte == b'/').next()?;
    match name {
        b"pyproject.toml" | b"setup.py" | b"setup.cfg" | b"requirements.txt" => Some(Language::Python),
        b"package.json" => Some(Language::Node),
        b"Cargo.toml" => Some(Language::Rust),
        _ => None,
    }
}

pub(crate) fn is_manifest(file: &[u8]) -> bool {
    language_of(file).is_some()
}

fn is_aside(dir: &Path) -> bool {
    dir.iter().map(|part| part.to_string_lossy().to_lowercase()).any(|part| {
        part.starts_with('.') || part.contains("{{") || SIDE_DIRECTORIES.split(' ').any(|name| name == part)
    })
}

fn read(language: Language, dir: &Path) -> Result<Option<Manifest>> {
    match language {
        Language::Python => python::read_manifest(dir),
        Language::Node => node::read_manifest(dir),
        Language::Rust => cargo::read_manifest(dir),
    }
}

/// `files` are relative to `root`, and need hold no more than the manifests.
pub(crate) fn discover(root: &Path, files: &[PathBuf], settings: &Projects) -> Discovery {
    let listed =
        files.iter().filter_map(|file| Some((file.parent()?, language_of(file.as_os_str().as_encoded_bytes())?)));
    let at_root = [Language::Python, Language::Node, Language::Rust].map(|language| (Path::new(""), language));
    let mut found = Discovery::default();
    for (relative, language) in listed.chain(at_root).collect::<BTreeSet<_>>() {
        let dir: PathBuf = root.join(relative).components().collect();
        let is_included = settings.include.matches(relative);
        let mut around = found.projects.iter_mut().filter(|it| it.language() == language && dir.starts_with(it.dir()));
        let outer = around.next_back();
        let is_member = outer.as_ref().is_some_and(|outer| outer.manifest.has_member(&dir));
        let is_excluded = settings.exclude.covers(relative);
        if !is_member && (is_excluded || (is_aside(relative) && !is_included)) {
            continue;
        }
        let manifest = match read(language, &dir) {
            Ok(Some(manifest)) => manifest,
            Ok(None) => continue,
            Err(error) => {
                found.broken.push((dir, error));
                continue;
            }
        };
        let is_nested = outer.is_some();
        if let Some(outer) = outer.filter(|_| is_member) {
            outer.members.push(manifest);
            continue;
        }
        let toolchain = toolchain_for(&manifest);
        let environment = toolchain.environment(&manifest);
        // Inside another project, it takes a sign of a life of its own. Most are path dependencies or helper scripts.
        let stands_alone = || lock_file(toolchain, &dir).is_some() || paths::is_taken(&environment);
        if manifest.is_project && (!is_nested || is_included || stands_alone()) {
            found.projects.push(Project { toolchain, manifest, members: Vec::new(), environment });
        }
    }
    found
}
