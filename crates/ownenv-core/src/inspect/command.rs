//! Would a command's tool come from this worktree's environment?

use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::Site;
use crate::finding::sync_command;
use crate::process::{self, Variables};
use crate::toolchain::{DEVELOPMENT, Language, Project, Scope, python};
use crate::{Finding, FindingCode, paths, text};

/// Words that only start the command after them, with their flags that stand alone and those that take a value.
const WRAPPERS: [(&[&str], &str, &str); 13] = [
    (
        &["uv", "run"],
        "-q --quiet -v --frozen --locked --no-sync --active --offline --all-extras --all-groups --all-packages --dev --no-dev -m",
        "--extra --group --package --env-file --python -p",
    ),
    (&["poetry", "run"], "", ""),
    (&["pdm", "run"], "", ""),
    (&["pnpm", "exec"], "", ""),
    (&["npm", "exec"], "", ""),
    (&["npx"], "--no-install --no", ""),
    (&["env"], "", "-u"),
    (&["time"], "-p", ""),
    (&["timeout"], "--foreground --preserve-status", "-k -s --kill-after --signal"),
    (&["nice"], "", "-n"),
    (&["nohup"], "", ""),
    (&["exec"], "", ""),
    (&["command"], "", ""),
];

/// The command without the wrappers before it. One with an option that is not known here is left as it is.
pub(crate) fn unwrap(mut command: &[OsString]) -> &[OsString] {
    loop {
        let starts = |words: &[&str]| {
            command.len() > words.len()
                && paths::name(command[0].as_ref()) == words[0]
                && command[1..words.len()] == words[1..]
        };
        let Some((words, switches, valued)) = WRAPPERS.iter().find(|(words, ..)| starts(words)) else { return command };
        let mut rest = &command[words.len()..];
        while let Some(word) = rest.first().and_then(|word| word.to_str()) {
            let is_in = |list: &str, word: &str| !word.is_empty() && list.split(' ').any(|flag| flag == word);
            let name = word.split_once('=').map(|(name, _)| name);
            let is_assignment = name.is_some_and(|name| words[0] == "env" && name != "PATH" && !name.starts_with('-'));
            let is_duration = words[0] == "timeout" && word.starts_with(|c: char| c.is_ascii_digit());
            let is_whole_option = is_in(switches, word) || name.is_some_and(|name| is_in(valued, name));
            if word == "--" || is_whole_option || is_assignment || is_duration {
                rest = &rest[1..];
            } else if is_in(valued, word) && rest.len() > 1 {
                rest = &rest[2..];
            } else if word.starts_with('-') || name.is_some() {
                return command;
            } else {
                break;
            }
        }
        if rest.is_empty() {
            return command;
        }
        command = rest;
    }
}

/// The package that `python -m` would run.
pub(crate) fn module(command: &[OsString]) -> Option<&str> {
    python::is_interpreter(paths::name(command.first()?.as_ref())).then_some(())?;
    let mut words = command[1..].iter().map(|word| word.to_str().unwrap_or_default());
    let name = loop {
        match words.next()? {
            "-m" => break words.next()?,
            "-W" | "-X" => _ = words.next(),
            word if word.starts_with("-m") => break &word[2..],
            word if word.starts_with('-') && word != "-c" => {}
            _ => return None,
        }
    };
    name.split('.').next()
}

/// Whether an executable, named through its real directory, is this worktree's.
pub(crate) fn is_own(site: &Site, projects: &[&Project], program: &Path) -> bool {
    let in_environment = |project: &&Project| program.starts_with(paths::resolve(&project.environment));
    program.starts_with(&site.checkout.root) && program.parent().is_some_and(|dir| site.foreign(dir).is_none())
        || projects.iter().any(in_environment)
}

pub(crate) fn check(
    site: &Site,
    projects: &[&Project],
    dir: &Path,
    command: &[OsString],
    variables: &Variables,
) -> Option<Finding> {
    let command = unwrap(command);
    let program = Path::new(command.first()?);
    let name = paths::name(program);
    let is_python = |project: &Project| project.language() == Language::Python && python::is_interpreter(name);
    let project = projects.iter().find(|project| is_python(project) || project.provides(name))?;
    let is_path = program.as_os_str().as_encoded_bytes().contains(&b'/');
    let found =
        if is_path { Some(dir.join(program)).filter(|path| path.exists()) } else { process::which(program, variables) };
    match found.and_then(|path| Some(paths::resolve(path.parent()?).join(path.file_name()?))) {
        Some(path) if is_own(site, projects, &path) => {
            let (module, environment) = (module(command)?, path.parent()?.parent()?);
            let project = projects.iter().find(|project| paths::resolve(&project.environment) == environment)?;
            let venv = python::Venv::read(environment).ok()??;
            let is_there =
                venv.package(&python::normalize(module)).is_some() || venv.names.iter().any(|it| it == module);
            let is_local = [module.into(), format!("{module}.py")].iter().any(|file: &String| dir.join(file).exists());
            (project.provides(module) && !is_there && !is_local).then(|| missing(site, project, module, None))
        }
        // Yarn's Plug'n'Play has no directory of executables.
        _ if project.environment.is_file() => None,
        instead => {
            let inherited = || process::which(name, &std::env::vars_os().collect());
            let finding = missing(site, project, name, instead.or_else(inherited).as_deref());
            let plain = if is_python(project) { "python" } else { name };
            if !project.bin_dirs().iter().any(|bin| bin.join(plain).exists()) {
                return Some(finding);
            }
            let again =
                text::command_line([OsStr::new(plain)].into_iter().chain(command[1..].iter().map(OsString::as_os_str)));
            Some(finding.fix(format!("ownenv -C {} run -- {again}", text::quote(dir))))
        }
    }
}

