//! Finds the real command behind the words that only start it, such as `env A=1 uv run`.

use std::ffi::OsString;

use ownenv_base::paths;

use crate::conventions::Wrapper;
use crate::languages;

/// The wrappers that belong to no language.
const WRAPPERS: [Wrapper; 7] = [
    Wrapper { words: &["env"], switches: &[], options: &["-u"] },
    Wrapper { words: &["time"], switches: &["-p"], options: &[] },
    Wrapper {
        words: &["timeout"],
        switches: &["--foreground", "--preserve-status"],
        options: &["-k", "-s", "--kill-after", "--signal"],
    },
    Wrapper { words: &["nice"], switches: &[], options: &["-n"] },
    Wrapper::plain(&["nohup"]),
    Wrapper::plain(&["exec"]),
    Wrapper::plain(&["command"]),
];

/// The command without the wrappers before it. One with an option that is not known here is left as it is.
pub fn unwrap(mut command: &[OsString]) -> &[OsString] {
    loop {
        let starts = |words: &[&str]| {
            command.len() > words.len()
                && paths::name(command[0].as_ref()) == words[0]
                && command[1..words.len()] == words[1..]
        };
        let mut wrappers =
            languages::ALL.iter().flat_map(|ecosystem| ecosystem.conventions().wrappers).chain(&WRAPPERS);
        let Some(Wrapper { words, switches, options }) = wrappers.find(|wrapper| starts(wrapper.words)) else {
            return command;
        };
        let mut rest = &command[words.len()..];
        while let Some(word) = rest.first().and_then(|word| word.to_str()) {
            let name = word.split_once('=').map(|(name, _)| name);
            let is_assignment = name.is_some_and(|name| words[0] == "env" && name != "PATH" && !name.starts_with('-'));
            let is_duration = words[0] == "timeout" && word.starts_with(|c: char| c.is_ascii_digit());
            let is_whole_option = switches.contains(&word) || name.is_some_and(|name| options.contains(&name));
            if word == "--" || is_whole_option || is_assignment || is_duration {
                rest = &rest[1..];
            } else if options.contains(&word) && rest.len() > 1 {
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
}
