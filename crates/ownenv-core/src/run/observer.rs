//! Turns a witness's events into evidence as they come, in memory that does not grow with their number.
//!
//! The kernel witness calls it while the command waits, so it starts no process until [`Observer::finish`].

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ownenv_witness::{Event, Exec};

use super::leaks::{Uses, leaks};
use super::rule::{Evidence, Rule, Ruling};
use crate::inspect::{Site, command};
use crate::paths;
use crate::repo::{Owner, is_tool_cache};
use crate::toolchain::{self, Language, Project, python};

/// How many directories and file names are remembered of each kind.
const MEMORY: usize = 4096;

/// Clients of containers and daemons, each with the words that make it pass work on. No word means always.
const HAND_OVERS: [(&str, &str); 12] = [
    ("docker", "run exec start up build"),
    ("podman", "run exec start up build"),
    ("nerdctl", "run exec start up build"),
    ("docker-compose", "run exec up"),
    ("podman-compose", "run exec up"),
    ("kubectl", "run exec"),
    ("tmux", "send-keys new-window new-session"),
    ("dmypy", ""),
    ("bazel", ""),
    ("gradlew", ""),
    ("mvnd", ""),
    ("systemd-run", ""),
];

pub(super) struct Observer<'a> {
    site: &'a Site<'a>,
    projects: &'a [&'a Project],
    dir: &'a Path,
    started: SystemTime,
    evidence: Evidence,
    /// For a directory outside the known checkouts: the repository that it lies in, if any.
    repositories: HashMap<PathBuf, Option<PathBuf>>,
    uses: BTreeMap<PathBuf, Uses>,
    /// Processes that are a Python from outside. It matters once one loads this worktree's code.
    strangers: HashMap<u32, PathBuf>,
    /// Executables from outside that stood in for the environment's, by name.
    stand_ins: BTreeMap<String, PathBuf>,
    /// The environments that pytest was loaded from.
    test_environments: BTreeSet<PathBuf>,
    /// Cargo's test programs outside every checkout.
    test_programs: BTreeSet<PathBuf>,
}

