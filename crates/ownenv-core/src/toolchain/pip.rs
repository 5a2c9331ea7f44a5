//! Python projects without a lock file: requirements files, `setup.py`, `setup.cfg` or a plain `pyproject.toml`.
//! uv's pip interface installs them where there is one, since it is quicker; pip itself otherwise.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Install, Language, Manifest, Project, Scope, Toolchain, python};
use crate::inspect::Site;
use crate::process::{self, Variables};
use crate::{Finding, FindingCode, Result, store, text};

/// In the environment: the requirements that it was built from. With no lock file, nothing else shows one dropped.
const BUILT_FROM: &str = "ownenv-requirements.txt";

pub(super) struct Pip;

impl Toolchain for Pip {
    fn name(&self) -> &'static str {
        "pip"
    }

    fn language(&self) -> Language {
        Language::Python
    }

    fn lock_files(&self) -> &'static [&'static str] {
        &[]
    }

    fn is_named_by(&self, _: &Manifest) -> bool {
        false
    }

    fn environment(&self, manifest: &Manifest) -> PathBuf {
        python::environment_in(&manifest.dir)
    }

    fn require_program(&self, variables: &Variables) -> Result<()> {
        let found = ["uv", "python3"].into_iter().find_map(|program| process::which(program, variables));
        found.map(drop).ok_or_else(|| process::not_installed("uv"))
    }

    fn install(&self, job: &Install) -> Result<()> {
        let (manifest, environment) = (&job.project.manifest, &job.project.environment);
        python::ensure_venv(job)?;
        let (extras, groups) = (job.extras(), job.groups());
        let is_wanted = |scope: &Scope| match scope {
            Scope::Main => !manifest.is_package,
            Scope::Extra(name) => !manifest.is_package && extras.contains(name),
            Scope::Group(name) => groups.contains(name),
        };
        // Those from requirements files have no text: the files themselves are passed on.
        let listed = manifest.requirements.iter().filter(|it| is_wanted(&it.scope) && !it.text.is_empty());
        let mut wanted: Vec<std::ffi::OsString> = listed.map(|it| it.text.clone().into()).collect();
        wanted.extend(manifest.requirement_files.iter().flat_map(|file| ["-r".into(), file.into()]));
        if manifest.is_package {
            let extras = if extras.is_empty() { String::new() } else { format!("[{}]", extras.join(",")) };
            wanted.extend(["-e".into(), format!(".{extras}").into()]);
        }
        let (interpreter, has_pip) = (environment.join("bin/python"), environment.join("bin/pip").exists());
        if wanted.is_empty() {
        } else if process::which("uv", job.variables).is_some() {
            let install = job.command("uv").args(["pip", "install", "--exact", "--python"]).arg(interpreter);
            let install = install.each("--reinstall-package", python::copied_packages(job));
            job.run(install.args(wanted).args(has_pip.then_some("pip")))?;
        } else {
            let pip = || job.command(&interpreter).args(["-m", "pip"]);
            let dropped = dropped(job.project)?;
            if !dropped.is_empty() {
                job.run(pip().args(["uninstall", "--yes"]).args(dropped))?;
            }
            job.run(pip().arg("install").args(wanted))?;
        }
        let names: BTreeSet<_> = manifest.requirements.iter().map(|it| format!("{}\n", it.name)).collect();
        let stamps = manifest.opaque_files.iter().map(|file| stamp(file));
        Ok(fs_err::write(environment.join(BUILT_FROM), names.into_iter().chain(stamps).collect::<String>())?)
    }

    fn inspect(&self, site: &Site, project: &Project) -> Result<Vec<Finding>> {
        let mut findings = python::inspect(site, project)?;
        let dropped = dropped(project)?;
        if findings.is_empty() && !dropped.is_empty() {
            let message = format!("no longer required, but still installed: {}", text::some_of(&dropped));
            findings.push(site.finding(FindingCode::EnvOutdated, &project.environment, message));
        }
        if let Some(file) = edited(project)?.filter(|_| findings.is_empty()) {
            let message = format!("{} has changed since the last install", site.name(file));
            findings.push(site.finding(FindingCode::EnvOutdated, &project.environment, message));
        }
        Ok(findings)
    }

    fn activate(&self, _: &Site, project: &Project, variables: &mut Variables) {
        python::activate(project, variables);
    }

    fn test_command(&self, project: &Project) -> Option<Vec<String>> {
        python::test_command(project)
    }
}

fn stamp(file: &Path) -> String {
    format!("# {}\n", store::digest([text::read(file, text::LOCK_LIMIT).ok().flatten().unwrap_or_default()]))
}

/// A file that is not as `sync` found it, unless something has been installed by hand since the edit.
fn edited(project: &Project) -> Result<Option<&Path>> {
    let Some(before) = text::read(&project.environment.join(BUILT_FROM), text::SETTINGS_LIMIT)? else {
        return Ok(None);
    };
    let Some(file) = project.manifest.opaque_files.iter().find(|file| !before.contains(&stamp(file))) else {
        return Ok(None);
    };
    let installed_at = python::Venv::read(&project.environment)?.and_then(|venv| venv.last_install());
    Ok((installed_at <= file.metadata().and_then(|meta| meta.modified()).ok()).then_some(file))
}

fn dropped(project: &Project) -> Result<Vec<String>> {
    let before = text::read(&project.environment.join(BUILT_FROM), text::SETTINGS_LIMIT)?.unwrap_or_default();
    let mut gone: Vec<_> = before.lines().filter(|name| project.requirements().all(|it| it.name != *name)).collect();
    if !gone.is_empty() {
        let venv = python::Venv::read(&project.environment)?;
        gone.retain(|name| venv.as_ref().is_some_and(|venv| venv.package(name).is_some()));
    }
    Ok(gone.into_iter().map(Into::into).collect())
}
