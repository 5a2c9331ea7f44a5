//! `env`: the activation that `run` uses, for a shell.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use ownenv_base::process::{self, Variables};
use ownenv_base::{Error, ErrorCode, Remedy, Result, paths};
use ownenv_evidence::RunContext;
use ownenv_git::Repo;
use ownenv_project::{Worktree, activate, preflight};
use ownenv_worktree::ports;
use schemars::JsonSchema;
use serde::{Serialize, Serializer};

/// The document of `env`.
#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct EnvReport {
    /// The root of the worktree.
    #[serde(serialize_with = "paths::lossy")]
    pub worktree: PathBuf,
    /// The variables to set.
    #[serde(serialize_with = "lossy_values")]
    #[schemars(with = "BTreeMap<String, String>")]
    pub variables: BTreeMap<String, OsString>,
    /// The variables to unset, since they lead into another checkout.
    pub unset: Vec<String>,
    /// What `run` would refuse the worktree for.
    pub findings: Vec<crate::Finding>,
}

fn lossy_values<S: Serializer>(variables: &BTreeMap<String, OsString>, to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(variables.iter().map(|(name, value)| (name, value.to_string_lossy())))
}

/// What has to change about this process's variables for a command in a worktree, or in the current directory.
pub fn env(repo: &crate::Repo, worktree: Option<&OsStr>) -> crate::Result<EnvReport> {
    let named = worktree.map(|name| Repo::open(&repo.0.worktree(Some(name))?.require_present()?.root)).transpose()?;
    let repo = named.as_ref().unwrap_or(&repo.0);
    let mut worktree = Worktree::from_index(repo, repo.current()?)?;
    let root = worktree.checkout.root.clone();
    if worktree.record.untrusted {
        let message =
            format!("{} holds a fork's code, whose variables could run anything in your shell", root.display());
        return Err(Error::new(ErrorCode::Untrusted, message).fix(Remedy::sync(&root).args(["--trust"])).into());
    }
    ports::assign(&mut worktree);
    let context = RunContext::new(&worktree, &[], repo.cwd.clone(), vec!["env".into()])?;
    // A shell that has been activated before is told everything again, so the answer does not depend on that.
    let always_set = activate::for_run(&worktree, &context.projects, &context.dir, Variables::new());
    let is_news = |(name, value): &(&OsString, &OsString)| {
        always_set.contains_key(*name) || context.inherited().get(*name) != Some(value)
    };
    let usable = |name: &OsString| {
        name.to_str().filter(|name| process::is_variable_name(name) && *name != "PWD").map(String::from)
    };
    let findings = preflight::findings(&worktree, &worktree.projects_needed_at(&context.dir)?);
    Ok(EnvReport {
        variables: context
            .variables
            .iter()
            .filter(is_news)
            .filter_map(|(name, value)| Some((usable(name)?, value.clone())))
            .collect(),
        unset: context
            .inherited()
            .keys()
            .filter(|name| !context.variables.contains_key(*name))
            .filter_map(usable)
            .collect(),
        findings: crate::Finding::list(findings.into_iter().filter(|finding| finding.is_error())),
        worktree: root,
    })
}
