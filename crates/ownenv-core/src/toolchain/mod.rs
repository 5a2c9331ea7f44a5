//! The package managers, one file each behind [`Toolchain`]. What a language's managers share is in its own module.

mod cargo;
mod discover;
mod manifest;
pub(crate) mod node;
mod npm;
mod pdm;
mod pip;
mod pnpm;
mod poetry;
pub(crate) mod python;
mod uv;
mod yarn;

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

pub(crate) use cargo::{built_elsewhere, is_test_program, shared_target};
pub(crate) use discover::{Discovery, discover, is_manifest};
pub(crate) use manifest::{Manifest, PathSource, Requirement, Scope, Workspace};

use crate::inspect::Site;
use crate::process::{self, Cmd, Variables};
use crate::{Finding, Progress, Result, paths};

/// In the order in which they are asked whether they manage a project. Each language's last one takes any.
const ALL: [&dyn Toolchain; 8] =
    [&uv::Uv, &poetry::Poetry, &pdm::Pdm, &pip::Pip, &pnpm::Pnpm, &yarn::Yarn, &npm::Npm, &cargo::Cargo];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Language {
    Python,
    Node,
    Rust,
}

pub(crate) trait Toolchain: Sync {
    /// Also the name of its program.
    fn name(&self) -> &'static str;

    fn language(&self) -> Language;

    fn lock_files(&self) -> &'static [&'static str];

    /// Whether a manifest that has no lock file beside it asks for this toolchain.
    fn is_named_by(&self, manifest: &Manifest) -> bool;

    /// Where the project's environment is, or would be made.
    fn environment(&self, manifest: &Manifest) -> PathBuf;

    /// Environments outside the worktree that exist for this project alone.
    fn outside_environments(&self, _manifest: &Manifest) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Whether the project cannot be tested until its environment is built.
    fn needs_environment(&self, _project: &Project) -> bool {
        true
    }

    /// Fails if `install` could not even start.
    fn require_program(&self, variables: &Variables) -> Result<()> {
        process::which(self.name(), variables).map(drop).ok_or_else(|| process::not_installed(self.name()))
    }

    fn install(&self, job: &Install) -> Result<()>;

    /// What is wrong with an environment that exists and is not a link to another's. Reads files and nothing else.
    fn inspect(&self, site: &Site, project: &Project) -> Result<Vec<Finding>>;

    fn activate(&self, site: &Site, project: &Project, variables: &mut Variables);

    fn test_command(&self, project: &Project) -> Option<Vec<String>>;
}

/// A directory that has an environment, with the workspace members that share it.
pub(crate) struct Project {
    pub(crate) toolchain: &'static dyn Toolchain,
    pub(crate) manifest: Manifest,
    pub(crate) members: Vec<Manifest>,
    pub(crate) environment: PathBuf,
}

/// An environment of a worktree.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Environment {
    pub toolchain: &'static str,
    /// The directory of the manifest.
    #[serde(serialize_with = "paths::lossy")]
    pub project: PathBuf,
    #[serde(serialize_with = "paths::lossy")]
    pub path: PathBuf,
}

impl Project {
    pub(crate) fn dir(&self) -> &Path {
        &self.manifest.dir
    }

    pub(crate) fn language(&self) -> Language {
        self.toolchain.language()
    }

    pub(crate) fn manifests(&self) -> impl Iterator<Item = &Manifest> {
        std::iter::once(&self.manifest).chain(&self.members)
    }

    pub(crate) fn requirements(&self) -> impl Iterator<Item = &Requirement> {
        self.manifests().flat_map(|manifest| &manifest.requirements)
    }

    pub(crate) fn lock_file(&self) -> Option<PathBuf> {
        lock_file(self.toolchain, self.dir())
    }

    /// The directories that belong to the environment. Node has one for each member.
    pub(crate) fn environment_dirs(&self) -> Vec<PathBuf> {
        let members = self.members.iter().filter(|_| self.language() == Language::Node);
        std::iter::once(self.environment.clone()).chain(members.map(|member| member.dir.join("node_modules"))).collect()
    }

    /// Where the executables of its dependencies are.
    pub(crate) fn bin_dirs(&self) -> Vec<PathBuf> {
        match self.language() {
            Language::Python => vec![self.environment.join("bin")],
            Language::Node => self.environment_dirs().iter().map(|dir| dir.join(".bin")).collect(),
            Language::Rust => Vec::new(),
        }
    }

