//! Python as an [`Ecosystem`].

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use ownenv_base::process::Variables;
use ownenv_base::{Error, Finding, Remedy, Result, paths};

use super::conda::Conda;
use super::pixi::Pixi;
use super::{conda_files, conda_prefix, copies, declared, extensions, requirements, test_command};
use crate::conventions::{Conventions, VariableRules, Wrapper, embed_hooks};
use crate::diagnosis::Diagnosis;
use crate::ecosystem::Ecosystem;
use crate::inventory::Inventory;
use crate::manager::PackageManager;
use crate::manifest::{Manifest, Scope};
use crate::monitor::{Monitor, MonitoredRun};
use crate::project::Project;
use crate::python::pdm::Pdm;
use crate::python::pip::Pip;
use crate::python::poetry::Poetry;
use crate::python::run_monitor::PythonMonitor;
use crate::python::uv::{self, Uv};
use crate::python::venv::{self, LANGUAGE, Venv};
use crate::python::{explain, integrity, inventory, manifests, programs, user_installs};
use crate::user_installs::UserInstall;
use crate::worktree::Worktree;

pub(crate) struct Python;

static CONVENTIONS: Conventions = Conventions {
    language: LANGUAGE,
    manifests: &[
        "pyproject.toml",
        "setup.py",
        "setup.cfg",
        "requirements.txt",
        "pixi.toml",
        "environment.yml",
        "environment.yaml",
    ],
    package_manifests: &["pyproject.toml", "setup.py"],
    private_directories: &[".venv", "__pycache__", ".tox", ".nox", ".pixi", ".conda"],
    environments: &[".venv", "venv", ".pixi", ".conda"],
    searched_upward: &[
        "pyproject.toml",
        "uv.toml",
        "pixi.toml",
        ".python-version",
        ".python-versions",
        "setup.cfg",
        "setup.py",
        "tox.ini",
        "pytest.ini",
        ".pytest.ini",
        "pytest.toml",
        ".pytest.toml",
        "ruff.toml",
        ".ruff.toml",
        "mypy.ini",
        ".mypy.ini",
        ".flake8",
        ".coveragerc",
    ],
    caches: &[
        "*.py[co]",
        "*.egg-info/",
        ".pytest_cache/",
        ".mypy_cache/",
        ".ruff_cache/",
        ".hypothesis/",
        ".coverage",
        ".coverage.*",
        "htmlcov/",
        ".pdm-python",
    ],
    task_caches: &[],
    code_extensions: &["py", "pyi", "so"],
    usual_tools: &["python", "pytest", "ruff", "mypy"],
    wrappers: &[
        uv::RUN,
        Wrapper::plain(&["poetry", "run"]),
        Wrapper::plain(&["pdm", "run"]),
        Wrapper { words: &["pixi", "run"], switches: &["--frozen", "--locked", "-q"], options: &[] },
    ],
    variables: VariableRules {
        choose_environment: &[
            "UV_PROJECT",
            "UV_PROJECT_ENVIRONMENT",
            "UV_WORKING_DIR",
            "UV_WORKING_DIRECTORY",
            "UV_PYTHON",
            "UV_SYSTEM_PYTHON",
            "PDM_PROJECT",
            "PDM_PYTHON",
            "PIXI_PROJECT_MANIFEST",
            "PIXI_ENVIRONMENT_NAME",
            "PIXI_IN_SHELL",
            "PYTHONPYCACHEPREFIX",
        ],
        divert_install: &[
            "VIRTUAL_ENV",
            "PYTHONHOME",
            "UV_NO_SYNC",
            "UV_FROZEN",
            "UV_LOCKED",
            "UV_NO_DEV",
            "UV_NO_EDITABLE",
            "UV_NO_INSTALL_PROJECT",
            "PIP_TARGET",
            "PIP_PREFIX",
            "PIP_USER",
        ],
        source_lists: &["PYTHONPATH", "MYPYPATH"],
        heeded: &[
            "PYTEST_ADDOPTS",
            "PYTEST_PLUGINS",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD",
            "PYTHONPATH",
            "PYTHONOPTIMIZE",
            "PYTHONWARNINGS",
            "PYTHONHASHSEED",
            "PYTHONSAFEPATH",
            "PYTHONDEVMODE",
            "PYTHONUTF8",
            "PYTHON_GIL",
            "DJANGO_SETTINGS_MODULE",
            "HYPOTHESIS_PROFILE",
            "TOXENV",
            "TOX_SKIP_ENV",
            "TOX_OVERRIDE",
            "NOXSESSION",
            "HATCH_ENV",
        ],
    },
    hooks: embed_hooks!["python":
        "sitecustomize.py",
        "_ownenv/__init__.py",
        "_ownenv/report.py",
        "_ownenv/launchers.py",
        "_ownenv/pytest_report.py",
        "_ownenv/unittest_report.py",
        "_ownenv/witness.py",
    ],
};

