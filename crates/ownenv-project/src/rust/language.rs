//! Rust as an [`Ecosystem`].

use std::collections::BTreeSet;
use std::path::Path;

use ownenv_base::process::Variables;
use ownenv_base::{Finding, Result, paths};

use super::warm;
use crate::conventions::{Conventions, VariableRules};
use crate::ecosystem::Ecosystem;
use crate::inventory::Inventory;
use crate::manager::PackageManager;
use crate::manifest::Manifest;
use crate::monitor::{Monitor, MonitoredRun};
use crate::project::Project;
use crate::rust::cargo::{self, Cargo};
use crate::rust::test_programs::{LANGUAGE, TestPrograms};
use crate::rust::{inventory, target_dir};
use crate::worktree::Worktree;

pub(crate) struct Rust;

static CONVENTIONS: Conventions = Conventions {
    language: LANGUAGE,
    manifests: &["Cargo.toml"],
    package_manifests: &["Cargo.toml"],
    private_directories: &[],
    environments: &["target"],
    searched_upward: &[
        "Cargo.toml",
        ".cargo/config",
        ".cargo/config.toml",
        "rust-toolchain",
        "rust-toolchain.toml",
        "rustfmt.toml",
        ".rustfmt.toml",
        "clippy.toml",
        ".clippy.toml",
    ],
    caches: &[],
    task_caches: &[],
    code_extensions: &["rs"],
    usual_tools: &["cargo"],
    wrappers: &[],
    variables: VariableRules {
        choose_environment: &[],
        divert_install: &[],
        source_lists: &[],
        heeded: &[
            "RUSTFLAGS",
            "RUSTUP_TOOLCHAIN",
            "RUSTDOCFLAGS",
            "CARGO_ENCODED_RUSTFLAGS",
            "CARGO_BUILD_RUSTFLAGS",
            "CARGO_BUILD_TARGET",
            "NEXTEST_PROFILE",
            "NEXTEST_RETRIES",
            "INSTA_UPDATE",
        ],
    },
    hooks: &[],
};

impl Ecosystem for Rust {
    fn conventions(&self) -> &'static Conventions {
        &CONVENTIONS
    }

    fn managers(&self) -> &'static [&'static dyn PackageManager] {
        &[&Cargo]
    }

    fn read_manifest(&self, dir: &Path) -> Result<Option<Manifest>> {
        cargo::read_manifest(dir)
    }

    fn test_command(&self, project: &Project, _: &dyn PackageManager) -> Option<Vec<String>> {
        // At a root that is itself a package, a plain `cargo test` leaves the members out.
        let is_partial = project.manifest.is_package && project.manifest.workspace.is_some();
        Some(["cargo", "test"].into_iter().chain(is_partial.then_some("--workspace")).map(Into::into).collect())
    }

    fn needs_environment(&self, _: &Project) -> bool {
        false
    }

    fn inventory(&self, dir: &Path) -> Result<Option<Box<dyn Inventory>>> {
        inventory::inventory(dir)
    }

    fn loads_from(&self, _: &Path, relative: &Path) -> bool {
        inventory::loads_from(relative)
    }

    /// Cargo itself, or what `cargo run` has built, in whichever target directory.
    fn runs_local_code(&self, program: &Path) -> bool {
        paths::name(program) == "cargo" || program.with_file_name(".fingerprint").is_dir()
    }

    fn risks_without_ownenv(&self, worktree: &Worktree, project: &Project) -> Vec<Finding> {
        target_dir::shared_target(worktree, project).into_iter().collect()
    }

    fn warm_up(&self, project: &Project, source: &Path) -> Result<bool> {
        warm::copy_dependencies(project, &source.join("target"))
    }

    /// An install only downloads, and leaves the target directory alone.
    fn survives_a_killed_install(&self) -> bool {
        true
    }

    fn correct_variables(&self, worktree: &Worktree, project: &Project, variables: &mut Variables) {
        target_dir::keep_private(worktree, project, variables);
    }

    fn monitor<'a>(&self, run: MonitoredRun<'a>) -> Result<Box<dyn Monitor + 'a>> {
        Ok(Box::new(TestPrograms { worktree: run.worktree, outside: BTreeSet::new(), processes: Vec::new() }))
    }
}
