//! `package.json`, and the YAML files that lie beside it.

use std::path::Path;

use ownenv_base::{Error, Result, text};
use serde_json::Value;
use yaml_rust2::{Yaml, YamlLoader};

use crate::manifest::{Manifest, Requirement, Scope, Workspace};

pub(super) fn read_manifest(dir: &Path) -> Result<Option<Manifest>> {
    let mut manifest = Manifest::new(dir.join("package.json"));
    let Some(package) = text::read_json::<Value>(&manifest.file, text::SETTINGS_LIMIT)? else { return Ok(None) };
    manifest.name = package["name"].as_str().map(Into::into);
    manifest.tools.extend(package["packageManager"].as_str().and_then(|name| name.split('@').next()).map(String::from));
    manifest.has_test_script =
        package["scripts"]["test"].as_str().is_some_and(|script| !script.contains("no test specified"));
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
            manifest.requirements.push(Requirement {
                name,
                text,
                versions,
                is_conditional,
                marker: None,
                scope: scope.clone(),
            });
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
