//! Which directories of a worktree are projects.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use ownenv_base::config::Config;
use ownenv_base::{Result, paths};
use ownenv_git::{Checkout, Record, Repo, files};

use crate::ecosystem::Ecosystem;
use crate::languages;
use crate::manager::PackageManager;
use crate::manifest::Manifest;
use crate::project::Project;
use crate::worktree::Worktree;

/// A manifest under a directory of such a name is test data, an example or a docs build.
const SIDE_DIRECTORIES: &str = "test tests testing testdata test-data test_data __tests__ spec e2e fixture fixtures \
    __fixtures__ example examples sample samples demo demos doc docs documentation website bench benches benchmark \
    benchmarks vendor vendored third_party third-party template templates playground playgrounds fuzz node_modules \
    site-packages";

impl<'a> Worktree<'a> {
    /// Reads a checkout's settings and finds its projects. `files` are the checkout's, or at least its manifests.
    pub fn new(repo: &'a Repo, checkout: &'a Checkout, files: &[PathBuf]) -> Result<Self> {
        let (config, record) = (Config::load(&checkout.root)?, Record::load(repo, checkout)?);
        let mut worktree =
            Self { repo, checkout, model: None, config, record, projects: Vec::new(), broken: Vec::new() };
        for (relative, ecosystem) in manifest_dirs(files) {
            worktree.consider(relative, ecosystem);
        }
        Ok(worktree)
    }

    /// From the index and the root directory, without starting git. An untracked project further down is not seen.
    pub fn from_index(repo: &'a Repo, checkout: &'a Checkout) -> Result<Self> {
        Self::new(repo, checkout, &tracked_manifests(checkout)?)
    }

    /// The projects whose environments a command in `dir` gets.
    pub fn projects_serving(&self, dir: &Path) -> Result<Vec<&Project>> {
        let mut projects = self.projects_at(dir)?;
        if projects.is_empty() {
            projects
                .extend(self.projects.iter().filter(|project| project.ecosystem().serves_other_directories(project)));
        }
        Ok(projects)
    }

    /// Adds a directory as a project, or as a member of one, if it is either.
    fn consider(&mut self, relative: &Path, ecosystem: &dyn Ecosystem) {
        let (settings, language) = (&self.config.projects, ecosystem.conventions().language);
        let dir: PathBuf = self.checkout.root.join(relative).components().collect();
        let is_included = settings.include.matches(relative);
        let outer =
            self.projects.iter_mut().rfind(|project| project.language == language && dir.starts_with(project.dir()));
        let is_member = outer.as_ref().is_some_and(|outer| outer.manifest.has_member(&dir));
        if !is_member && (settings.exclude.covers(relative) || (is_aside(relative) && !is_included)) {
            return;
        }
        let manifest = match ecosystem.read_manifest(&dir) {
            Ok(Some(manifest)) => manifest,
            Ok(None) => return,
            Err(error) => return self.broken.push((dir, error)),
        };
        let is_nested = match outer {
            Some(outer) if is_member => return outer.members.push(manifest),
            outer => outer.is_some(),
        };
        let in_primary = self.repo.primary().map(|primary| primary.root.join(relative));
        let dirs: Vec<_> = std::iter::once(dir.clone()).chain(in_primary).collect();
        let manager = choose_manager(ecosystem, &manifest, &dirs);
        let (toolchain, lock_files, environment) = (manager.name(), manager.lock_files(), manager.environment(&dir));
        let project = Project { language, toolchain, lock_files, manifest, members: Vec::new(), environment };
        // Inside another project, it takes a lock file or an environment. Most are path dependencies or helper scripts.
        let stands_alone = || project.lock_file().is_some() || paths::is_taken(&project.environment);
        if project.manifest.is_project && (!is_nested || is_included || stands_alone()) {
            log::debug!("{} is a project of {toolchain}", dir.display());
            self.projects.push(project);
        }
    }
}

/// The manifests that git tracks, of any language, whether or not they make a project.
pub fn tracked_manifests(checkout: &Checkout) -> Result<Vec<PathBuf>> {
    files::tracked(checkout, |file| language_of(file).is_some())
}

/// Each directory that holds one of these manifests, with its language, and the root with every language.
pub fn manifest_dirs(files: &[PathBuf]) -> impl Iterator<Item = (&Path, &'static dyn Ecosystem)> {
    let listed =
        files.iter().filter_map(|file| Some((file.parent()?, language_of(file.as_os_str().as_encoded_bytes())?)));
    let at_root = (0..languages::ALL.len()).map(|language| (Path::new(""), language));
    // Sorted, so that a directory comes after those around it.
    listed.chain(at_root).collect::<BTreeSet<_>>().into_iter().map(|(dir, language)| (dir, languages::ALL[language]))
}

/// The place in the list of the language that a file is a manifest of.
fn language_of(file: &[u8]) -> Option<usize> {
    // It is asked of every file of a worktree, so the list is flattened once.
    static MANIFESTS: LazyLock<Vec<(&str, usize)>> = LazyLock::new(|| {
        let manifests = |(at, ecosystem): (usize, &dyn Ecosystem)| {
            ecosystem.conventions().manifests.iter().map(move |name| (*name, at))
        };
        languages::ALL.into_iter().enumerate().flat_map(manifests).collect()
    });
    let name = file.rsplit(|byte| *byte == b'/').next()?;
    MANIFESTS.iter().find(|(manifest, _)| manifest.as_bytes() == name).map(|(_, language)| *language)
}

/// Whether a directory holds test data, an example or a docs build, going by its path in the worktree.
pub(crate) fn is_aside(dir: &Path) -> bool {
    dir.iter().map(|part| part.to_string_lossy().to_lowercase()).any(|part| {
        part.starts_with('.') || part.contains("{{") || SIDE_DIRECTORIES.split(' ').any(|name| name == part)
    })
}

/// A lock file decides. Among several, or with none, the manifest does.
fn choose_manager(ecosystem: &dyn Ecosystem, manifest: &Manifest, dirs: &[PathBuf]) -> &'static dyn PackageManager {
    let managers = || ecosystem.managers().iter().copied().filter(|manager| !manager.gives_way(manifest, dirs));
    let locked =
        |manager: &&dyn PackageManager| manager.lock_files().iter().any(|name| manifest.dir.join(name).is_file());
    let named = |manager: &&dyn PackageManager| manager.is_named_by(manifest);
    (managers().filter(locked).find(named))
        .or_else(|| managers().find(locked))
        .or_else(|| managers().find(named))
        .or_else(|| managers().next_back())
        .expect("every language has a package manager")
}
