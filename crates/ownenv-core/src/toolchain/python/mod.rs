//! What every Python toolchain shares: a virtual environment, and the standard manifests.

mod agreement;
mod bytecode;
mod copies;
mod inspect;
mod integrity;
mod interpreter;
mod lock;
mod manifest;
mod requirements;
mod venv;

use std::path::{Path, PathBuf};

pub(crate) use bytecode::drop_stale_bytecode;
pub(crate) use copies::{copied_packages, stale_copy};
pub(super) use inspect::inspect;
pub(crate) use integrity::modified_files;
pub(crate) use interpreter::Pin;
pub(super) use interpreter::{Wanted, ensure_venv};
pub(super) use lock::Lock;
pub(super) use manifest::read_manifest;
pub(crate) use venv::{HOOK_PREFIX, Venv};

use super::{Project, prepend_to_path, words};
use crate::paths;
use crate::process::Variables;

/// Programs that make environments of their own, and so may come from anywhere.
const LAUNCHERS: [&str; 13] = [
    "uv",
    "uvx",
    "pipx",
    "pre-commit",
    "prek",
    "tox",
    "nox",
    "hatch",
    "poetry",
    "pdm",
    "virtualenv",
    "conda",
    "pipenv",
];

/// A package's name as PEP 503 compares it.
pub(crate) fn normalize(name: &str) -> String {
    name.split(['-', '_', '.']).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-").to_lowercase()
}

pub(crate) fn is_interpreter(program: &str) -> bool {
    let version = ["python", "pypy"].iter().find_map(|name| program.strip_prefix(name));
    version
        .is_some_and(|version| version.trim_end_matches('t').bytes().all(|byte| byte.is_ascii_digit() || byte == b'.'))
}

pub(crate) fn is_launcher(program: &str) -> bool {
    LAUNCHERS.contains(&&*normalize(program))
}

pub(super) fn is_declared_tool(project: &Project, program: &str) -> bool {
    let name = normalize(program);
    // A library may share its name with a program of the system, which it does not provide.
    let is_namesake = || {
        let is_installed =
            || Venv::read(&project.environment).ok().flatten().is_some_and(|venv| venv.package(&name).is_some());
        !project.environment.join("bin").join(program).exists()
            && (["sh", "git", "make", "docker", "patch", "dash"].contains(&program) || is_installed())
    };
    // pytest imports the project, so it has to be the environment's even where it comes with a plugin.
    matches!(&*name, "pytest" | "py-test")
        || !is_launcher(&name) && project.requirements().any(|it| it.name == name) && !is_namesake()
}

/// The environment under one of the usual names.
pub(super) fn environment_in(dir: &Path) -> PathBuf {
    let usual = dir.join(".venv");
    let other = || ["venv", "env", ".env"].iter().map(|name| dir.join(name)).find(|it| it.join("pyvenv.cfg").exists());
    if paths::is_taken(&usual) { usual } else { other().unwrap_or(usual) }
}

pub(super) fn activate(project: &Project, variables: &mut Variables) {
    prepend_to_path(variables, &project.environment.join("bin"));
    variables.insert("VIRTUAL_ENV".into(), project.environment.clone().into());
    variables.remove(std::ffi::OsStr::new("PYTHONHOME"));
}

pub(super) fn test_command(project: &Project) -> Option<Vec<String>> {
    let has = |name: &str| project.dir().join(name).exists();
    let uses_pytest = project.environment.join("bin/pytest").exists()
        || project.requirements().any(|it| it.name.starts_with("pytest"))
        || project.manifest.names_tool("pytest")
        || ["pytest.ini", "conftest.py", "tests/conftest.py"].into_iter().any(has);
    let plain_folder = ["tests", "test"].into_iter().find(|dir| has(dir) && !has(&format!("{dir}/__init__.py")));
    Some(match plain_folder {
        _ if uses_pytest => words(&["pytest"]),
        _ if has("manage.py") => words(&["python", "manage.py", "test"]),
        Some(dir) => words(&["python", "-m", "unittest", "discover", "-s", dir]),
        None => words(&["python", "-m", "unittest"]),
    })
}

pub(super) fn fingerprint(project: &Project, root: &Path) -> Vec<Vec<u8>> {
    let Ok(Some(venv)) = Venv::read(&project.environment) else { return Vec::new() };
    let mut parts = vec![format!("{:?}", venv.version).into_bytes()];
    parts.extend(venv.names.iter().map(|name| name.as_bytes().to_vec()));
    let sources = venv.import_paths().unwrap_or_default();
    parts.extend(sources.iter().map(|(_, path)| paths::relative(path, root).as_os_str().as_encoded_bytes().to_vec()));
    parts
}

/// The places outside itself that an environment needs.
pub(super) fn leads(environment: &Path) -> Vec<PathBuf> {
    let Ok(Some(venv)) = Venv::read(environment) else { return Vec::new() };
    let leads = venv.leads().unwrap_or_default().into_iter().chain(venv.birthplaces());
    leads.map(|(_, place)| place).collect()
}
