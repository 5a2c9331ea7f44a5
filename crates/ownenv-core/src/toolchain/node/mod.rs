//! What npm, pnpm and Yarn share: `package.json` and `node_modules`.

mod inspect;

use std::path::{Path, PathBuf};

use serde_json::Value;
use yaml_rust2::{Yaml, YamlLoader};

pub(super) use inspect::inspect;

use super::{Language, Manifest, Project, Requirement, Scope, Workspace, prepend_to_path, words};
use crate::inspect::Site;
use crate::process::Variables;
use crate::{Error, Result, paths, text};

/// The files in which the installers note what they installed.
const RECORDS: [&str; 4] = [".package-lock.json", ".pnpm/lock.yaml", ".yarn-integrity", ".yarn-state.yml"];

pub(super) fn read_manifest(dir: &Path) -> Result<Option<Manifest>> {
    let mut manifest = Manifest::new(Language::Node, dir.join("package.json"));
    let Some(package) = text::read_json::<Value>(&manifest.file, text::SETTINGS_LIMIT)? else { return Ok(None) };
    manifest.name = package["name"].as_str().map(Into::into);
    manifest.tools.extend(package["packageManager"].as_str().and_then(|name| name.split('@').next()).map(String::from));
    manifest.has_test_script = package["scripts"]["test"].as_str().is_some_and(|it| !it.contains("no test specified"));
    manifest.has_peers = package["peerDependencies"].is_object();
    let tables = [
        ("dependencies", Scope::Main),
        ("devDependencies", Scope::Group("dev".into())),
        ("optionalDependencies", Scope::Main),
    ];
    for (key, scope) in tables {
        for (name, wanted) in package[key].as_object().into_iter().flatten() {
            let (wanted, is_conditional) =
                (wanted.as_str().unwrap_or_default(), package["optionalDependencies"].get(name).is_some());
            if let Some(path) = ["file:", "link:", "portal:"].iter().find_map(|scheme| wanted.strip_prefix(scheme)) {
                manifest.add_source(Some(name), path, is_conditional || wanted.starts_with("link:"));
            }
            let (name, text, versions) = (name.clone(), wanted.into(), wanted.into());
            manifest.requirements.push(Requirement { name, text, versions, is_conditional, scope: scope.clone() });
        }
    }
    let listed = package["workspaces"].as_array().or(package["workspaces"]["packages"].as_array());
    let mut members: Vec<String> = listed.into_iter().flatten().filter_map(Value::as_str).map(Into::into).collect();
    let file = dir.join("pnpm-workspace.yaml");
    if let Some(content) = text::read(&file, text::SETTINGS_LIMIT)? {
        members = yaml(&file, &content)?["packages"].clone().into_iter().filter_map(Yaml::into_string).collect();
        manifest.tools.push("pnpm".into());
    }
    manifest.workspace =
        (!members.is_empty()).then(|| Workspace::new(&manifest.file, members, Vec::new())).transpose()?;
    // Bun's projects are of another kind: they run under the witness, with whatever they have installed.
    let has = |names: &[&str]| names.iter().any(|name| dir.join(name).exists());
    let is_buns = manifest.names_tool("bun")
        || has(&["bun.lock", "bun.lockb"]) && !has(&["package-lock.json", "pnpm-lock.yaml", "yarn.lock"]);
    manifest.is_project =
        !is_buns && (manifest.has_test_script || manifest.workspace.is_some() || !manifest.requirements.is_empty());
    Ok(Some(manifest))
}

/// The last document of a YAML file.
pub(super) fn yaml(file: &Path, content: &str) -> Result<Yaml> {
    // The loader copies what an alias stands for, and recurses into what is nested.
    if content.matches(" *").chain(content.matches(",*")).chain(content.matches("[*")).count() > 20
        && content.contains(" &")
    {
        return Err(Error::invalid(file, "over the limit of 20 YAML aliases"));
    }
    if content.lines().any(|line| line.len() - line.trim_start_matches([' ', '-', '?']).len() > 256) {
        return Err(Error::invalid(file, "nested over the limit of 128 levels"));
    }
    Ok(YamlLoader::load_from_str(content).map_err(|error| Error::invalid(file, error))?.pop().unwrap_or(Yaml::Null))
}

