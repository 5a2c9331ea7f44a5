//! The only place that spawns anything. Always with an argument list, never through a shell.

#![expect(clippy::disallowed_methods, reason = "this is the house wrapper")]

mod delegate;
mod supervise;
mod tee;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

pub use delegate::Delegate;
pub use supervise::Status;
pub(crate) use supervise::Supervisor;
pub(crate) use tee::Tee;

use crate::{Error, ErrorCode, Progress, Result, text};

/// A whole environment for a child.
pub(crate) type Variables = BTreeMap<OsString, OsString>;

pub(crate) struct Cmd {
    command: Command,
    input: Option<Vec<u8>>,
}

impl Cmd {
    pub(crate) fn new(program: impl AsRef<OsStr>) -> Self {
        Self { command: Command::new(program), input: None }
    }

    pub(crate) fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub(crate) fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    /// `flag value`, once for each value.
    pub(crate) fn each(self, flag: &str, values: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        values.into_iter().fold(self, |cmd, value| cmd.arg(flag).arg(value))
    }

    pub(crate) fn dir(mut self, dir: &Path) -> Self {
        self.command.current_dir(dir);
        self
    }

    pub(crate) fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub(crate) fn without(mut self, names: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        for name in names {
            self.command.env_remove(name);
        }
        self
    }

    /// Replaces the inherited environment.
    pub(crate) fn variables(mut self, variables: &Variables) -> Self {
        self.command.env_clear().envs(variables);
        self
    }

    pub(crate) fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = Some(bytes.into());
        self
    }

    /// Lets the child finish even if the terminal's Ctrl-C, or a kill of the process group, ends ownenv.
    pub(crate) fn own_group(mut self) -> Self {
        self.command.process_group(0);
        self
    }

    fn line(&self) -> String {
        let program = Path::new(self.command.get_program());
        text::command_line(program.file_name().into_iter().chain(self.command.get_args()))
    }

    fn spawn(&mut self) -> Result<Child> {
        self.command.spawn().map_err(|error| match self.command.get_current_dir() {
            Some(dir) if !dir.is_dir() => Error::new(ErrorCode::Io, format!("{} is not a directory", dir.display())),
            _ if error.kind() == io::ErrorKind::NotFound => not_installed(self.command.get_program()),
            _ => Error::new(ErrorCode::ToolFailed, format!("`{}` could not be started: {error}", self.line())),
        })
    }

    /// Runs to the end, whatever the exit status.
    pub(crate) fn output(&mut self) -> Result<Output> {
        let stdin = if self.input.is_some() { Stdio::piped() } else { Stdio::null() };
        self.command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = self.spawn()?;
        std::thread::scope(|scope| {
            if let Some((mut pipe, bytes)) = child.stdin.take().zip(self.input.as_deref()) {
                // A child that stops reading says why through its status.
                scope.spawn(move || pipe.write_all(bytes));
            }
            Ok(child.wait_with_output()?)
        })
    }

    /// What a command that must succeed printed.
    pub(crate) fn stdout(mut self) -> Result<Vec<u8>> {
        let output = self.output()?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.failed(output.status, &output.stderr)) }
    }

    pub(crate) fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.stdout()?).trim_end().into())
    }

    pub(crate) fn run(self) -> Result<()> {
        self.stdout().map(drop)
    }

    /// For a question that is answered by exiting 0, with some text, or 1.
    pub(crate) fn answer(mut self) -> Result<Option<String>> {
        let output = self.output()?;
        match output.status.code() {
            Some(0) => Ok(Some(String::from_utf8_lossy(&output.stdout).trim_end().into())),
            Some(1) => Ok(None),
            _ => Err(self.failed(output.status, &output.stderr)),
        }
    }

    /// Runs an installer or a set-up command, on the terminal if there is one. Nothing of it reaches stdout.
    pub(crate) fn run_shown(mut self, progress: &dyn Progress) -> Result<()> {
        use std::io::Seek;
        progress.step(&self.line());
        // A file, since a pipe would stay open in any daemon that the command leaves behind.
        let mut log = if progress.yield_terminal() { None } else { Some(tempfile::tempfile()?) };
        match &log {
            Some(log) => self.command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?),
            None => self.command.stdin(Stdio::null()).stdout(io::stderr()),
        };
        let status = self.spawn()?.wait()?;
        if status.success() {
            return Ok(());
        }
        let mut said = Vec::new();
        if let Some(log) = &mut log {
            log.seek(io::SeekFrom::Start(log.metadata()?.len().saturating_sub(8192)))?;
            log.take(8192).read_to_end(&mut said)?;
        }
        Err(self.failed(status, &said))
    }

    fn failed(&self, status: std::process::ExitStatus, said: &[u8]) -> Error {
        let message = format!("`{}` failed ({status})\n{}", self.line(), text::tail(said, 20));
        Error::new(ErrorCode::ToolFailed, message.trim_end())
    }
}

pub(crate) fn not_installed(program: impl AsRef<OsStr>) -> Error {
    let program = program.as_ref().to_string_lossy();
    let remedy = match &*program {
        "uv" => Some("pipx install uv"),
        "poetry" => Some("pipx install poetry"),
        "pdm" => Some("pipx install pdm"),
        "pnpm" => Some("npm install --global pnpm"),
        "yarn" => Some("npm install --global yarn"),
        _ => None,
    };
    let error = Error::new(ErrorCode::ToolNotFound, format!("{program} is not installed, or not on PATH"));
    Error { remedy: remedy.map(Into::into), ..error }
}

pub(crate) fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|meta| meta.is_file() && meta.permissions().mode() & 0o111 != 0)
}

/// Where a shell with these variables would find `name`.
pub(crate) fn which(name: impl AsRef<Path>, variables: &Variables) -> Option<PathBuf> {
    let dirs = std::env::split_paths(variables.get(OsStr::new("PATH"))?);
    dirs.map(|dir| dir.join(&name)).find(|path| is_executable(path))
}
