//! The trait behind which a language keeps all that ownenv knows of it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use ownenv_base::process::Variables;
use ownenv_base::{Error, Finding, FindingCode, Remedy, Result};

use crate::conventions::Conventions;
use crate::diagnosis::Diagnosis;
use crate::inventory::Inventory;
use crate::manager::PackageManager;
use crate::manifest::{Manifest, Scope};
use crate::monitor::{Monitor, MonitoredRun};
use crate::project::Project;
use crate::user_installs::UserInstall;
use crate::worktree::Worktree;

/// A language with its package managers. Only [`PackageManager::install`] starts a program; all else reads files.
pub trait Ecosystem: Sync {
    /// The names of its files, variables and programs.
    fn conventions(&self) -> &'static Conventions;

    /// In the order in which they are asked whether they manage a project. The last one takes any.
    fn managers(&self) -> &'static [&'static dyn PackageManager];

    // Detection

    /// What the manifests in a directory declare. `None` if it has none.
    fn read_manifest(&self, dir: &Path) -> Result<Option<Manifest>>;

    /// The command that runs a project's tests, where none is given or configured.
    fn test_command(&self, project: &Project, manager: &dyn PackageManager) -> Option<Vec<String>>;

    // The environment

    /// Whether the project cannot be tested until its environment is built.
    fn needs_environment(&self, project: &Project) -> bool;

    /// Whether a command outside every project gets this one's environment, as in a `tests` beside `backend`.
    fn serves_other_directories(&self, _project: &Project) -> bool {
        false
    }

    /// The directories that belong to the environment.
    fn environment_dirs(&self, project: &Project) -> Vec<PathBuf> {
        vec![project.environment.clone()]
    }

    /// Where the executables of the project's dependencies are.
    fn bin_dirs(&self, _project: &Project) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Changes when a package is installed, removed or replaced. `root` is that of the worktree.
    fn fingerprint(&self, _project: &Project, _root: &Path) -> Result<Vec<Vec<u8>>> {
        Ok(Vec::new())
    }

    /// The places that an environment points to, and so needs; none for any other directory. It
    /// reads no manifest, since that may be broken.
    fn linked_paths(&self, _environment: &Path) -> Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }

    // Removal

    /// What its tools put into a directory, by their own records. `None` if the directory is not theirs.
    fn inventory(&self, _dir: &Path) -> Result<Option<Box<dyn Inventory>>> {
        Ok(None)
    }

    /// Whether its tools would load a path of an environment as code. Such a path is not carried into a new one.
    fn loads_from(&self, _environment: &Path, _relative: &Path) -> bool {
        true
    }

    /// What its tools have installed for the user that loads code from somewhere else.
    fn user_installs(&self) -> Result<Vec<UserInstall>> {
        Ok(Vec::new())
    }

    // Inspection, beyond that of the package manager

    /// Warnings about what would mislead the language's tools when they are started without ownenv.
    fn risks_without_ownenv(&self, _worktree: &Worktree, _project: &Project) -> Vec<Finding> {
        Vec::new()
    }

    /// The files beside the project's manifest that would have had a say in its install, but cannot be understood.
    fn unread_files(&self, _project: &Project) -> Vec<(PathBuf, Error)> {
        Vec::new()
    }

    /// For `check --deep`: installed files that have been changed since their install.
    fn modified_files(&self, _worktree: &Worktree, _project: &Project) -> Result<Vec<Finding>> {
        Ok(Vec::new())
    }

    /// For `doctor`.
    fn diagnose(&self, _worktree: &Worktree, _project: &Project) -> Diagnosis {
        Diagnosis::default()
    }

    // Tools

    /// Whether a program of this name has to come from the environment.
    fn provides(&self, _project: &Project, _program: &str) -> bool {
        false
    }

    /// If the program is an interpreter that has to be the environment's: the name that it has there.
    fn interpreter_name(&self, _program: &str) -> Option<&'static str> {
        None
    }

    /// Whether a program runs the code of whichever directory it was started in, as an interpreter does.
    fn runs_local_code(&self, program: &Path) -> bool;

    /// The source files that a compiled program names, by their absolute paths.
    fn compiled_from(&self, _program: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The declared tool that a command asks the environment's interpreter for, if the environment lacks it.
    fn missing_module<'a>(&self, _project: &Project, _dir: &Path, _command: &'a [OsString]) -> Option<&'a str> {
        None
    }

    /// What puts a tool into the environment.
    fn tool_remedy(&self, worktree: &Worktree, _project: &Project, _tool: &str) -> Remedy {
        Remedy::sync(&worktree.checkout.root)
    }

    /// What the environment lacks, going by the message that a test failed with.
    fn explain_failure(&self, _worktree: &Worktree, _project: &Project, _message: &str) -> Option<Finding> {
        None
    }

    // Install

    /// Whether the environment lies in the worktree and holds nothing that was built from the worktree's sources, so
    /// that a copy of it would serve another commit.
    fn can_be_copied(&self, _worktree: &Worktree, _project: &Project) -> Result<bool> {
        Ok(false)
    }

    /// Whether `sync --with` can add this package.
    fn can_add(&self, _package: &str) -> bool {
        false
    }

    /// Fills an empty build directory with the compiled dependencies of the same project in another checkout, whose
    /// directory is `source`. Says whether there were any to take.
    fn warm_up(&self, _project: &Project, _source: &Path) -> Result<bool> {
        Ok(false)
    }

    /// Whether an environment with this finding has to be replaced, since an install would not mend it.
    fn is_beyond_repair(&self, code: FindingCode) -> bool {
        use FindingCode::*;
        matches!(code, EnvShared | EnvMissing | EnvIncomplete | InterpreterOffPin | ForeignPath)
    }

    /// Whether what a killed install has left can be built upon.
    fn survives_a_killed_install(&self) -> bool {
        false
    }

    /// The extras and groups that the environment holds, however it came by them.
    fn installed_scopes(&self, _project: &Project) -> Vec<Scope> {
        Vec::new()
    }

    // Activation and running

    /// Drops or overrides the variables that would make the project share its environment with other checkouts.
    fn correct_variables(&self, _worktree: &Worktree, _project: &Project, _variables: &mut Variables) {}

    /// Makes a command use the environments of these projects, the first before the others. There may be none.
    fn activate(&self, _worktree: &Worktree, _projects: &[&Project], _variables: &mut Variables) {}

    /// Whether reading a file of a checkout around this worktree is only a look, with no effect on the run.
    /// `has_own` says whether this worktree has a file of that name where a tool would find it first.
    fn is_harmless_look(&self, _relative: &Path, _has_own: &dyn Fn(&str) -> bool) -> bool {
        false
    }

    /// Prepares for a run, and returns what follows it for this language. It is called for every run, since any
    /// command may start a process of any language.
    fn monitor<'a>(&self, run: MonitoredRun<'a>) -> Result<Box<dyn Monitor + 'a>>;
}
