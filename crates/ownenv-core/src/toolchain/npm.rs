//! npm, with its workspaces.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Install, Language, Manifest, Project, Toolchain, node};
use crate::inspect::Site;
use crate::process::Variables;
use crate::{Finding, Result, paths, text};

pub(super) struct Npm;

impl Toolchain for Npm {
    fn name(&self) -> &'static str {
        "npm"
    }

    fn language(&self) -> Language {
        Language::Node
    }

    fn lock_files(&self) -> &'static [&'static str] {
        &["npm-shrinkwrap.json", "package-lock.json"]
    }

    fn is_named_by(&self, manifest: &Manifest) -> bool {
        manifest.names_tool("npm")
    }

    fn environment(&self, manifest: &Manifest) -> PathBuf {
        node::environment(manifest)
    }

    fn needs_environment(&self, project: &Project) -> bool {
        node::needs_environment(project)
    }

    fn install(&self, job: &Install) -> Result<()> {
        let verb = if job.frozen { "ci" } else { "install" };
        job.run(job.command("npm").args([verb, "--include=dev", "--no-audit", "--no-fund"]))
    }

    fn inspect(&self, site: &Site, project: &Project) -> Result<Vec<Finding>> {
        node::inspect(site, project, |file| against_lock(site, project, file))
    }

    fn activate(&self, site: &Site, project: &Project, variables: &mut Variables) {
        node::activate(site, project, variables);
    }

    fn test_command(&self, project: &Project) -> Option<Vec<String>> {
        node::test_command(project)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Lock {
    packages: BTreeMap<String, Locked>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Locked {
    version: Option<String>,
    optional: bool,
    dev_optional: bool,
    peer: bool,
    extraneous: bool,
    dependencies: BTreeMap<String, String>,
    dev_dependencies: BTreeMap<String, String>,
    optional_dependencies: BTreeMap<String, String>,
}

fn against_lock(site: &Site, project: &Project, file: &Path) -> Result<Option<Finding>> {
    let wanted = text::read_json::<Lock>(file, text::LOCK_LIMIT)?.unwrap_or_default().packages;
    let mut stale = Vec::new();
    for manifest in project.manifests() {
        let Some(own) = wanted.get(&*paths::relative(&manifest.dir, project.dir()).to_string_lossy()) else { continue };
        let locked = own.dependencies.iter().chain(&own.dev_dependencies).chain(&own.optional_dependencies);
        stale.extend(manifest.unlike(locked.map(|(name, versions)| (name.as_str(), versions.as_str())).collect()));
    }
    if !stale.is_empty() {
        return Ok(Some(site.stale_lock(project, file, &stale, "npm install --package-lock-only")));
    }
    let record = text::read_json::<Lock>(&project.environment.join(".package-lock.json"), text::LOCK_LIMIT)?;
    // The first version of the format has no such list.
    let Some(Lock { packages: found }) = record.filter(|_| !wanted.is_empty()) else { return Ok(None) };
    let differs = |(path, it): &(&String, &Locked)| wanted.get(*path).is_none_or(|locked| locked.version != it.version);
    let is_absent = |(path, it): &(&String, &Locked)| {
        !(it.optional || it.dev_optional || it.peer || it.extraneous || found.contains_key(*path))
    };
    let names = found.iter().filter(differs).chain(wanted.iter().filter(is_absent));
    Ok(site.behind_lock(project, file, names.filter_map(|(path, _)| Some(path.rsplit_once("node_modules/")?.1))))
}
