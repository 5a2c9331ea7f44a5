//! The whole diagnosis of one worktree.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::PathBuf;

use ownenv_base::process::{self, Variables};
use ownenv_base::{Finding, FindingCode, paths, remedy};
use ownenv_evidence::witness::{self, WitnessKind};
use ownenv_git::{files, forge};
use ownenv_project::{Environment, Import, Interpreter, Project, Worktree, activate, tools, unsupported};
use schemars::JsonSchema;
use serde::Serialize;

use crate::inspect::check;

/// The document of `doctor`.
#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct DoctorReport {
    /// The root of the worktree.
    #[serde(serialize_with = "paths::lossy")]
    pub worktree: PathBuf,
    /// Null if HEAD is detached.
    pub branch: Option<String>,
    /// One for each project.
    pub environments: Vec<Environment>,
    /// One for each environment that has one.
    pub interpreters: Vec<Interpreter>,
    /// Where each tool resolves.
    pub tools: Vec<Tool>,
    /// Where each first-party package would be imported from.
    pub imports: Vec<Import>,
    /// What `run` would use here.
    pub witness: WitnessKind,
    /// Why the kernel witness does not work here, if it does not.
    pub witness_note: Option<String>,
    /// git's directory can be written. If not, as in an agent's sandbox, receipts and baselines go to the temporary
    /// directory, and the commands that change a worktree refuse.
    pub git_dir_writable: bool,
    /// Where pull requests would be read, or why they cannot be. Nothing is asked of the forge.
    pub forge: String,
    /// What is wrong, the gravest first.
    pub findings: Vec<crate::Finding>,
}

/// Where a program resolves.
#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Tool {
    /// Its name.
    pub name: String,
    /// Null if the environment lacks it.
    #[serde(serialize_with = "paths::lossy_option")]
    pub in_environment: Option<PathBuf>,
    /// What a bare command would start. `uv run` starts `in_environment`, or else this.
    #[serde(serialize_with = "paths::lossy_option")]
    pub on_path: Option<PathBuf>,
}

/// Explains one worktree, named by its path or branch, or the current one.
pub fn doctor(repo: &crate::Repo, worktree: Option<&OsStr>) -> crate::Result<DoctorReport> {
    let repo = &repo.0;
    let checkout = repo.worktree(worktree)?.require_present()?;
    let files = files::visible(&checkout.root)?;
    let worktree = Worktree::new(repo, checkout, &files)?;
    let shell: Variables = process::inherited_variables();
    let mut findings = check::gate(&worktree);
    let (mut interpreters, mut tools, mut imports) = (Vec::new(), Vec::new(), Vec::new());
    for project in &worktree.projects {
        let is_sound = !findings.iter().any(|finding| finding.path == project.environment);
        let diagnosis = project.ecosystem().diagnose(&worktree, project);
        for tool in tools_of(project, &shell) {
            if is_sound && tool.in_environment.is_none() && project.requires(&tool.name) {
                let finding = tools::missing(&worktree, project, &tool.name, tool.on_path.as_deref());
                if diagnosis.essential_tools.contains(&&*tool.name) {
                    findings.push(finding);
                } else if tool.on_path.is_some() {
                    findings.push(finding.warning());
                }
            }
            tools.push(tool);
        }
        interpreters.extend(diagnosis.interpreter);
        imports.extend(diagnosis.imports);
    }
    findings.extend(check::merged_stale(repo, &[checkout])?.into_iter().flatten());
    findings.extend(unsupported::warnings(&worktree, &files));
    findings.extend(misleading_variables(&worktree, &shell));
    let (witness, witness_note) = witness::available();
    Ok(DoctorReport {
        worktree: checkout.root.clone(),
        branch: checkout.branch().map(Into::into),
        environments: worktree.projects.iter().map(Project::describe).collect(),
        interpreters,
        tools,
        imports,
        witness,
        witness_note,
        git_dir_writable: repo.store.is_writable(),
        forge: forge::describe(repo),
        findings: crate::Finding::list(findings),
    })
}

fn tools_of(project: &Project, shell: &Variables) -> Vec<Tool> {
    let (usual, bin_dirs) = (project.ecosystem().conventions().usual_tools, project.ecosystem().bin_dirs(project));
    let tool = |name: &str| Tool {
        name: name.into(),
        in_environment: bin_dirs.iter().map(|dir| dir.join(name)).find(|path| process::is_executable(path)),
        on_path: process::which(name, shell),
    };
    let declared: BTreeSet<_> = project
        .requirements()
        .map(|requirement| requirement.name.as_str())
        .filter(|name| !usual.contains(name))
        .collect();
    let others = declared
        .into_iter()
        .map(tool)
        .filter(|tool| (tool.in_environment.is_some() || tool.on_path.is_some()) && project.provides(&tool.name));
    usual.iter().map(|name| tool(name)).chain(others).collect()
}

fn misleading_variables(worktree: &Worktree, shell: &Variables) -> Vec<Finding> {
    let (mut cleaned, mut findings) = (shell.clone(), Vec::new());
    activate::drop_foreign(worktree, &mut cleaned);
    for project in &worktree.projects {
        project.ecosystem().correct_variables(worktree, project, &mut cleaned);
    }
    for (name, value) in shell.iter().filter(|(name, value)| cleaned.get(*name) != Some(value)) {
        let label = name.to_string_lossy();
        let (message, remedy) = match cleaned.get(name) {
            Some(kept) => (
                format!("{label} has an entry in another checkout"),
                remedy!["export", [name.as_os_str(), kept].join(OsStr::new("="))],
            ),
            None => (format!("{label}={} misleads a bare command here", value.display()), remedy!["unset", name]),
        };
        let path = &worktree.checkout.root;
        findings.push(worktree.finding(FindingCode::InheritedVariable, path, message).fix(remedy).warning());
    }
    findings
}
