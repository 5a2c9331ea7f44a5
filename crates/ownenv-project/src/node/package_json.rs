//! `package.json`, and pnpm's list of members beside it.

use std::path::Path;

use ownenv_base::{Result, text};
use serde_json::Value;
use yaml_rust2::Yaml;

use crate::manifest::{Manifest, Requirement, Scope, Workspace};
use crate::yaml;

pub(super) fn read_manifest(dir: &Path) -> Result<Option<Manifest>> {
    let mut manifest = Manifest::new(dir.join("package.json"));
    let Some(package) = text::read_json::<Value>(&manifest.file, text::SETTINGS_LIMIT)? else { return Ok(None) };
    manifest.name = package["name"].as_str().map(Into::into);
    manifest.tools.extend(package["packageManager"].as_str().and_then(|name| name.split('@').next()).map(String::from));
    // Such as npm's placeholder, `echo "Error: no test specified" && exit 1`.
    let is_idle = |step: &str| matches!(step.split_whitespace().next(), None | Some("echo" | "exit" | "true"));
    manifest.has_test_script =
        package["scripts"]["test"].as_str().is_some_and(|script| !script.split(['&', ';', '|']).all(is_idle));
    if dir.join("bunfig.toml").exists()
        || package["scripts"]["test"].as_str().is_some_and(|script| script.starts_with("bun "))
    {
        manifest.tools.push("bun".into());
    }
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
        members = yaml::parse(&file, &content)?["packages"].clone().into_iter().filter_map(Yaml::into_string).collect();
        manifest.tools.push("pnpm".into());
    }
    manifest.workspace =
        (!members.is_empty()).then(|| Workspace::new(&manifest.file, members, Vec::new())).transpose()?;
    manifest.is_project = manifest.has_test_script || manifest.workspace.is_some() || !manifest.requirements.is_empty();
    Ok(Some(manifest))
}
