//! The list of languages, and the way from a project to its own.

use std::path::Path;

use ownenv_base::{Result, store};

use crate::conventions::Conventions;
use crate::ecosystem::Ecosystem;
use crate::manager::PackageManager;
use crate::project::Project;
use crate::{go, node, python, rust};

/// Every language that ownenv knows.
pub const ALL: [&dyn Ecosystem; 4] = [&python::Python, &node::Node, &rust::Rust, &go::Go];

/// One kind of name, from every language.
pub fn names(kind: fn(&Conventions) -> &'static [&'static str]) -> impl Iterator<Item = &'static str> + Clone {
    ALL.into_iter().flat_map(move |ecosystem| kind(ecosystem.conventions())).copied()
}

impl Project {
    /// Its language.
    pub fn ecosystem(&self) -> &'static dyn Ecosystem {
        let found = ALL.into_iter().find(|ecosystem| ecosystem.conventions().language == self.language);
        found.expect("a project is made by a language of the list")
    }

    /// Its package manager.
    pub fn manager(&self) -> &'static dyn PackageManager {
        let found = self.ecosystem().managers().iter().find(|manager| manager.name() == self.toolchain);
        *found.expect("a project is given a manager of its language")
    }

    /// Whether a program of this name has to come from its environment.
    pub fn provides(&self, program: &str) -> bool {
        self.ecosystem().provides(self, program)
    }

    /// The command that runs its tests, where none is given or configured.
    pub fn test_command(&self) -> Option<Vec<String>> {
        self.ecosystem().test_command(self, self.manager())
    }

    /// A digest that changes when a package is installed, removed or replaced. `root` is that of the worktree.
    pub fn fingerprint(&self, root: &Path) -> Result<String> {
        self.ecosystem().fingerprint(self, root).map(store::digest)
    }
}
