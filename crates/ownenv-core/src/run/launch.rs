//! One execution of a command under a witness, for `run` and for each side of `diff`.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use super::hooks::{Hooks, INSIDE_RUNNER};
use super::observer::Observer;
use super::rule::Evidence;
use super::{Witness, WitnessChoice, activate};
use crate::inspect::{self, Site, command};
use crate::process::{self, Cmd, Status, Supervisor, Tee, Variables};
use crate::results::{self, Results};
use crate::toolchain::{Language, Project, python};
use crate::{Error, ErrorCode, Finding, Result, text};

/// Where the command's output goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Output {
    Untouched,
    /// Stdout is taken by a document.
    AllToStderr,
    /// Not shown, and nothing to read on stdin.
    Kept,
}

pub(crate) struct Launch<'a> {
    pub(crate) site: &'a Site<'a>,
    pub(crate) files: &'a [PathBuf],
    pub(crate) dir: &'a Path,
    pub(crate) command: &'a [OsString],
    pub(crate) witness: WitnessChoice,
    pub(crate) output: Output,
    pub(crate) junit: Option<&'a Path>,
    /// The results are to be compared, so every test has to be named and none may stop the others.
    pub(crate) is_compared: bool,
    /// Run these tests alone, where the runner can be told to.
    pub(crate) only: &'a [String],
}

/// A launch that has passed the preflight.
pub(crate) struct Cleared<'a> {
    launch: Launch<'a>,
    pub(crate) projects: Vec<&'a Project>,
    pub(crate) warnings: Vec<Finding>,
    variables: Variables,
}

pub(crate) struct Outcome {
    pub(crate) status: Status,
    pub(crate) witness: Witness,
    pub(crate) evidence: Evidence,
    /// `None` if no test runner reported.
    pub(crate) results: Option<Results>,
    /// The end of the output, if it was kept.
    pub(crate) tail: String,
}

impl<'a> Launch<'a> {
    /// The inner error is a refusal.
    pub(crate) fn preflight(self) -> Result<Result<Cleared<'a>, Vec<Finding>>> {
        let mut findings = inspect::findings(self.site, &self.site.projects_at(self.dir)?);
        let projects = self.site.projects_serving(self.dir)?;
        let variables = activate::for_run(self.site, &projects, self.dir);
        if !findings.iter().any(Finding::is_error) {
            findings.splice(0..0, command::check(self.site, &projects, self.dir, self.command, &variables));
        }
        Ok(match findings.iter().any(Finding::is_error) {
            true => Err(findings),
            false => Ok(Cleared { launch: self, projects, warnings: findings, variables }),
        })
    }
}

