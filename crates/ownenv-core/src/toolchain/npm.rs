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
    link: bool,
    dependencies: BTreeMap<String, String>,
    dev_dependencies: BTreeMap<String, String>,
    optional_dependencies: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Installed {
    version: Option<String>,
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
    // npm's own record of what it installed is no evidence: `--package-lock-only` rewrites that too.
    let differs = |(path, it): &(&String, &Locked)| {
        let installed =
            text::read_json::<Installed>(&project.dir().join(path).join("package.json"), text::SETTINGS_LIMIT);
        match (installed, &it.version) {
            (Ok(None), _) => !(it.optional || it.dev_optional || it.peer || it.extraneous || it.link),
            (Ok(Some(Installed { version: Some(found) })), Some(locked)) => {
                found.trim_start_matches(['v', '=']).split('+').next() != locked.split('+').next()
            }
            _ => false,
        }
    };
    let locked = wanted.iter().filter(|(path, _)| path.contains("node_modules/"));
    let mut names: Vec<String> = locked.filter(differs).map(|(path, _)| path.clone()).collect();
    // The first version of the format has no such list.
    let present = node::packages_in(&project.environment).map(|entry| entry.path()).filter(|_| !wanted.is_empty());
    let present = present
        .filter(|dir| !paths::name(dir).starts_with('.') && !dir.is_symlink() && dir.join("package.json").exists());
    names.extend(
        present
            .map(|dir| paths::relative(&dir, project.dir()).display().to_string())
            .filter(|path| !wanted.contains_key(path)),
    );
    Ok(site.behind_lock(project, file, names.iter().filter_map(|path| Some(path.rsplit_once("node_modules/")?.1))))
}
