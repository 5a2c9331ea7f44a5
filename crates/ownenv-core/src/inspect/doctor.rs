//! The whole diagnosis of one worktree.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use super::{Site, check, command};
use crate::process::{self, Variables};
use crate::repo::{Repo, files};
use crate::run::{self, Witness, activate};
use crate::toolchain::{Environment, Language, Project, python};
use crate::{Finding, FindingCode, Result, forge, paths, text};

#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct DoctorReport {
    #[serde(serialize_with = "paths::lossy")]
    pub worktree: PathBuf,
    pub branch: Option<String>,
    pub environments: Vec<Environment>,
    pub interpreters: Vec<Interpreter>,
    pub tools: Vec<Tool>,
    /// Where each first-party package would be imported from.
    pub imports: Vec<Import>,
    /// What `run` would use here.
    pub witness: Witness,
    /// Why the kernel witness does not work here, if it does not.
    pub witness_note: Option<String>,
    /// Where pull requests would be read, or why they cannot be. Nothing is asked of the forge.
    pub forge: String,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Interpreter {
    #[serde(serialize_with = "paths::lossy")]
    pub environment: PathBuf,
    pub version: Option<String>,
    pub pin: Option<String>,
    pub requires_python: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Tool {
    pub name: String,
    #[serde(serialize_with = "paths::lossy_option")]
    pub in_environment: Option<PathBuf>,
    /// What a bare command would start. `uv run` starts `in_environment`, or else this.
    #[serde(serialize_with = "paths::lossy_option")]
    pub on_path: Option<PathBuf>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Import {
    pub package: String,
    /// Null if it is not installed.
    #[serde(serialize_with = "paths::lossy_option")]
    pub from: Option<PathBuf>,
    pub editable: bool,
}

pub fn doctor(repo: &Repo, worktree: Option<&OsStr>) -> Result<DoctorReport> {
    let checkout = repo.worktree(worktree)?.require_present()?;
    let site = Site::new(repo, checkout, &files::visible(&checkout.root)?)?;
    let shell: Variables = std::env::vars_os().collect();
    let mut findings = check::gate(&site);
    let (mut interpreters, mut tools, mut imports) = (Vec::new(), Vec::new(), Vec::new());
    for project in &site.projects {
        let is_sound = !findings.iter().any(|finding| finding.path == project.environment);
        for tool in tools_of(project, &shell) {
            if is_sound && tool.in_environment.is_none() && project.requirements().any(|it| it.name == tool.name) {
                let finding = command::missing(&site, project, &tool.name, tool.on_path.as_deref());
                findings.extend(match &*tool.name {
                    "pytest" => Some(finding),
                    _ => tool.on_path.is_some().then(|| finding.warning()),
                });
            }
            tools.push(tool);
        }
        if project.language() == Language::Python {
            let venv = python::Venv::read(&project.environment).ok().flatten();
            interpreters.push(Interpreter {
                environment: project.environment.clone(),
                version: venv.as_ref().and_then(|venv| Some(venv.version.as_ref()?.to_string())),
                pin: python::Pin::find(project.dir(), &checkout.root).ok().flatten().map(|pin| pin.requests.join(" ")),
                requires_python: project.manifest.requires_python.clone(),
            });
            let packages = project.manifests().filter(|manifest| manifest.is_package);
            imports.extend(packages.filter_map(|manifest| Some(import(manifest.name.as_ref()?, venv.as_ref()))));
        }
    }
    findings.extend(check::merged_stale(repo, &[checkout])?.into_iter().flatten());
    findings.extend(misleading_variables(&site, &shell));
    let witness_note = run::kernel_witness_problem();
    Ok(DoctorReport {
        worktree: checkout.root.clone(),
        branch: checkout.branch(),
        environments: site.projects.iter().map(Project::describe).collect(),
        interpreters,
        tools,
        imports,
        witness: if witness_note.is_none() { Witness::Kernel } else { Witness::Runtime },
        witness_note,
        forge: forge::describe(repo),
        findings,
    })
}

fn tools_of(project: &Project, shell: &Variables) -> Vec<Tool> {
    let usual: &[&str] = match project.language() {
        Language::Python => &["python", "pytest", "ruff", "mypy"],
        Language::Node => &["node"],
        Language::Rust => &["cargo"],
    };
    let tool = |name: &str| Tool {
        name: name.into(),
        in_environment: project.bin_dirs().iter().map(|dir| dir.join(name)).find(|path| process::is_executable(path)),
        on_path: process::which(name, shell),
    };
    let declared: BTreeSet<_> =
        project.requirements().map(|it| it.name.as_str()).filter(|name| !usual.contains(name)).collect();
    let others = declared
        .into_iter()
        .map(tool)
        .filter(|it| (it.in_environment.is_some() || it.on_path.is_some()) && project.provides(&it.name));
    usual.iter().map(|name| tool(name)).chain(others).collect()
}

fn import(name: &str, venv: Option<&python::Venv>) -> Import {
    let installed = venv.and_then(|venv| Some((venv, venv.package(name)?)));
    let editable = installed.and_then(|(_, package)| package.origin()).filter(|origin| origin.is_editable);
    let from = installed.map(|(venv, package)| {
        let own_files: Vec<_> =
            package.record().into_iter().flatten().map(|it| venv.site_packages.join(it.path)).collect();
        let lead = venv.import_paths().into_iter().flatten().find(|(file, _)| own_files.contains(file)).map(|it| it.1);
        lead.or(editable.as_ref().map(|origin| origin.dir.clone())).unwrap_or(venv.site_packages.clone())
    });
    Import { package: name.into(), from, editable: editable.is_some() }
}

fn misleading_variables(site: &Site, shell: &Variables) -> Vec<Finding> {
    let (mut cleaned, mut findings) = (shell.clone(), Vec::new());
    activate::drop_foreign(site, &mut cleaned);
    for project in site.projects.iter().filter(|project| project.language() == Language::Rust) {
        project.toolchain.activate(site, project, &mut cleaned);
    }
    for (name, value) in shell.iter().filter(|(name, value)| cleaned.get(*name) != Some(value)) {
        let label = name.to_string_lossy();
        let (message, remedy) = match cleaned.get(name) {
            Some(kept) => {
                (format!("{label} has an entry in another checkout"), format!("export {label}={}", text::quote(kept)))
            }
            None => (
                format!("{label}={} misleads a bare command here", value.display()),
                format!("unset {}", text::quote(name)),
            ),
        };
        let path = Path::new(&site.checkout.root);
        findings.push(site.finding(FindingCode::InheritedVariable, path, message).fix(remedy).warning());
    }
    findings
}
