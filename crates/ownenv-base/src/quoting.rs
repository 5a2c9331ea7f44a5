//! Users' words in a shell command or on a terminal, where they have to stay text.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;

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
