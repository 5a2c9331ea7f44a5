//! Node as an [`Ecosystem`].

use std::path::{Path, PathBuf};

use ownenv_base::process::{self, Variables};
use ownenv_base::{FindingCode, Result, paths};

use super::bun::Bun;
use crate::conventions::{Conventions, VariableRules, Wrapper, embed_hooks};
use crate::ecosystem::Ecosystem;
use crate::inventory::Inventory;
use crate::manager::PackageManager;
use crate::manifest::Manifest;
use crate::monitor::{Monitor, MonitoredRun};
use crate::node::npm::Npm;
use crate::node::pnpm::Pnpm;
use crate::node::run_monitor::NodeMonitor;
use crate::node::yarn::Yarn;
use crate::node::{builds, inventory, modules, package_json, task_runners, user_installs};
use crate::project::Project;
use crate::user_installs::UserInstall;
use crate::worktree::Worktree;

pub(crate) struct Node;

static CONVENTIONS: Conventions = Conventions {
    language: builds::LANGUAGE,
    manifests: &["package.json"],
    package_manifests: &["package.json"],
    private_directories: &["node_modules"],
    environments: &["node_modules"],
    caches: &[
        ".turbo/",
        ".nx/",
        ".next/",
        ".nuxt/",
        ".parcel-cache/",
        ".svelte-kit/",
        ".eslintcache",
        "*.tsbuildinfo",
        ".pnp.cjs",
        ".pnp.loader.mjs",
    ],
    searched_upward: &[
        "package.json",
        "package-lock.json",
        "pnpm-workspace.yaml",
        "yarn.lock",
        "bun.lock",
        "bunfig.toml",
        ".mocharc.json",
        ".npmrc",
        ".yarnrc",
        ".yarnrc.yml",
        ".nvmrc",
        ".node-version",
        "tsconfig.json",
        "jsconfig.json",
        ".browserslistrc",
        ".prettierrc",
        ".eslintrc",
        ".eslintrc.json",
    ],
    task_caches: &task_runners::CACHES,
    code_extensions: &builds::CODE_EXTENSIONS,
    usual_tools: &["node"],
    wrappers: &[
        Wrapper::plain(&["pnpm", "exec"]),
        Wrapper::plain(&["npm", "exec"]),
        Wrapper::plain(&["yarn", "exec"]),
        Wrapper::plain(&["bunx"]),
        Wrapper::plain(&["bun", "x"]),
        Wrapper { words: &["npx"], switches: &["--no-install", "--no", "-y", "--yes"], options: &[] },
    ],
    variables: VariableRules {
        choose_environment: &[],
        divert_install: &[],
        source_lists: &["NODE_PATH"],
        heeded: &[
            "NODE_OPTIONS",
            "NODE_ENV",
            "BUN_OPTIONS",
            "NODE_PATH",
            "BABEL_ENV",
            "MOCHA_OPTIONS",
            "TS_NODE_TRANSPILE_ONLY",
            "npm_config_workspace",
            "npm_config_filter",
            "npm_config_ignore_scripts",
            "npm_config_script_shell",
        ],
    },
    // Node measures no coverage under `node_modules`. These hooks would otherwise pull a total below its threshold.
    hooks: embed_hooks!["node_modules/ownenv":
        "package.json",
        "preload.cjs",
        "report.cjs",
        "jest.cjs",
        "mocha.cjs",
        "bin/bun",
        "vitest.cjs",
        "vitest-export.mjs",
        "node-test.cjs",
        "witness.cjs",
    ],
};

impl Ecosystem for Node {
    fn conventions(&self) -> &'static Conventions {
        &CONVENTIONS
    }

    fn managers(&self) -> &'static [&'static dyn PackageManager] {
        &[&Pnpm, &Yarn, &Bun, &Npm]
    }

    fn read_manifest(&self, dir: &Path) -> Result<Option<Manifest>> {
        package_json::read_manifest(dir)
    }

    fn test_command(&self, project: &Project, manager: &dyn PackageManager) -> Option<Vec<String>> {
        let words: &[&str] = match &project.manifest {
            manifest if manifest.has_test_script => &manager.test_script(),
            manifest if manifest.requires("vitest") => &["vitest", "run"],
            manifest if manifest.requires("jest") => &["jest"],
            manifest if manifest.requires("mocha") => &["mocha"],
            _ if project.members.iter().any(|member| member.has_test_script) => manager.test_members(project)?,
            _ => manager.own_test_runner()?,
        };
        Some(words.iter().map(ToString::to_string).collect())
    }

    fn needs_environment(&self, project: &Project) -> bool {
        project.requirements().any(|requirement| !requirement.is_conditional)
    }

    fn environment_dirs(&self, project: &Project) -> Vec<PathBuf> {
        modules::directories(project)
    }

    fn bin_dirs(&self, project: &Project) -> Vec<PathBuf> {
        modules::directories(project).iter().map(|dir| dir.join(".bin")).collect()
    }

    fn fingerprint(&self, project: &Project, _: &Path) -> Result<Vec<Vec<u8>>> {
        modules::fingerprint(project)
    }

    fn linked_paths(&self, environment: &Path) -> Result<Vec<PathBuf>> {
        if environment.ends_with("node_modules") { modules::outward_links_in(environment) } else { Ok(Vec::new()) }
    }

    fn inventory(&self, dir: &Path) -> Result<Option<Box<dyn Inventory>>> {
        inventory::inventory(dir)
    }

    fn loads_from(&self, environment: &Path, relative: &Path) -> bool {
        inventory::loads_from(environment, relative)
    }

    fn user_installs(&self) -> Result<Vec<UserInstall>> {
        user_installs::user_installs()
    }

    /// The preflight compares each copy of a first-party package with its source.
    fn can_be_copied(&self, _: &Worktree, project: &Project) -> Result<bool> {
        Ok(!project.environment.is_file())
    }

    fn provides(&self, project: &Project, program: &str) -> bool {
        modules::is_declared_tool(project, program)
    }

    fn runs_local_code(&self, program: &Path) -> bool {
        ["node", "nodejs", "bun", "deno"].contains(&paths::name(program))
    }

    /// The installers trust their own record of `node_modules`, and leave what they believe to be there.
    fn is_beyond_repair(&self, code: FindingCode) -> bool {
        !matches!(code, FindingCode::EnvOutdated | FindingCode::Unreadable)
    }

    fn activate(&self, worktree: &Worktree, projects: &[&Project], variables: &mut Variables) {
        for project in projects.iter().rev() {
            let is_around =
                |manifest: &&Manifest| manifest.dir == project.dir() || worktree.repo.cwd.starts_with(&manifest.dir);
            for manifest in project.manifests().filter(is_around) {
                process::prepend_to_path(variables, &manifest.dir.join("node_modules/.bin"));
            }
        }
    }

    fn is_harmless_look(&self, relative: &Path, has_own: &dyn Fn(&str) -> bool) -> bool {
        // To learn whether a workspace above includes this worktree, npm reads the manifests of all its members.
        let is_member = || relative.iter().all(|part| part != "node_modules") && has_own("package.json");
        // tsc looks into every `@types` on the way up, and takes the nearest package of each name.
        let is_shadowed = || relative.starts_with("node_modules/@types") && relative.to_str().is_some_and(has_own);
        relative.ends_with("package.json") && (is_member() || is_shadowed())
    }

    fn monitor<'a>(&self, run: MonitoredRun<'a>) -> Result<Box<dyn Monitor + 'a>> {
        Ok(Box::new(NodeMonitor::new(run)))
    }
}
