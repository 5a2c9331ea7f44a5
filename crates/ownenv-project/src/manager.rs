//! A package manager, and one install that it is asked to make.

use std::path::{Path, PathBuf};

use ownenv_base::process::{self, Cmd, Variables};
use ownenv_base::{Error, Finding, Progress, Remedy, Result};

use crate::manifest::{self, DEVELOPMENT, Manifest};
use crate::project::Project;
use crate::worktree::Worktree;

/// One package manager. What a language's managers share is in its [`Ecosystem`](crate::Ecosystem).
pub trait PackageManager: Sync {
    /// Also the name of its program.
    fn name(&self) -> &'static str;

    /// The names that its lock file may have.
    fn lock_files(&self) -> &'static [&'static str];

    /// Whether a manifest that has no lock file beside it asks for this manager.
    fn is_named_by(&self, manifest: &Manifest) -> bool {
        manifest.names_tool(self.name())
    }

    /// Where the environment of the project in `dir` is, or would be made.
    fn environment(&self, dir: &Path) -> PathBuf;

    /// Environments outside the worktree that exist for the project in `dir` alone.
    fn outside_environments(&self, _dir: &Path) -> Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }

    /// Whether [`Self::install`] could start.
    fn is_available(&self, variables: &Variables) -> bool {
        process::which(self.name(), variables).is_some()
    }

    /// The error for when it is not available.
    fn not_installed(&self) -> Error {
        process::not_installed(self.name())
    }

    /// Brings the environment in line with the lock file or the manifests.
    fn install(&self, job: &Install) -> Result<()>;

    /// What is wrong with an environment that exists and is not a link to another's. Reads files and nothing else.
    fn inspect(&self, worktree: &Worktree, project: &Project) -> Result<Vec<Finding>>;

    /// Declares a package that the tests need, without installing it. It runs in the project's directory.
    fn add_for_development(&self, _package: &str) -> Option<Remedy> {
        None
    }

    /// Runs the tests of every member of a workspace that has no tests of its own.
    fn test_members(&self) -> Option<&'static [&'static str]> {
        None
    }
}

/// One project's install.
pub struct Install<'a> {
    /// The worktree that holds the project.
    pub worktree: &'a Worktree<'a>,
    /// The project to install.
    pub project: &'a Project,
    /// Its package manager.
    pub manager: &'a dyn PackageManager,
    /// With nothing that leads into another checkout.
    pub variables: &'a Variables,
    /// The lock file is tracked, so it must be obeyed and left as it is.
    pub frozen: bool,
    /// Whoever waits for it.
    pub progress: &'a dyn Progress,
}

impl Install<'_> {
    /// A program, to be run in the project's directory.
    pub fn command(&self, program: impl AsRef<Path>) -> Cmd {
        let found = process::which(&program, self.variables).unwrap_or_else(|| program.as_ref().into());
        Cmd::new(found).dir(self.project.dir()).variables(self.variables)
    }

    /// Runs a command, and shows its progress.
    pub fn run(&self, command: Cmd) -> Result<()> {
        command.run_shown(self.progress)
    }

    /// The extras to install.
    pub fn extras(&self) -> Vec<String> {
        let declared = self.project.manifests().flat_map(|manifest| &manifest.extras);
        choose(declared, self.worktree.config.sync.extras.as_deref(), &self.worktree.record.extras)
    }

    /// The dependency groups to install.
    pub fn groups(&self) -> Vec<String> {
        let declared = self.project.manifests().flat_map(|manifest| &manifest.groups);
        choose(declared, self.worktree.config.sync.groups.as_deref(), &self.worktree.record.groups)
    }
}

/// Those of a project's extras or groups that are wanted. A name may be meant for another project of the worktree.
fn choose<'a>(
    declared: impl Iterator<Item = &'a String>,
    configured: Option<&[String]>,
    asked: &[String],
) -> Vec<String> {
    let among = |names: &[String], name: &str| names.iter().any(|other| manifest::normalize(other) == name);
    let mut chosen: Vec<_> = declared
        .filter(|name| {
            let name = manifest::normalize(name);
            among(asked, &name) || configured.map_or(DEVELOPMENT.contains(&&*name), |names| among(names, &name))
        })
        .cloned()
        .collect();
    chosen.sort();
    chosen.dedup();
    chosen
}