impl Cleared<'_> {
    pub(crate) fn execute(&self, supervisor: &mut Supervisor) -> Result<Outcome> {
        let Launch { site, dir, only, .. } = self.launch;
        let program = self.program()?;
        if self.projects.iter().any(|project| project.language() == Language::Python) {
            python::drop_stale_bytecode(&site.checkout.root, self.launch.files);
        }
        let mut hooks = Hooks::install(&self.projects)?;
        if self.launch.is_compared {
            hooks.wish("compared", "")?;
        }
        if !only.is_empty() {
            hooks.wish("only.json", serde_json::json!(only).to_string())?;
        }
        let reader = results::Reader::prepare(&self.launch, &self.projects, hooks.dir())?;
        let mut streams = Streams::open(self.launch.output, reader.reads_output())?;
        let mut observer = Observer::new(site, &self.projects, dir);

        let mut stdio = streams.stdio.take();
        let mut spawn = |is_witness: bool| {
            let mut variables = self.variables.clone();
            hooks.announce(&mut variables, is_witness);
            if reader.is_cargo() {
                variables.insert(INSIDE_RUNNER.into(), "1".into());
            }
            let [stdin, stdout, stderr] = stdio.take().expect("the command is started once");
            let command = Cmd::new(&program).named(&reader.command[0]).args(&reader.command[1..]);
            command.dir(dir).variables(&variables).streams(stdin, stdout, stderr).start()
        };
        let mut wait = |started: io::Result<_>| started.and_then(|child| supervisor.wait(child));
        let by_kernel = (self.launch.witness != WitnessChoice::Runtime)
            .then(|| ownenv_witness::observe(&mut |event| observer.see(event), || spawn(false), &mut wait));
        let (witness, status) = match by_kernel {
            Some(Ok(status)) => (Witness::Kernel, status),
            Some(Err(reason)) if self.launch.witness == WitnessChoice::Kernel => {
                observer.miss(reason.to_string());
                (Witness::None, wait(spawn(false)))
            }
            _ => {
                hooks.wish("witness", "")?;
                (Witness::Runtime, wait(spawn(true)))
            }
        };
        let status = status.map_err(|error| cannot_execute(&program, &error))?;

        let copies = streams.finish()?;
        hooks.replay(&mut observer)?;
        let tail = copies.iter().flatten().map(tail).collect::<io::Result<Vec<_>>>()?.join("\n").trim().into();
        let results = reader.read(hooks.dir(), copies);
        Ok(Outcome { status, witness, evidence: observer.finish(), results, tail })
    }

    fn program(&self) -> Result<PathBuf> {
        let name = &self.launch.command[0];
        match name.as_encoded_bytes().contains(&b'/') {
            true => Ok(self.launch.dir.join(name)),
            false => process::which(name, &self.variables)
                .ok_or_else(|| cannot_execute(name.as_ref(), &ErrorKind::NotFound.into())),
        }
    }
}

fn cannot_execute(program: &Path, error: &io::Error) -> Error {
    match error.kind() {
        ErrorKind::NotFound if !program.exists() => {
            Error::new(ErrorCode::CommandNotFound, format!("{}: command not found", program.display()))
        }
        _ => Error::new(ErrorCode::CommandNotExecutable, format!("{} cannot be executed: {error}", program.display())),
    }
}

fn tail(mut file: &File) -> io::Result<String> {
    let mut end = Vec::new();
    file.seek(io::SeekFrom::Start(file.metadata()?.len().saturating_sub(4096)))?;
    file.take(4096).read_to_end(&mut end)?;
    file.rewind()?;
    Ok(text::tail(&end, 15))
}

struct Streams {
    stdio: Option<[Stdio; 3]>,
    tees: Vec<Tee>,
    /// Of stdout and stderr.
    copies: Option<[File; 2]>,
}

impl Streams {
    fn open(output: Output, is_read: bool) -> io::Result<Self> {
        let shown = || {
            let (stdout, stderr) = (io::stdout(), io::stderr());
            let first = if output == Output::Untouched { stdout.as_fd() } else { stderr.as_fd() };
            Ok::<_, io::Error>([
                File::from(first.try_clone_to_owned()?),
                File::from(stderr.as_fd().try_clone_to_owned()?),
            ])
        };
        if output != Output::Kept && !is_read {
            let [stdout, stderr] = shown()?.map(Stdio::from);
            return Ok(Self { stdio: Some([Stdio::inherit(), stdout, stderr]), tees: Vec::new(), copies: None });
        }
        let copies = [tempfile::tempfile()?, tempfile::tempfile()?];
        let [out, err] = [copies[0].try_clone()?, copies[1].try_clone()?];
        if output == Output::Kept {
            return Ok(Self {
                stdio: Some([Stdio::null(), out.into(), err.into()]),
                tees: Vec::new(),
                copies: Some(copies),
            });
        }
        let [stdout, stderr] = shown()?;
        let [(first, out), (second, err)] = [Tee::start(stdout, out)?, Tee::start(stderr, err)?];
        Ok(Self {
            stdio: Some([Stdio::inherit(), out.into(), err.into()]),
            tees: vec![first, second],
            copies: Some(copies),
        })
    }

    fn finish(self) -> io::Result<Option<[File; 2]>> {
        // A reader that went away, as `head` does, has ended the command just as it would without ownenv.
        self.tees.into_iter().map(Tee::finish).try_for_each(|outcome| match outcome {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            outcome => outcome,
        })?;
        Ok(self.copies)
    }
}
