//! The names of commits and branches, as types, so that neither is passed where the other or a revision belongs.

use std::ffi::OsStr;
use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

use crate::error::Result;

/// The full id of a commit. It is all hexadecimal digits, so git can never take it for an option or a ref.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct CommitId(String);

impl CommitId {
    /// `None` unless the text is a whole SHA-1 or SHA-256 id. White space around it is ignored.
    pub fn parse(text: &str) -> Option<Self> {
        let id = text.trim();
        let is_id = matches!(id.len(), 40 | 64) && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_id.then(|| Self(id.into()))
    }

    /// Whether it is all zeros, which is how git writes "no commit".
    pub fn is_null(&self) -> bool {
        self.0.bytes().all(|byte| byte == b'0')
    }
}

impl TryFrom<String> for CommitId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text).ok_or_else(|| format!("{text:?} is not the id of a commit"))
    }
}

/// The short name of a branch, such as `fix/tax`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct BranchName(String);

impl BranchName {
    /// Takes the name as it is. Only git can say whether a branch may have it.
    pub fn new(name: impl Into<String>) -> Self {
        Self(name.into())
    }

    /// `None` unless the ref is under `refs/heads/`.
    pub fn from_ref(full_name: &str) -> Option<Self> {
        full_name.strip_prefix("refs/heads/").map(Self::new)
    }

    /// The ref of the local branch, which no tag of the same name can be mistaken for.
    pub fn to_ref(&self) -> String {
        format!("refs/heads/{self}")
    }
}

macro_rules! usable_as_text {
    ($($name:ty),*) => {$(
        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl AsRef<OsStr> for $name {
            fn as_ref(&self) -> &OsStr {
                self.0.as_ref()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }

        impl From<$name> for String {
            fn from(name: $name) -> Self {
                name.0
            }
        }
    )*};
}

usable_as_text!(CommitId, BranchName);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_id_is_a_commit() {
        assert!(CommitId::parse(&format!("{}\n", "a".repeat(40))).is_some());
        for text in ["", "main", "abc1234", &format!("--{}", "a".repeat(38))] {
            assert_eq!(CommitId::parse(text), None, "{text}");
        }
    }
}