/// A tool that is not the environment's, with the command that would put it there.
pub(crate) fn missing(site: &Site, project: &Project, tool: &str, instead: Option<&Path>) -> Finding {
    let path = project.bin_dirs().first().unwrap_or(&project.environment).join(tool);
    let message = match (path.exists(), instead) {
        (true, Some(other)) => format!("{} is not this worktree's {}", other.display(), site.name(&path)),
        (false, Some(other)) => {
            format!("{tool} is not in {}, and falls through to {}", site.name(&project.environment), other.display())
        }
        (_, None) => format!("{tool} is not in {}", site.name(&project.environment)),
    };
    let (name, sync) = (python::normalize(tool), sync_command(&site.checkout.root));
    let is_named =
        |it: &&crate::toolchain::Requirement| it.name == name || name == "pytest" && it.name.starts_with("pytest");
    let by_default = |scope: &Scope| match scope {
        Scope::Main => true,
        Scope::Extra(name) => {
            site.config.sync.extras.as_ref().map_or(DEVELOPMENT.contains(&&**name), |it| it.contains(name))
        }
        Scope::Group(name) => {
            site.config.sync.groups.as_ref().map_or(DEVELOPMENT.contains(&&**name), |it| it.contains(name))
        }
    };
    let scope = project.requirements().filter(is_named).map(|it| &it.scope).max_by_key(|scope| by_default(scope));
    let remedy = match scope {
        Some(Scope::Extra(extra)) if !scope.is_some_and(by_default) => format!("{sync} --extra={}", text::quote(extra)),
        Some(Scope::Group(group)) if !scope.is_some_and(by_default) => format!("{sync} --group={}", text::quote(group)),
        None if name == "pytest" && !path.exists() => {
            let add = match project.toolchain.name() {
                "pip" => "printf '\\npytest\\n' >> requirements-dev.txt".into(),
                "poetry" => "poetry add --lock --group dev pytest".into(),
                manager => format!("{manager} add --dev --no-sync pytest"),
            };
            format!("(cd {} && {add}) && {sync}", text::quote(project.dir()))
        }
        _ => sync,
    };
    let finding = site.finding(FindingCode::ToolMissing, &path, message).fix(remedy);
    Finding { other_checkout: instead.and_then(|other| site.foreign(other.parent()?)), ..finding }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<OsString> {
        line.split(' ').map(Into::into).collect()
    }

    #[test]
    fn wrappers_are_taken_off() {
        for line in [
            "uv run pytest -q",
            "env A=1 nice -n 5 /bin/uv run --frozen --extra=dev --group x -- pytest -q",
            "poetry run pytest -q",
            "timeout 5 pytest -q",
            "timeout -k 5 60s uv run --python 3.12 -m pytest -q",
        ] {
            assert_eq!(unwrap(&words(line)), words("pytest -q"), "{line}");
        }
    }

    #[test]
    fn only_timeout_takes_a_number() {
        assert_eq!(unwrap(&words("nice 2to3")), words("2to3"));
    }

    #[test]
    fn a_wrapper_that_may_bring_the_tool_stays() {
        for line in [
            "uv run --with pytest pytest",
            "env PATH=/opt pytest",
            "uvx pytest",
            "uv run",
            "uv run --extra dev",
            "uv run --extra",
            "env --chdir=x pytest",
            "nice A=1 pytest",
            "nice --",
        ] {
            assert_eq!(unwrap(&words(line)), words(line));
        }
    }

    #[test]
    fn the_module_is_found_behind_options() {
        assert_eq!(module(&words("python3 -I -X dev -m pytest.main -m slow")), Some("pytest"));
        assert_eq!(module(&words("python -c -m x")), None);
        assert_eq!(module(&words("python script.py -m slow")), None);
    }
}
