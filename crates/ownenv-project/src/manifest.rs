//! What a directory's manifests declare, in one shape for every language.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ownenv_base::config::Globs;
use ownenv_base::{Error, Result, paths};

/// What the manifests of one directory declare.
pub struct Manifest {
    /// The directory.
    pub dir: PathBuf,
    /// The main one of the files that were read.
    pub file: PathBuf,
    /// The name of its package.
    pub name: Option<String>,
    /// It declares a package or dependencies, and not just settings for tools.
    pub is_project: bool,
    /// An install puts the project itself into the environment.
    pub is_package: bool,
    /// What it depends on, in every extra and group.
    pub requirements: Vec<Requirement>,
    /// A build computes some requirements, so `requirements` may not be all.
    pub is_dynamic: bool,
    /// Files that list requirements, and are passed to the installer as they are.
    pub requirement_files: Vec<PathBuf>,
    /// Files that bear on the install and are not understood: `setup.py` and pip's constraints.
    pub opaque_files: Vec<PathBuf>,
    /// The requirements whose name and version do not say what they install, such as an address, each with its file.
    pub opaque_requirements: Vec<(PathBuf, String)>,
    /// The names of its extras.
    pub extras: Vec<String>,
    /// The names of its dependency groups.
    pub groups: Vec<String>,
    /// Sets of extras and groups of which only one can be installed at a time.
    pub conflicts: Vec<Vec<Scope>>,
    /// The dependencies that it takes from a path.
    pub path_sources: Vec<PathSource>,
    /// Its members, if it is the root of a workspace.
    pub workspace: Option<Workspace>,
    /// The versions of the interpreter that will do.
    pub requires_interpreter: Option<String>,
    /// The tools that it has settings for, or names as its package manager.
    pub tools: Vec<String>,
    /// It has a script named `test`.
    pub has_test_script: bool,
    /// It has peer dependencies.
    pub has_peers: bool,
}

/// One dependency.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Requirement {
    /// The package.
    pub name: String,
    /// As it was written.
    pub text: String,
    /// The versions that will do. Empty if any will, or if something else decides.
    pub versions: String,
    /// Whether it is installed depends on the platform.
    pub is_conditional: bool,
    /// The condition, if it is a PEP 508 marker and nothing else bears on it.
    pub marker: Option<String>,
    /// When it is asked for.
    pub scope: Scope,
}

/// When a dependency is installed.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// Always.
    Main,
    /// With this extra.
    Extra(String),
    /// With this dependency group.
    Group(String),
}

/// A dependency, or a directory of them, that is taken from a relative path.
pub struct PathSource {
    /// The package, if it is one.
    pub name: Option<String>,
    /// Joined to the manifest's directory, and not resolved.
    pub path: PathBuf,
    /// An install may do without it.
    pub is_conditional: bool,
}

/// Which directories share the environment of a workspace's root.
pub struct Workspace {
    members: Globs,
    exclude: Globs,
}

impl Requirement {
    /// One that holds on every platform, and that an installer reads from its file by itself.
    pub fn plain(name: &str, versions: &str, scope: Scope) -> Self {
        let (name, text, versions) = (name.into(), String::new(), versions.into());
        Self { name, text, versions, is_conditional: false, marker: None, scope }
    }
}

impl Manifest {
    /// One that declares nothing yet.
    pub fn new(file: PathBuf) -> Self {
        Self {
            dir: file.parent().unwrap_or(&file).into(),
            file,
            name: None,
            is_project: false,
            is_package: false,
            requirements: Vec::new(),
            is_dynamic: false,
            requirement_files: Vec::new(),
            opaque_files: Vec::new(),
            opaque_requirements: Vec::new(),
            extras: Vec::new(),
            groups: Vec::new(),
            conflicts: Vec::new(),
            path_sources: Vec::new(),
            workspace: None,
            requires_interpreter: None,
            tools: Vec::new(),
            has_test_script: false,
            has_peers: false,
        }
    }

    /// Whether it asks for this package, in any extra or group.
    pub fn requires(&self, package: &str) -> bool {
        self.requirements.iter().any(|requirement| requirement.name == package)
    }

    /// Whether it has settings for a tool, or names it as its package manager.
    pub fn names_tool(&self, tool: &str) -> bool {
        self.tools.iter().any(|name| name == tool)
    }

    /// Whether a directory is a member of its workspace.
    pub fn has_member(&self, dir: &Path) -> bool {
        let relative = paths::relative(dir, &self.dir);
        self.workspace.as_ref().is_some_and(|space| space.members.matches(relative) && !space.exclude.covers(relative))
    }

    /// The names on which a lock file's copy of the requirements differs from them.
    pub fn differing_from(&self, locked: Vec<(&str, &str)>) -> Vec<String> {
        // Installers respell paths and addresses, but not the ref after a `#`. They keep one of two entries for the same name.
        let agree = |declared: &str, locked: &str| match declared.contains([':', '/']) && !declared.starts_with("npm:")
        {
            true => declared.split('#').nth(1) == locked.split('#').nth(1),
            false => declared == locked || declared.is_empty(),
        };
        let is_locked = |requirement: &Requirement| {
            locked.iter().any(|(name, versions)| *name == requirement.name && agree(&requirement.versions, versions))
        };
        let declared = self.requirements.iter().map(|requirement| requirement.name.as_str());
        let mut names: BTreeSet<_> = declared.chain(locked.iter().map(|(name, _)| *name)).collect();
        for requirement in self.requirements.iter().filter(|requirement| is_locked(requirement)) {
            names.remove(requirement.name.as_str());
        }
        names.into_iter().map(Into::into).collect()
    }

    /// Adds a dependency that is taken from a path, which is relative to the manifest.
    pub fn add_source(&mut self, name: Option<&str>, path: &str, is_conditional: bool) {
        self.path_sources.push(PathSource { name: name.map(Into::into), path: self.dir.join(path), is_conditional });
    }
}

impl Workspace {
    /// A member that starts with `!` is an exclusion.
    pub fn new(file: &Path, members: Vec<String>, mut exclude: Vec<String>) -> Result<Self> {
        let (negated, members): (Vec<_>, Vec<_>) = members.into_iter().partition(|pattern| pattern.starts_with('!'));
        exclude.extend(negated.iter().map(|pattern| pattern[1..].to_string()));
        let globs = |patterns: Vec<String>| Globs::try_from(patterns).map_err(|error| Error::invalid(file, error));
        Ok(Self { members: globs(members)?, exclude: globs(exclude)? })
    }
}

/// The extras and groups that are installed unless `ownenv.toml` says otherwise.
pub const DEVELOPMENT: [&str; 4] = ["dev", "test", "tests", "testing"];

/// The name of a Python package, an extra or a group, as installers compare it.
pub fn normalize(name: &str) -> String {
    name.split(['-', '_', '.']).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-").to_lowercase()
}