impl<'a> Observer<'a> {
    pub(super) fn new(site: &'a Site, projects: &'a [&'a Project], dir: &'a Path) -> Self {
        let (evidence, repositories, uses, strangers, stand_ins) = Default::default();
        let (test_environments, test_programs) = Default::default();
        Self {
            site,
            projects,
            dir,
            started: SystemTime::now(),
            evidence,
            repositories,
            uses,
            strangers,
            stand_ins,
            test_environments,
            test_programs,
        }
    }

    pub(super) fn see(&mut self, event: Event) {
        match event {
            Event::Read { pid, path } => {
                if paths::name(&path).starts_with("__init__.") && self.test_environments.len() < MEMORY {
                    let source = source_of(&path);
                    let environment = source.ancestors().nth(5).filter(|_| source.ends_with("_pytest/__init__.py"));
                    self.test_environments.extend(environment.map(Into::into));
                }
                if self.used(&path, false)
                    && path.extension().is_some_and(|end| end == "py" || end == "pyc")
                    && let Some(python) = self.strangers.remove(&pid)
                {
                    self.stand_ins.entry("python".into()).or_insert(python);
                }
            }
            Event::Exec(exec) => self.started(&exec),
            Event::Lost { reason } => self.miss(reason),
        }
    }

    pub(super) fn miss(&mut self, reason: String) {
        self.evidence.gap.get_or_insert(reason);
    }

    /// Notes the use of a file, and says whether it is this worktree's.
    pub(super) fn used(&mut self, file: &Path, was_obeyed: bool) -> bool {
        let site = self.site;
        let other = match site.repo.owner(file) {
            Some(Owner::Checkout(root)) if *root == site.checkout.root => {
                self.evidence.used_own_file |= !file.ends_with(".git");
                return true;
            }
            Some(Owner::Checkout(root)) => Some(root.clone()),
            Some(Owner::Git) => None,
            None => file.parent().and_then(|dir| self.repository_of(dir)),
        };
        let Some(other) = other else { return false };
        let own_dirs = self.dir.ancestors().take_while(|dir| dir.starts_with(&site.checkout.root));
        let own_dirs = own_dirs.chain(self.projects.iter().map(|project| project.dir()));
        let has_own = |name: &str| own_dirs.clone().any(|dir| dir.join(name).exists());
        let rule = Rule { root: &site.checkout.root, allow: &site.config.witness.allow, has_own: &has_own };
        let ruling = rule.judge(&other, file, was_obeyed);
        if ruling != Ruling::Harmless {
            let uses = self.uses.entry(other).or_default();
            let files = if ruling == Ruling::Leak { &mut uses.leaked } else { &mut uses.allowed };
            if files.len() < MEMORY { _ = files.insert(source_of(file)) } else { uses.is_partial = true }
        }
        false
    }

    fn repository_of(&mut self, dir: &Path) -> Option<PathBuf> {
        if let Some(known) = self.repositories.get(dir) {
            return known.clone();
        }
        let dot_git = dir.join(".git");
        let found = match dot_git.exists() {
            // What the run itself has cloned, as a test of a release script might, is its own doing.
            true => (!self.is_new(&dot_git)).then(|| dir.to_path_buf()),
            false => dir.parent().and_then(|parent| self.repository_of(parent)),
        };
        if self.repositories.len() >= MEMORY {
            self.repositories.clear();
        }
        self.repositories.insert(dir.into(), found.clone());
        found
    }

    fn is_new(&self, path: &Path) -> bool {
        path.metadata().and_then(|meta| meta.created()).is_ok_and(|created| created > self.started)
    }

    fn started(&mut self, exec: &Exec) {
        self.strangers.remove(&exec.pid);
        for program in &exec.programs {
            self.used(&program.real, false);
        }
        let Some(first) = exec.programs.first() else { return };
        if self.site.repo.owner(&first.real).is_none()
            && self.test_programs.len() < MEMORY
            && toolchain::is_test_program(&first.real)
        {
            self.test_programs.insert(first.real.clone());
        }
        let name = paths::name(&first.named);
        let has_word =
            |words: &str| words.is_empty() || exec.args.iter().any(|arg| words.split(' ').any(|word| arg == word));
        if HAND_OVERS.iter().any(|(program, words)| *program == name && has_word(words)) {
            self.evidence.handed_to.get_or_insert(name.into());
        }
        let module = exec.args.iter().skip_while(|arg| *arg != "-m").nth(1).and_then(|arg| arg.to_str());
        if python::is_launcher(name) || module.is_some_and(python::is_launcher) {
            return;
        }
        // A tool may bring an environment of its own, and a test may make one.
        let is_outside = |program: &Path| {
            let home = program.parent().and_then(Path::parent).unwrap_or(program);
            !command::is_own(self.site, self.projects, program) && !is_tool_cache(home) && !self.is_new(home)
        };
        let has_python = self.projects.iter().any(|project| project.language() == Language::Python);
        let interpreter = exec.programs.iter().find(|it| has_python && python::is_interpreter(paths::name(&it.named)));
        if self.projects.iter().any(|project| project.provides(name)) && is_outside(&first.named) {
            self.stand_ins.entry(name.into()).or_insert(first.named.clone());
        } else if let Some(interpreter) = interpreter.filter(|it| is_outside(&it.named)) {
            self.strangers.insert(exec.pid, interpreter.named.clone());
        }
    }

    pub(super) fn finish(mut self) -> Evidence {
        let site = self.site;
        if self.stand_ins.len() > 1 {
            self.stand_ins.remove("python");
        }
        for (name, program) in &self.stand_ins {
            let python = || self.projects.iter().find(|project| project.language() == Language::Python);
            let project = self.projects.iter().find(|project| project.provides(name)).or_else(python);
            self.evidence.leaks.extend(project.map(|project| command::missing(site, project, name, Some(program))));
        }
        self.evidence.leaks.extend(self.test_programs.iter().find_map(|it| toolchain::built_elsewhere(site, it)));
        // The preflight has not seen an environment of tox or uvx, which may hold a copy from an earlier run.
        for dir in self.test_environments.iter().filter(|dir| self.projects.iter().all(|it| it.environment != **dir)) {
            let stale = self.projects.iter().find_map(|project| python::stale_copy(site, project, dir, self.started));
            let reason = stale.map(|finding| format!("the tests ran in {}, where {}", dir.display(), finding.message));
            self.evidence.gap = self.evidence.gap.take().or(reason);
        }
        for (other, uses) in &self.uses {
            if site.repo.owner(other).is_some() || site.repo.is_clone(other) {
                self.evidence.allowed_reads.extend(uses.allowed.iter().map(|file| file.display().to_string()));
                self.evidence.leaks.extend(leaks(site, other, uses));
            }
        }
        self.evidence
    }
}

/// People know a module by its source, not by its bytecode.
fn source_of(file: &Path) -> PathBuf {
    let module = paths::name(file).split_once('.').filter(|(_, rest)| rest.ends_with("pyc"));
    match file.parent().filter(|dir| dir.ends_with("__pycache__")).zip(module) {
        Some((cache, (module, _))) => cache.with_file_name(format!("{module}.py")),
        None => file.into(),
    }
}