    /// Whether a program of this name has to come from the environment.
    pub(crate) fn provides(&self, program: &str) -> bool {
        match self.language() {
            Language::Python => python::is_declared_tool(self, program),
            Language::Node => node::is_declared_tool(self, program),
            Language::Rust => false,
        }
    }

    /// Changes when a package is installed, removed or replaced.
    pub(crate) fn fingerprint(&self, root: &Path) -> Vec<Vec<u8>> {
        match self.language() {
            Language::Python => python::fingerprint(self, root),
            Language::Node => node::fingerprint(self),
            Language::Rust => Vec::new(),
        }
    }

    /// Every place that the environment needs, inside the worktree or not.
    pub(crate) fn leads(&self) -> Vec<PathBuf> {
        let mut leads = match self.language() {
            Language::Python => python::leads(&self.environment),
            Language::Node => node::leads(self),
            Language::Rust => Vec::new(),
        };
        leads.extend(self.manifests().flat_map(|manifest| &manifest.path_sources).map(|source| source.path.clone()));
        [leads, self.environment_dirs()].concat()
    }

    pub(crate) fn describe(&self) -> Environment {
        Environment { toolchain: self.toolchain.name(), project: self.dir().into(), path: self.environment.clone() }
    }
}

fn lock_file(toolchain: &dyn Toolchain, dir: &Path) -> Option<PathBuf> {
    toolchain.lock_files().iter().map(|name| dir.join(name)).find(|path| path.is_file())
}

fn toolchain_for(manifest: &Manifest) -> &'static dyn Toolchain {
    let candidates = || ALL.into_iter().filter(|toolchain| toolchain.language() == manifest.language);
    let locked = |toolchain: &&dyn Toolchain| lock_file(*toolchain, &manifest.dir).is_some();
    let named = |toolchain: &&dyn Toolchain| toolchain.is_named_by(manifest);
    (candidates().filter(locked).find(named))
        .or_else(|| candidates().find(locked))
        .or_else(|| candidates().find(named))
        .or_else(|| candidates().next_back())
        .expect("every language has a toolchain")
}

/// One project's install.
pub(crate) struct Install<'a> {
    pub(crate) site: &'a Site<'a>,
    pub(crate) project: &'a Project,
    /// With nothing that leads into another checkout.
    pub(crate) variables: &'a Variables,
    /// The lock file is tracked, so it must be obeyed and left as it is.
    pub(crate) frozen: bool,
    pub(crate) progress: &'a dyn Progress,
}

impl Install<'_> {
    pub(crate) fn command(&self, program: impl AsRef<Path>) -> Cmd {
        let found = process::which(&program, self.variables).unwrap_or_else(|| program.as_ref().into());
        Cmd::new(found).dir(self.project.dir()).variables(self.variables)
    }

    pub(crate) fn run(&self, command: Cmd) -> Result<()> {
        command.run_shown(self.progress)
    }

    pub(crate) fn extras(&self) -> Vec<String> {
        let declared = self.project.manifests().flat_map(|manifest| &manifest.extras);
        choose(declared, self.site.config.sync.extras.as_deref(), &self.site.record.extras)
    }

    pub(crate) fn groups(&self) -> Vec<String> {
        let declared = self.project.manifests().flat_map(|manifest| &manifest.groups);
        choose(declared, self.site.config.sync.groups.as_deref(), &self.site.record.groups)
    }
}

/// The extras and groups that are installed unless `ownenv.toml` says otherwise.
pub(crate) const DEVELOPMENT: [&str; 4] = ["dev", "test", "tests", "testing"];

/// Those of a project's extras or groups that are wanted. A name may be meant for another project of the worktree.
fn choose<'a>(
    declared: impl Iterator<Item = &'a String>,
    configured: Option<&[String]>,
    asked: &[String],
) -> Vec<String> {
    let among = |names: &[String], name: &str| names.iter().any(|other| python::normalize(other) == name);
    let mut chosen: Vec<_> = declared
        .filter(|name| {
            let name = python::normalize(name);
            among(asked, &name) || configured.map_or(DEVELOPMENT.contains(&&*name), |names| among(names, &name))
        })
        .cloned()
        .collect();
    chosen.sort();
    chosen.dedup();
    chosen
}

fn prepend_to_path(variables: &mut Variables, dir: &Path) {
    let rest = variables.get(std::ffi::OsStr::new("PATH")).into_iter().flat_map(std::env::split_paths);
    if let Ok(path) = std::env::join_paths(std::iter::once(dir.to_path_buf()).chain(rest.filter(|other| other != dir)))
    {
        variables.insert("PATH".into(), path);
    }
}

fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| word.to_string()).collect()
}
