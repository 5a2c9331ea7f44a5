//! pnpm, with its workspaces.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Install, Language, Manifest, Project, Toolchain, node};
use crate::inspect::Site;
use crate::process::Variables;
use crate::{Finding, FindingCode, Result, paths, text};

pub(super) struct Pnpm;

impl Toolchain for Pnpm {
    fn name(&self) -> &'static str {
        "pnpm"
    }

    fn language(&self) -> Language {
        Language::Node
    }

    fn lock_files(&self) -> &'static [&'static str] {
        &["pnpm-lock.yaml"]
    }

    fn is_named_by(&self, manifest: &Manifest) -> bool {
        manifest.names_tool("pnpm")
    }

    fn environment(&self, manifest: &Manifest) -> PathBuf {
        node::environment(manifest)
    }

    fn needs_environment(&self, project: &Project) -> bool {
        node::needs_environment(project)
    }

    fn install(&self, job: &Install) -> Result<()> {
        let lock = if job.frozen { "--frozen-lockfile" } else { "--no-frozen-lockfile" };
        job.run(job.command("pnpm").args(["install", lock, "--config.confirmModulesPurge=false"]).without(["NODE_ENV"]))
    }

    fn inspect(&self, site: &Site, project: &Project) -> Result<Vec<Finding>> {
        let dir = &project.environment;
        if let Some(other) = birthplace(dir).and_then(|place| site.foreign(&place)) {
            let message =
                format!("{} is a copy of the one in {}, which its scripts still use", site.name(dir), other.display());
            return Ok(vec![site.finding(FindingCode::EnvShared, dir, message).involving(&other)]);
        }
        node::inspect(site, project, |file| against_lock(site, project, file))
    }

    fn activate(&self, site: &Site, project: &Project, variables: &mut Variables) {
        node::activate(site, project, variables);
    }

    fn test_command(&self, project: &Project) -> Option<Vec<String>> {
        node::test_command(project)
    }
}

/// The scripts in `.bin` put the directory that they were written for on `NODE_PATH`.
fn birthplace(dir: &Path) -> Option<PathBuf> {
    let script = paths::entries(&dir.join(".bin")).find(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()))?;
    let content = text::read(&script.path(), text::SETTINGS_LIMIT).ok()??;
    Some(content.split_once("NODE_PATH=\"")?.1.split_once("/node_modules")?.0.into())
}

fn against_lock(site: &Site, project: &Project, file: &Path) -> Result<Option<Finding>> {
    let wanted = text::read(file, text::LOCK_LIMIT)?.unwrap_or_default().replace("\r\n", "\n");
    let head = node::yaml(file, wanted.rsplit_once("\npackages:").map_or(&wanted, |(head, _)| head))?;
    // An override, or a hook that edits manifests, makes them differ by design.
    let is_literal =
        ["overrides", "pnpmfileChecksum", "packageExtensionsChecksum"].iter().all(|key| head[*key].is_badvalue());
    let mut stale = Vec::new();
    for manifest in project.manifests().filter(|_| is_literal) {
        let key = paths::relative(&manifest.dir, project.dir()).to_string_lossy();
        let own = &head["importers"][if key.is_empty() { "." } else { &key }];
        let tables = ["dependencies", "devDependencies", "optionalDependencies"].map(|key| own[key].as_hash());
        let locked = tables.into_iter().flatten().flatten();
        let locked: Option<Vec<_>> =
            locked.map(|(name, it)| Some((name.as_str()?, it["specifier"].as_str()?))).collect();
        // Peer dependencies are listed there too.
        let declared =
            |(name, _): &(&str, &str)| manifest.requirements.iter().any(|it| it.name == *name) || !manifest.has_peers;
        let locked = locked.filter(|_| !own.is_badvalue()).map(|locked| locked.into_iter().filter(declared).collect());
        stale.extend(locked.into_iter().flat_map(|locked| manifest.unlike(locked)));
    }
    if !stale.is_empty() {
        return Ok(Some(site.stale_lock(project, file, &stale, "pnpm install --lockfile-only --no-frozen-lockfile")));
    }
    let record = project.environment.join(".pnpm/lock.yaml");
    let Some(found) = text::read(&record, text::LOCK_LIMIT)?.filter(|found| *found != wanted) else { return Ok(None) };
    let packages = |file: &Path, content: &str| {
        let table = node::yaml(file, content)?["packages"].clone().into_hash().unwrap_or_default();
        Ok::<BTreeSet<_>, crate::Error>(table.into_iter().filter_map(|(name, _)| name.into_string()).collect())
    };
    let (wanted, found) = (packages(file, &wanted)?, packages(&record, &found)?);
    Ok(site.behind_lock(project, file, found.difference(&wanted).map(String::as_str)))
}