pub(super) fn environment(manifest: &Manifest) -> PathBuf {
    manifest.dir.join("node_modules")
}

pub(super) fn needs_environment(project: &Project) -> bool {
    project.requirements().any(|it| !it.is_conditional)
}

pub(super) fn is_declared_tool(project: &Project, program: &str) -> bool {
    let package = match program {
        "node" | "npm" | "npx" | "pnpm" | "yarn" | "corepack" => return false,
        "tsc" => "typescript",
        "playwright" => "@playwright/test",
        "biome" => "@biomejs/biome",
        other => other,
    };
    // Many libraries share a name with a program of the system, such as `which` and `tar`.
    let has_program = |manifest: &Manifest| {
        let installed =
            [&manifest.dir, project.dir()].map(|dir| dir.join("node_modules").join(package).join("package.json"));
        let found = installed.iter().find_map(|file| text::read_json::<Value>(file, text::SETTINGS_LIMIT).ok()?);
        found.is_some_and(|found| found["bin"].is_string() || found["bin"].get(program).is_some())
    };
    project
        .manifests()
        .any(|manifest| manifest.requirements.iter().any(|it| it.name == package) && has_program(manifest))
}

pub(super) fn activate(site: &Site, project: &Project, variables: &mut Variables) {
    for manifest in project.manifests().filter(|it| it.dir == project.dir() || site.repo.cwd.starts_with(&it.dir)) {
        prepend_to_path(variables, &manifest.dir.join("node_modules/.bin"));
    }
}

pub(super) fn test_command(project: &Project) -> Option<Vec<String>> {
    let declares = |name: &str| project.manifest.requirements.iter().any(|it| it.name == name);
    let manager = project.toolchain.name();
    Some(match manager {
        _ if project.manifest.has_test_script => words(&[manager, "test"]),
        _ if declares("vitest") => words(&["vitest", "run"]),
        _ if declares("jest") => words(&["jest"]),
        _ if project.members.iter().all(|member| !member.has_test_script) => return None,
        "pnpm" => words(&["pnpm", "--recursive", "--no-bail", "test"]),
        "npm" => words(&["npm", "test", "--workspaces", "--if-present"]),
        _ => return None,
    })
}

/// The entries of a `node_modules`, with those of its scopes in place of the scopes.
pub(super) fn packages_in(dir: &Path) -> impl Iterator<Item = std::fs::DirEntry> {
    paths::entries(dir).flat_map(|entry| {
        let is_scope =
            entry.file_name().as_encoded_bytes().starts_with(b"@") && entry.file_type().is_ok_and(|kind| kind.is_dir());
        if is_scope { paths::entries(&entry.path()).collect() } else { vec![entry] }
    })
}

pub(super) fn fingerprint(project: &Project) -> Vec<Vec<u8>> {
    let dir = &project.environment;
    let records = RECORDS.iter().map(|name| dir.join(name)).chain([dir.clone()]);
    let mut parts: Vec<_> = records.filter_map(|file| std::fs::read(file).ok()).collect();
    let names = packages_in(dir).map(|entry| entry.file_name().into_encoded_bytes());
    parts.extend(names.filter(|name| !name.starts_with(b".")));
    parts.sort();
    parts
}

/// The links that may lead out of `node_modules`. Those into pnpm's own directory do not: it is itself an entry.
pub(super) fn leads(project: &Project) -> Vec<PathBuf> {
    let leaves =
        |link: &PathBuf| link.read_link().is_ok_and(|to| !to.starts_with(".pnpm") && !to.starts_with("../.pnpm"));
    let dirs = project.environment_dirs();
    let links = dirs
        .iter()
        .flat_map(|dir| packages_in(dir))
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
    links.map(|entry| entry.path()).filter(leaves).collect()
}
