//! A finished command, and what tests say about one.

use std::fmt;

use serde_json::Value;

/// A command that has ended. Its assertions return it, so that they chain.
#[derive(Debug, Clone)]
pub struct Ran {
    /// Its words, joined for messages.
    pub command: String,
    /// Negative for a signal.
    pub code: i32,
    /// What it wrote to stdout.
    pub out: String,
    /// What it wrote to stderr.
    pub err: String,
}

impl fmt::Display for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "$ {}\n{}{}[exit {}]", self.command, self.out, self.err, self.code)
    }
}

impl Ran {
    /// It ended with this code.
    #[track_caller]
    pub fn exited(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self}");
        self
    }

    /// Its stdout or its stderr contains this text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.out.contains(text) || self.err.contains(text), "wanted {text:?} in\n{self}");
        self
    }

    /// Its stdout, which has to be one JSON document.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error} in\n{self}"))
    }

    /// The document has these fields with these values, and maybe others.
    #[track_caller]
    pub fn has(self, wanted: Value) -> Self {
        let document = self.json();
        for (name, value) in wanted.as_object().expect("an object of fields") {
            assert_eq!(document.get(name), Some(value), "field {name} in\n{self}");
        }
        self
    }

    /// The codes of the findings that are errors, without repeats.
    pub fn errors(&self) -> Vec<String> {
        let document = self.json();
        let errors =
            document["findings"].as_array().into_iter().flatten().filter(|finding| finding["severity"] == "error");
        let mut codes: Vec<String> = errors.filter_map(|error| Some(error["code"].as_str()?.into())).collect();
        codes.dedup();
        codes
    }

    /// It ran this worktree's code, ended with `code`, and drew no finding.
    #[track_caller]
    pub fn proven(self, code: i32) -> Self {
        self.exited(code).has(serde_json::json!({ "verdict": "proven", "exit_code": code, "findings": [] }))
    }

    /// It ended with `exit`, and the first finding that is an error has this code.
    #[track_caller]
    pub fn found(self, exit: i32, code: &str) -> Self {
        assert_eq!(self.errors().first().map(String::as_str), Some(code), "{self}");
        self.exited(exit)
    }

    /// The element of the list `list` whose `path` is this one.
    #[track_caller]
    pub fn row(&self, list: &str, path: &std::path::Path) -> Value {
        let document = self.json();
        let found = document[list].as_array().into_iter().flatten().find(|row| row["path"] == *path.to_string_lossy());
        found.unwrap_or_else(|| panic!("no row for {} in\n{self}", path.display())).clone()
    }
}
