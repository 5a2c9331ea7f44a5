//! Values in `ownenv.toml` that differ from worktree to worktree, such as `"http://127.0.0.1:{port+1}"`.

use std::ffi::OsString;
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::error::Result;

/// How many ports a worktree has.
pub const PORTS: u16 = 10;

/// Text in which `{port}` to `{port+9}`, `{name}` and `{root}` are filled in. `{{` and `}}` stand for a brace.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Template(Vec<Piece>);

#[derive(Debug, Clone, PartialEq, Eq)]
enum Piece {
    Text(char),
    Port(u16),
    Name,
    Root,
}

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (mut pieces, mut rest) = (Vec::new(), text.as_str());
        while let Some(first) = rest.chars().next() {
            let (piece, length) = match first {
                _ if rest.starts_with("{{") || rest.starts_with("}}") => (Piece::Text(first), 2),
                '{' => {
                    let field = rest.split_inclusive('}').next().unwrap_or(rest);
                    let problem = || {
                        format!(
                            "{field} in {text:?} is none of {{port}} to {{port+9}}, {{name}} and {{root}}; write {{{{ for a brace"
                        )
                    };
                    (placeholder(field).ok_or_else(problem)?, field.len())
                }
                '\0' => return Err(format!("{text:?} holds a NUL, which no variable can")),
                _ => (Piece::Text(first), first.len_utf8()),
            };
            pieces.push(piece);
            rest = &rest[length..];
        }
        Ok(Self(pieces))
    }
}

fn placeholder(field: &str) -> Option<Piece> {
    match &*field.strip_prefix('{')?.strip_suffix('}')?.replace(' ', "").to_lowercase() {
        "name" => Some(Piece::Name),
        "root" => Some(Piece::Root),
        "port" => Some(Piece::Port(0)),
        other => other.strip_prefix("port+")?.parse().ok().filter(|offset| *offset < PORTS).map(Piece::Port),
    }
}

impl Template {
    /// `None` if it needs a port or a name, and the worktree has none yet.
    pub fn fill(&self, port: Option<u16>, name: Option<&str>, root: &Path) -> Option<OsString> {
        let mut filled = OsString::new();
        for piece in &self.0 {
            match piece {
                Piece::Text(character) => filled.push(character.encode_utf8(&mut [0; 4])),
                Piece::Port(offset) => filled.push(port?.checked_add(*offset)?.to_string()),
                Piece::Name => filled.push(name?),
                Piece::Root => filled.push(root),
            }
        }
        Some(filled)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_are_filled_and_a_bad_one_is_named() {
        let fill = |text: &str| {
            Template::try_from(text.to_string())
                .map(|parsed| parsed.fill(Some(20000), Some("a"), "/w".as_ref()).unwrap())
        };
        assert_eq!(fill("{port}:{ Port + 9 }/é{name}{root}{{x}}").unwrap(), "20000:20009/éa/w{x}");
        for bad in ["{port+10}", "{prot}", "{port", "{}"] {
            assert!(fill(&format!("x{bad}")).unwrap_err().starts_with(bad));
        }
    }
}
