//! What a directory's manifests declare, in one shape for every language.

use std::path::{Path, PathBuf};

use super::Language;
use crate::config::Globs;
use crate::{Error, Result, paths};

pub(crate) struct Manifest {
    pub(crate) language: Language,
    pub(crate) dir: PathBuf,
    /// The main one of the files that were read.
    pub(crate) file: PathBuf,
    pub(crate) name: Option<String>,
    /// It declares a package or dependencies, and not just settings for tools.
    pub(crate) is_project: bool,
    /// An install puts the project itself into the environment.
    pub(crate) is_package: bool,
    pub(crate) requirements: Vec<Requirement>,
    /// A build computes some requirements, so `requirements` may not be all.
    pub(crate) is_dynamic: bool,
    pub(crate) requirement_files: Vec<PathBuf>,
    /// Files that bear on the install and are not understood: `setup.py` and pip's constraints.
    pub(crate) opaque_files: Vec<PathBuf>,
    pub(crate) extras: Vec<String>,
    pub(crate) groups: Vec<String>,
    pub(crate) path_sources: Vec<PathSource>,
    pub(crate) workspace: Option<Workspace>,
    pub(crate) requires_python: Option<String>,
    /// The tools that it has settings for, or names as its package manager.
    pub(crate) tools: Vec<String>,
    pub(crate) has_test_script: bool,
    pub(crate) has_peers: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Requirement {
    pub(crate) name: String,
    /// As it was written.
    pub(crate) text: String,
    /// The versions that will do. Empty if any will, or if something else decides.
    pub(crate) versions: String,
    /// Whether it is installed depends on the platform.
    pub(crate) is_conditional: bool,
    pub(crate) scope: Scope,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Scope {
    Main,
    Extra(String),
    Group(String),
}

/// A dependency, or a directory of them, that is taken from a relative path.
pub(crate) struct PathSource {
    pub(crate) name: Option<String>,
    pub(crate) path: PathBuf,
    pub(crate) is_conditional: bool,
}

pub(crate) struct Workspace {
    members: Globs,
    exclude: Globs,
}

impl Manifest {
    pub(crate) fn new(language: Language, file: PathBuf) -> Self {
        Self {
            language,
            dir: file.parent().unwrap_or(&file).into(),
            file,
            name: None,
            is_project: false,
            is_package: false,
            requirements: Vec::new(),
            is_dynamic: false,
            requirement_files: Vec::new(),
            opaque_files: Vec::new(),
            extras: Vec::new(),
            groups: Vec::new(),
            path_sources: Vec::new(),
            workspace: None,
            requires_python: None,
            tools: Vec::new(),
            has_test_script: false,
            has_peers: false,
        }
    }

    pub(crate) fn names_tool(&self, tool: &str) -> bool {
        self.tools.iter().any(|name| name == tool)
    }

    pub(crate) fn has_member(&self, dir: &Path) -> bool {
        let relative = paths::relative(dir, &self.dir);
        self.workspace.as_ref().is_some_and(|space| space.members.matches(relative) && !space.exclude.covers(relative))
    }

    /// The names on which a lock file's copy of the requirements differs from them.
    pub(crate) fn unlike(&self, locked: Vec<(&str, &str)>) -> Vec<String> {
        let declared: Vec<_> = self.requirements.iter().map(|it| (it.name.as_str(), it.versions.as_str())).collect();
        // Installers respell paths and addresses, and keep one of two entries for the same name.
        let agree = |one: &str, other: &str| one == other || one.contains([':', '/']) || one.is_empty();
        let is_locked = |name: &str| {
            let mut pairs =
                declared.iter().filter(|it| it.0 == name).flat_map(|one| locked.iter().map(move |other| (one, other)));
            pairs.any(|(one, other)| other.0 == name && agree(one.1, other.1))
        };
        let names: std::collections::BTreeSet<_> = declared.iter().chain(&locked).map(|it| it.0).collect();
        names.into_iter().filter(|name| !is_locked(name)).map(Into::into).collect()
    }

    pub(crate) fn add_source(&mut self, name: Option<&str>, path: &str, is_conditional: bool) {
        self.path_sources.push(PathSource { name: name.map(Into::into), path: self.dir.join(path), is_conditional });
    }
}

impl Workspace {
    /// A member that starts with `!` is an exclusion.
    pub(crate) fn new(file: &Path, members: Vec<String>, mut exclude: Vec<String>) -> Result<Self> {
        let (negated, members): (Vec<_>, Vec<_>) = members.into_iter().partition(|pattern| pattern.starts_with('!'));
        exclude.extend(negated.iter().map(|pattern| pattern[1..].to_string()));
        let globs = |patterns: Vec<String>| Globs::try_from(patterns).map_err(|error| Error::invalid(file, error));
        Ok(Self { members: globs(members)?, exclude: globs(exclude)? })
    }
}

/// Lenient access to a TOML document: what has another type than expected is absent, and left to its own tool to judge.
#[derive(Clone, Copy)]
pub(crate) struct Toml<'a>(pub(crate) Option<&'a toml::Value>);

impl<'a> Toml<'a> {
    pub(crate) fn at(self, dotted: &str) -> Self {
        Self(dotted.split('.').fold(self.0, |value, key| value?.get(key)))
    }

    pub(crate) fn exists(self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn text(self) -> Option<&'a str> {
        self.0?.as_str()
    }

    pub(crate) fn flag(self) -> Option<bool> {
        self.0?.as_bool()
    }

    /// The elements of an array, or a lone value.
    pub(crate) fn items(self) -> impl Iterator<Item = Self> {
        let items = self.0.map_or(&[][..], |value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
        items.iter().map(|item| Self(Some(item)))
    }

    pub(crate) fn texts(self) -> Vec<String> {
        self.items().filter_map(Self::text).map(Into::into).collect()
    }

    pub(crate) fn entries(self) -> impl Iterator<Item = (&'a str, Self)> {
        self.0
            .and_then(toml::Value::as_table)
            .into_iter()
            .flatten()
            .map(|(key, value)| (key.as_str(), Self(Some(value))))
    }
}