impl Ecosystem for Python {
    fn conventions(&self) -> &'static Conventions {
        &CONVENTIONS
    }

    fn managers(&self) -> &'static [&'static dyn PackageManager] {
        &[&Uv, &Poetry, &Pdm, &Pixi, &Conda, &Pip]
    }

    fn read_manifest(&self, dir: &Path) -> Result<Option<Manifest>> {
        manifests::read_manifest(dir)
    }

    fn test_command(&self, project: &Project, manager: &dyn PackageManager) -> Option<Vec<String>> {
        test_command::choose(project, manager)
    }

    fn needs_environment(&self, _: &Project) -> bool {
        true
    }

    fn serves_other_directories(&self, project: &Project) -> bool {
        project.environment.exists()
    }

    /// pixi's environment lies two levels down. If a link leads there, the link is what this worktree has, and
    /// replacing the directory behind it would take another checkout's.
    fn environment_dirs(&self, project: &Project) -> Vec<PathBuf> {
        let levels = project
            .environment
            .ancestors()
            .take_while(|level| level.starts_with(project.dir()) && *level != project.dir());
        vec![levels.filter(|level| level.is_symlink()).last().unwrap_or(&project.environment).into()]
    }

    fn bin_dirs(&self, project: &Project) -> Vec<PathBuf> {
        vec![project.environment.join("bin")]
    }

    fn fingerprint(&self, project: &Project, root: &Path) -> Result<Vec<Vec<u8>>> {
        let mut parts: Vec<_> =
            conda_prefix::packages(&project.environment)?.into_iter().map(String::into_bytes).collect();
        let Some(venv) = Venv::read(&project.environment)? else { return Ok(parts) };
        parts.push(format!("{:?}", venv.version).into_bytes());
        parts.extend(venv.names.iter().map(|name| name.as_bytes().to_vec()));
        let sources = venv.import_paths()?;
        parts.extend(
            sources.iter().map(|(_, path)| paths::relative(path, root).as_os_str().as_encoded_bytes().to_vec()),
        );
        Ok(parts)
    }

    fn linked_paths(&self, environment: &Path) -> Result<Vec<PathBuf>> {
        let Some(venv) = Venv::read(environment)? else { return Ok(Vec::new()) };
        Ok(venv.code_sources()?.into_iter().chain(venv.script_environments()?).map(|(_, place)| place).collect())
    }

    fn inventory(&self, dir: &Path) -> Result<Option<Box<dyn Inventory>>> {
        inventory::inventory(dir)
    }

    fn loads_from(&self, _: &Path, relative: &Path) -> bool {
        inventory::loads_from(relative)
    }

    fn user_installs(&self) -> Result<Vec<UserInstall>> {
        user_installs::user_installs()
    }

    fn unread_files(&self, project: &Project) -> Vec<(PathBuf, Error)> {
        declared::unread_files(project.dir()).chain(conda_files::unread_file(project.dir())).collect()
    }

    fn modified_files(&self, worktree: &Worktree, project: &Project) -> Result<Vec<Finding>> {
        integrity::modified_files(worktree, project)
    }

    fn diagnose(&self, worktree: &Worktree, project: &Project) -> Diagnosis {
        explain::diagnose(worktree, project)
    }

    fn provides(&self, project: &Project, program: &str) -> bool {
        programs::is_declared_tool(project, program)
    }

    fn interpreter_name(&self, program: &str) -> Option<&'static str> {
        venv::is_interpreter(program).then_some("python")
    }

    fn runs_local_code(&self, program: &Path) -> bool {
        venv::is_interpreter(&paths::name(program).to_lowercase())
    }

    fn missing_module<'a>(&self, project: &Project, dir: &Path, command: &'a [OsString]) -> Option<&'a str> {
        programs::missing_module(project, dir, command)
    }

    fn tool_remedy(&self, worktree: &Worktree, project: &Project, tool: &str) -> Remedy {
        programs::remedy_for(worktree, project, tool)
    }

    fn explain_failure(&self, worktree: &Worktree, project: &Project, message: &str) -> Option<Finding> {
        programs::extra_for(worktree, project, message)
    }

    fn can_be_copied(&self, worktree: &Worktree, project: &Project) -> Result<bool> {
        // The programs of a conda environment have its path compiled in.
        let is_plain =
            project.environment.starts_with(&worktree.checkout.root) && !conda_prefix::is_one(&project.environment);
        Ok(is_plain && !copies::has_any(worktree, project)? && !extensions::has_any(worktree, project)?)
    }

    fn can_add(&self, package: &str) -> bool {
        requirements::parse(package, Scope::Main).is_some()
    }

    fn installed_scopes(&self, project: &Project) -> Vec<Scope> {
        let Ok(Some(venv)) = Venv::read(&project.environment) else { return Vec::new() };
        let is_whole = |scope: &Scope| {
            let in_scope = project.requirements().filter(|requirement| requirement.scope == *scope);
            let needed: Vec<_> = in_scope
                .filter(|requirement| !requirement.is_conditional)
                .map(|requirement| &requirement.name)
                .collect();
            // One that only narrows the versions of what is there anyway may conflict with the others.
            let is_its_own =
                |name: &&String| project.requirements().all(|other| other.name != **name || other.scope == *scope);
            needed.iter().all(|name| venv.package(name).is_some()) && needed.iter().any(is_its_own)
        };
        let extras = project.manifests().flat_map(|manifest| &manifest.extras).cloned().map(Scope::Extra);
        let groups = project.manifests().flat_map(|manifest| &manifest.groups).cloned().map(Scope::Group);
        extras.chain(groups).filter(is_whole).collect()
    }

    fn activate(&self, worktree: &Worktree, projects: &[&Project], variables: &mut Variables) {
        for project in projects.iter().rev() {
            match conda_prefix::is_one(&project.environment) {
                true => conda_prefix::activate(&project.environment, variables),
                false => venv::activate(project, variables),
            }
        }
        // With one of several active, Poetry would use it for all.
        if projects.len() > 1 && projects[0].dir() != worktree.checkout.root {
            variables.remove(OsStr::new("VIRTUAL_ENV"));
        }
        // `uv run` would otherwise change the environment in the middle of the run.
        variables.insert("UV_NO_SYNC".into(), "1".into());
    }

    fn monitor<'a>(&self, run: MonitoredRun<'a>) -> Result<Box<dyn Monitor + 'a>> {
        Ok(Box::new(PythonMonitor::start(run)?))
    }
}
