//! Text on its way in and out: files that people write, and users' words in a shell command or on a terminal.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::paths;

/// The largest manifest or settings file that is read.
pub const SETTINGS_LIMIT: u64 = 4 << 20;
/// The largest lock file or installer's record that is read.
pub const LOCK_LIMIT: u64 = 64 << 20;

/// The text of a file, without its byte order mark. `None` if there is no such file.
pub fn read(path: &Path, limit: u64) -> Result<Option<String>> {
    match fs_err::metadata(path) {
        Err(error) if paths::is_absence(&error) => Ok(None),
        Err(error) => Err(error.into()),
        Ok(meta) if !meta.is_file() => Err(Error::invalid(path, "not a regular file")),
        Ok(meta) if meta.len() > limit => Err(Error::invalid(path, format!("over the limit of {} MiB", limit >> 20))),
        Ok(_) => Ok(Some(encoding_rs::UTF_8.decode(&fs_err::read(path)?).0.into_owned())),
    }
}

/// As [`read`], with Unix line endings whichever the file has.
pub fn read_unix(path: &Path, limit: u64) -> Result<Option<String>> {
    Ok(read(path, limit)?.map(|text| newline_converter::dos2unix(&text).into_owned()))
}

/// A TOML file of settings. `None` if there is no such file.
pub fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let parse = |text: String| toml::from_str(&text).map_err(|error| Error::invalid(path, error));
    read(path, SETTINGS_LIMIT)?.map(parse).transpose()
}

/// A JSON file. `None` if there is no such file.
pub fn read_json<T: DeserializeOwned>(path: &Path, limit: u64) -> Result<Option<T>> {
    let parse = |text: String| serde_json::from_str(&text).map_err(|error| Error::invalid(path, error));
    read(path, limit)?.map(parse).transpose()
}

/// One word of a POSIX shell command. The result is printable, whatever bytes went in.
pub fn quote(word: impl AsRef<OsStr>) -> String {
    let bytes = word.as_ref().as_bytes();
    if !bytes.is_empty() && bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_-./:,+@%=".contains(byte)) {
        return String::from_utf8_lossy(bytes).into_owned();
    }
    let mut quoted = String::from("'");
    let spell = |quoted: &mut String, bytes: &[u8]| {
        let octal = bytes.iter().fold(String::new(), |text, byte| format!("{text}\\{byte:03o}"));
        let _ = write!(quoted, "'\"$(printf '{octal}')\"'");
    };
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '\'' => quoted.push_str(r"'\''"),
                // A command substitution would drop it.
                '\n' => quoted.push('\n'),
                _ if is_control(character) => spell(&mut quoted, character.to_string().as_bytes()),
                _ => quoted.push(character),
            }
        }
        if !chunk.invalid().is_empty() {
            spell(&mut quoted, chunk.invalid());
        }
    }
    quoted + "'"
}

/// An argument list as a shell command.
pub fn command_line(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}

fn is_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Text that stays on its line, and that a terminal will not obey.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_control) {
        return text.into();
    }
    text.chars().map(|c| if is_control(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// "1 file", "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few names, and how many more there are.
pub fn some_of<T: AsRef<str>>(names: &[T]) -> String {
    let shown = names.iter().take(3).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    if names.len() > 3 { format!("{shown} and {} more", names.len() - 3) } else { shown }
}

/// The last lines of a program's output.
pub fn tail(output: &[u8], lines: usize) -> String {
    let text = String::from_utf8_lossy(output);
    let all: Vec<_> = text.trim().lines().collect();
    all[all.len().saturating_sub(lines)..].join("\n")
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStringExt;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded!(64))]
        #[test]
        fn a_quoted_word_reaches_the_command_unchanged(bytes in proptest::collection::vec(1..=255u8, 0..24)) {
            let quoted = quote(std::ffi::OsString::from_vec(bytes.clone()));
            prop_assert!(!quoted.replace('\n', "").contains(is_control));
            #[expect(clippy::disallowed_methods, reason = "the wrapper is built on this module")]
            let echoed = std::process::Command::new("sh").args(["-c", &format!("printf %s {quoted}")]).output().unwrap();
            prop_assert_eq!(echoed.stdout, bytes);
        }
    }

    #[test]
    fn escape_codes_are_shown_and_not_obeyed() {
        assert_eq!(printable("a\x1b[2J\nb\u{202e}"), r"a\u{1b}[2J\nb\u{202e}");
    }
}
