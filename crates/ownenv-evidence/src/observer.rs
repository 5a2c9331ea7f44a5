//! Turns a witness's events into evidence as they come, in memory that does not grow with their number.
//!
//! The kernel witness calls it while the command waits, so it starts no process until [`Observer::finish`].

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ownenv_base::process::Variables;
use ownenv_base::{Result, paths};
use ownenv_git::Owner;
use ownenv_project::{Conclusions, Monitor, MonitoredRun, languages, tools};
use ownenv_witness::{Event, Exec};

use crate::context::RunContext;
use crate::hooks::{HookEvent, Hooks};
use crate::leaks::{self, Uses};
use crate::rule::{Rule, Ruling};
use crate::verdict::Evidence;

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

/// Gathers the evidence of one run.
pub(crate) struct Observer<'a> {
    context: &'a RunContext<'a>,
    run: MonitoredRun<'a>,
    /// One for each language, in the order of the list.
    monitors: Vec<Box<dyn Monitor + 'a>>,
    evidence: Evidence,
    /// Why the last witness that was tried did not work.
    unavailable: Option<String>,
    /// For a directory outside the known checkouts: the repository that it lies in, if any.
    repositories: HashMap<PathBuf, Option<PathBuf>>,
    uses: BTreeMap<PathBuf, Uses>,
    /// Executables from outside that ran in place of the environment's, by name.
    outside_tools: BTreeMap<String, PathBuf>,
}

impl<'a> Observer<'a> {
    pub(crate) fn new(context: &'a RunContext, hooks: &'a Hooks) -> Result<Self> {
        let RunContext { worktree, files, projects, .. } = context;
        let run = MonitoredRun {
            worktree,
            projects,
            files,
            hooks: hooks.code(),
            scratch: hooks.scratch(),
            started: SystemTime::now(),
        };
        let monitors = languages::ALL.iter().map(|ecosystem| ecosystem.monitor(run)).collect::<Result<_>>()?;
        let (evidence, unavailable, repositories, uses, outside_tools) = Default::default();
        Ok(Self { context, run, monitors, evidence, unavailable, repositories, uses, outside_tools })
    }

    /// Sets the variables that load every language's hooks.
    pub(crate) fn load_hooks(&self, variables: &mut Variables, is_witness: bool) {
        self.monitors.iter().for_each(|monitor| monitor.load_hooks(variables, is_witness));
    }

    pub(crate) fn note_unavailable(&mut self, reason: String) {
        log::debug!("a witness is unavailable: {reason}");
        self.unavailable = Some(reason);
    }

    pub(crate) fn go_without_witness(&mut self) {
        self.evidence.gap = Some(self.unavailable.take().unwrap_or("there was no witness".into()));
    }

    pub(crate) fn see(&mut self, event: Event) {
        match event {
            Event::Read { pid, path } => {
                let is_own = self.used(&path, false);
                self.monitors.iter_mut().for_each(|monitor| monitor.saw_read(pid, &path, is_own));
            }
            Event::Exec(exec) => self.started(&exec),
            Event::Lost { reason } => _ = self.evidence.gap.get_or_insert(reason),
        }
    }

    pub(crate) fn see_hook_event(&mut self, event: HookEvent) {
        match event {
            HookEvent::Witnessed(event) => self.see(event),
            HookEvent::Obeyed(file) => _ = self.used(&file, true),
        }
    }

    /// Notes the use of a file, and says whether it is this worktree's.
    fn used(&mut self, file: &Path, was_obeyed: bool) -> bool {
        let (context, root) = (self.context, self.context.root());
        let other = match context.worktree.repo.owner(file) {
            Some(Owner::Checkout(owner)) if owner == root => {
                self.evidence.used_own_file |= !file.ends_with(".git");
                return true;
            }
            Some(Owner::Checkout(owner)) => Some(owner.clone()),
            Some(Owner::Git) => None,
            None => file.parent().and_then(|dir| self.repository_of(dir)),
        };
        let Some(other) = other else { return false };
        let own_dirs = context.dir.ancestors().take_while(|dir| dir.starts_with(root));
        let own_dirs = own_dirs.chain(context.projects.iter().map(|project| project.dir()));
        let has_own = |name: &str| own_dirs.clone().any(|dir| dir.join(name).exists());
        let rule = Rule { root, allow: &context.worktree.config.witness.allow, has_own: &has_own };
        let ruling = rule.judge(&other, file, was_obeyed);
        if ruling != Ruling::Harmless {
            let source = self.monitors.iter().find_map(|monitor| monitor.source_of(file)).unwrap_or(file.into());
            let uses = self.uses.entry(other).or_default();
            let files = if ruling == Ruling::Leak { &mut uses.leaked } else { &mut uses.allowed };
            if files.len() < MEMORY { _ = files.insert(source) } else { uses.is_partial = true }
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
            true => (!self.run.has_made(&dot_git)).then(|| dir.to_path_buf()),
            false => dir.parent().and_then(|parent| self.repository_of(parent)),
        };
        if self.repositories.len() >= MEMORY {
            self.repositories.clear();
        }
        self.repositories.insert(dir.into(), found.clone());
        found
    }

    fn started(&mut self, exec: &Exec) {
        for program in &exec.programs {
            self.used(&program.real, false);
        }
        self.monitors.iter_mut().for_each(|monitor| monitor.saw_exec(exec));
        let Some(first) = exec.programs.first() else { return };
        let name = paths::name(&first.named);
        let has_word =
            |words: &str| words.is_empty() || exec.args.iter().any(|arg| words.split(' ').any(|word| arg == word));
        if HAND_OVERS.iter().any(|(program, words)| *program == name && has_word(words)) {
            self.evidence.handed_to.get_or_insert(name.into());
        }
        if self.context.projects.iter().any(|project| project.provides(name)) && self.run.is_outside(&first.named) {
            self.outside_tools.entry(name.into()).or_insert(first.named.clone());
        }
    }

    pub(crate) fn finish(self) -> Evidence {
        let Self { context: RunContext { worktree, projects, .. }, mut evidence, .. } = self;
        for (name, program) in &self.outside_tools {
            let project = projects.iter().find(|project| project.provides(name));
            evidence.leaks.extend(project.map(|project| tools::missing(worktree, project, name, Some(program))));
        }
        for (ecosystem, monitor) in languages::ALL.iter().zip(self.monitors) {
            let Conclusions { leaks, outside_interpreter, gap } = monitor.finish();
            // A tool from outside brings its interpreter with it, and one finding says enough.
            if self.outside_tools.is_empty()
                && let Some(program) = outside_interpreter
                && let Some(name) = ecosystem.interpreter_name(paths::name(&program))
                && let Some(project) = self.run.projects_of(ecosystem.conventions().language).next()
            {
                evidence.leaks.push(tools::missing(worktree, project, name, Some(&program)));
            }
            evidence.leaks.extend(leaks);
            evidence.gap = evidence.gap.or(gap);
        }
        for (other, uses) in &self.uses {
            if worktree.repo.owner(other).is_some() || worktree.repo.is_clone(other) {
                evidence.allowed_reads.extend(uses.allowed.iter().map(|file| file.display().to_string()));
                evidence.leaks.extend(leaks::findings(worktree, other, uses));
            }
        }
        evidence
    }
}
