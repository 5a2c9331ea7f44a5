//! The offline gate over every worktree.

use std::ffi::OsString;
use std::path::Path;

use ownenv_base::{Error, Finding, FindingCode, Result, Severity, remedy, threads};
use ownenv_git::landed::Prover;
use ownenv_git::{Checkout, Kind, Record, Repo};
use ownenv_project::{Worktree, inputs, preflight};
use ownenv_worktree::cleanup_settings;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

/// What `check` is asked.
#[derive(Debug, Default)]
pub struct CheckOptions {
    /// All of them, if none is named.
    pub worktrees: Vec<OsString>,
    /// Bring in the vendored files that are missing.
    pub fix_wheels: bool,
    /// Compare installed files with their recorded hashes too.
    pub deep: bool,
}

/// The document of `check`.
#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct CheckReport {
    /// No finding is an error.
    pub ok: bool,
    /// What is wrong, the gravest first.
    pub findings: Vec<crate::Finding>,
    /// How many worktrees were looked at.
    pub checked: usize,
    /// How many vendored files `--fix-wheels` brought in.
    pub linked: usize,
}

/// Inspects worktrees without the network, and without running anything of theirs.
pub fn check(repo: &crate::Repo, options: &CheckOptions) -> crate::Result<CheckReport> {
    let repo = &repo.0;
    threads::prepare_pool();
    let checkouts = repo.worktrees(&options.worktrees)?;
    let inspect_all = || checkouts.par_iter().map(|checkout| inspect(repo, checkout, options)).collect::<Vec<_>>();
    let (inspected, stale) = rayon::join(inspect_all, || merged_stale(repo, &checkouts));
    let (mut findings, mut linked) = (Vec::new(), 0);
    for (outcome, stale) in inspected.into_iter().zip(stale?) {
        linked += outcome.1;
        findings.extend(outcome.0.into_iter().chain(stale));
    }
    Ok(CheckReport {
        ok: !findings.iter().any(Finding::is_error),
        findings: crate::Finding::list(findings),
        checked: checkouts.len(),
        linked,
    })
}

fn inspect(repo: &Repo, checkout: &Checkout, options: &CheckOptions) -> (Vec<Finding>, usize) {
    let root = &checkout.root;
    if let Err(error) = checkout.require_present() {
        // A deleted directory tests nothing. One that cannot be entered might.
        let is_gone = root.join(".git").try_exists().is_ok();
        let finding = Finding::unreadable(root, root, if is_gone { error } else { Error { remedy: None, ..error } });
        return (vec![if is_gone { finding.warning() } else { finding }], 0);
    }
    let attempt = || {
        let worktree = Worktree::from_index(repo, checkout)?;
        let linked =
            if options.fix_wheels && !worktree.record.untrusted { inputs::fill_vendored(&worktree)? } else { 0 };
        let mut findings = gate(&worktree);
        if options.deep {
            for project in &worktree.projects {
                findings.extend(project.ecosystem().modified_files(&worktree, project)?);
            }
        }
        Ok((findings, linked))
    };
    attempt().unwrap_or_else(|error| (vec![Finding::unreadable(root, root, error)], 0))
}

/// The preflight of every project, with the severities of the gate.
pub(super) fn gate(worktree: &Worktree) -> Vec<Finding> {
    let root = &worktree.checkout.root;
    let mut findings: Vec<_> =
        worktree.broken.iter().map(|(dir, error)| Finding::unreadable(root, dir, error.clone())).collect();
    findings.extend(preflight::findings(worktree, &worktree.projects.iter().collect::<Vec<_>>()));
    findings.extend(
        worktree.projects.iter().flat_map(|project| project.ecosystem().risks_without_ownenv(worktree, project)),
    );
    for finding in &mut findings {
        finding.severity = match finding.code {
            FindingCode::EnvMissing if worktree.checkout.is_primary || worktree.checkout.branch().is_none() => {
                Severity::Warning
            }
            FindingCode::Untrusted => Severity::Warning,
            FindingCode::VendorMissing => Severity::Error,
            _ => finding.severity,
        };
    }
    findings
}

/// For each worktree, whether its branch has landed as far as this clone knows.
pub(super) fn merged_stale(repo: &Repo, checkouts: &[&Checkout]) -> Result<Vec<Option<Finding>>> {
    if checkouts.iter().all(|checkout| checkout.is_primary) {
        return Ok(vec![None; checkouts.len()]);
    }
    threads::prepare_pool();
    let (prover, bases) = (Prover::new(repo, repo.base_tips()?), repo.base_branches()?);
    let judge = |checkout: &Checkout| {
        let head = repo.head(checkout)?;
        let Some((branch, commit)) = head.branch.filter(|name| !bases.contains(name)).zip(head.commit) else {
            return Ok(None);
        };
        if checkout.is_primary || prover.by_git(checkout, &branch, &commit)?.is_none() {
            return Ok(None);
        }
        // A branch that is meant to stay is not due for deletion, though all of it has landed.
        let is_kept = cleanup_settings::load(repo)?.protect.covers(Path::new(&*branch))
            || Record::load(repo, checkout)?.kind == Some(Kind::Control);
        let message = format!("the branch {branch} has landed, so this worktree and its environment can go");
        let finding = Finding::new(FindingCode::MergedStale, &checkout.root, &checkout.root, message);
        Ok((!is_kept).then(|| finding.fix(remedy!["ownenv", "remove", checkout.root, "--yes"])))
    };
    let judged = |checkout: &&Checkout| {
        let unreadable = |error: Error| Some(Finding::unreadable(&checkout.root, &checkout.git_dir, error));
        if checkout.is_present() { judge(checkout).unwrap_or_else(unreadable) } else { None }
    };
    Ok(checkouts.par_iter().map(judged).collect())
}
