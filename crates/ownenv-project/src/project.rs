//! A project: a directory that has an environment. It is plain data; its language says what to do with it.

use std::path::{Path, PathBuf};

use ownenv_base::paths;
use schemars::JsonSchema;
use serde::Serialize;

use crate::manifest::{Manifest, Requirement};

/// A directory that has an environment, with the workspace members that share it.
pub struct Project {
    /// The name of its language.
    pub language: &'static str,
    /// The name of its package manager.
    pub toolchain: &'static str,
    /// The names that its lock file may have.
    pub lock_files: &'static [&'static str],
    /// What the directory itself declares.
    pub manifest: Manifest,
    /// What the members of its workspace declare.
    pub members: Vec<Manifest>,
    /// Where its environment is, or would be made.
    pub environment: PathBuf,
}

impl Project {
    /// The directory of its manifest.
    pub fn dir(&self) -> &Path {
        &self.manifest.dir
    }

    /// Its own manifest, and then those of its members.
    pub fn manifests(&self) -> impl Iterator<Item = &Manifest> {
        std::iter::once(&self.manifest).chain(&self.members)
    }

    /// All that its manifests ask for, in any extra or group.
    pub fn requirements(&self) -> impl Iterator<Item = &Requirement> {
        self.manifests().flat_map(|manifest| &manifest.requirements)
    }

    /// Whether a manifest asks for this package, in any extra or group.
    pub fn requires(&self, package: &str) -> bool {
        self.requirements().any(|requirement| requirement.name == package)
    }

    /// Its lock file, if it has one at this moment.
    pub fn lock_file(&self) -> Option<PathBuf> {
        self.lock_files.iter().map(|name| self.dir().join(name)).find(|path| path.is_file())
    }

    /// As a report shows it.
    pub fn describe(&self) -> Environment {
        Environment { toolchain: self.toolchain, project: self.dir().into(), path: self.environment.clone() }
    }
}

/// An environment of a worktree.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Environment {
    /// The package manager.
    pub toolchain: &'static str,
    /// The directory of the manifest.
    #[serde(serialize_with = "paths::lossy")]
    pub project: PathBuf,
    /// Where it is, or would be made.
    #[serde(serialize_with = "paths::lossy")]
    pub path: PathBuf,
}
