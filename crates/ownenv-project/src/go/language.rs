//! Go as an [`Ecosystem`].

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use ownenv_base::process::{self, Variables};
use ownenv_base::{Result, paths};
use ownenv_witness::Exec;

use super::modules::{self, Modules};
use super::variables;
use crate::conventions::{Conventions, VariableRules, embed_hooks};
use crate::ecosystem::Ecosystem;
use crate::manager::PackageManager;
use crate::manifest::Manifest;
use crate::monitor::{Conclusions, Monitor, MonitoredRun};
use crate::project::Project;
use crate::worktree::Worktree;

pub(crate) struct Go;

static CONVENTIONS: Conventions = Conventions {
    language: "go",
    manifests: &["go.mod", "go.work"],
    package_manifests: &["go.mod"],
    private_directories: &[],
    environments: &[],
    searched_upward: &["go.mod", "go.work"],
    caches: &[],
    task_caches: &[],
    code_extensions: &["go"],
    usual_tools: &["go"],
    wrappers: &[],
    variables: VariableRules {
        choose_environment: &[],
        divert_install: &[],
        source_lists: &[],
        heeded: &["GOFLAGS", "GOEXPERIMENT", "GODEBUG", "GOWORK", "GOOS", "GOARCH", "GOTOOLCHAIN", "CGO_ENABLED"],
    },
    hooks: embed_hooks!["go": "bin/go", "plain.awk"],
};

impl Ecosystem for Go {
    fn conventions(&self) -> &'static Conventions {
        &CONVENTIONS
    }

    fn managers(&self) -> &'static [&'static dyn PackageManager] {
        &[&Modules]
    }

    fn read_manifest(&self, dir: &Path) -> Result<Option<Manifest>> {
        modules::read_manifest(dir)
    }

    fn test_command(&self, project: &Project, _: &dyn PackageManager) -> Option<Vec<String>> {
        let patterns = modules::patterns(project);
        (!patterns.is_empty()).then(|| [vec!["go".into(), "test".into()], patterns].concat())
    }

    fn needs_environment(&self, _: &Project) -> bool {
        false
    }

    fn environment_dirs(&self, _: &Project) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Go itself, or what `go run` has built.
    fn runs_local_code(&self, program: &Path) -> bool {
        paths::name(program) == "go" || is_built_by_go(program)
    }

    /// Go writes the paths into each program for its stack traces, except under `-trimpath`.
    fn compiled_from(&self, program: &Path) -> Vec<PathBuf> {
        let strings = std::fs::File::open(program).into_iter().flat_map(|file| BufReader::new(file).split(0));
        let sources = strings.map_while(Result::ok).filter(|text| text.starts_with(b"/") && text.ends_with(b".go"));
        sources.map(|text| paths::from_bytes(&text).into()).collect()
    }

    /// An install only downloads, into a cache that checks what it holds.
    fn survives_a_killed_install(&self) -> bool {
        true
    }

    fn correct_variables(&self, worktree: &Worktree, project: &Project, variables: &mut Variables) {
        variables::keep_to_own_workspace(worktree, project.dir(), variables);
    }

    fn monitor<'a>(&self, run: MonitoredRun<'a>) -> Result<Box<dyn Monitor + 'a>> {
        Ok(Box::new(GoMonitor { run, test_processes: Vec::new() }))
    }
}

fn is_built_by_go(program: &Path) -> bool {
    program.ancestors().any(|dir| paths::name(dir).starts_with("go-build"))
}

struct GoMonitor<'a> {
    run: MonitoredRun<'a>,
    test_processes: Vec<u32>,
}

impl Monitor for GoMonitor<'_> {
    fn load_hooks(&self, variables: &mut Variables, _: bool) {
        // Also for a module that is no project, such as one under `tests`.
        if self.run.files.iter().any(|file| file.as_os_str().as_encoded_bytes().ends_with(b"go.mod")) {
            variables::switch_test_cache_off(variables);
            // A `go test` that is the command itself reports through its own output.
            let is_command = self.run.command.first().is_some_and(|program| paths::name(program.as_ref()) == "go");
            if !is_command && ["go", "awk"].iter().all(|program| process::which(program, variables).is_some()) {
                process::prepend_to_path(variables, &self.run.hooks.join("go/bin"));
            }
        }
    }

    fn saw_exec(&mut self, exec: &Exec) {
        let is_test = |program: &Path| paths::name(program).ends_with(".test") && is_built_by_go(program);
        if exec.programs.first().is_some_and(|program| is_test(&program.real)) {
            self.test_processes.push(exec.pid);
        }
    }

    fn finish(self: Box<Self>) -> Conclusions {
        Conclusions { test_processes: self.test_processes, ..Conclusions::default() }
    }
}
