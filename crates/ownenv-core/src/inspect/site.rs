//! One worktree with its settings and projects, and the words in which findings about it are put.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::config::Config;
use crate::finding::sync_command;
use crate::record::Record;
use crate::repo::{Checkout, Repo, files};
use crate::toolchain::{self, Discovery, Language, Project};
use crate::{Error, Finding, FindingCode, Result, paths, text};

pub(crate) struct Site<'a> {
    pub(crate) repo: &'a Repo,
    pub(crate) checkout: &'a Checkout,
    /// Where ignored inputs and the interpreter are taken from, if not from the control checkout.
    pub(crate) model: Option<&'a Checkout>,
    pub(crate) config: Config,
    pub(crate) record: Record,
    pub(crate) projects: Vec<Project>,
    /// Directories whose manifests could not be read.
    pub(crate) broken: Vec<(PathBuf, Error)>,
}

impl<'a> Site<'a> {
    /// `files` are the worktree's, or at least its manifests.
    pub(crate) fn new(repo: &'a Repo, checkout: &'a Checkout, files: &[PathBuf]) -> Result<Self> {
        let config = Config::load(&checkout.root)?;
        let Discovery { projects, broken } = toolchain::discover(&checkout.root, files, &config.projects);
        Ok(Self { repo, checkout, model: None, config, record: Record::load(repo, checkout)?, projects, broken })
    }

    /// From the index and the root directory, without starting git. An untracked project further down is not seen.
    pub(crate) fn from_index(repo: &'a Repo, checkout: &'a Checkout) -> Result<Self> {
        Self::new(repo, checkout, &files::tracked(checkout, toolchain::is_manifest)?)
    }

    /// The projects that a command in `dir` may use, outer ones first: those around it, or else those beneath it.
    pub(crate) fn projects_at(&self, dir: &Path) -> Result<Vec<&Project>> {
        let dirs = || self.projects.iter().map(Project::dir).chain(self.broken.iter().map(|(dir, _)| dir.as_path()));
        let nearest = dirs().filter(|project| dir.starts_with(project)).max().filter(|_| dir != self.checkout.root);
        let is_covered = |project: &Path| nearest.map_or(project.starts_with(dir), |nearest| project == nearest);
        match self.broken.iter().find(|(project, _)| is_covered(project) || dir.starts_with(project)) {
            Some((_, error)) => Err(error.clone()),
            None => {
                let holds = |project: &Project| project.members.iter().any(|member| dir.starts_with(&member.dir));
                Ok(self.projects.iter().filter(|project| is_covered(project.dir()) || holds(project)).collect())
            }
        }
    }

    /// The projects whose environments a command in `dir` gets. Outside every project, as in a `tests` beside
    /// `backend`, those are the Python ones that have one.
    pub(crate) fn projects_serving(&self, dir: &Path) -> Result<Vec<&Project>> {
        let mut projects = self.projects_at(dir)?;
        if projects.is_empty() {
            let is_ready = |it: &&Project| it.language() == Language::Python && it.environment.exists();
            projects.extend(self.projects.iter().filter(is_ready));
        }
        Ok(projects)
    }

    /// The other checkout that a path leads into.
    pub(crate) fn foreign(&self, path: &Path) -> Option<PathBuf> {
        self.repo.foreign_owner(path, self.checkout)
    }

    pub(crate) fn may_read(&self, other: &Path, path: &Path) -> bool {
        self.config.witness.allow.covers(paths::relative(&paths::resolve(path), other))
    }

    /// A path as a message names it.
    pub(crate) fn name(&self, path: &Path) -> String {
        paths::relative(path, &self.checkout.root).display().to_string()
    }

    pub(crate) fn finding(&self, code: FindingCode, path: &Path, message: impl Into<String>) -> Finding {
        Finding::new(code, &self.checkout.root, path, message)
    }

    /// The same place in each of the other worktrees.
    pub(crate) fn twins(&self, path: &Path) -> impl Iterator<Item = (&'a Path, PathBuf)> {
        let relative = path.strip_prefix(&self.checkout.root).ok();
        let others = self.repo.checkouts.iter().filter(|other| *other != self.checkout);
        others.filter_map(move |other| Some((other.root.as_path(), other.root.join(relative?))))
    }

    /// Whether an environment is a `cp -al` of another worktree's, going by a file that no installer links.
    pub(crate) fn hardlinked(&self, environment: &Path, file: &str) -> Option<Finding> {
        let identity = |path: &Path| path.metadata().ok().filter(|it| it.nlink() > 1).map(|it| (it.dev(), it.ino()));
        // The primary is the original, and stays healthy.
        let own = identity(&environment.join(file)).filter(|_| !self.checkout.is_primary)?;
        let (other, twin) =
            self.twins(environment).find(|(_, twin)| !twin.is_symlink() && identity(&twin.join(file)) == Some(own))?;
        let message = format!("{} is a hardlinked copy of {}", self.name(environment), twin.display());
        Some(self.finding(FindingCode::EnvShared, environment, message).involving(other))
    }

    /// The lock file has to be brought up to date first, which `sync` never does.
    pub(crate) fn stale_lock(&self, project: &Project, file: &Path, names: &[String], relock: &str) -> Finding {
        let message = format!("{} and the manifest disagree about {}", self.name(file), text::some_of(names));
        let remedy =
            format!("(cd {} && {relock}) && {}", text::quote(project.dir()), sync_command(&self.checkout.root));
        self.finding(FindingCode::EnvOutdated, file, message).fix(remedy)
    }

    pub(crate) fn behind_lock<'n>(
        &self,
        project: &Project,
        file: &Path,
        names: impl Iterator<Item = &'n str>,
    ) -> Option<Finding> {
        let names: Vec<_> = names.collect::<std::collections::BTreeSet<_>>().into_iter().collect();
        let dir = &project.environment;
        let message = format!("{} and {} disagree about {}", self.name(dir), self.name(file), text::some_of(&names));
        (!names.is_empty()).then(|| self.finding(FindingCode::EnvOutdated, dir, message))
    }
}
